"""The gate that waits until every team's queues are active, and then holds their quotas against the nodes."""

from gpu_platform.cluster.client import Client
from gpu_platform.cluster.collect import collect
from gpu_platform.cluster.objects import Object, at, condition, explanation, is_true, title
from gpu_platform.core.phrases import counted
from gpu_platform.core.steps import Manifest
from gpu_platform.doctor import diagnosis
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.rules import queues
from gpu_platform.gates.waiting import Poll
from gpu_platform.plan.planner import Plan

_QUEUES = ("ClusterQueue", "LocalQueue")


def poll(client: Client, plan: Plan) -> Poll:
    bodies = (step.body for step in plan.steps.values() if isinstance(step, Manifest))
    wanted = [dict(body) for body in bodies if body["kind"] in _QUEUES]
    live: dict[str, Object] = {title(queue): queue for kind in _QUEUES for queue in client.list(kind)}
    for name in map(title, wanted):
        queue = live.get(name, {})
        active = condition(queue, "Active")
        is_current = bool(active) and active.get("observedGeneration", 1) >= queue["metadata"].get("generation", 1)
        is_stopped = _is_stopped(queue) or _is_stopped(live.get(f"ClusterQueue {at(queue, 'spec', 'clusterQueue')}"))
        if not (is_current and (is_true(active) or is_stopped)):
            said = explanation(active) if is_current else "Kueue has not looked at it" if queue else "it does not exist"
            return Poll(False, f"{name}: {said}", tuple(diagnosis.findings([queues.INACTIVE.hit([name], said)])))
    case = Case(collect(client, ("Node", "ResourceSlice", "ResourceFlavor", *_QUEUES), logs=False), plan)
    found = diagnosis.findings(hit.error_if(False) for hit in diagnosis.hits(case, [queues.inactive, queues.quotas]))
    teams = sum(body["kind"] == "ClusterQueue" for body in wanted)
    return Poll(True, f"The queues of {counted(teams, 'team')} are ready", tuple(found))


def _is_stopped(queue: Object | None) -> bool:
    """By hand, as for maintenance. That only warns."""
    return at(queue, "spec", "stopPolicy") not in (None, "None")
