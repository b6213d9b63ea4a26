"""Reading a snapshot from a cluster, and the `snapshot` command."""

import re
from dataclasses import replace

import pytest
import yaml

from gpu_platform.cli import main
from gpu_platform.cluster import archive, files, log_sample
from gpu_platform.cluster.collect import collect
from gpu_platform.cluster.kinds import KINDS
from gpu_platform.cluster.records import HelmRelease, helm_histories
from gpu_platform.cluster.snapshot import LogKey
from gpu_platform.core.findings import CannotRunError
from support.fake_api import Refusal, item
from support.samples import ROOT
from support.snapshots import snapshot_of

READY = {"ready": True, "state": {"running": {}}}
STUCK = {"ready": False, "state": {"running": {}}}
CRASHING = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 1}}}
NO_IMAGE = {"state": {"waiting": {"reason": "ImagePullBackOff"}}}
DRIVER, PLUGIN = "nvidia-driver-daemonset", "nvidia-device-plugin-daemonset"


def node(name, gpus=8, kernel="6.8"):
    return item(
        "Node", name, status={"allocatable": {"nvidia.com/gpu": str(gpus)}, "nodeInfo": {"kernelVersion": kernel}}
    )


def pod(workload, on, status, namespace="gpu"):
    return item(
        "Pod",
        f"{workload}-{on}",
        namespace,
        metadata={"ownerReferences": [{"kind": "DaemonSet", "name": workload}]},
        spec={"nodeName": on, "containers": [{"name": "main", "image": "registry.test/any"}]},
        status={"containerStatuses": [{"name": "main", **status}]},
    )


def fleet(size, driver=READY):
    names = [f"n{index:03}" for index in range(size)]
    return [one for name in names for one in (node(name), pod(DRIVER, name, driver), pod(PLUGIN, name, READY))]


@pytest.fixture
def cluster(api):
    record = {"owner": "helm", "name": "gpu-operator", "status": "deployed", "version": "2", "modifiedAt": "99"}
    api.objects = [
        *fleet(1, CRASHING),
        item("ClusterPolicy", "one", spec={"migManager": {"config": {"name": "mig"}}}, status={"namespace": "gpu"}),
        item("ConfigMap", "mig", "gpu", data={"config.yaml": "version: v1"}),
        item("ConfigMap", "other", "gpu", data={"innocent": "hush"}),
        item("Secret", "sh.helm.release.v1.gpu-operator.v2", "gpu", labels=record, data={"release": "hush"}),
        item("Secret", "hush", "gpu"),
        item("Event", "bad", "gpu", type="Warning", message="failed with token=hush"),
        item("Event", "fine", "gpu", type="Normal", message="hush"),
    ]
    api.logs = {
        ("gpu", f"{DRIVER}-n000", "main", previous): "no headers ✗\r\npassword=hush\n" for previous in (False, True)
    }
    return api


@pytest.mark.parametrize("name", ["saved", "deep/saved.tar.gz"])
def test_a_saved_snapshot_is_the_live_one(cluster, tmp_path, name):
    cluster.forbidden = {"services"}
    live = collect(cluster.client())
    archive.save(live, tmp_path / name)
    saved = archive.load(tmp_path / name)
    assert replace(saved, logs=dict(saved.logs)) == live
    assert "hush" not in repr(live)
    assert saved.logs[LogKey("gpu", f"{DRIVER}-n000", "main", previous=True)] == "no headers ✗\npassword=[redacted]\n"
    (history,) = helm_histories(saved.objects("Secret")).values()
    assert history == [HelmRelease("gpu-operator", "gpu", 2, "deployed", 99)]
    assert [found["data"] for found in saved.objects("ConfigMap")] == [{"config.yaml": "version: v1"}]


def test_secrets_are_asked_for_as_metadata_and_nothing_is_written(cluster):
    collect(cluster.client())
    (secrets,) = [call for call in cluster.calls if "secrets" in call.path]
    assert "PartialObjectMetadataList" in secrets.headers["Accept"]
    assert {call.method for call in cluster.calls} == {"GET"}


def test_a_forbidden_kind_is_unseen_and_one_that_is_not_served_is_empty(cluster):
    cluster.forbidden = {"daemonsets", "pods/log", "gpupools"}
    cluster.served.remove("gpu.getlilac.com/v1alpha1")
    snapshot = collect(cluster.client())
    assert (snapshot.knows("DaemonSet"), snapshot.knows("GPUPool"), snapshot.knows("Node")) == (False, True, True)
    assert list(snapshot.unseen) == ["DaemonSet", "pods/log"]


