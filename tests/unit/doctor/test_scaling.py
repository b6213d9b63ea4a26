"""GPU pods that wait for an autoscaler."""

import pytest

from gpu_platform.doctor import one_pod
from gpu_platform.doctor.model.case import Case
from support.clusters import Cluster, ago

REFUSED = "pod didn't trigger scale-up: "
KARPENTER = "Failed to schedule pod, "
FAILED = "Node scale up in zones a associated with this pod failed: {}. Pod is at risk of not being scheduled."
AT_MOST = ("NotTriggerScaleUp", REFUSED + "1 Insufficient nvidia.com/gpu, 1 max node group size reached")
UNSUITED = ("NotTriggerScaleUp", REFUSED + "2 node(s) didn't match Pod's node affinity/selector")
BACKING_OFF = ("NotTriggerScaleUp", REFUSED + "1 max node group size reached, 1 in backoff after failed scale-up")
ADDING = ("TriggeredScaleUp", "pod triggered scale-up: [{gpu 0->1 (max: 3)}]")


def tell(cluster, pod, reason, message, age=5):
    cluster.event(pod, reason, message)
    cluster.objects[-1] |= {"type": "Warning" if reason.startswith("Failed") else "Normal", "lastTimestamp": ago(age)}


def answer(cluster):
    found = one_pod.diagnose(Case(cluster.snapshot()), "team/a")[0]
    assert found in cluster.diagnose()
    return found


def full():
    cluster = Cluster(1)
    cluster.job("holder", "gpu-1", {"nvidia.com/gpu": "8"})
    return cluster


@pytest.mark.parametrize(
    ("reason", "message", "fix"),
    [
        (*AT_MOST, "raise that maximum"),
        (*UNSUITED, "An empty group is judged by its template"),
        (*BACKING_OFF, "The node group's history"),
        ("NotTriggerScaleUp", REFUSED + "1 node(s) had untolerated taint {sku: gpu}", "Add a toleration"),
        ("FailedScaleUp", FAILED.format("GCE quota exceeded"), "Ask the cloud to raise it"),
        ("FailedScaleUp", FAILED.format("GCE out of resources"), "Allow more zones"),
        ("FailedScaleUp", FAILED.format("IP space exhausted"), "Add a range"),
        ("FailedScheduling", KARPENTER + "no instance type has enough resources", "Allow GPU instance types"),
        ("FailedScheduling", KARPENTER + "did not tolerate nvidia.com/gpu=true:NoSchedule", "Add a toleration"),
        ("FailedScheduling", KARPENTER + "no instance type met it; all instance types exceed limits", "`spec.limits`"),
    ],
)
def test_with_no_gpu_node_the_autoscalers_reason_is_the_cause(reason, message, fix):
    cluster = Cluster(0)
    tell(cluster, cluster.job("a"), reason, message)
    found = answer(cluster)
    assert (found.severity, found.code) == ("error", "no-scale-up")
    assert fix in found.fix
    assert f"{reason}: {message}" in found.evidence


@pytest.mark.parametrize(
    ("event", "verdict"),
    [
        (AT_MOST, ("info", "no-scale-up")),
        (BACKING_OFF, ("warning", "no-scale-up")),
        (UNSUITED, ("info", "pod-waiting")),
        (ADDING, ("info", "pod-waits-for-scale-up")),
    ],
)
def test_a_full_cluster_warns_only_if_scaling_fails(event, verdict):
    cluster = full()
    tell(cluster, cluster.job("a"), *event)
    found = answer(cluster)
    assert (found.severity, found.code) == verdict


@pytest.mark.parametrize(("age", "code"), [(600, "pod-waits-for-scale-up"), (1200, "resource-not-offered")])
def test_a_node_that_is_on_its_way_gets_fifteen_minutes(age, code):
    cluster = Cluster(0)
    pod = cluster.job("a")
    tell(cluster, pod, *AT_MOST, age=2000)
    tell(cluster, pod, *ADDING, age=age)
    assert answer(cluster).code == code


def test_a_back_off_quotes_the_failure_before_it():
    cluster = Cluster(0)
    pod = cluster.job("a")
    tell(cluster, pod, "FailedScaleUp", FAILED.format("GCE quota exceeded"), age=100)
    tell(cluster, pod, *BACKING_OFF)
    assert "a quota of the cloud is used up" in answer(cluster).summary


@pytest.mark.parametrize("event", [AT_MOST, UNSUITED, BACKING_OFF])
def test_a_typo_that_the_nodes_show_stays_the_cause(event):
    cluster = Cluster(1)
    tell(cluster, cluster.job("a", limits={"nvidia.com/gpus": "1"}), *event)
    assert answer(cluster).fix.startswith("Ask for nvidia.com/gpu,")


def test_events_of_an_earlier_pod_or_of_another_are_not_its_own():
    cluster = full()
    pod = cluster.job("a")
    tell(cluster, pod, *BACKING_OFF)
    pod["metadata"]["uid"] = "anew"
    tell(cluster, cluster.job("b"), *BACKING_OFF)
    assert {found.code: found.subjects for found in cluster.diagnose()} == {
        "no-scale-up": ("Pod team/b",),
        "pod-waiting": ("Pod team/a",),
    }
