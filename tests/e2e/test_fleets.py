"""Staged rollouts, a driver for each pool, and MIG changes that wait, with GPU pods on every node."""

import time

import pytest

from gpu_platform.core.values import merge
from gpu_sandbox import NodeGroup
from support.mixed_fleet import MARK, MixedFleet
from support.observer import STATE
from support.stack import codes_in, eventually

pytestmark = pytest.mark.slow

OLD, NEW, NEWER, BAD = "580.105.08", "580.126.20", "580.130.01", "999.99.99"
SIZES = {"dev": 2, "infer": 2, "old": 1}
GROUPS = tuple(NodeGroup(name, size, labels={"team": name}) for name, size in SIZES.items())
NODES = [node for group in GROUPS for node in group.node_names]
STAGES = [["infer-1"], ["infer-2"], ["dev-1", "dev-2"]]
MOVING = [node for stage in STAGES for node in stage]
POOLS = {name: {"nodeSelector": {"team": name}} for name in SIZES}
ROLLOUT = {"order": ["infer", "dev"], "hold": ["old"]}
OWN_DRIVERS = {"pools": {"infer": {"driver": {"upgrade": {"maxParallel": 1}}}}}


def staged(version, *more):
    settings = {"driver": {"version": version}, "pools": POOLS, "rollout": ROLLOUT, "readiness": {"timeout": "90s"}}
    for each in more:
        settings = merge(settings, each)
    return settings


def in_stages(fleet):
    """The nodes as they were cordoned. Within a stage, the operator chooses the order."""
    first, second, *rest = fleet.observer.cordon_order()
    return [[first], [second], sorted(rest)]


def working_fleet(start_stack, settings):
    stack = start_stack(settings, nodes=0, groups=GROUPS, gpus_per_node=2)
    fleet = MixedFleet(stack)
    assert codes_in(stack.up()) == set()
    fleet.start_work(*NODES)
    return stack, fleet


@pytest.mark.parametrize("drivers", [{}, OWN_DRIVERS], ids=["one driver", "a driver for each pool"])
def test_a_driver_goes_stage_by_stage(start_stack, drivers):
    stack, fleet = working_fleet(start_stack, staged(OLD, drivers))

    stack.configure(staged(BAD, drivers))
    report = fleet.impact()
    assert [stage["nodes"] for stage in report["stages"]] == STAGES
    assert [len(stage["pods"]) for stage in report["stages"]] == [1, 1, 2]
    assert report["nodes"] == sorted(MOVING)
    for _ in range(2):
        assert {"driver-image", "rollout-waiting"} <= codes_in(stack.up(fails=True))
    assert fleet.evicted() == {"infer-1"}

    stack.configure(staged(OLD, drivers))
    stack.up()
    assert (fleet.evicted(), fleet.observer.cordon_order()) == ({"infer-1"}, ["infer-1"])
    assert (fleet.drivers(), fleet.labelled(MARK)) == (dict.fromkeys(NODES, OLD), {"old-1": "hold.old"})

    # Killed at each stage. A node joins meanwhile.
    fleet.watch()
    stack.configure(staged(NEW, drivers, {"rollout": {"soak": "4s"}, "readiness": {"verify": True}}))
    for stage in (MOVING[:1], MOVING[:2], MOVING):
        fleet.kill_up_when(lambda last=stage[-1]: fleet.labelled(MARK).get(last) == "moving")
        eventually(lambda due=stage: all(fleet.drivers().get(node) == NEW for node in due) and not fleet.cordoned())
        time.sleep(2)
        assert fleet.evicted() == set(stage)
        if len(stage) == 2:
            stack.sandbox.add_node("dev-3", labels={"team": "dev"})
    assert "pool old is held, with 1 node on an older driver" in stack.up()
    assert in_stages(fleet) == STAGES
    assert fleet.drivers() == dict.fromkeys([*MOVING, "dev-3"], NEW) | {"old-1": OLD}
    assert "pool-held" in fleet.stack.run("gpu-platform", "doctor", "--stack=test", "--json")

    fleet.watch()
    stack.configure(staged(NEW, drivers, {"rollout": {"hold": []}}))
    assert (fleet.impact()["verdict"], fleet.impact()["nodes"]) == ("evicts", ["old-1"])
    stack.up()
    assert (fleet.evicted(), fleet.drivers()["old-1"], fleet.labelled(MARK)) == ({"old-1"}, NEW, {})


