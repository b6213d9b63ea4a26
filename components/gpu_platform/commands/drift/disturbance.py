"""What restoring a release or an object does to GPU work, by `impact`'s rules."""

from dataclasses import replace

from gpu_platform.charts.gpu_operator.chart import GPU_OPERATOR
from gpu_platform.charts.gpu_operator.impact import drivers
from gpu_platform.charts.gpu_operator.impact.layouts import node_rules
from gpu_platform.cluster.objects import Object, name_of
from gpu_platform.cluster.records import Record
from gpu_platform.commands.impact.resources import RULES
from gpu_platform.commands.impact.verdicts import Change, assess_values, edits, judge
from gpu_platform.core.impact import Scope, Side, harmless, restarts
from gpu_platform.core.leaves import printable
from gpu_platform.core.steps import Release
from gpu_platform.drift.differences import Drift
from gpu_platform.drift.policy import as_values
from gpu_platform.plan.parts import chart_named
from gpu_platform.plan.planner import Plan

_ANY_OBJECT = (
    restarts("spec.template", "Its pods are replaced."),
    restarts("spec.replicas", "Pods are started or stopped."),
    harmless("metadata", "No pod changes."),
)


def of_reinstall(step: Release) -> list[Change]:
    if chart_named(step.chart).serves_gpus:
        reason = "Pulumi installs it again. It takes the nodes over, and GPU pods that still run may lose their GPUs."
        return [Change("unknown", reason, scope=Scope())]
    return [Change("harmless", "Pulumi installs it again.")]


def of_rollback(step: Release, live: Record, good: Record) -> list[Change]:
    old, new = (record.content.get("config") for record in (live, good))
    found = assess_values(step.chart, live.version, good.version, old, new)
    return _without_values(found) or [Change("unknown", f"Helm applies revision {good.revision} again.")]


def of_object(drift: Drift, plan: Plan) -> list[Change]:
    assert drift.restored
    kind, operator = drift.restored["kind"], plan.releases.get("operator")
    version = operator.version if operator else None
    if drift.live is None:
        if kind == "ClusterPolicy" and isinstance(drift.step, Release):
            return [
                replace(change, reason="It is made again, and so are the operands.")
                for change in of_reinstall(drift.step)
            ]
        return [Change("harmless", "It is made again.")]
    if kind == "ClusterPolicy":
        found = assess_values(GPU_OPERATOR.name, version, version, as_values(drift.live), as_values(drift.restored))
        return _without_values(found) or [Change("harmless", "No pod changes.")]
    if kind == drivers.KIND and drivers.is_ours(drift.restored):
        old, new = (_as_values(drift.restored | {"spec": each["spec"]}) for each in (drift.live, drift.restored))
        found = assess_values(GPU_OPERATOR.name, version, version, old, new)
        return _without_values(found) or [Change("harmless", "No pod changes.")]
    values = GPU_OPERATOR.side(printable(operator.values) if operator else {}, version)
    rules = node_rules(values, values) if kind == "Node" else (*RULES.get(kind, ()), *_ANY_OBJECT)
    found = [judge(rules, edit) for edit in edits(Side(drift.live), Side(drift.restored))]
    return _without_values(found) or [Change("harmless", f"{name_of(drift.live)} stays as it is.")]


def _as_values(driver: Object) -> Object:
    return {"driver": {"nvidiaDriverCRD": {"enabled": True}}, "extraObjects": [driver]}


def _without_values(changes: list[Change]) -> list[Change]:
    """The list of differences has shown them, with the stack's secrets masked."""
    return [replace(change, path="", old=None, new=None) for change in changes]
