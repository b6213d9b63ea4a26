"""Pods that ask another scheduler for part of a GPU."""

import pytest

from gpu_platform.doctor import one_pod
from gpu_platform.doctor.diagnosis import concluded, diagnose
from gpu_platform.doctor.model.case import Case
from support.clusters import Cluster, alarms

HAMI = {"nvidia.com/gpu": "1", "nvidia.com/gpumem": "3k"}
VOLCANO = {"volcano.sh/vgpu-number": "1"}


@pytest.mark.parametrize(
    ("limits", "said", "verdict"),
    [
        (HAMI, "1 CardInsufficientMemory.", ("info", "pod-waiting")),
        (HAMI, "1 Insufficient nvidia.com/gpumem.", ("error", "resource-not-offered")),
        (HAMI, "1 CardTypeMismatch.", ("warning", "pod-not-scheduled")),
        (HAMI | {"nvidia.com/gpu": "9"}, "", ("error", "pod-asks-too-much")),
        (VOLCANO, "1 Insufficient volcano.sh/vgpu-number.", ("error", "resource-not-offered")),
        (VOLCANO, "", ("error", "pod-not-scheduled")),
        ({"aliyun.com/gpu-mem": "4"}, "1 Insufficient aliyun.com/gpu-mem.", ("error", "resource-not-offered")),
    ],
)
def test_the_schedulers_words_tell_a_fault_from_a_full_cluster(limits, said, verdict):
    cluster = Cluster(1)
    cluster.job("a", limits=limits, said=said)
    [finding] = cluster.diagnose()
    assert (finding.severity, finding.code) == verdict
    assert one_pod.diagnose(Case(cluster.snapshot()), "team/a") == [finding]


def test_a_share_that_a_node_offers_is_only_in_use():
    cluster = Cluster(1)
    cluster.nodes["gpu-1"]["status"]["allocatable"] |= VOLCANO
    cluster.job("a", limits=VOLCANO, said="1 Insufficient volcano.sh/vgpu-number.")
    assert [finding.code for finding in cluster.diagnose()] == ["pod-waiting"]


def test_a_pod_that_asks_by_annotation_is_accounted_for():
    cluster = Cluster(1)
    cluster.job("a", limits={}, schedulerName="kai-scheduler")["metadata"]["annotations"] = {"gpu-fraction": "0.5"}
    [finding] = cluster.diagnose()
    assert (
        finding.summary
        == "Pod team/a: the pod asks for part of a GPU, by gpu-fraction, and no scheduler has placed it."
    )


def test_one_that_has_a_node_and_cannot_start_is_named():
    cluster = Cluster(1)
    cluster.hold(cluster.job("a", "gpu-1", VOLCANO), how="start-error", message="a text never seen")
    for found in (cluster.diagnose(), one_pod.diagnose(Case(cluster.snapshot()), "team/a")):
        assert "a text never seen" in "".join(found[0].evidence)


@pytest.mark.parametrize("resource", ["amd.com/gpu", "gpu.intel.com/i915"])
def test_another_vendors_gpu_is_none_of_ours(resource):
    cluster = Cluster(1)
    cluster.job("a", limits={resource: "1"}, said=f"1 Insufficient {resource}.")
    assert cluster.diagnose() == []


@pytest.mark.parametrize("how", [{"bare": True}, {"off": ["devicePlugin"]}])
@pytest.mark.parametrize(("count", "is_fault"), [("80", False), ("0", True)])
def test_a_node_may_offer_its_gpus_only_in_parts(how, count, is_fault):
    cluster = Cluster(1, **how)
    cluster.label("gpu-1", gpu_present="true")
    for field in ("capacity", "allocatable"):
        cluster.nodes["gpu-1"]["status"][field] = {"cpu": "96", "volcano.sh/vgpu-number": count}
    case = Case(cluster.snapshot())
    assert bool(alarms(concluded(case, diagnose(case)))) == is_fault
