"""Break any one thing in words that no rule knows, and a finding names it."""

from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.clusters import Cluster, ago, alarms, state

STRANGERS = {
    "nvidia-next-thing": "nvcr.io/nvidia/cloud-native/next:v1",
    "aws-efa-k8s-device-plugin": "ecr.test/eks/aws-efa-k8s-device-plugin:v1",
    "rdma-shared-dp-ds": "ghcr.test/k8s-rdma-shared-dev-plugin:v1",
    "nvidia-vfio-manager": "mirror.test/k8s-driver-manager:v1",
}
WORDS = st.text("qxzj", min_size=9, max_size=12)
seeded = settings(derandomize=True, max_examples=200, deadline=None)


def healthy(by_claim=False):
    cluster = Cluster(3, on=["dra"] * by_claim, off=["devicePlugin"] * by_claim)
    for name, image in STRANGERS.items():
        template = {"metadata": {"labels": {}}, "spec": {"containers": [{"name": "main", "image": image}]}}
        cluster.start(cluster.add("DaemonSet", name, "elsewhere", spec={"template": template}), "gpu-2")
    cluster.nodes["gpu-2"]["status"]["allocatable"]["rdma/shared"] = "63"
    for kind in ("NVIDIADriver", "GPUCluster"):
        cluster.add(kind, "main", status={"state": "ready", "conditions": [state("Ready", True)]})
    return deepcopy(cluster)


def naming(cluster, *names):
    found = (each for each in cluster.diagnose() if each.severity != "info")
    return "\n".join(str(each) for each in found if any(s.endswith(names) for s in each.subjects))


@pytest.mark.parametrize("by_claim", [False, True])
def test_the_cluster_that_is_broken_below_is_healthy(by_claim):
    assert healthy(by_claim).diagnose() == []


@seeded
@given(
    st.randoms(use_true_random=True),
    st.booleans(),
    st.sampled_from(["crash", "start-error", "creating", "pull"]),
    WORDS,
)
def test_any_platform_pod(chance, by_claim, how, words):
    cluster = healthy(by_claim)
    pod = chance.choice([each for each in cluster.objects if each["kind"] == "Pod"])
    container = chance.choice([*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]])["name"]
    cluster.hold(pod, container, how, log=words if how == "crash" else None, message=words)
    said = naming(cluster, pod["metadata"]["name"], pod["spec"]["nodeName"])
    assert pod["metadata"]["name"] in said
    assert words in said


@seeded
@given(st.randoms(use_true_random=True), st.sampled_from([("Ready", False), ("Error", True), ("Xyzzy", True)]), WORDS)
def test_any_condition(chance, broken, words):
    cluster = healthy()
    kinds = ("ClusterPolicy", "NVIDIADriver", "GPUCluster", "Node")
    item = chance.choice([o for o in cluster.objects if o["kind"] in kinds and o["metadata"]["name"] != "cpu-1"])
    kept = [entry for entry in item["status"]["conditions"] if entry["type"] != broken[0]]
    item["status"]["conditions"] = [*kept, state(*broken, words.title(), words, age=chance.choice([5, 5000]))]
    assert words in naming(cluster, item["metadata"]["name"])


@pytest.mark.parametrize("by_claim", [False, True])
def test_a_node_that_stops_offering_its_gpus(by_claim):
    cluster = healthy(by_claim)
    cluster.withdraw("gpu-3")
    assert naming(cluster, "gpu-3")


def test_a_fabric_plugin_that_is_ready_and_offers_nothing():
    cluster = healthy()
    cluster.nodes["gpu-2"]["status"]["allocatable"]["rdma/shared"] = "0"
    assert "[fabric-devices-missing]" in naming(cluster, "gpu-2")


def test_a_pod_that_is_ready_between_crashes_or_logs_an_error_or_never_ends():
    cluster = healthy()
    crashed = {"restartCount": 40, "lastState": {"terminated": {"exitCode": 2, "finishedAt": ago(20)}}}
    cluster.pods["gfd", "gpu-1"]["status"]["containerStatuses"][0].update(crashed)
    cluster.log(cluster.pods["dcgmExporter", "gpu-2"], 'level=error msg="words never seen"')
    cluster.pods["toolkit", "gpu-3"]["metadata"]["deletionTimestamp"] = ago(4000)
    assert {"pod-failing", "pod-logs-error", "pod-not-ending"} <= set(alarms(cluster.diagnose()))


@pytest.mark.parametrize("machine", ["ml.g5.xlarge", "Standard_NV36ads_A10_v5", "a3-highgpu-8g"])
def test_a_gpu_machine_with_nothing_installed(machine):
    cluster = Cluster(0, bare=True)
    cluster.add_node("a", labels={"node.kubernetes.io/instance-type": machine})
    assert "no device plugin" in naming(cluster, "a")