def test_from_one_driver_to_one_for_each_pool(start_stack):
    stack, fleet = working_fleet(start_stack, staged(OLD))

    stack.configure(staged(OLD, OWN_DRIVERS))
    assert fleet.impact()["nodes"] == sorted(MOVING)
    stack.up()
    assert (in_stages(fleet), fleet.evicted()) == (STAGES, set(MOVING))
    assert [f for f in stack.workspace.ask("doctor")["findings"] if f["severity"] != "info"] == []

    # One pool's new driver restarts nothing in another.
    fleet.watch()
    own = staged(OLD, {"pools": {"dev": {"driver": {"version": NEWER}}}})
    stack.configure(own)
    report = fleet.impact()
    assert (report["nodes"], [each["setting"] for each in report["changes"] if each["verdict"] == "evicts"]) == (
        ["dev-1", "dev-2"],
        ["pools.dev.driver.version"],
    )
    stack.up()
    seen = fleet.observer.observed()
    assert (seen.changed, seen.evicted, seen.lost_driver) == (
        {"driver/pool-dev"},
        {"dev-1", "dev-2"},
        {"dev-1": 1, "dev-2": 1},
    )

    fleet.watch()
    stack.configure(staged(OLD))
    assert "drivers-dropped-at-once" in codes_in(stack.up(fails=True))
    apart = {"dev": {"nodes": ["dev-1"], "driver": {"version": NEWER}}, "new": {"nodes": ["dev-2"]}}
    stack.configure(own | {"pools": POOLS | apart})
    assert [each["code"] for each in fleet.impact()["refusals"]] == ["driver-moved-under-pods"]
    assert "dev-2: the node would go from NVIDIADriver pool-dev to pool-new" in stack.up(fails=True)
    assert fleet.observer.observed().lost_driver == {}
    stack.run("kubectl", "drain", "dev-2", "--ignore-daemonsets", "--delete-emptydir-data")
    output = stack.up(fails=True)
    assert "pool new has no usable node; dev-2: cordoned" in output, output
    stack.run("kubectl", "uncordon", "dev-2")
    stack.up()
    assert (fleet.drivers()["dev-1"], fleet.drivers()["dev-2"]) == (NEWER, OLD)


def test_an_operator_upgrade_is_staged_too(start_stack):
    stack, fleet = working_fleet(start_stack, staged(OLD, {"operator": {"version": "v26.3.3"}}))
    stack.configure(staged(NEW))
    stack.up()
    assert in_stages(fleet) == STAGES
    assert (fleet.drivers()["old-1"], fleet.labelled(STATE)["old-1"]) == (OLD, "upgrade-required")


def test_a_mig_change_waits_or_drains_within_budgets(start_stack):
    def settings(layout, how):
        cut = {"nodeSelector": {"team": "infer"}, "gpu": "H100", "mig": layout, "onMigChange": how}
        own = {"nodeSelector": {"team": "own"}, "driver": {"mode": "preinstalled"}, "allocation": "node"}
        return {"pools": {"cut": cut, "own": own}, "readiness": {"timeout": "15s"}}

    own = NodeGroup("own", labels={"team": "own"}, host_driver=True, own_plugin=True)
    stack = start_stack(settings("all-3g.40gb", "wait"), nodes=0, groups=(GROUPS[1], own), gpus_per_node=2)
    fleet, halves, sevenths = MixedFleet(stack), {"mig-3g.40gb": 4}, {"mig-1g.10gb": 14}
    assert codes_in(stack.up()) == set()
    assert fleet.offers() == {"infer-1": halves, "infer-2": halves, "own-1": {"gpu": 2}}
    assert (
        stack.get("pods", "-A", "--selector=app=nvidia-device-plugin-daemonset", "--field-selector=spec.nodeName=own-1")
        == []
    )
    fleet.start_work("infer-2", resource="nvidia.com/mig-3g.40gb")

    stack.configure(settings("all-1g.10gb", "wait"))
    assert "infer-2 is cordoned for a new MIG layout: waiting for default/infer-2-" in stack.up(fails=True)
    assert (fleet.offers()["infer-1"], fleet.offers()["infer-2"], fleet.cordoned()) == (sevenths, halves, {"infer-2"})

    spec = {"maxUnavailable": 0, "selector": {"matchLabels": {"app": "infer-2"}}}
    stack.apply({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "keep"}, "spec": spec})
    stack.configure(settings("all-1g.10gb", "drain"))
    assert fleet.impact()["nodes"] == ["infer-2"]
    assert "as disruption budgets allow" in stack.up(fails=True)
    assert fleet.evicted() == set()

    stack.run("kubectl", "delete", "poddisruptionbudget", "keep")
    stack.up()
    assert (fleet.offers()["infer-2"], fleet.evicted(), fleet.cordoned()) == (sevenths, {"infer-2"}, set())


def test_a_pool_leaves_dra_for_the_device_plugin_and_no_gpu_is_offered_twice(start_stack):
    everywhere = {"allocation": "dra", "readiness": {"timeout": "60s"}}
    stack = start_stack(everywhere, nodes=0, groups=GROUPS[:2], gpus_per_node=1)
    fleet = MixedFleet(stack)
    stack.up()
    stack.start_gpu_pods(4, dra=True)
    eventually(lambda: [pod["status"]["phase"] for pod in stack.get("pods")] == ["Running"] * 4)

    stack.configure(everywhere | {"pools": {"dev": POOLS["dev"] | {"allocation": "device-plugin", "timeSlicing": 2}}})
    assert "node-in-use" in codes_in(stack.up(fails=True))
    assert (fleet.offers(), len(stack.get("pods"))) == ({node: {"dra": 1} for node in MOVING}, 4)

    for node in ("dev-1", "dev-2"):
        stack.run("kubectl", "delete", "pods", f"--field-selector=spec.nodeName={node}", "--grace-period=1")
    stack.up()
    assert fleet.offers() == {node: {"gpu": 2} if "dev" in node else {"dra": 1} for node in MOVING}
    assert (fleet.observer.nodes_with_both_allocators(), len(stack.get("pods"))) == (set(), 2)
