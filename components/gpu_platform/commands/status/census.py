"""Counting GPUs by pool and by namespace. GPUs, shares, MIG slices and DRA devices each count under their name."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from gpu_platform.charts.gpu_operator.pools.labels import ENTRY_PREFIX, NO_POOL, POOL_LABEL, WHOLE_GPUS
from gpu_platform.charts.gpu_operator.pools.offer import GPU_CLASS, GPU_RESOURCE, MIG_CLASS, Offer
from gpu_platform.cluster.gpus import bars_claims, gpu_counts
from gpu_platform.cluster.objects import at, name_of
from gpu_platform.doctor.model import machines, roles
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.demand import GpuPod, class_of, requests_in
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.model.quotas import gpu_shares


@dataclass
class PoolRow:
    name: str | None
    resource: str
    nodes: int = 0
    total: int = 0
    unusable: int = 0
    allocated: int = 0
    free: int = 0


@dataclass
class NamespaceRow:
    name: str
    resource: str
    allocated: int = 0
    pending: int = 0
    """Devices, not pods."""


@dataclass(frozen=True)
class NodeRow:
    """A node that is not simply in service."""

    name: str
    pool: str | None
    states: list[str]
    detail: str


@dataclass(frozen=True)
class TeamRow:
    """As Kueue counts: a job uses its quota from its admission on, whether or not its pods run."""

    name: str
    pool: str
    resource: str
    quota: int
    used: int
    borrowed: int
    waiting: int
    """Jobs in the team's queue, for whichever pool."""


@dataclass
class Census:
    pools: list[PoolRow] = field(default_factory=list)
    namespaces: list[NamespaceRow] = field(default_factory=list)
    nodes: list[NodeRow] = field(default_factory=list)
    teams: list[TeamRow] = field(default_factory=list)


def take(case: Case) -> Census:
    census, rows = Census(), dict[tuple[str | None, str], PoolRow]()
    for node in _counted_nodes(case):
        pool = _pool_of(case, node)
        signs = case.sick.get(node.name, ())
        is_out = node.cordoned or not node.ready or any(sign.source == "agent" for sign in signs)
        for resource, total, allocated, free in _devices(case, node):
            row = rows.setdefault((pool, resource), PoolRow(pool, resource))
            free = 0 if is_out else free
            row.nodes += 1
            row.total += total
            row.allocated += allocated
            row.free += free
            row.unusable += total - allocated - free
        if states := _states(case, node):
            census.nodes.append(NodeRow(node.name, pool, [*states], "; ".join(filter(None, states.values()))))
    seen = {pool for pool, _ in rows}
    empty = (PoolRow(pool.name, _resource_of(pool)) for pool in case.pools if pool.name not in seen)
    census.pools = sorted([*rows.values(), *empty], key=lambda row: (row.name is None, row.name or "", row.resource))
    census.namespaces = _namespaces(case)
    census.nodes.sort(key=lambda row: row.name)
    for queue in sorted(case.snapshot.objects("ClusterQueue"), key=name_of):
        waiting = at(queue, "status", "pendingWorkloads") or 0
        census.teams += (TeamRow(name_of(queue), *share, waiting) for share in gpu_shares(queue))
    return census


def _counted_nodes(case: Case) -> Iterator[Node]:
    """With those that `doctor` leaves out, as long as they offer GPUs to pods."""
    return (node for node in case.nodes.values() if node.name in case.reports or node.offers_gpus)


def _pool_of(case: Case, node: Node) -> str | None:
    """With no stack, the labels that `up` gave a node still name its pool."""
    if case.plan:
        return pool.name if (pool := case.pool_of(node)) else None
    labelled = (node.labels.get(label, "") for label in WHOLE_GPUS)
    by_layout = (value.removeprefix(ENTRY_PREFIX) for value in labelled if value.startswith(ENTRY_PREFIX))
    name = next(by_layout, node.labels.get(POOL_LABEL))
    return None if name == NO_POOL else name


