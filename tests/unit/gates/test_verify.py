"""`verify`, on a fake API server whose pods end as each test says."""

import json
import os
import signal

import pytest

from gpu_platform.cli import main
from gpu_platform.core.findings import CannotRunError
from gpu_platform.gates.verify import trials, workload
from gpu_platform.gates.verify.run import verify
from gpu_platform.plan.planner import make_plan
from support.fake_api import Refusal, item

GPU = "nvidia.com/gpu"


def node(name, allocatable=None, ready="True", **spec):
    status = {"allocatable": {GPU: "1"} if allocatable is None else allocatable}
    status["conditions"] = [{"type": "Ready", "status": ready}]
    return item("Node", name, labels={"nvidia.com/gpu.present": "true"}, spec=spec, status=status)


def pod(name, on, limits=None, phase="Running", **spec):
    containers = [{"name": "main", "image": "registry.test/any", "resources": {"limits": limits or {}}}]
    return item("Pod", name, "team", spec={"nodeName": on, "containers": containers, **spec}, status={"phase": phase})


def container(phase, **state):
    return {"phase": phase, "containerStatuses": [{"name": "test", "state": state}]}


def exited(code):
    return container("Failed" if code else "Succeeded", terminated={"exitCode": code})


def unschedulable(message):
    return {"phase": "Pending", "conditions": [{"reason": "Unschedulable", "message": message}]}


def play(api, status=None, output="Test PASSED\nDone", then=lambda call: None):
    """Have each new pod reach this status. Returns the list to which all that is created is added."""
    created = []

    def before(call):
        then(call)
        if call.method == "POST":
            created.append(call.body)
            call.body["status"] = exited(0) if status is None else status
            api.logs[call.body["metadata"]["namespace"], call.body["metadata"]["name"], "test", False] = output

    api.before = before
    return created


def by_code(found):
    return [(finding.code, finding.severity, finding.subjects) for finding in found]


def test_free_nodes_are_tested_the_others_reported_and_nothing_is_left(api):
    before = [
        *(node(name) for name in ("free", "busy")),
        node("cordoned", unschedulable=True),
        node("down", ready="Unknown"),
        node("empty", {GPU: "0"}),
        pod("job", "busy", {GPU: "1"}),
        pod("done", "free", {GPU: "1"}, "Succeeded"),
    ]
    api.objects = list(before)
    created = play(api)
    found = verify(api.client(), None)
    assert [finding.summary for finding in found] == [
        "Skipped busy: every GPU is in use.",
        "Skipped cordoned: the node is cordoned.",
        "Skipped down: the node is not Ready.",
        "Skipped empty: no GPU is offered.",
        "CUDA vector-add passed on free.",
    ]
    assert [body["spec"]["containers"][0]["image"] for body in created] == [workload.VECTOR_ADD]
    assert api.objects == before


def test_a_named_node_is_tested_while_it_is_cordoned(api):
    api.objects = [node("repaired", unschedulable=True), node("down", ready="Unknown")]
    created = play(api)
    found = verify(api.client(), None, nodes=["repaired", "down"])
    assert by_code(found) == [("verify-skipped", "error", ("down",)), ("verify-passed", "info", ("repaired",))]
    assert [each["key"] for each in created[0]["spec"]["tolerations"]] == ["node.kubernetes.io/unschedulable"]


@pytest.mark.parametrize("resource", [GPU, f"{GPU}.shared", "nvidia.com/mig-1g.10gb", "nvidia.com/mig-1g.5gb.me"])
def test_the_pod_suits_the_node(api, resource):
    api.objects = [
        node(
            "a", {GPU: "0", "nvidia.com/mig-7g.80gb": "1", resource: "1k"}, taints=[{"key": "t", "effect": "NoExecute"}]
        ),
        pod("job", "a", {"nvidia.com/mig-7g.80gb": "1"}),
        pod("nvidia-device-plugin-daemonset-x", "a", runtimeClassName="nvidia"),
        item("ClusterPolicy", "one", status={"namespace": "nvidia"}),
    ]
    created = play(api)
    verify(api.client(), None)
    spec = created[0]["spec"]
    assert spec["containers"][0]["resources"]["limits"][resource] == "1"
    assert spec["tolerations"] == [{"key": "t", "operator": "Exists", "effect": "NoExecute"}]
    assert (spec["runtimeClassName"], created[0]["metadata"]["namespace"]) == ("nvidia", "nvidia")


