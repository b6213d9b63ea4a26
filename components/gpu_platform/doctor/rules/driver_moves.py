"""Ways from one driver to another on which the operator neither cordons nor evicts."""

from gpu_platform.charts.gpu_operator.impact.drivers import is_ours
from gpu_platform.charts.gpu_operator.pools.labels import DRIVER_OWNER
from gpu_platform.cluster.gpus import operator_of
from gpu_platform.cluster.objects import at, helm_owner, title
from gpu_platform.core.phrases import some
from gpu_platform.doctor.hits import Cause, Hits
from gpu_platform.doctor.model.case import PlannedCase
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.rules.accounting import CONFLICT
from gpu_platform.doctor.rules.driver import gets_operators_driver

DRAIN = "`kubectl drain NODE --ignore-daemonsets --delete-emptydir-data`"
_DRAIN_FIRST = (
    f"Drain these nodes with {DRAIN}, run `pulumi up`, and uncordon them. `up` ends red while a whole pool is cordoned."
)
_USUAL_PRIORITY = "system-node-critical"

AT_ONCE = Cause(
    "drivers-dropped-at-once",
    "driver",
    "{change} would take the driver from under the GPU pods of all these nodes, with no upgrade policy to pace it.",
    "{steps}",
)
MOVED = Cause(
    "driver-moved-under-pods",
    "driver",
    "the node would go from NVIDIADriver {old} to {new}, and the operator swaps such a driver under its running pods.",
    f"{_DRAIN_FIRST} To move a few at a time, widen the pool's `nodes` or `nodeSelector` step by step.",
)
NEED_PODS = (AT_ONCE, MOVED)


def planned_moves(case: PlannedCase) -> Hits:
    if not (case.policy and case.setup.spec and case.plan.settings.installs_driver):
        return
    served = [node for node in case.gpu_nodes if gets_operators_driver(case, node)]
    if route := _at_once(case, served):
        if busy := [node.name for node in served if node.name in case.busy_nodes]:
            yield AT_ONCE.hit(busy, change=route[0], steps=route[1])
    elif case.has_driver_objects and case.plan.settings.has_pool_drivers:
        for node in served:
            old, new = node.labels.get(DRIVER_OWNER), (group := case.group_of(node)) and group.driver_object
            if old and new and old != new and node.name in case.busy_nodes:
                yield MOVED.hit([node.name], old=old, new=new)


def _at_once(case: PlannedCase, served: list[Node]) -> tuple[str, str] | None:
    """The change that would do it, and the safe steps."""
    settings, running, planned = case.plan.settings, case.running.get, case.setup.get
    if case.has_driver_objects:
        is_guarded = settings.rollout or any(map(is_ours, case.snapshot.objects("NVIDIADriver")))
        if is_guarded and not planned("driver.nvidiaDriverCRD.enabled"):
            stay = "Keep a `driver` in one pool: even `driver: {mode: container}` keeps them apart."
            return "going back to one driver for the cluster", f"{stay} Or else: {_DRAIN_FIRST}"
    elif settings.has_pool_drivers:
        switch, later = "a driver for each pool, together with", "and name the pools' drivers in the next."
        if (old := operator_of(case.policy or {})).is_release and old.text != settings.operator_version.text:
            return f"{switch} a new operator,", f"Upgrade the operator in one `up`, {later}"
        if len({get("daemonsets.priorityClassName", _USUAL_PRIORITY) for get in (running, planned)}) > 1:
            return f"{switch} another priority class,", f"Change `daemonsets.priorityClassName` in one `up`, {later}"
        if any(at(case.driver_for(node), "upgradePolicy", "autoUpgrade") is False for node in served):
            steps = "Remove `driver.upgrade.auto` for this move. `rollout.hold` keeps a pool on its driver meanwhile."
            return f"{switch} manual upgrades,", steps
    elif settings.rollout and bool(running("driver.usePrecompiled")) != bool(planned("driver.usePrecompiled")):
        return "a change of `driver.precompiled`", _DRAIN_FIRST
    return None


def planned_beside_others(case: PlannedCase) -> Hits:
    """One node that two NVIDIADrivers select stops them all."""
    if not (case.setup.spec and case.plan.settings.has_pool_drivers):
        return
    served = [node for node in case.candidates if case.driver_for(node) is not None]
    for other in (each for each in case.snapshot.objects("NVIDIADriver") if not is_ours(each)):
        selector = at(other, "spec", "nodeSelector") or {}
        is_going = at(other, "metadata", "name") == "default" and helm_owner(other)  # The chart's own.
        if not is_going and (shared := [node.name for node in served if selector.items() <= node.labels.items()]):
            yield CONFLICT.hit([title(other)], f"the pools' drivers select {some(shared)} too").worded(
                "it is no part of this stack, and selects nodes that the pools' drivers would.",
                "Keep it, and take `driver` out of the pools. Or drain its nodes, delete it, and run `pulumi up`.",
            )
