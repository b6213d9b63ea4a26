"""Nodes: which of them have NVIDIA GPUs, and what kind of machine each is."""

import re
from datetime import datetime
from functools import cached_property

from gpu_platform.charts.gpu_operator.workloads import PRODUCT_LABEL
from gpu_platform.cluster.gpus import MIG_STATE, PCI_LABELS, PRESENT, gpu_counts
from gpu_platform.cluster.objects import Item, Object, at, condition, created, is_true, moment
from gpu_platform.core.chart import Role
from gpu_platform.core.distributions import OWN_SOCKETS, RECOGNISED
from gpu_platform.doctor.model.pods import Pod
from gpu_platform.doctor.model.roles import DEPLOY, DRIVER, TOOLKIT, VALIDATOR

NFD = "feature.node.kubernetes.io/"
UPGRADE_STATE = "nvidia.com/gpu-driver-upgrade-state"
CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")

_CLOUD_LABELS = (
    "cloud.google.com/gke-accelerator",
    "karpenter.k8s.aws/instance-gpu-manufacturer",
    "eks.amazonaws.com/instance-gpu-manufacturer",
    "k8s.amazonaws.com/accelerator",
    "kubernetes.azure.com/accelerator",
    "accelerator",
)
_MACHINE_TYPE = "node.kubernetes.io/instance-type"
_GPU_MACHINE = re.compile(
    r"(?!.*[._](?i:mi)\d{3})"  # Azure and Oracle name machines with AMD's Instinct GPUs as they do NVIDIA's.
    r"((p\d\w*(-\w+)?|gr?[3-9](?!ad)\w*)\.\w+$|(?i:standard_n[cd])|a[234]x?-\w*gpu|g[24]-standard|[BV]M\.GPU)"
)
# Kubernetes, autoscalers and network plugins set these, and remove them again.
_PASSING_TAINT = re.compile(
    r"node\.(cloudprovider\.)?kubernetes\.io/|karpenter\.sh/|ClusterAutoscaler|not-ready|startup"
)


class Node(Item):
    def __init__(self, raw: Object) -> None:
        super().__init__(raw)
        self.pods: dict[Role, list[Pod]] = {}
        self.devices: list[Object] = []
        """What NVIDIA's DRA driver offers on it."""

        self.taints: list[Object] = list(filter(_is_lasting, at(raw, "spec", "taints") or ()))
        """Those that keep pods away for good."""
        self.reserved = any(taint.get("key") in (*CONTROL_PLANE, "CriticalAddonsOnly") for taint in self.taints)
        """It is kept for the control plane or for system add-ons."""

        self.cordoned = bool(at(raw, "spec", "unschedulable"))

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
    def ready(self) -> bool:
        ready = condition(self.raw, "Ready")
        return not ready or is_true(ready)

    @property
    def up_since(self) -> datetime:
        """When it joined, or last came back or went away."""
        return max(created(self.raw), moment(condition(self.raw, "Ready").get("lastTransitionTime")))

    @cached_property
    def resources(self) -> dict[str, int]:
        """Allocatable GPUs by resource name, leaving out zeros."""
        return self.counts("allocatable" if at(self.raw, "status", "allocatable") else "capacity")

    def counts(self, field: str) -> dict[str, int]:
        return gpu_counts(at(self.raw, "status", field))

    @property
    def offers_gpus(self) -> bool:
        return bool(self.devices or self.resources)

    @property
    def had_plugin(self) -> bool:
        """The kubelet keeps the resource of a device plugin that has gone, at zero."""
        return any("nvidia.com/gpu" in (at(self.raw, "status", key) or ()) for key in ("capacity", "allocatable"))

    @property
    def is_cloud_machine(self) -> bool:
        """Its labels would say so if it had GPUs."""
        return _MACHINE_TYPE in self.labels and self.distribution in ("eks", "gke", "aks")

    @property
    def is_gpu_machine(self) -> bool:
        """Its cloud says that it has NVIDIA GPUs."""
        labelled = any(self.labels.get(label, "").startswith("nvidia") for label in _CLOUD_LABELS)
        return labelled or bool(_GPU_MACHINE.match(self.labels.get(_MACHINE_TYPE, "")))

    @property
    def has_gpus(self) -> bool:
        if self.labels.get(PRESENT) == "true" or self.has_pci_gpu or self.is_gpu_machine or self.offers_gpus:
            return True
        if self.labels.get(PRESENT) == "false":
            return False
        if any(role in self.pods for role in (DRIVER, TOOLKIT, VALIDATOR)):
            return True
        tainted = any(taint.get("key") == "nvidia.com/gpu" for taint in self.taints)
        return not self.scanned and (tainted or self.had_plugin or PRODUCT_LABEL in self.labels)

    @property
    def opted_out(self) -> bool:
        """Its GPUs are not meant for containers."""
        for_machines = self.labels.get("nvidia.com/gpu.workload.config", "").startswith("vm-")
        return for_machines or self.labels.get(f"{DEPLOY}operands") == "false"

    @cached_property
    def distribution(self) -> str | None:
        signs = " ".join([self.info("kubeletVersion"), at(self.raw, "spec", "providerID") or "", *self.labels])
        found = [name for name, each in RECOGNISED.items() if each.sign and re.search(each.sign, signs)]
        # One that brings its own containerd may run on machines that carry a cloud's labels.
        return min(found, key=lambda name: name not in OWN_SOCKETS, default=None)


def _is_lasting(taint: Object) -> bool:
    return taint.get("effect") != "PreferNoSchedule" and not _PASSING_TAINT.search(taint.get("key") or "")
