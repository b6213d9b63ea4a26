"""Preflight, the gate and what `up` does to nodes, where pools differ."""

import pytest

from gpu_platform.core.values import merge
from gpu_platform.doctor import diagnosis
from gpu_platform.doctor.model.case import Case, PlannedCase
from gpu_platform.gates.gpus import GpuWatch
from gpu_platform.gates.nodes.steward import Steward
from gpu_platform.plan.planner import make_plan
from support.clusters import KINDS, Cluster, ago

MARK, SKIP, STATE = "gpu-platform/rollout", "nvidia.com/gpu-driver-upgrade.skip", "nvidia.com/gpu-driver-upgrade-state"
POOLS = {name: {"nodeSelector": {"team": name}} for name in "ab"}
OWN = {"pools": {"a": {"driver": {"version": "580.126.20"}}}}


def fleet(**options):
    """gpu-1 and gpu-2 are in pool a, and gpu-3 in pool b."""
    cluster = Cluster(3, **options)
    cluster.policy["metadata"]["labels"]["helm.sh/chart"] = "gpu-operator-v26.7.0"
    for node, team in {"gpu-1": "a", "gpu-2": "a", "gpu-3": "b"}.items():
        labels(cluster, node).update({"team": team, "gpu-platform/pool": team})
    return cluster


def labels(cluster, node):
    return cluster.nodes[node]["metadata"]["labels"]


class Up:
    """The gate, with a client that writes to the synthetic cluster."""

    def __init__(self, cluster, settings, test=None):
        self.cluster, plan = cluster, make_plan(merge({"pools": POOLS}, settings))
        self._watch = GpuWatch(plan, steward=Steward(self, plan, test))

    def patch(self, kind, name, changes):
        for key, value in changes["metadata"]["labels"].items():
            labels(self.cluster, name).pop(key, None) if value is None else labels(self.cluster, name).update(
                {key: value}
            )

    def list(self, kind, field_selector):
        node = field_selector.partition("=")[2]
        return [each for each in self.cluster.objects if each["kind"] == kind and each["spec"].get("nodeName") == node]

    def look(self, times=3):
        return [self._watch.judge(self.cluster.snapshot()) for _ in range(times)][-1]

    def marks(self):
        return [labels(self.cluster, f"gpu-{number}").get(MARK) for number in (1, 2, 3)]

    def upgrade(self, node, ago_seconds=1000):
        pod = self.cluster.pods["driver", node]
        pod["metadata"]["labels"]["controller-revision-hash"] = "second"
        next(each for each in pod["status"]["conditions"] if each["type"] == "Ready")["lastTransitionTime"] = ago(
            ago_seconds
        )


def behind():
    cluster = fleet()
    cluster.revise("driver")
    return cluster


def preflight(cluster, settings):
    plan = make_plan(merge({"pools": POOLS}, settings))
    snapshot = cluster.snapshot(known=[*KINDS.split(), "NVIDIADriver"], api_versions=("v1", "resource.k8s.io/v1"))
    found = diagnosis.findings(diagnosis.hits(PlannedCase(Case(snapshot, plan), plan), diagnosis.PLANNED))
    return [(each.severity, each.code, *each.subjects) for each in found]


def test_each_stage_soaks_before_the_next_starts():
    up = Up(behind(), {"rollout": {"soak": "10m"}})
    assert "rollout at gpu-1, 2 nodes to follow" in up.look().status
    up.upgrade("gpu-1", 100)
    assert "soaking for 500 s more" in up.look().status
    assert up.marks() == ["soaking", "waiting", "waiting"]
    up.upgrade("gpu-1", 600)
    up.look()
    assert up.marks() == ["passed", "moving", "waiting"]


def test_a_failed_test_workload_stops_the_rollout():
    [failure] = make_plan({"waive": ["no-such-code"]}).warnings
    up = Up(behind(), {"rollout": {}}, test=lambda nodes: [failure] * (nodes == ["gpu-1"]))
    up.look()
    up.upgrade("gpu-1")
    poll = up.look()
    assert (poll.fatal, poll.findings[0], up.marks()) == (True, failure, ["moving", "waiting", "waiting"])


def test_a_node_that_somebody_else_holds_stays_theirs():
    cluster = behind()
    labels(cluster, "gpu-1")[SKIP] = "true"
    up = Up(cluster, {"rollout": {"canary": 0}})
    for node in ("gpu-2", "gpu-3"):
        up.look()
        up.upgrade(node)
    assert (up.look().done, up.marks(), labels(cluster, "gpu-1")[SKIP]) == (True, [None] * 3, "true")


def test_a_node_whose_old_driver_is_broken_does_not_wait_its_turn():
    up = Up(behind().fail("driver", nodes=["gpu-3"]), {"rollout": {}})
    up.look()
    assert up.marks() == ["waiting", "waiting", "moving"]


