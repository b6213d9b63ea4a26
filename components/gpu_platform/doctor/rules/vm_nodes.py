"""GPU nodes for virtual machines, which the stages do not judge."""

from gpu_platform.cluster.objects import at, created, grouped, title
from gpu_platform.cluster.outlines import Outline
from gpu_platform.core.phrases import some
from gpu_platform.doctor.hits import Hit, Hits, symptom, warning
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.nodes import WORKLOAD, Node
from gpu_platform.doctor.model.pods import Pod
from gpu_platform.doctor.model.stages import DRIVER_STUCK_AFTER
from gpu_platform.doctor.reading import recognise
from gpu_platform.doctor.rules.scheduling import SWITCHED_OFF
from gpu_platform.doctor.wordings.driver import VGPU_HOST

_VGPU_STATE = "nvidia.com/vgpu.config.state"
_WORKLOADS = ("container", "vm-passthrough", "vm-vgpu")

NOTHING_FOR_MACHINES = symptom(
    "vm-gpus-not-offered",
    "services",
    "the node's GPUs are meant for virtual machines, and it offers none.",
    "Check that `sandboxWorkloads.enabled` is on in the operator's values, and read the logs of the node's sandbox "
    "device plugin and its vGPU or VFIO manager.",
)
UNKNOWN_WORKLOAD = warning(
    "workload-label-unknown",
    "labels",
    f"the operator does not know the label {WORKLOAD}={{value}}, and gives the node its default workload.",
    "Set it to `container`, `vm-vgpu` or `vm-passthrough`, which Kata needs too. "
    "Drain the node first: that changes its driver.",
)


def workload_labels(case: Case) -> Hits:
    for node in case.nodes.values() if case.running.get("sandboxWorkloads.enabled") else ():
        if (value := node.labels.get(WORKLOAD, "container")) not in _WORKLOADS:
            yield UNKNOWN_WORKLOAD.hit([node.name], value=value)


def paused_operands(case: Case) -> Hits:
    """On a node for virtual machines. Nothing dates a pause, so the pod that waits there must be old."""
    for node in (node for node in case.nodes.values() if node.opted_out and not node.changing):
        paused = {key: text for key, text in node.labels.items() if key.startswith(roles.DEPLOY) and "paused-" in text}
        there = (pod.raw for pod in case.unwell_pods if pod.node == node.name)
        if paused and (stuck := [pod for pod in there if case.age(created(pod)) > DRIVER_STUCK_AFTER]):
            parts = some(key.removeprefix(roles.DEPLOY) for key in paused)
            fields = {"label": some(map("=".join, paused.items())), "key": "=true ".join(paused), "part": parts}
            yield SWITCHED_OFF.hit([node.name, *map(title, stuck)], **fields)


def machine_nodes(case: Case) -> Hits:
    managers = grouped((pod for pod in case.other_pods if "vgpu-device-manager" in pod.name), lambda pod: pod.node)
    for node in case.nodes.values():
        if node.ready and node.is_for_machines and node.has_gpus:
            offered = (at(node.raw, "status", "allocatable") or {}).items()
            is_bare = not any(name.startswith("nvidia.com/") and str(count) != "0" for name, count in offered)
            if node.labels.get(_VGPU_STATE) == "failed":
                yield _vgpu_failure(case, node, managers.get(node.name, [])).at("services")
            elif is_bare and case.age(node.up_since) > DRIVER_STUCK_AFTER:
                yield NOTHING_FOR_MACHINES.hit([node.name]).error_if(False)


def _vgpu_failure(case: Case, node: Node, managers: list[Outline]) -> Hit:
    """The device manager stays Ready, and its log may say why."""
    known = recognise(case, node.name, [Pod.without_role(pod).main for pod in managers], settled=False)
    return known or VGPU_HOST.hit([node.name], f"{_VGPU_STATE}=failed")
