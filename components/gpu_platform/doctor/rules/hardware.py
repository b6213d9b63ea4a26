"""Sick GPUs, and other trouble that a GPU node reports of itself. We report it, and repair nothing."""

import re
from dataclasses import replace

from gpu_platform.charts.gpu_operator import xids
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
_OF_THE_MONITOR = {
    "failed to initialize DCGM|connecting to nv-hostengine|DcgmConnectivity": (
        "the node's health agent cannot reach DCGM, so it cannot tell whether the GPUs are well.",
        "Check that the DCGM which it uses, such as EKS's dcgm-server, runs on the node and tolerates its taints. "
        "If it does, delete the agent's pod, which does not clear the condition by itself. "
        "This says nothing against the hardware.",
    ),
    "IMEX_UNHEALTHY": (
        "the node's health agent reports that IMEX is not running.",
        "Only NVLink across nodes needs IMEX: look at its daemon there. On other machines, have the agent ignore "
        "this code. It says nothing against the hardware.",
    ),
}
"""By an agent's words, where no GPU is at fault: the summary and the fix."""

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
        if not health.xids_in(hit.evidence[0]):
            hit = next((hit.worded(*texts) for words, texts in _OF_THE_MONITOR.items() if _all_say(signs, words)), hit)
        # A count alone may follow from a fault at any stage, so it explains none.
        yield replace(hit, stage="services" if first.source == "count" else hit.stage).error_if(not cordoned)


def _all_say(signs: list[health.Sign], words: str) -> bool:
    return all(re.search(words, sign.evidence) for sign in signs)


def conditions(case: Case) -> Hits:
    for node in case.gpu_nodes:
        for entry in health.other_conditions(node) if node.bad_conditions and node.ready else ():
            hit = CONDITION.hit([node.name], explanation(entry), state=f"{entry.get('type')}={entry.get('status')}")
            codes = health.xids_in(explanation(entry))
            if codes and all(xids.action_for(code).gravity == "harmless" for code in codes):
                summary = f"the node reports {xids.named(codes[0])}, which is most often a program's own fault."
                steps = " If that is why it is cordoned, run `kubectl uncordon NODE`." if node.cordoned else ""
                hit = hit.worded(summary, f"NVIDIA's action: {xids.action_for(codes[0]).words}.{steps}")
            yield hit


def known_bad_drivers(case: Case) -> Hits:
    for node in case.gpu_nodes:
        is_mixed = len(node.resources) > 1 and GPU_RESOURCE in node.resources and "/mig-" in str(node.resources)
        if is_mixed and (version := driver_label(node)) in _HANG_BESIDE_MIG:
            stuck = [p.name for p in case.demand.on_node.get(node.name, ()) if p.phase == "Pending"]
            hit = BAD_DRIVER.hit([node.name], *(f"{name} is Pending there" for name in stuck[:1]), version=version)
            yield replace(hit, severity="error") if stuck else hit
