"""The client, against a fake API server."""

import json
import threading

import pytest

from gpu_platform.cli import main
from gpu_platform.cluster import transport
from gpu_platform.cluster.transport import ApiError, UnreachableError
from gpu_platform.core.findings import CannotRunError
from support.fake_api import FakeApi, Refusal, item

NODES = [item("Node", f"node-{index}") for index in range(1200)]


def refuse(api, *refusals, when=lambda call: True):
    """Give these answers, in turn, and then behave."""
    left = list(refusals)

    def before(call):
        if left and when(call):
            raise left.pop(0)

    api.before = before


def test_a_list_is_read_in_pages_and_its_items_get_their_kind(api):
    api.objects = NODES
    assert api.client().list("Node") == NODES
    assert [call.query.get("continue") for call in api.calls] == [None, "500", "1000"]


@pytest.mark.parametrize("resume", ["500", ""], ids=["carries on", "starts again"])
def test_an_expired_continue_token_loses_and_doubles_nothing(api, resume):
    api.objects = NODES
    refuse(api, Refusal(410, "too old", metadata={"continue": resume}), when=lambda call: "continue" in call.query)
    assert api.client().list("Node") == NODES
    assert len(api.calls) == (4 if resume else 5)


def test_it_waits_as_long_as_a_busy_server_asks(api, monkeypatch):
    pauses = []
    monkeypatch.setattr(transport.time, "sleep", pauses.append)
    refuse(api, Refusal(429, headers={"Retry-After": "1"}), Refusal(503))
    assert api.client().list("Node") == []
    assert (pauses[0], len(pauses)) == (1, 2)


def test_a_server_that_stays_busy_may_still_heal(api):
    refuse(api, Refusal(429, "Too many requests", headers={"Retry-After": "9"}))
    with pytest.raises(UnreachableError, match="429: Too many requests"):
        api.client().list("Node")


def test_it_rides_out_a_restart(api):
    api.objects = NODES[:1]
    client = api.client()
    client.list("Node")
    api.__exit__()
    restart = threading.Timer(0.2, api.__enter__)
    restart.start()
    assert client.list("Node") == NODES[:1]
    restart.join()


def test_a_create_that_may_have_arrived_is_not_sent_twice(api):
    refuse(api, Refusal(504))
    with pytest.raises(ApiError):
        api.client().create(item("Pod", "one", "default"))
    assert len(api.calls) == 1


def test_a_refusal_has_the_status_and_the_servers_words(api):
    api.forbidden = {"nodes"}
    with pytest.raises(ApiError, match='cannot list resource "nodes"') as refusal:
        api.client().list("Node")
    assert refusal.value.status == 403
    assert not isinstance(refusal.value, UnreachableError)


@pytest.mark.parametrize("version", ["v1", "v1beta2", "v1beta1"])
def test_dra_is_read_in_whichever_version_is_served(api, version):
    api.objects, api.served = [item("ResourceSlice", "one")], {f"resource.k8s.io/{version}"}
    assert [found["apiVersion"] for found in api.client().list("ResourceSlice")] == [f"resource.k8s.io/{version}"]


def test_a_kind_is_empty_until_its_crd_arrives(api):
    api.objects, api.served, client = [item("ClusterPolicy", "one")], {"v1"}, api.client()
    assert (client.list("ClusterPolicy"), client.get("ClusterPolicy", "one")) == ([], None)
    api.served.add("nvidia.com/v1")
    assert client.list("ClusterPolicy") == api.objects


def test_a_login_page_is_not_taken_for_an_empty_cluster(api):
    api.answer = lambda call: "<html>Sign in</html>"
    with pytest.raises(CannotRunError, match="does not answer like a Kubernetes API server"):
        api.client().list("Node")


@pytest.mark.parametrize("command", [["verify"], ["snapshot", "-o", "saved"]])
def test_an_unreachable_cluster_is_one_line_and_exit_2(command, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(transport.RetryPolicy.__init__, "__defaults__", (0, 0, 0))
    with FakeApi() as gone:
        flags = gone.flags(tmp_path)
    assert main([*command, *flags]) == 2
    assert capsys.readouterr().err == (
        f"gpu-platform: Cannot reach the cluster at https://127.0.0.1:{gone.port}: Connection refused. "
        "Check the context and the network.\n"
    )
    assert [path.name for path in tmp_path.iterdir()] == ["kubeconfig"]


def test_a_command_given_a_stack_reads_that_stacks_cluster(api, tmp_path, monkeypatch):
    (tmp_path / "kubeconfig").write_text(json.dumps(api.kubeconfig() | {"current-context": "another"}))
    (tmp_path / "Pulumi.prod.yaml").write_text("config:\n  kubernetes:context: fake\n")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    monkeypatch.chdir(tmp_path)
    assert main(["snapshot", "-o", "saved"]) == 2
    assert main(["snapshot", "-o", "saved", "--stack", "prod"]) == 0
