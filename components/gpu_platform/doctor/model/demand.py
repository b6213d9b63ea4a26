"""The pods that ask for GPUs, and what each holds or waits for."""

import re
from functools import cached_property, lru_cache

from gpu_platform.charts.gpu_operator.pools.offer import GPU_CLASS, MIG_CLASS
from gpu_platform.cluster.gpus import DRA_DRIVER, FINISHED, attribute, claim_names, is_gpu_resource, requests_of
from gpu_platform.cluster.objects import Object, at, grouped, name_of, namespace_of
from gpu_platform.cluster.outlines import Outline
from gpu_platform.doctor.model.fleet import Fleet
from gpu_platform.doctor.model.shares import is_share, shares_of

_MEANT_FOR_NVIDIA = re.compile(r"nvi?dia|nivdia|^gpus?$", re.IGNORECASE)
DeviceId = tuple[str, str]
"""A DRA device's pool and name."""


class GpuPod:
    """It asks for any resource of NVIDIA's, even a misspelt one, or has a claim that may be for one."""

    __slots__ = ("claims", "node", "outline", "requests")

    def __init__(self, outline: Outline, requests: dict[str, int], claims: dict[str, Object | None]) -> None:
        self.outline, self.requests = outline, requests
        self.claims = claims
        """By name. None for one that was not seen."""
        self.node: str = outline.node

    @property
    def raw(self) -> Object:
        return self.outline.raw

    @property
    def is_ending(self) -> bool:
        return self.outline.is_ending

    @property
    def namespace(self) -> str:
        return self.outline.namespace

    @property
    def phase(self) -> str:
        return self.outline.phase or "Pending"

    @property
    def name(self) -> str:
        return f"{self.namespace}/{self.outline.name}"


class Demand:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._claims = {(namespace_of(c), name_of(c)): c for c in fleet.snapshot.objects("ResourceClaim")}
        self.pods = list(filter(None, map(self.of, fleet.other_pods)))
        self._outlines = {pod.outline for pod in self.pods}
        live = [pod for pod in self.pods if pod.outline.phase not in FINISHED]
        self.on_node = grouped(live, lambda pod: pod.node)
        self.waiting = [pod for pod in self.on_node.pop("", ()) if not pod.is_ending]

    def waiting_for_shares(self) -> list[GpuPod]:
        """They ask only for what another scheduler hands out."""
        others = (pod for pod in self._fleet.unwell_pods if not self.includes(pod) and not pod.node)
        staying = (pod for pod in others if pod.phase not in FINISHED and not pod.is_ending)
        return list(filter(None, map(sharing, staying)))

    def of(self, pod: Outline) -> GpuPod | None:
        requests = requests_of(pod.spec, _is_nvidias)
        claims = {}
        if pod.spec.get("resourceClaims"):
            found = {name: self._claims.get((pod.namespace, name)) for name in claim_names(pod.raw)}
            claims = {name: claim for name, claim in found.items() if claim is None or _is_for_nvidia(claim)}
        return GpuPod(pod, requests, claims) if requests or claims else None

    def includes(self, pod: Outline) -> bool:
        return pod in self._outlines

    def held(self, node: str) -> dict[str, int]:
        """The device plugin's resources that a node's pods hold."""
        total: dict[str, int] = {}
        for pod in self.on_node.get(node, ()):
            for name, count in pod.requests.items():
                total[name] = total.get(name, 0) + count
        return total

    @cached_property
    def claimed(self) -> dict[DeviceId, str]:
        """The namespace that holds each DRA device."""
        return {device: namespace for (namespace, _), claim in self._claims.items() for device in devices_of(claim)}


def sharing(pod: Outline) -> GpuPod | None:
    """A pod that asks another scheduler for part of a GPU. It holds nothing that we can count."""
    return GpuPod(pod, {}, {}) if shares_of(pod.raw) else None


@lru_cache(maxsize=1024)
def _is_nvidias(resource: str) -> bool:
    return is_gpu_resource(resource) or (bool(_MEANT_FOR_NVIDIA.search(resource)) and not is_share(resource))


def requests_in(claim: Object) -> list[Object]:
    """Each request, whichever way its API version spells it. Of a list of alternatives, the last resort."""
    requests = at(claim, "spec", "devices", "requests") or ()
    return [request.get("exactly") or (request.get("firstAvailable") or [request])[-1] for request in requests]


def _is_for_nvidia(claim: Object) -> bool:
    results = at(claim, "status", "allocation", "devices", "results") or ()
    names = [*(r.get("driver") for r in results), *(r.get("deviceClassName") for r in requests_in(claim))]
    return any(re.search("nvidia|gpu", str(name)) for name in names)


def devices_of(claim: Object) -> list[DeviceId]:
    results = at(claim, "status", "allocation", "devices", "results") or ()
    ours = (result for result in results if result.get("driver") == DRA_DRIVER and not result.get("adminAccess"))
    return [(result.get("pool"), result.get("device")) for result in ours]


def class_of(device: Object) -> str:
    """The DeviceClass of NVIDIA's chart that selects a device."""
    kind = attribute(device, "type") or "gpu"
    return {"gpu": GPU_CLASS, "mig": MIG_CLASS}.get(kind, f"{kind}.{DRA_DRIVER}")
