"""Given a cluster, a report names the nodes and GPU pods that a change reaches, and its pace."""

import pytest

from support.previews import RELEASE, node, operator, pod, report_of, step, steps_between, upgrade

NEW_DRIVER = {"driver": {"version": "580.105.08"}}
POOLS = {
    "small": {"gpu": "H100-80GB", "mig": {"1g.10gb": 7}},
    "large": {"gpu": "H100-80GB", "mig": {"3g.40gb": 2}},
}
SLICED = {"notebooks": {"nodes": ["whole"], "timeSlicing": 4}}
POOLED = [node("whole"), *(node(name, **{"mig.config": f"pool-{name}"}) for name in POOLS)]


def reach(*steps, cluster):
    nodes, pods = report_of(*steps, cluster=cluster).reach()
    return nodes, [pod.name for pod in pods]


def claim(name, driver):
    status = {"allocation": {"devices": {"results": [{"driver": driver}]}}}
    return {"kind": "ResourceClaim", "metadata": {"name": name, "namespace": "ml"}, "status": status}


def test_a_new_driver_reaches_every_running_pod_that_holds_a_gpu_and_no_other():
    made = {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": "gpu-x7"}]}
    cluster = [
        node("a"),
        node("own-driver", **{"gpu.deploy.driver": "pre-installed"}),
        node("skipped", **{"gpu-driver-upgrade.skip": "true"}),
        node("cpu", **{"gpu.present": "false"}),
        pod("whole", "a"),
        pod("mig", "a", "nvidia.com/mig-1g.10gb"),
        pod("shared", "a", "nvidia.com/gpu.shared"),
        pod("init", "a", "cpu", initContainers=[{"resources": {"requests": {"nvidia.com/gpu": 2}}}]),
        pod("claim", "a", "cpu", resourceClaims=[{"name": "gpu", "resourceClaimName": "team"}]),
        pod("template", "a", "cpu", resourceClaims=[{"name": "gpu"}], status=made),
        pod("nic", "a", "nvidia.com/rdma", resourceClaims=[{"name": "nic", "resourceClaimName": "nic"}]),
        pod("done", "a", phase="Succeeded"),
        pod("waiting", None, phase="Pending"),
        pod("elsewhere", "own-driver"),
        *(claim(name, "gpu.nvidia.com") for name in ("team", "gpu-x7")),
        claim("nic", "dra.net"),
    ]
    pods = ["claim", "init", "mig", "shared", "template", "whole"]
    assert reach(upgrade({}, NEW_DRIVER), cluster=cluster) == (["a"], pods)


def test_only_the_nodes_on_a_changed_mig_layout_are_named():
    edited = POOLS | {"large": {"gpu": "H100-80GB", "mig": {"7g.80gb": 1}}}
    cluster = [*POOLED, pod("stays", "small"), pod("goes", "large")]
    assert reach(*steps_between({"pools": POOLS}, {"pools": edited}), cluster=cluster) == (["large"], ["goes"])


def test_moving_a_node_to_a_mig_pool_reaches_just_that_node():
    moved = POOLS | {"large": POOLS["large"] | {"nodes": ["whole"]}}
    assert reach(*steps_between({"pools": POOLS}, {"pools": moved}), cluster=POOLED) == (["whole"], [])


def test_a_time_sliced_pool_beside_mig_pools_evicts_nothing():
    assert report_of(*steps_between({"pools": POOLS}, {"pools": POOLS | SLICED})).verdict == "restarts"


def test_restarting_the_device_plugin_stops_the_pods_that_share_through_mps():
    old = {"pools": {"serving": {"mps": 4}}}
    cluster = [node("whole"), node("mps", **{"device-plugin.config": "pool-serving"}), pod("client", "mps")]
    assert reach(*steps_between(old, {"pools": old["pools"] | SLICED}), cluster=cluster) == (["mps"], ["client"])


def test_deleting_the_operator_reaches_every_gpu_node():
    assert reach(step("delete", RELEASE, operator()), cluster=POOLED) == (["large", "small", "whole"], [])


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ({}, "1 node at a time, in 10 rounds"),
        ({"maxParallelUpgrades": 0}, "3 nodes at a time, in 4 rounds"),
        ({"maxParallelUpgrades": 8, "maxUnavailable": 5}, "5 nodes at a time, in 2 rounds"),
        ({"maxUnavailable": "[secret]"}, "as its policy allows"),
        ({"autoUpgrade": False}, "manual, so `up` itself evicts nothing"),
        ({"waitForCompletion": {"podSelector": "app=train"}}, "with no time limit, for pods that match app=train"),
    ],
)
def test_the_new_upgrade_policy_sets_the_pace(policy, words):
    new = {"driver": NEW_DRIVER["driver"] | {"upgradePolicy": policy}}
    assert words in " ".join(report_of(upgrade({}, new), cluster=[node(f"n{n}") for n in range(10)]).pacing)


def test_pods_that_will_stall_the_upgrade_are_named():
    cluster = [
        node("a"),
        pod("bare", "a", owned=False),
        pod("scratch", "a", volumes=[{"emptyDir": {}}]),
        pod("dra", "a", "cpu", resourceClaims=[{"name": "gpu", "resourceClaimName": "unread"}]),
    ]
    report = report_of(upgrade({}, NEW_DRIVER), cluster=cluster)
    assert [line.rpartition(": ")[2] for line in report.pacing[1:]] == ["ml/bare", "ml/scratch", "ml/dra"]
    assert report.notes == ["Some ResourceClaims could not be read, and their pods are taken for GPU pods."]

    forceful = {"version": "580.105.08", "upgradePolicy": {"gpuPodDeletion": {"force": True, "deleteEmptyDir": True}}}
    assert len(report_of(upgrade({}, {"driver": forceful}, "v26.7.0"), cluster=cluster).pacing) == 1


def test_a_snapshot_without_pods_does_not_pass_for_an_idle_cluster():
    report = report_of(upgrade({}, NEW_DRIVER), cluster=[node("a")])
    assert "0 GPU pods" not in report.summary
    assert report.as_json()["pods"] is None
    assert "Pods could not be read" in report.notes[0]