def test_a_kubelet_that_does_not_answer_costs_only_its_logs(cluster):
    def before(call):
        if call.path.endswith("/log"):
            raise Refusal(500, "dial tcp: i/o timeout")

    cluster.before = before
    snapshot = collect(cluster.client())
    assert (snapshot.logs, snapshot.unseen) == ({}, {"pods/log": "some nodes did not serve their logs"})


def test_calls_do_not_grow_with_healthy_nodes(api):
    counts = []
    for size in (2, 200):
        api.objects, api.calls = fleet(size), []
        collect(api.client())
        counts.append(len(api.calls))
    assert counts[0] == counts[1]


def test_a_gate_can_read_little(cluster):
    cluster.objects.append(pod("training", "n000", READY, "team"))
    snapshot = collect(cluster.client(), ["Node", "Pod"], logs=False, namespaces=["gpu"])
    assert {call.path for call in cluster.calls} == {
        "/apis",
        "/version",
        "/api/v1/nodes",
        "/api/v1/namespaces/gpu/pods",
    }
    assert list(snapshot.by_kind) == ["Node", "Pod"]


def sampled(objects):
    return {key.pod for key in log_sample.sample(snapshot_of(objects))}


def test_logs_are_of_platform_pods_that_have_something_to_say():
    objects = [*fleet(2), node("empty", gpus=0), pod(PLUGIN, "empty", READY), pod("gpu-operator", "n000", READY)]
    objects += [pod("training", "n000", CRASHING), pod(DRIVER, "empty", NO_IMAGE), pod("nvidia-dcgm", "n001", STUCK)]
    assert sampled(objects) == {f"{PLUGIN}-empty", "gpu-operator-n000", "nvidia-dcgm-n001"}


def test_a_common_fault_does_not_crowd_out_a_rare_one():
    rare = [node("odd", kernel="5.4"), pod(DRIVER, "odd", CRASHING), pod("nvidia-dcgm", "n299", CRASHING)]
    pods = sampled([*fleet(300, CRASHING), *rare])
    assert {f"{DRIVER}-odd", "nvidia-dcgm-n299"} <= pods
    assert len(pods) == log_sample.MOST_ALIKE + 1


def test_the_command_says_what_it_saved_and_missed_and_never_overwrites(cluster, tmp_path, capsys):
    cluster.forbidden = {"events"}
    command = ["snapshot", "-o", str(tmp_path / "out.tar.gz"), *cluster.flags(tmp_path)]
    assert main(command) == 0
    first = (tmp_path / "out.tar.gz").read_bytes()
    assert main(command) == 2
    printed = capsys.readouterr()
    assert "(nodes: 1, objects: 6, logs: 2)" in printed.out
    assert "Not seen: Event: events is forbidden" in printed.out
    assert "exists already" in printed.err
    assert (tmp_path / "out.tar.gz").read_bytes() == first


@pytest.mark.parametrize("name", ["saved", "saved.tgz"])
def test_an_interrupted_save_leaves_nothing(tmp_path, name):
    def contents():
        yield "nodes.json", b"{}"
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        files.write(tmp_path / name, contents())
    assert list(tmp_path.iterdir()) == []


def test_an_empty_folder_may_be_filled_once(tmp_path):
    snapshot = snapshot_of([node("one")])
    archive.save(snapshot, tmp_path)
    assert archive.load(tmp_path).by_kind == snapshot.by_kind
    with pytest.raises(CannotRunError, match="exists already"):
        archive.save(snapshot, tmp_path)


def test_the_manuals_cluster_role_grants_just_what_is_read(cluster):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/reference/snapshots.md").read_text(), re.DOTALL)
    (role,) = map(yaml.safe_load, blocks)
    granted = {
        (group, resource, verb)
        for rule in role["rules"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }
    collect(cluster.client())
    used = {("", "pods/log", "get") for call in cluster.calls if call.path.endswith("/log")}
    for kind in KINDS.values():
        used |= {(kind.group, kind.plural, "list") for call in cluster.calls if call.path.endswith(f"/{kind.plural}")}
        used |= {(kind.group, kind.plural, "get") for call in cluster.calls if call.path.split("/")[-2] == kind.plural}
    assert granted == used
