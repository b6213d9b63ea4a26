"""GPU pods that keep their GPUs from others: those that do not end, and a Deployment's old ones."""

import pytest

from gpu_platform.doctor import one_pod
from gpu_platform.doctor.model.case import Case
from support.clusters import Cluster, ago, alarms

DRA = {"on": ["dra"], "off": ["devicePlugin"]}


@pytest.mark.parametrize(("age", "found"), [(3600, ["pod-not-ending"]), (60, [])])
def test_a_deleted_gpu_pod_gets_five_minutes_to_end(age, found):
    cluster = Cluster(1)
    cluster.job("a", "gpu-1")["metadata"]["deletionTimestamp"] = ago(age)
    assert alarms(cluster.diagnose()) == found
    assert alarms(one_pod.diagnose(Case(cluster.snapshot()), "team/a")) == found


def test_a_finalizer_is_named_once_the_containers_have_stopped():
    cluster = Cluster(1)
    pod = cluster.job("a", "gpu-1")
    pod["metadata"] |= {"deletionTimestamp": ago(3600), "finalizers": ["example.com/keep"]}
    assert "example.com/keep" in cluster.hold(pod, how="creating").diagnose()[0].fix


@pytest.mark.parametrize("has_stopped", [True, False])
def test_a_driver_that_waits_for_a_claim_names_the_pod_and_forces_out_only_a_stopped_one(has_stopped):
    cluster = Cluster(1, **DRA)
    pod = cluster.claiming_job("a", "gpu-1", device="gpu-0")
    pod["metadata"]["deletionTimestamp"] = ago(3600)
    if has_stopped:
        cluster.hold(pod, how="creating")
    first = cluster.fail("driver", "k8s-driver-manager", "running").diagnose()[0]
    assert (first.code, first.severity, first.subjects) == ("pod-not-ending", "error", ("gpu-1", "Pod team/a"))
    assert ("`kubectl -n team delete pod a --force`" in first.fix) == has_stopped


@pytest.mark.parametrize(
    ("holder", "age", "code"),
    [
        ("web-5d4f6b7c8", 3600, "rollout-needs-gpu"),
        ("web-5d4f6b7c8", 60, "pod-waiting"),
        ("web-7b6f9d8c4", 3600, "pod-waiting"),
        ("other-5d4f6b7c8", 3600, "pod-waiting"),
    ],
)
def test_a_rolling_update_that_needs_a_spare_gpu(holder, age, code):
    cluster = Cluster(1)
    cluster.job("old", "gpu-1", {"nvidia.com/gpu": "8"})["metadata"]["ownerReferences"][0]["name"] = holder
    cluster.job("new", age=age)["metadata"]["ownerReferences"][0]["name"] = "web-7b6f9d8c4"
    assert [finding.code for finding in cluster.diagnose()] == [code]
