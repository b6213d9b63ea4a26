"""Why an autoscaler adds no node for a GPU pod that fits none of those that exist."""

import re
from dataclasses import replace

from gpu_platform.doctor.hits import Cause, Hit, note
from gpu_platform.doctor.model.scaling import Answer

ADDING = note(
    "pod-waits-for-scale-up", "services", "the autoscaler is adding a node for the pod.", "Look again in a few minutes."
)
NO_SCALE_UP = Cause("no-scale-up", "services", "the autoscaler adds no node for the pod: {why}.", "{fix}")

_FAILURES = {
    "quota": ("a quota of the cloud is used up", "Ask the cloud to raise it for this GPU type and region."),
    "out of resources|capacity|stockout": (
        "the cloud has no such machine free",
        "Allow more zones or GPU types, or reserve capacity.",
    ),
    "IP space": ("the subnet has no addresses left", "Add a range to the subnet, or use another."),
    "": (
        "its last try failed",
        "The node group's history in the cloud says why. For GPUs, it is often a quota or a zone with none free.",
    ),
}
"""By the autoscaler's words: why, and the fix."""
_TOLERATE = "Add a toleration of that taint to the pod."
_OF_KARPENTER = {
    "tainted": ("the pod does not tolerate the taint of the GPU NodePool", _TOLERATE),
    "limited": (
        "a NodePool is at its limits",
        "If the pod should get a node now, raise that NodePool's `spec.limits`.",
    ),
    "unsuited": (
        "no NodePool allows a machine that fits it",
        "Allow GPU instance types in a NodePool's `requirements`, and select only labels that the NodePool gives. "
        "Karpenter plans by whole GPUs, so it knows no MIG or shared resource before a node offers it.",
    ),
}
_OF_CLUSTER_AUTOSCALER = {
    "tainted": ("the pod does not tolerate the taint of the GPU node group", _TOLERATE),
    "limited": (
        "a node group, or the cluster, is at its largest size",
        "If the pod should get a node now, raise that maximum.",
    ),
    "unsuited": (
        "it expects no node group to fit it",
        "Compare the pod's selector and requests with the GPU node group. An empty group is judged by its template, "
        "which may lack labels and GPU resources that its nodes get later: declare them on the group, "
        "or keep one node in it.",
    ),
}


def in_full_cluster(answer: Answer) -> Hit | None:
    """It is no fault to be at the largest size, or to have GPU nodes that never scale."""
    hit = _explained(answer)
    by_outcome = {"adding": hit, "failed": hit.error_if(False), "limited": replace(hit, severity="info")}
    return by_outcome.get(answer.outcome)


def with_no_such_node(answer: Answer, has_gpus: bool) -> Hit | None:
    """Most reasons cover node groups with no GPUs too, so they never replace a cause that GPU nodes show."""
    is_about_this_pod = answer.outcome == "adding" or answer.said.startswith("FailedScaleUp")
    return _explained(answer) if is_about_this_pod or not has_gpus else None


def _explained(answer: Answer) -> Hit:
    if answer.outcome == "adding":
        return ADDING.hit([])
    if answer.outcome == "failed":
        why, fix = next(texts for words, texts in _FAILURES.items() if re.search(words, answer.said, re.IGNORECASE))
    else:
        why, fix = (_OF_KARPENTER if answer.by_karpenter else _OF_CLUSTER_AUTOSCALER)[answer.outcome]
    return NO_SCALE_UP.hit([], why=why, fix=fix)
