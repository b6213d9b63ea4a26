"""The nodes that can take part in an all-reduce, and the tests that they are given."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from gpu_platform.charts.fabric.settings import EFA_RESOURCE
from gpu_platform.charts.gpu_operator.pools.offer import GPU_CLASS, GPU_RESOURCE, offers, pool_of
from gpu_platform.cluster.gpus import gpu_counts, is_fabric_resource
from gpu_platform.cluster.objects import at, grouped, labels_of
from gpu_platform.doctor.model.machines import MACHINE_TYPE
from gpu_platform.gates.verify.targets import BUSY, GpuSupply, Target
from gpu_platform.plan.planner import Plan

NO_DEVICES = "it offers no device of the fabric"
OUTSIDE = "it is outside `fabric.pools`"
_DEVICES_BUSY = "its fabric's devices are in use"


@dataclass(frozen=True)
class End:
    """A node, with what is free on it."""

    target: Target
    gpus: int
    product: str
    machine: str
    pool: str
    fabric: str = ""
    """The fabric's resource, if it has one or should."""
    devices: int = 0
    """How many of those a pod asks for."""
    host_network: bool = False
    alone: str = ""
    """Why it is paired with no other node."""

    @property
    def name(self) -> str:
        return self.target.node


@dataclass(frozen=True)
class AllReduce:
    """One test, of one node or two."""

    ends: tuple[End, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(end.name for end in self.ends)

    @property
    def gpus(self) -> int:
        """On each node."""
        return min(end.gpus for end in self.ends)

    @property
    def devices(self) -> int:
        return min(end.devices for end in self.ends) if len(self.ends) > 1 else 0

    @property
    def likeness(self) -> tuple[object, ...]:
        """Tests that agree in this should be about as fast."""
        end = self.ends[0]
        across = (end.pool, end.fabric) if len(self.ends) > 1 else None
        return end.product, end.machine, self.gpus, across


def end_of(supply: GpuSupply, name: str, plan: Plan | None, *, is_named: bool) -> End | str:
    """A node's part in the tests, or why it has none."""
    target, labels = supply.target(name, is_named=is_named), labels_of(supply.nodes[name])
    if isinstance(target, str):
        return target
    product = labels.get("nvidia.com/gpu.product", "")
    if target.mock:
        return "Mokka's mock GPUs cannot run NCCL"
    is_shared = labels.get("nvidia.com/gpu.replicas", "1") not in ("0", "1") or re.search("-MIG-|-SHARED", product)
    is_whole = GPU_RESOURCE in gpu_counts(at(supply.nodes[name], "status", "allocatable")) and not is_shared
    if not (is_whole or target.device_class == GPU_CLASS):
        return "NCCL needs whole GPUs, and these are shared or partitioned"
    gpus = supply.free_devices(name)["gpu"] if target.device_class else supply.free(name, GPU_RESOURCE.__eq__).total()
    if not gpus:
        return BUSY
    pool = pool_of(list(offers(plan.settings).values()), name, labels) if plan else None
    target = target if target.device_class else replace(target, resource=GPU_RESOURCE)
    end = End(target, gpus, product, labels.get(MACHINE_TYPE, ""), pool.name if pool else "")
    return _with_fabric(end, supply, plan)


def _with_fabric(end: End, supply: GpuSupply, plan: Plan | None) -> End:
    fabric = plan.settings.fabric if plan else None
    if fabric and fabric.pools and end.pool not in fabric.pools:
        return replace(end, alone=OUTSIDE)
    is_wanted = fabric.resource.__eq__ if fabric else is_fabric_resource
    offered = gpu_counts(at(supply.nodes[end.name], "status", "allocatable"), is_wanted)
    if not offered:
        return replace(end, fabric=fabric.resource, alone=NO_DEVICES) if fabric else end
    resource = min(offered)
    if not (free := supply.free(end.name, is_wanted)[resource]):
        return replace(end, fabric=resource, alone=_DEVICES_BUSY)
    # A shared RoCE device has its address on the host's interface.
    host_network = fabric.kind == "roce" if fabric else "roce" in resource
    return replace(end, fabric=resource, devices=free if resource == EFA_RESOURCE else 1, host_network=host_network)


def all_reduces(ends: Iterable[End]) -> Iterator[AllReduce]:
    """Like nodes form a ring, so that each has two partners, and a bad node can be told from its partners."""
    ends = sorted(ends, key=lambda end: (-end.gpus, end.name))
    yield from (AllReduce((end,)) for end in ends if end.gpus > 1)
    pairable = (end for end in ends if not end.alone)
    for alike in grouped(pairable, lambda end: (end.pool, end.product, end.machine, end.fabric)).values():
        ring = list(zip(alike, alike[1:] + alike[:1] if len(alike) > 2 else alike[1:], strict=False))
        yield from map(AllReduce, ring[::2] + ring[1::2])