def _resource_of(pool: Offer) -> str:
    """What a pool with no nodes would offer. Under DRA, its devices go by their MIG profile."""
    name = next((name for counts in pool.possible for name in counts), GPU_RESOURCE)
    return name if "nvidia.com" in name else MIG_CLASS


def _devices(case: Case, node: Node) -> Iterator[tuple[str, int, int, int]]:
    """For each name: how many the node has, how many are allocated, and how many could be."""
    held, capacity = gpu_counts(case.demand.held(node.name)), node.capacity
    # The kubelet keeps the capacity of a resource for a while after a new layout has replaced it.
    current = {name: count for name, count in capacity.items() if name in node.resources or not node.offers_gpus}
    names = {**current, **node.resources, **({} if node.devices else held)}
    for name in names:
        offered, allocated = node.resources.get(name, 0), held.get(name, 0)
        yield name, max(capacity.get(name, 0), offered, allocated), allocated, max(offered - allocated, 0)
    by_class: dict[str, Counter[str]] = {}
    for device in node.devices:
        is_claimed = (device["pool"], device.get("name")) in case.demand.claimed
        state = "allocated" if is_claimed else "barred" if bars_claims(device) else "free"
        by_class.setdefault(class_of(device), Counter())[state] += 1
    for name, states in by_class.items():
        yield name, states.total(), states["allocated"], states["free"]
    if not (names or by_class or node.shares):
        by_claim = case.running.has(roles.DRA_PLUGIN) and not case.running.has(roles.PLUGIN)
        yield GPU_CLASS if by_claim else GPU_RESOURCE, node.labelled_count or machines.gpu_count(node.labels), 0, 0


def _states(case: Case, node: Node) -> dict[str, str]:
    """Each with a few words on why."""
    report, states = case.reports.get(node.name), {}
    if not node.ready:
        states["not-ready"] = ""
    if signs := case.sick.get(node.name):
        states["sick"] = signs[0].brief
    if node.changing or node.upgrade_state:
        state = "upgrade-failed" if node.upgrade_state == "upgrade-failed" else "upgrading"
        states[state] = "" if state == node.upgrade_state else node.upgrade_state or "its MIG layout is changing"
    if node.cordoned:
        states["cordoned"] = ""
    if node.ready and not node.offers_gpus and not node.changing:
        states["no-gpus"] = f"waiting for {report.wait.what}" if report and report.wait else ""
    return states


def _namespaces(case: Case) -> list[NamespaceRow]:
    allocated, pending = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for name, pods in case.demand.on_node.items():
        by_claim = name in case.nodes and bool(case.nodes[name].devices) and not case.nodes[name].resources
        for pod in () if by_claim else pods:
            for resource, count in pod.requests.items():
                allocated[pod.namespace, resource] += count
    classes = {(each["pool"], each.get("name")): class_of(each) for node in case.gpu_nodes for each in node.devices}
    allocated.update((namespace, classes.get(device, GPU_CLASS)) for device, namespace in case.demand.claimed.items())
    counted: set[tuple[str, str]] = set()
    for pod in case.demand.waiting:
        for resource, count in _awaited(pod, counted):
            pending[pod.namespace, resource] += count
    return [NamespaceRow(*key, allocated[key], pending[key]) for key in sorted({*allocated, *pending})]


def _awaited(pod: GpuPod, counted: set[tuple[str, str]]) -> Iterator[tuple[str, int]]:
    """Pods may share a claim, which counts once."""
    yield from pod.requests.items()
    for name, claim in pod.claims.items():
        if claim and not at(claim, "status", "allocation") and (key := (pod.namespace, name)) not in counted:
            counted.add(key)
            requests = ((str(each.get("deviceClassName")), each.get("count") or 1) for each in requests_in(claim))
            yield from (request for request in requests if "compute-domain" not in request[0])
