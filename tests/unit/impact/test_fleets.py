"""A report names only the pools that a change reaches, and the stages in which it does."""

import pytest

from gpu_platform.commands.impact import preview, terminal
from gpu_platform.commands.impact.report import Report
from gpu_platform.core.leaves import printable
from gpu_platform.core.values import merge
from gpu_platform.plan.planner import make_plan
from support.previews import RELEASE, document, operator, step

POOLS = {name: {"nodeSelector": {"team": name}, "driver": {"version": "580.105.08"}} for name in "abc"}
BASE = {"pools": POOLS, "rollout": {"order": ["b"], "soak": "10m", "hold": ["c"]}}
NEW = {"driver": {"version": "580.126.20"}}


def report(change, before=BASE):
    plans = make_plan(before), make_plan(merge(BASE, change))
    releases = (plan.releases["operator"] for plan in plans)
    inputs = (operator(printable(each.values), each.version, description=each.description) for each in releases)
    return Report.of(preview.parse(document(step("update", RELEASE, *inputs)).encode(), "test"), plan=plans[1])


@pytest.mark.parametrize(
    ("change", "verdict", "stages"),
    [
        ({"pools": {"a": NEW}}, "evicts", ["the canary of pool a", "the rest of pool a"]),
        ({"pools": {"a": NEW, "b": NEW}}, "evicts", ["the canary of pool b", "the rest of pool b", "pool a"]),
        (NEW, "evicts", ["the canary of the nodes in no pool", "the rest of the nodes in no pool"]),
        ({"pools": {"a": {"driver": {"upgrade": {"maxParallel": 4}}}}}, "harmless", []),
        ({"rollout": {"soak": "1h", "hold": ["b", "c"]}}, "harmless", []),
        ({"rollout": {"hold": []}}, "evicts", []),
        ({"pools": {"a": {"onMigChange": "drain"}}}, "unknown", []),
        ({"operator": {"values": {"daemonsets": {"updateStrategy": "OnDelete"}}}}, "harmless", []),
    ],
)
def test_a_change_reaches_its_own_pools(change, verdict, stages):
    found = report(change)
    assert (found.verdict, [stage["name"] for stage in found.as_json()["stages"]]) == (verdict, stages)


def test_the_report_says_what_each_stage_must_pass_and_what_is_held():
    text = "\n".join(terminal.lines(report({"pools": {"a": NEW}})))
    assert "pools.a.driver.version (values.NVIDIADriver.pool-a.version): 580.105.08 -> 580.126.20" in text
    assert "Each stage must pass the gate and a soak of 10m." in text
    assert "Pool c is held, and keeps its driver." in text


def test_the_move_to_a_driver_for_each_pool_is_announced_as_a_paced_roll():
    found = report({}, before=BASE | {"pools": {name: {"nodeSelector": {"team": name}} for name in "abc"}})
    assert {change.reason.partition(",")[0] for change in found.changes if change.verdict != "harmless"} == {
        "Each pool gets a driver pod of its own"
    }
    assert [stage.pool for stage in found.stages] == ["b", "b", "a", None]