@pytest.mark.parametrize(
    ("version", "attributes", "wanted"),
    [
        ("v1", {"attributes": {"type": {"string": "gpu"}}}, {"exactly": {"deviceClassName": "gpu.nvidia.com"}}),
        ("v1beta1", {"basic": {"attributes": {"type": {"string": "mig"}}}}, {"deviceClassName": "mig.nvidia.com"}),
    ],
)
def test_under_dra_it_claims_a_free_device(api, version, attributes, wanted):
    def offer(on):
        spec = {
            "driver": "gpu.nvidia.com",
            "nodeName": on,
            "pool": {"name": on},
            "devices": [{"name": "0", **attributes}],
        }
        return item("ResourceSlice", on, spec=spec)

    held = {"allocation": {"devices": {"results": [{"driver": "gpu.nvidia.com", "pool": "b", "device": "0"}]}}}
    before = [node("a", {}), node("b", {}), offer("a"), offer("b"), item("ResourceClaim", "job", "team", status=held)]
    api.objects, api.served = list(before), {"v1", f"resource.k8s.io/{version}"}
    created = play(api)
    found = verify(api.client(), None)
    assert by_code(found) == [("verify-skipped", "warning", ("b",)), ("verify-passed", "info", ("a",))]
    assert created[0]["spec"]["devices"]["requests"] == [{"name": "gpu", **wanted}]
    assert created[1]["spec"]["resourceClaims"][0]["resourceClaimName"] == created[0]["metadata"]["name"]
    assert api.objects == before


@pytest.mark.parametrize(("output", "words"), [("GPU 0: NVIDIA H100", "CUDA was not tested"), ("", "listed no GPU")])
def test_on_mokka_it_lists_devices(api, output, words):
    api.objects = [node("a"), pod("nvml-mock-x", "a")]
    created = play(api, output=output)
    (finding,) = verify(api.client(), None)
    assert words in finding.summary
    assert created[0]["spec"]["containers"][0]["command"] == ["nvidia-smi", "-L"]


