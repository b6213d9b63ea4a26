"""Which nodes can be tested, and how a pod asks each one for a GPU."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from gpu_platform.charts.gpu_operator.pools.offer import GPU_CLASS, MIG_CLASS
from gpu_platform.cluster.components import is_platform, workload_of
from gpu_platform.cluster.gpus import (
    DRA_DRIVER,
    PRESENT,
    attribute,
    bars_claims,
    gpu_counts,
    gpus_of,
    has_native_cdi,
    is_finished,
    is_gpu_resource,
    requests_of,
    slices_by_node,
)
from gpu_platform.cluster.objects import Object, at, grouped, is_ready, labels_of, name_of
from gpu_platform.cluster.snapshot import Snapshot
from gpu_platform.doctor.model.nodes import UPGRADE_STATE

KINDS = ("Node", "Pod", "ResourceSlice", "ResourceClaim")
BUSY = "every GPU is in use"
SERVES_MPS = "its MPS daemon serves one user at a time, and has clients"
CORDONED = "the node is cordoned"
_CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
_AT_REST = ("", "upgrade-done", "upgrade-required", "upgrade-failed")
_DEVICE_CLASSES = {"gpu": GPU_CLASS, "mig": MIG_CLASS}
_LEAVING = ("ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted")


@dataclass(frozen=True)
class Target:
    node: str
    tolerations: tuple[Object, ...]
    mock: bool
    resource: str | None = None
    """The device plugin's name for a free GPU, slice or share."""
    runtime_class: str | None = None
    device_class: str | None = None
    """Under DRA, the class of a free device."""


class GpuSupply:
    """The GPU nodes of a cluster, and what is free on them."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.nodes = {name_of(node): node for node in snapshot.objects("Node")}
        self._has_native_cdi = any(map(has_native_cdi, snapshot.objects("ClusterPolicy")))
        self._slices = slices_by_node(snapshot.objects("ResourceSlice"))
        self._claimed = {
            (result["pool"], result["device"])
            for claim in snapshot.objects("ResourceClaim")
            for result in at(claim, "status", "allocation", "devices", "results") or ()
            if result["driver"] == DRA_DRIVER and not result.get("adminAccess")
        }
        unfinished = (pod for pod in snapshot.objects("Pod") if not is_finished(pod))
        self._pods = grouped(unfinished, lambda pod: pod["spec"].get("nodeName"))
        labelled = {name for name, node in self.nodes.items() if labels_of(node).get(PRESENT) == "true"}
        self.gpu_nodes = sorted(name for name in self.nodes if name in labelled or self.offers_gpus(name))
        """With those that have the hardware and offer none of it."""

    def offers_gpus(self, name: str) -> bool:
        return name in self._slices or bool(self._allocatable(name))

    def target(self, name: str, *, is_named: bool = False) -> Target | str:
        """How to test a node, or why it cannot be. A cordoned node is tested only if the user has named it."""
        node, pods = self.nodes[name], self._pods.get(name, [])
        taints = at(node, "spec", "taints") or ()
        if not is_ready(node):
            return "the node is not Ready"
        if any(taint["key"] in _LEAVING for taint in taints):
            return "the node is being removed"
        if at(node, "spec", "unschedulable"):
            if not is_named:
                return CORDONED
            if labels_of(node).get(UPGRADE_STATE, "upgrade-done") not in _AT_REST:
                return "its driver is being upgraded"  # The test pod would hold the driver that is about to go.
            # The taint follows the cordon by a moment.
            taints = [_CORDON, *(taint for taint in taints if taint["key"] != _CORDON["key"])]
        if not self.offers_gpus(name):
            return "no GPU is offered"
        if labels_of(node).get("nvidia.com/mps.capable") == "true" and any(map(gpus_of, pods)):
            return SERVES_MPS
        tolerations = tuple({"key": taint["key"], "operator": "Exists", "effect": taint["effect"]} for taint in taints)
        ours = {workload_of(pod): pod["spec"] for pod in pods if is_platform(pod)}
        mock = any("nvml-mock" in f"{workload} {spec['containers'][0]['image']}" for workload, spec in ours.items())
        if free := self.free(name, is_gpu_resource):
            # Without native CDI, pods need the runtime class that the plugin runs under. With it, they name none,
            # and a test that did would pass where theirs get no GPU.
            classes = (spec.get("runtimeClassName") for workload, spec in ours.items() if "device-plugin" in workload)
            runtime_class = None if self._has_native_cdi else next(filter(None, classes), None)
            return Target(name, tolerations, mock, min(free), runtime_class)
        if device_class := self._free_device_class(name):
            return Target(name, tolerations, mock, device_class=device_class)
        return BUSY

    def free(self, name: str, is_wanted: Callable[[str], bool]) -> Counter[str]:
        """A node's resources that no pod holds."""
        held = (Counter(requests_of(pod["spec"], is_wanted)) for pod in self._pods.get(name, ()))
        return Counter(gpu_counts(at(self.nodes[name], "status", "allocatable"), is_wanted)) - sum(held, Counter())

    def free_devices(self, name: str) -> Counter[str]:
        """A node's unclaimed DRA devices, by type."""
        return Counter(
            attribute(device, "type") or "gpu"
            for spec in self._slices.get(name, ())
            for device in spec["devices"]
            if (spec["pool"]["name"], device["name"]) not in self._claimed and not bars_claims(device)
        )

    def _allocatable(self, name: str) -> Counter[str]:
        return Counter(gpu_counts(at(self.nodes[name], "status", "allocatable")))

    def _free_device_class(self, name: str) -> str | None:
        types = self.free_devices(name)
        return next((device_class for type, device_class in _DEVICE_CLASSES.items() if type in types), None)
