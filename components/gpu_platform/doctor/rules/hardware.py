"""Sick GPUs, and other trouble that a GPU node reports of itself. We report it, and repair nothing."""

from dataclasses import replace

from gpu_platform.charts.gpu_operator.pools.offer import GPU_RESOURCE
from gpu_platform.cluster.objects import explanation
from gpu_platform.doctor.causes import GPU_LOST
from gpu_platform.doctor.hits import Hits, warning
from gpu_platform.doctor.model import health
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.refining import with_xid
from gpu_platform.doctor.rules.driver import driver_label

_HANG_BESIDE_MIG = ("570.124.06", "570.133.20", "570.148.08", "570.158.01")
"""From the known issues in the GPU Operator's release notes."""
_SUMMARIES = {
    "agent": "the node reports a faulty GPU.",
    "allocator": "a GPU of this node has been marked unhealthy, and is no longer offered.",
    "count": "the node shows fewer GPUs than the machine has.",
}

CONDITION = warning(
    "node-condition",
    "services",
    "the GPU node reports {state}.",
    "Look at `kubectl describe node NODE`, and at the log of the agent that sets this condition.",
)
BAD_DRIVER = warning(
    "driver-known-bad",
    "driver",
    "driver {version} hangs when a node has both MIG slices and whole GPUs, and GPU pods then stay Pending on it.",
    "Move to driver 570.172.08 or later, with `driver.version` or in the node's image.",
)


def sick_gpus(case: Case) -> Hits:
    """A node that is out of service only warns."""
    for name, signs in case.sick.items():
        first, cordoned = signs[0], case.nodes[name].cordoned
        hit = with_xid(
            GPU_LOST.hit([name], "\n".join(sign.evidence for sign in signs)).worded(_SUMMARIES[first.source])
        )
        if first.source == "agent":
            hit = hit.worded(f"{hit.summary} It is {'cordoned' if cordoned else 'still in service'}.")
        # A count alone may follow from a fault at any stage, so it explains none.
        yield replace(hit, stage="services" if first.source == "count" else hit.stage).error_if(not cordoned)


def conditions(case: Case) -> Hits:
    for node in case.gpu_nodes:
        for entry in health.other_conditions(node) if node.bad_conditions and node.ready else ():
            yield CONDITION.hit([node.name], explanation(entry), state=f"{entry.get('type')}={entry.get('status')}")


def known_bad_drivers(case: Case) -> Hits:
    for node in case.gpu_nodes:
        is_mixed = len(node.resources) > 1 and GPU_RESOURCE in node.resources and "/mig-" in str(node.resources)
        if is_mixed and (version := driver_label(node)) in _HANG_BESIDE_MIG:
            stuck = [p.name for p in case.demand.on_node.get(node.name, ()) if p.phase == "Pending"]
            hit = BAD_DRIVER.hit([node.name], *(f"{name} is Pending there" for name in stuck[:1]), version=version)
            yield replace(hit, severity="error") if stuck else hit
