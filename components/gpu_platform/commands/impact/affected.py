"""The nodes that changes reach, and the GPU pods on them."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from gpu_platform.charts.gpu_operator.pools.labels import HOLD_PREFIX, ROLLOUT_MARK
from gpu_platform.cluster import gpus
from gpu_platform.cluster.objects import Object, name_of, namespace_of
from gpu_platform.cluster.snapshot import Snapshot
from gpu_platform.commands.impact.verdicts import Change
from gpu_platform.core.values import dig
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case
from gpu_platform.plan.planner import Plan

KINDS = (
    *("Node", "Pod", "ResourceClaim", "ResourceSlice", "PodDisruptionBudget"),
    *("ClusterPolicy", "DaemonSet", "ControllerRevision", "NVIDIADriver", "ConfigMap"),
)
"""What to read from a cluster."""


@dataclass(frozen=True, order=True)
class GpuPod:
    node: str
    namespace: str
    name: str
    requests: tuple[str, ...]
    """Such as `nvidia.com/gpu=2`."""
    claims: tuple[str, ...]
    controller: str
    """The kind of its controller, if it has one."""
    has_empty_dir: bool
    budget: str = ""
    """A PodDisruptionBudget that allows no eviction of it now."""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    def as_json(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("namespace", "name", "node", "requests", "claims")}

    @property
    def holds(self) -> str:
        return ", ".join([*self.requests, *(f"claim {claim}" for claim in self.claims)])


class GpuWork:
    """A cluster's GPU nodes and running GPU pods."""

    def __init__(self, snapshot: Snapshot, plan: Plan | None = None) -> None:
        self.snapshot, self.case = snapshot, Case(snapshot, plan)
        self._claims = {(namespace_of(claim), name_of(claim)): claim for claim in snapshot.objects("ResourceClaim")}
        budgets = snapshot.objects("PodDisruptionBudget")
        self._spent = [budget for budget in budgets if not dig(budget, "status.disruptionsAllowed")]
        self._pods = sorted(filter(None, map(self._gpu_pod, snapshot.objects("Pod"))))
        in_use = {pod.node for pod in self._pods} | gpus.slices_by_node(snapshot.objects("ResourceSlice")).keys()
        nodes = [node for node in snapshot.objects("Node") if _has_gpus(node) or name_of(node) in in_use]
        self._labels = {name_of(node): _labels(node) for node in nodes}
        self.nodes = {name: node for name, node in self.case.nodes.items() if name in self._labels}
        served = [n for n in self.nodes.values() if n.labels.get(roles.DRIVER.label) not in ("false", "pre-installed")]
        self._hosts = {n.name for n in served if self.case.has_driver_objects and not self.case.driver_objects(n)}
        self.served = served = [node for node in served if node.name not in self._hosts]
        """The nodes that get the operator's driver."""
        self.held: set[str] = set()
        self.unavailable = sorted(n.name for n in served if not n.ready or (n.cordoned and not n.upgrading))
        old = (n for n in served if n.upgrade_state or any(pod.outdated for pod in n.pods.get(roles.DRIVER, ())))
        self.behind = frozenset(node.name for node in old)
        """Those on which a driver upgrade is due, or under way."""

    def hold(self, pools: Collection[str]) -> None:
        """Leave these pools' nodes out of driver upgrades. With no plan, only their marks can tell them."""
        marks = {HOLD_PREFIX + name for name in pools}
        for node in self.nodes.values():
            pool = self.case.pool_of(node)
            if (pool.name in pools) if pool else node.labels.get(ROLLOUT_MARK) in marks:
                self.held.add(node.name)

    def _is_spared(self, name: str) -> bool:
        """By a driver upgrade. A skip label of ours is lifted stage by stage."""
        labels = self._labels[name]
        is_skipped = labels.get(gpus.SKIP_UPGRADE) == "true" and ROLLOUT_MARK not in labels
        return is_skipped or name in self.held or name in self._hosts

    def reach(self, changes: Iterable[Change]) -> tuple[list[str], list[GpuPod]]:
        nodes: set[str] = set()
        pods: set[GpuPod] = set()
        for scope, is_automatic in {(c.scope, bool(c.rollout and c.rollout.automatic)) for c in changes if c.scope}:
            held = {name for name, labels in self._labels.items() if scope.holds(name, labels)}
            held = {name for name in held if not (is_automatic and self._is_spared(name))}
            own = [pod for pod in self._pods if pod.node in held] if held else []
            if scope.namespaces is not None:
                own = [pod for pod in own if pod.namespace in scope.namespaces]
                held = {pod.node for pod in own}
            nodes |= held
            pods.update(own)
        return sorted(nodes), sorted(pods)

    def blind_spots(self) -> Iterator[str]:
        """What the lists may be missing, or hold too much of."""
        for kind in ("Node", "Pod"):
            if not self.snapshot.knows(kind):
                yield f"{kind}s could not be read, so the {kind.lower()}s that this reaches are not known."
        if any((pod.namespace, claim) not in self._claims for pod in self._pods for claim in pod.claims):
            yield "Some ResourceClaims could not be read, and their pods are taken for GPU pods."

    def _gpu_pod(self, pod: Object) -> GpuPod | None:
        node, namespace = dig(pod, "spec.nodeName"), namespace_of(pod)
        if not node or gpus.is_finished(pod):
            return None
        requests = tuple(f"{resource}={count}" for resource, count in sorted(gpus.gpus_of(pod).items()))
        claims = tuple(claim for claim in gpus.claim_names(pod) if self._is_for_gpus(namespace, claim))
        if not requests and not claims:
            return None
        owners = (owner for owner in dig(pod, "metadata.ownerReferences") or () if owner.get("controller"))
        controller = next((str(owner.get("kind")) for owner in owners), "")
        has_empty_dir = any("emptyDir" in volume for volume in dig(pod, "spec.volumes") or ())
        return GpuPod(
            str(node), namespace, name_of(pod), requests, claims, controller, has_empty_dir, self._budget(pod)
        )

    def _budget(self, pod: Object) -> str:
        return next((f"{namespace_of(pod)}/{name_of(each)}" for each in gpus.budgets_over(self._spent, pod)), "")

    def _is_for_gpus(self, namespace: str, name: str) -> bool:
        """A claim that we cannot see may be."""
        claim = self._claims.get((namespace, name))
        results = dig(claim, "status.allocation.devices.results") or ()
        return claim is None or any(result.get("driver") == gpus.DRA_DRIVER for result in results)


def _labels(node: Object) -> dict[str, str]:
    labels = dig(node, "metadata.labels") or {}
    return {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in labels.items()}


def _has_gpus(node: Object) -> bool:
    offered = {**(dig(node, "status.capacity") or {}), **(dig(node, "status.allocatable") or {})}
    is_labelled = "true" in map(_labels(node).get, (gpus.PRESENT, *gpus.PCI_LABELS))
    return is_labelled or bool(gpus.gpu_counts(offered))