@pytest.mark.parametrize(
    ("status", "words", "evidence"),
    [
        (exited(1), "the test exited with 1", "CUDA error, token=[redacted]"),
        (exited(0), "did not print a pass", "CUDA error"),
        (
            {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": "unhealthy"},
            "refused the pod",
            "unhealthy",
        ),
        (container("Pending", waiting={"reason": "ImagePullBackOff", "message": "denied"}), "not be pulled", "denied"),
        (container("Pending", waiting={"reason": "CreateContainerError", "message": "CDI"}), "could not start", "CDI"),
        (unschedulable("Too many pods"), "could not be scheduled", "Too many pods"),
        (container("Pending", waiting={"reason": "ContainerCreating"}), "did not finish in 0 s", ""),
    ],
)
def test_one_failure_on_two_nodes_is_one_finding(api, status, words, evidence):
    api.objects = [node("a"), node("b")]
    play(api, status, "CUDA error, token=hush")
    (finding,) = verify(api.client(), None, timeout=0)
    assert by_code([finding]) == [("verify-failed", "error", ("a", "b"))]
    assert words in finding.summary
    assert evidence in "".join(finding.evidence)
    assert len(api.objects) == 2


def test_a_gpu_that_is_taken_meanwhile_is_a_skip(api, monkeypatch):
    monkeypatch.setattr(trials, "STUCK_SECONDS", 0)
    api.objects = [node("a")]
    play(api, unschedulable(f"0/1 nodes are available: 1 Insufficient {GPU}."))
    assert by_code(verify(api.client(), None)) == [("verify-skipped", "warning", ("a",))]


def test_only_so_many_pods_exist_at_once(api):
    api.objects, counts = [node(f"n{index}") for index in range(9)], []
    play(api, then=lambda call: counts.append(len(api.objects) - 9))
    (finding,) = verify(api.client(), None, parallel=2)
    assert (max(counts), len(finding.subjects)) == (2, 9)


@pytest.mark.parametrize(("settings", "severity"), [({}, "error"), ({"readiness": {"minNodes": 0}}, "info")])
def test_an_empty_cluster_passes_only_if_it_scales_to_zero(api, settings, severity):
    assert by_code(verify(api.client(), make_plan(settings))) == [("verify-no-gpus", severity, ())]


def test_a_refused_pod_stops_the_run_and_earlier_ones_go(api):
    def refuse_the_second(call):
        if call.method == "POST" and created:
            raise Refusal(403, "exceeded quota")

    api.objects = [node("a"), node("b")]
    created = play(api, then=refuse_the_second)
    with pytest.raises(CannotRunError, match="Cannot create the test Pod: exceeded quota"):
        verify(api.client(), None)
    assert len(api.objects) == 2


def test_if_it_cannot_clean_up_it_gives_the_command(api):
    def refuse(call):
        if call.method == "DELETE":
            raise Refusal(403)

    api.objects = [node("a")]
    play(api, then=refuse)
    with pytest.raises(CannotRunError, match="kubectl delete pods --namespace default --selector gpu-platform/verify="):
        verify(api.client(), None)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_it_cleans_up_when_it_is_stopped_even_twice(api, tmp_path, number):
    def stop(call):
        if "labelSelector" in call.query or call.method == "DELETE":
            os.kill(os.getpid(), number)

    api.objects = [node("a"), node("b")]
    created = play(api, {"phase": "Running"}, then=stop)
    with pytest.raises(SystemExit) as stopped:
        main(["verify", *api.flags(tmp_path)])
    assert (stopped.value.code, len(created), len(api.objects)) == (128 + number, 2, 2)


def test_the_command_tests_one_node_and_knows_a_typo(api, tmp_path, capsys):
    api.objects = [node("gpu-1"), node("gpu-2")]
    play(api)
    assert main(["verify", "--node", "gpu-2", "--json", *api.flags(tmp_path)]) == 0
    assert [finding["subjects"] for finding in json.loads(capsys.readouterr().out)["findings"]] == [["gpu-2"]]
    assert main(["verify", "--node", "gpu2", *api.flags(tmp_path)]) == 2
    assert "no node `gpu2`. Did you mean `gpu-2`?" in capsys.readouterr().err


def test_the_test_image_comes_from_the_stacks_registry_with_the_operators_pull_secrets(api):
    policy = item("ClusterPolicy", "cluster-policy", spec={"validator": {"imagePullSecrets": ["login-0a1b"]}})
    api.objects = [node("free"), policy]
    created = play(api)
    verify(api.client(), make_plan({"images": {"registry": "registry.test/gpu"}}))
    [spec] = [body["spec"] for body in created]
    assert spec["containers"][0]["image"] == workload.VECTOR_ADD.replace("nvcr.io", "registry.test/gpu")
    assert spec["imagePullSecrets"] == [{"name": "login-0a1b"}]


@pytest.mark.parametrize(
    ("version", "cdi", "runtime_class"),
    [("v25.10.1", True, None), ("v26.7.0", False, "nvidia"), ("v24.9.0", True, "nvidia")],
)
def test_the_pod_names_a_runtime_class_only_where_users_pods_must(api, version, cdi, runtime_class):
    labels = {"helm.sh/chart": f"gpu-operator-{version}"}
    plugin = pod("nvidia-device-plugin-daemonset-x", "a", runtimeClassName="nvidia")
    api.objects = [node("a"), plugin, item("ClusterPolicy", "one", labels=labels, spec={"cdi": {"enabled": cdi}})]
    created = play(api)
    verify(api.client(), None)
    assert created[0]["spec"].get("runtimeClassName") == runtime_class


def test_an_mps_node_with_clients_is_skipped(api):
    api.objects = [node("idle", {GPU: "4"}), node("used", {GPU: "4"}), pod("job", "used", {GPU: "1"})]
    for each in api.objects[:2]:
        each["metadata"]["labels"]["nvidia.com/mps.capable"] = "true"
    play(api)
    found = by_code(verify(api.client(), None))
    assert found == [("verify-skipped", "warning", ("used",)), ("verify-passed", "info", ("idle",))]
