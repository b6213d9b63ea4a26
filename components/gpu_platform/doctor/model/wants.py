"""One thing that a waiting pod asks for, and the nodes that have it."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from gpu_platform.charts.gpu_operator.pools.offer import GPU_CLASS, GPU_RESOURCE, MIG_CLASS
from gpu_platform.cluster.gpus import attribute, bars_claims, gpu_counts, is_gpu_resource
from gpu_platform.cluster.objects import Object, at, name_of, quantity
from gpu_platform.core.findings import closest
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.demand import GpuPod, class_of, requests_in
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.model.placement import Nodes

_EQUALS = re.compile(r"""device\.attributes\[["']gpu\.nvidia\.com["']\]\.(\w+) *== *["']([^"']*)["']""")
_OTHER_DRIVER = re.compile(r"""device\.driver *== *["']gpu\.nvidia\.com["']""")
_MIG = re.compile(r"(\d+)g\.(\d+)gb")


class Want(NamedTuple):
    """A device plugin's resource, or a DeviceClass with the attributes that a claim requires."""

    name: str
    is_class: bool = False
    attributes: tuple[tuple[str, str], ...] = ()
    unread: tuple[str, ...] = ()
    """The claim's CEL that goes beyond comparing attributes with text."""

    def __str__(self) -> str:
        wanted = " and ".join(f"{key} {value}" for key, value in self.attributes)
        return f"a {self.name} device" + (f" with {wanted}" if wanted else "") if self.is_class else self.name

    def suits(self, device: Object) -> bool:
        return class_of(device) == self.name and all(attribute(device, key) == text for key, text in self.attributes)


class Stock:
    """How many of one thing each node has, and has free."""

    def __init__(self, counts: dict[Node, int], held: Callable[[Node], int]) -> None:
        self.counts = counts
        self.nodes: Nodes = frozenset(counts)
        self.free = {node: count - held(node) for node, count in counts.items()}
        self._enough: dict[tuple[int, bool], Nodes] = {}

    def with_at_least(self, count: int, *, free: bool = False) -> Nodes:
        if (count, free) not in self._enough:
            numbers = self.free if free else self.counts
            self._enough[count, free] = frozenset([node for node, has in numbers.items() if has >= count])
        return self._enough[count, free]


class Supply:
    def __init__(self, case: Case) -> None:
        self._case = case
        self._stocks: dict[Want, Stock] = {}

    def wants_of(self, pod: GpuPod) -> Iterator[tuple[Want, int]]:
        """Classes other than NVIDIA's two select devices in ways of their own, and are left out."""
        for name, count in pod.requests.items():
            by_claim = self._extended[name] if name in self._extended and name not in self.resources else None
            yield Want(by_claim or name, bool(by_claim)), count
        for claim in pod.claims.values():
            for request in requests_in(claim) if claim and not at(claim, "status", "allocation") else ():
                if (device_class := request.get("deviceClassName", "")) in (GPU_CLASS, MIG_CLASS):
                    yield _of_request(device_class, request), request.get("count") or 1

    @cached_property
    def _extended(self) -> dict[str, str]:
        """From Kubernetes 1.34, a DeviceClass can stand in for a device plugin's resource."""
        return {
            at(each, "spec", "extendedResourceName"): name_of(each)
            for each in self._case.snapshot.objects("DeviceClass")
        }

    @cached_property
    def resources(self) -> list[str]:
        """All of NVIDIA's that some node offers, those for virtual machines included."""
        return sorted(set().union(*self._offers.values()))

    @cached_property
    def _offers(self) -> dict[Node, dict[str, int]]:
        nodes = self._case.nodes.values()
        return {node: gpu_counts(at(node.raw, "status", "allocatable"), _is_nvidias) for node in nodes}

    @cached_property
    def allocatable(self) -> set[str]:
        """Every resource that some node offers, whoever's it is."""
        offers = (at(node.raw, "status", "allocatable") or {} for node in self._case.nodes.values())
        return {name for each in offers for name, amount in each.items() if quantity(amount)}

    def stock(self, want: Want) -> Stock:
        if want not in self._stocks:
            self._stocks[want] = self._devices(want) if want.is_class else self._resource(want.name)
        return self._stocks[want]

    def _resource(self, name: str) -> Stock:
        offers = {node: node.resources for node in self._case.nodes.values()} if is_gpu_resource(name) else self._offers
        counts = {node: offered[name] for node, offered in offers.items() if name in offered}
        return Stock(counts, lambda node: self._case.demand.held(node.name).get(name, 0))

    def _devices(self, want: Want) -> Stock:
        claimed = self._case.demand.claimed
        found = {
            node: [d for d in node.devices if want.suits(d) and not bars_claims(d)] for node in self._case.gpu_nodes
        }
        counts = {node: len(devices) for node, devices in found.items() if devices}
        return Stock(
            counts, lambda node: sum((device["pool"], device.get("name")) in claimed for device in found[node])
        )

    def offered_like(self, want: Want) -> list[str]:
        """What nodes offer in its place, the nearest first."""
        if not want.is_class:
            return sorted(
                self.resources,
                key=lambda name: (_distance(want.name, name), name != closest(want.name, self.resources)),
            )
        keys = [key for key, _ in want.attributes] or ["profile"]
        devices = (device for node in self._case.gpu_nodes for device in node.devices)
        found = {str(_describing(device, keys)) for device in devices}
        return sorted(found, key=lambda text: (_distance(str(want), text), want.name not in text, text))


def _is_nvidias(resource: str) -> bool:
    return resource.startswith("nvidia.com/")


def _describing(device: Object, keys: list[str]) -> Want:
    return Want(class_of(device), True, tuple((key, text) for key in keys if (text := attribute(device, key))))


def _of_request(name: str, request: Object) -> Want:
    expressions = [str(at(selector, "cel", "expression")) for selector in request.get("selectors") or ()]
    plain = [text for text in expressions if not _OTHER_DRIVER.sub("", _EQUALS.sub("", text)).strip(" &()\n")]
    attributes = tuple(pair for text in plain for pair in _EQUALS.findall(text))
    return Want(name, True, attributes, tuple(text for text in expressions if text not in plain))


def _distance(wanted: str, offered: str) -> tuple[int, int]:
    """For a MIG profile, the smallest that has as much memory is nearest, then a whole GPU, then the smaller ones."""
    ours, theirs = _MIG.search(wanted), _MIG.search(offered)
    if not (ours and theirs):
        return (1, not offered.startswith(GPU_RESOURCE)) if ours or not theirs else (2, -int(theirs[2]))
    more = int(theirs[2]) - int(ours[2])
    return (0, more * 10 + abs(int(theirs[1]) - int(ours[1]))) if more >= 0 else (2, -more)
