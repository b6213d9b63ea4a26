"""Nodes: which of them have NVIDIA GPUs, and what kind of machine each is."""

import re
from datetime import datetime
from functools import cached_property

from gpu_platform.charts.gpu_operator.workloads import PRODUCT_LABEL
from gpu_platform.cluster.gpus import MIG_STATE, PCI_LABELS, PRESENT, gpu_counts
from gpu_platform.cluster.objects import Item, Object, at, condition, created, is_bad, is_true, moment
from gpu_platform.core.chart import Role
from gpu_platform.core.distributions import OWN_SOCKETS, RECOGNISED
from gpu_platform.doctor.model import machines
from gpu_platform.doctor.model.pods import Pod
from gpu_platform.doctor.model.roles import DEPLOY, DRA_PLUGIN, DRIVER, PLUGIN, TOOLKIT, VALIDATOR
from gpu_platform.doctor.model.shares import is_share

NFD = "feature.node.kubernetes.io/"
UPGRADE_STATE = "nvidia.com/gpu-driver-upgrade-state"
WORKLOAD = "nvidia.com/gpu.workload.config"
CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
_VOLCANOS = "volcano.sh/vgpu-number"
"""Its plugin is for NVIDIA's GPUs alone."""

# Kubernetes, autoscalers and network plugins set these, and remove them again.
_PASSING_TAINT = re.compile(
    r"node\.(cloudprovider\.)?kubernetes\.io/|karpenter\.sh/|ClusterAutoscaler|not-ready|startup"
)


class Node(Item):
    def __init__(self, raw: Object) -> None:
        super().__init__(raw)
        self.pods: dict[Role, list[Pod]] = {}
        self.devices: list[Object] = []
        """What NVIDIA's DRA driver offers on it, each with the name of its `pool`."""

        self.taints: list[Object] = list(filter(_is_lasting, at(raw, "spec", "taints") or ()))
        """Those that keep pods away for good."""
        self.reserved = any(taint.get("key") in (*CONTROL_PLANE, "CriticalAddonsOnly") for taint in self.taints)
        """It is kept for the control plane or for system add-ons."""

        status = raw.get("status") or {}
        self.capacity = gpu_counts(status.get("capacity"))
        self.resources = gpu_counts(status["allocatable"]) if status.get("allocatable") else self.capacity
        """Allocatable GPUs by resource name, leaving out zeros."""
        self.bad_conditions = [
            each for each in status.get("conditions") or () if each.get("type") != "Ready" and is_bad(each)
        ]
        """Apart from Ready."""

        self.cordoned = bool(at(raw, "spec", "unschedulable"))
        ready = condition(raw, "Ready")
        self.ready = not ready or is_true(ready)

        self.scanned = any(key.startswith(NFD) for key in self.labels)
        """Node Feature Discovery has labelled it."""
        self.has_pci_gpu = any(self.labels.get(label) == "true" for label in PCI_LABELS)

        state = self.labels.get(UPGRADE_STATE, "")
        self.upgrade_state = "" if state == "upgrade-done" else state
        """Where it is in a driver upgrade; empty if none is due."""
        self.upgrading = self.upgrade_state not in ("", "upgrade-required", "upgrade-failed")
        self.changing = self.upgrading or self.labels.get(MIG_STATE) in ("pending", "rebooting")
        """The operator is at work on its driver or its MIG layout, and sends the operands away meanwhile."""

    @property
    def all_pods(self) -> list[Pod]:
        return [pod for pods in self.pods.values() for pod in pods]

    def info(self, field: str) -> str:
        return str(at(self.raw, "status", "nodeInfo", field) or "")

    @property
    def labelled_count(self) -> int:
        """The GPUs that GPU Feature Discovery last counted."""
        count = self.labels.get("nvidia.com/gpu.count", "")
        return int(count) if count.isdecimal() else 0

    @property
    def up_since(self) -> datetime:
        """When it joined, or last came back or went away."""
        return max(created(self.raw), moment(condition(self.raw, "Ready").get("lastTransitionTime")))

    @property
    def shares(self) -> dict[str, int]:
        """The parts of NVIDIA's GPUs that it offers through another scheduler's plugin."""
        offered = at(self.raw, "status", "allocatable") or {}
        return gpu_counts(offered, is_share) if self._is_labelled_nvidia or _VOLCANOS in offered else {}

    @property
    def offers_gpus(self) -> bool:
        return bool(self.devices or self.resources or self.shares)

    @property
    def _is_labelled_nvidia(self) -> bool:
        return self.labels.get(PRESENT) == "true" or self.has_pci_gpu or self.is_gpu_machine

    @property
    def is_cut(self) -> bool:
        """It offers MIG slices."""
        return "/mig-" in str(self.resources) or "-MIG-" in self.labels.get(PRODUCT_LABEL, "")

    @property
    def had_plugin(self) -> bool:
        """The kubelet keeps the resource of a device plugin that has gone, at zero."""
        return any("nvidia.com/gpu" in (at(self.raw, "status", key) or ()) for key in ("capacity", "allocatable"))

    @property
    def is_cloud_machine(self) -> bool:
        """Its labels would say so if it had GPUs."""
        return machines.MACHINE_TYPE in self.labels and self.distribution in ("eks", "gke", "aks")

    @property
    def is_gpu_machine(self) -> bool:
        """Its cloud says that it has NVIDIA GPUs."""
        return machines.has_gpus(self.labels)

    @property
    def has_gpus(self) -> bool:
        if self._is_labelled_nvidia or self.offers_gpus:
            return True
        if self.labels.get(PRESENT) == "false":
            return False
        if any(role in self.pods for role in (DRIVER, TOOLKIT, VALIDATOR)):
            return True
        tainted = any(taint.get("key") == "nvidia.com/gpu" for taint in self.taints)
        aimed_at = any(_is_aimed(pod) for role in (PLUGIN, DRA_PLUGIN) for pod in self.pods.get(role, ()))
        return not self.scanned and (tainted or aimed_at or self.had_plugin or PRODUCT_LABEL in self.labels)

    @property
    def is_for_machines(self) -> bool:
        return self.labels.get(WORKLOAD, "").startswith("vm-")

    @property
    def opted_out(self) -> bool:
        """Its GPUs are not meant for containers."""
        return self.is_for_machines or self.labels.get(f"{DEPLOY}operands") == "false"

    @cached_property
    def distribution(self) -> str | None:
        signs = " ".join([self.info("kubeletVersion"), at(self.raw, "spec", "providerID") or "", *self.labels])
        found = [name for name, each in RECOGNISED.items() if each.sign and re.search(each.sign, signs)]
        # One that brings its own containerd may run on machines that carry a cloud's labels.
        return min(found, key=lambda name: name not in OWN_SOCKETS, default=None)


def _is_aimed(pod: Pod) -> bool:
    """A plugin that is installed with no selector lands on every node, and so says nothing of any."""
    return any(not key.endswith(("/os", "/arch")) for key in pod.spec.get("nodeSelector") or ())


def _is_lasting(taint: Object) -> bool:
    return taint.get("effect") != "PreferNoSchedule" and not _PASSING_TAINT.search(taint.get("key") or "")