@pytest.mark.parametrize(("age", "marks"), [(5, ["waiting"] * 3), (60, [None] * 3)])
def test_nodes_that_a_change_did_not_reach_are_let_go_without_a_drain(age, marks):
    cluster = fleet()
    cluster.policy["metadata"]["managedFields"] = [{"manager": "helm", "time": ago(age)}]
    for node in ("gpu-1", "gpu-2", "gpu-3"):
        labels(cluster, node).update({MARK: "waiting", SKIP: "true", STATE: "upgrade-required"})
    up = Up(cluster, {"rollout": {}})
    assert (up.look().done, up.marks()) == (age > 15, marks)
    assert (labels(cluster, "gpu-1")[STATE] == "upgrade-done") == (SKIP not in labels(cluster, "gpu-1"))


def test_a_pool_has_a_minimum_of_its_own():
    poll = Up(fleet(), {"pools": {"b": {"minNodes": 2}}}).look()
    assert ("pool b has 1 of its 2 nodes" in poll.status, [each.code for each in poll.findings]) == (
        True,
        ["pool-too-small"],
    )
    cluster = fleet()
    cluster.nodes["gpu-3"]["spec"]["unschedulable"] = True
    assert [Up(cluster, {"pools": {"b": own}}).look().done for own in ({}, {"minNodes": 0})] == [False, True]


def test_dra_only_comes_once_the_device_plugin_has_withdrawn_the_gpus():
    cluster, label = fleet(), "gpu-platform/allocation"
    up = Up(cluster, {"pools": {"b": {"allocation": "dra"}}})
    job = cluster.job("train", "gpu-3")
    assert ("node-in-use" in [each.code for each in up.look().findings], label in labels(cluster, "gpu-3")) == (
        True,
        False,
    )
    cluster.remove(job)
    up.look()
    assert labels(cluster, "gpu-3")[label] == "changing"
    cluster.evict("devicePlugin", "gpu-3")
    cluster.nodes["gpu-3"]["status"]["allocatable"]["nvidia.com/gpu"] = "0"
    up.look()
    assert labels(cluster, "gpu-3")[label] == "dra"


def test_preflight_names_a_node_in_two_pools_and_a_pool_with_none():
    cluster = fleet()
    labels(cluster, "gpu-1")["zone"] = "1"
    assert preflight(cluster, {"pools": {"c": {"nodeSelector": {"zone": "1"}}}}) == [("error", "pool-overlap", "gpu-1")]
    assert preflight(cluster, {"pools": {"c": {"nodes": ["gpu-3"]}}}) == [("error", "pool-overlap", "gpu-3")]
    assert preflight(cluster, {"pools": {"c": {"nodeSelector": {"zone": "2"}}}}) == [("warning", "pool-empty")]
    assert preflight(cluster, {"pools": {"c": {"nodeSelector": {"zone": "2"}, "minNodes": 0}}}) == []


@pytest.mark.parametrize(
    "settings",
    [
        OWN | {"operator": {"version": "v26.7.1"}},
        OWN | {"operator": {"values": {"daemonsets": {"priorityClassName": "low"}}}},
        OWN | {"driver": {"upgrade": {"auto": False}}},
        {"rollout": {}, "driver": {"version": "580", "precompiled": True}},
    ],
)
def test_preflight_refuses_to_drop_drivers_under_gpu_pods(settings):
    cluster = fleet()
    assert preflight(cluster, settings) == []
    cluster.job("train", "gpu-2")
    assert (preflight(cluster, settings), preflight(cluster, OWN)) == (
        [("error", "drivers-dropped-at-once", "gpu-2")],
        [],
    )


def test_preflight_judges_each_node_by_its_own_pools_driver():
    cluster, host = fleet(), {"pools": {"b": {"driver": {"mode": "preinstalled"}}}}
    assert preflight(cluster, host) == [("error", "driver-would-be-removed", "gpu-3")]
    cluster.label("gpu-3", gpu_deploy_driver="pre-installed")
    cluster.nodes["gpu-3"]["status"]["nodeInfo"]["osImage"] = "Bottlerocket OS 1.40"
    assert preflight(cluster, host) == []
    cluster.add("NVIDIADriver", "theirs", spec={"nodeSelector": {"team": "a"}})
    assert preflight(cluster, host) == [("error", "driver-selector-conflict", "NVIDIADriver theirs")]


def test_no_stage_starts_while_a_pool_has_no_usable_node():
    cluster = behind()
    cluster.nodes["gpu-3"]["spec"]["unschedulable"] = True
    up = Up(cluster, {"rollout": {}})
    assert ("pool b has no usable node; gpu-3: cordoned" in up.look().status, up.marks()) == (True, ["waiting"] * 3)
