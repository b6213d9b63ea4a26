"""How far each GPU node has come. Its first stage that does not pass is where to look for the cause."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from gpu_platform.cluster.gpus import PRESENT
from gpu_platform.cluster.objects import LONG_AGO, attracts, created
from gpu_platform.core.chart import Role, Stage
from gpu_platform.doctor.hits import Cause, Hit
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.fleet import Fleet
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.model.pods import Container
from gpu_platform.doctor.model.roles import STAGES

STUCK_AFTER = 300
"""Seconds that a stage may take before it counts as stuck."""
DRIVER_STUCK_AFTER = 900
"""The driver is downloaded and compiled on the node."""

OWN_PLUGIN = Cause(
    "own-plugin-silent",
    "gpus",
    "the node should offer its GPUs through a device plugin of its own, and offers none.",
    "Look at that plugin on the node. If its image has none, remove `allocation: node`.",
    permanent=False,
)


@dataclass(frozen=True)
class Holdup:
    """What a node waits for."""

    what: str
    role: Role | None = None
    container: Container | None = None
    """None if there is no pod to look at."""
    hit: Hit | None = None
    """The diagnosis, if the stage can give it by itself. It only counts once overdue."""


Passed = Literal["ok", "off", "unknown"]
Check = Callable[[Fleet, Node], Holdup | Passed]


@dataclass(frozen=True)
class NodeReport:
    node: Node
    passed: dict[Stage, Passed]
    """The stages before `stage`."""
    stage: Stage | None = None
    wait: Holdup | None = None
    unblocked: datetime = LONG_AGO
    """When the stages before this one last came to pass."""
    waited: float = 0
    """Seconds since anything moved on this node."""

    @property
    def overdue(self) -> bool:
        building = self.stage == "driver" and self.wait is not None and self.wait.container is not None
        return self.waited > (DRIVER_STUCK_AFTER if building else STUCK_AFTER)

    @property
    def works(self) -> bool:
        return self.wait is None and "unknown" not in self.passed.values()


def examine(fleet: Fleet, node: Node, checks: dict[Stage, Check]) -> NodeReport:
    passed: dict[Stage, Passed] = {}
    for stage, check in checks.items():
        result = check(fleet, node)
        if isinstance(result, Holdup):
            return NodeReport(node, passed, stage, result, *_timing(fleet, node, stage, result))
        passed[stage] = result
    return NodeReport(node, passed)


def _timing(fleet: Fleet, node: Node, stage: Stage, wait: Holdup) -> tuple[datetime, float]:
    """A report's `unblocked` and `waited`."""
    pods = [pod for pod in node.all_pods if pod.role is not roles.CUDA_TEST]
    earlier = (pod for pod in pods if STAGES.index(pod.role.stage) < STAGES.index(stage))
    unblocked = max((pod.ready_since for pod in earlier), default=LONG_AGO)
    own = wait.container.pod if wait.container else None
    dated = [own] if own and own.role is not roles.CUDA_TEST else pods
    moved = max(node.up_since, unblocked, created(fleet.policy or {}), *(created(pod.raw) for pod in dated))
    if not own and fleet.has_one_timestamp:
        moved = LONG_AGO
    sent_away = node.changing and not own and stage != "node"
    excused = sent_away or (moved == LONG_AGO and _is_first_install(fleet, node, wait))
    return unblocked, 0 if excused else fleet.age(moved)


def _is_first_install(fleet: Fleet, node: Node, wait: Holdup) -> bool:
    """With no timestamp to go by, only a driver pod that has met no trouble yet gets the benefit of the doubt."""
    container = wait.container
    if not container or container.pod.role is not roles.DRIVER or container.restarts or container.failing:
        return False
    if container.name == "k8s-driver-manager" and (node.upgrade_state or "pre-installed" in str(fleet.log(container))):
        return False
    return container.running or not fleet.messages_about(container)


def _labels(fleet: Fleet, node: Node) -> Holdup | Passed:
    if node.labels.get(PRESENT) == "true" and (node.has_pci_gpu or roles.MOKKA not in node.pods):
        return "ok"
    # Only labels can have placed these.
    if node.offers_gpus or any(role.label and role is not roles.PLUGIN for role in node.pods):
        return "ok"
    if not fleet.has_operator:
        return "off"
    if node.has_pci_gpu:
        return Holdup("the operator to label it", roles.OPERATOR)
    return _unready(node, roles.NFD_WORKER) or Holdup("NFD to find its GPUs", roles.NFD_WORKER)


def _driver(fleet: Fleet, node: Node) -> Holdup | Passed:
    own = _operands(fleet, node, roles.MOKKA, roles.INSTALLER, roles.DRIVER)
    if isinstance(own, Holdup):
        return own
    for role in (roles.TOOLKIT, roles.VALIDATOR, roles.PLUGIN):
        probe = _held_at(node, role, "driver-validation", "nvidia-driver-installer")
        # A container that has not started says nothing of the driver: its pod may lack the toolkit's runtime.
        if probe and (probe.running or probe.failing):
            return Holdup(roles.DRIVER.title, roles.DRIVER, probe)
    validated = roles.VALIDATOR in node.pods or roles.TOOLKIT in node.pods
    return "ok" if own == "off" and validated else own


