"""Users' GPU pods that were deleted long ago, and still hold their GPUs."""

from dataclasses import replace

from gpu_platform.cluster.gpus import is_finished
from gpu_platform.cluster.objects import at, container_statuses, moment, name_of, namespace_of, title
from gpu_platform.core.phrases import some
from gpu_platform.doctor.hits import Hit, Hits
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.demand import GpuPod
from gpu_platform.doctor.model.stages import STUCK_AFTER
from gpu_platform.doctor.rules.accounting import TERMINATING


def gpu_pods(case: Case) -> Hits:
    for each in case.unwell_pods:
        if each.is_ending and (pod := case.demand.of(each)) and (hit := explain(case, pod)):
            yield hit


def explain(case: Case, pod: GpuPod) -> Hit | None:
    """None for one that may still end by itself. A node that is down has a finding of its own."""
    due, node = pod.raw["metadata"].get("deletionTimestamp"), case.nodes.get(pod.node)
    if not (due and node and node.ready) or is_finished(pod.raw) or case.age(moment(due)) <= STUCK_AFTER:
        return None
    hit = TERMINATING.hit([title(pod.raw)], f"it was due to end at {due}, on {pod.node}")
    hit = hit.worded("the pod was deleted long ago and has not ended, so it keeps its GPUs.")
    runs = any(at(status, "state", "running") is not None for status in container_statuses(pod.raw))
    if pod.claims and not runs and not any(plugin.ready for plugin in node.pods.get(roles.DRA_PLUGIN, ())):
        hit = hit.worded(
            "the pod cannot end, as the node has no working DRA plugin to release its claim.",
            "Bring the DRA driver back on the node. If that waits for this pod, force the pod out, as its containers "
            f"have stopped: `kubectl -n {namespace_of(pod.raw)} delete pod {name_of(pod.raw)} --force`.",
        )
    elif (finalizers := pod.raw["metadata"].get("finalizers")) and not runs:
        hit = hit.worded(fix=f"Check the controller that should remove its finalizer {some(finalizers)}.")
    if _driver_waits(case, pod.node):
        hit = hit.worded(f"the driver cannot restart until a GPU pod has gone: {hit.summary}")
        return replace(hit, subjects=(pod.node, *hit.subjects), severity="error", permanent=False).at("driver")
    return hit


def _driver_waits(case: Case, node: str) -> bool:
    report = case.reports.get(node)
    container = report.wait.container if report and report.wait else None
    return container is not None and container.name == "k8s-driver-manager" and container.running