def _toolkit(fleet: Fleet, node: Node) -> Holdup | Passed:
    own = _operand(fleet, node, roles.TOOLKIT)
    if isinstance(own, Holdup):
        return own
    probe = _held_at(node, roles.VALIDATOR, "driver-validation", "toolkit-validation")
    if probe is None and roles.VALIDATOR not in node.pods:
        probe = _held_at(node, roles.PLUGIN, "toolkit-validation")
    return Holdup(roles.TOOLKIT.title, roles.TOOLKIT, probe) if probe else own


def _cuda(fleet: Fleet, node: Node) -> Holdup | Passed:
    validators = node.pods.get(roles.VALIDATOR)
    if validators and all(pod.ready for pod in validators):
        return "ok"
    probe = _held_at(node, roles.VALIDATOR, "cuda-validation")
    if (probe or not validators) and (test := _unready(node, roles.CUDA_TEST)):
        return test
    if probe:
        return Holdup(roles.CUDA_TEST.title, roles.CUDA_TEST, probe)
    if validators:
        return "ok"
    return "unknown" if fleet.has_operator else "off"


def _gpus(fleet: Fleet, node: Node) -> Holdup | Passed:
    own = _operands(fleet, node, roles.MPS, roles.PLUGIN, roles.DRA_PLUGIN)
    if isinstance(own, Holdup):
        return own
    if isinstance(offer := _offer(fleet, node), Holdup):
        return offer
    validator = _operand(fleet, node, roles.VALIDATOR)
    return validator if isinstance(validator, Holdup) or (offer, validator) == ("ok", "unknown") else offer


def _offer(fleet: Fleet, node: Node) -> Holdup | Passed:
    """Whether pods can get GPUs here, which is the evidence that nothing else replaces."""
    allocation = fleet.allocation_of(node)
    if {"dra": node.devices, None: node.offers_gpus}.get(allocation, node.resources):
        return "ok"
    if allocation == "node":
        return Holdup("its own device plugin", hit=OWN_PLUGIN.hit([node.name]))
    if allocation == "dra" or (allocation is None and fleet.running.has(roles.DRA_PLUGIN)):
        # Plain kubectl output cannot show that there are no slices, but it can show that nothing would publish one.
        absent = roles.DRA_PLUGIN in fleet.workloads and roles.DRA_PLUGIN not in node.pods
        passed_over = absent and node.labels and not _belongs(fleet, node, roles.DRA_PLUGIN)
        known = fleet.snapshot.knows("ResourceSlice") or passed_over
        return Holdup("a ResourceSlice", roles.DRA_PLUGIN) if known else "unknown"
    if "status" not in node.raw:
        return "unknown"
    if allocation or fleet.running.has(roles.PLUGIN) or (node.had_plugin and not fleet.policy):
        return Holdup("allocatable GPUs", roles.PLUGIN)
    return "unknown" if fleet.installed or not fleet.snapshot.knows("Pod") else "off"


_MONITORS = (roles.GFD, roles.MIG_MANAGER, roles.DCGM, roles.EXPORTER, roles.STATUS_EXPORTER)
CHECKS: dict[Stage, Check] = {
    "node": lambda fleet, node: "ok" if node.ready else Holdup("the node to be Ready"),
    "labels": _labels,
    "driver": _driver,
    "toolkit": _toolkit,
    "cuda": _cuda,
    "gpus": _gpus,
    "operands": lambda fleet, node: _operands(fleet, node, *_MONITORS),
}


def _operands(fleet: Fleet, node: Node, *among: Role) -> Holdup | Passed:
    """The first wait; else the least that can be said of them all."""
    worst: Passed = "off"
    for role in among:
        if role in fleet.roles:
            if isinstance(result := _operand(fleet, node, role), Holdup):
                return result
            if worst == "off" or result == "unknown":
                worst = result
    return worst


def _operand(fleet: Fleet, node: Node, role: Role) -> Holdup | Passed:
    if role in node.pods:
        return _unready(node, role) or "ok"
    if not _belongs(fleet, node, role):
        return "off"
    return Holdup(role.title, role) if fleet.sees_all_pods(role) else "unknown"


def _belongs(fleet: Fleet, node: Node, role: Role) -> bool:
    """Whether a node should have a pod of this role."""
    if not (role.label and fleet.has_operator) or fleet.snapshot.objects("GPUCluster"):
        return role in fleet.workloads and any(attracts(each.pod_spec, node.labels) for each in fleet.workloads[role])
    if not fleet.running.has(role):
        return False
    if role is roles.DRIVER and fleet.has_driver_objects and not fleet.driver_objects(node):
        return False
    label = node.labels.get(role.label)
    return label not in ("false", "pre-installed") and (label is not None or role is not roles.MIG_MANAGER)


def _unready(node: Node, role: Role) -> Holdup | None:
    for pod in node.pods.get(role, ()):
        if not pod.ready:
            return Holdup(role.title, role, pod.first_unready())
    return None


def _held_at(node: Node, role: Role, *names: str) -> Container | None:
    """The container that holds up a role's pod, if it is one of these."""
    for pod in node.pods.get(role, ()):
        if not pod.ready and (container := pod.first_unready()).name in names:
            return container
    return None
