"""The GPU gate's verdict, as pure functions of what the cluster shows. Nothing here knows what a run has changed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

State = Literal["working", "unusable", "coming", "failing", "given-up", "lost"]
"""An `unusable` node has passed every stage, but is cordoned or has a sick GPU.

One that keeps `failing` is `given-up`, but might yet recover. The fault of one that is `lost` will not heal.
"""
DOWN: tuple[State, ...] = ("lost", "given-up")
ON_ITS_WAY: tuple[State, ...] = ("coming", "failing")
_BEYOND_WAITING: tuple[State, ...] = ("lost", "unusable")


@dataclass(frozen=True)
class NodeState:
    state: State
    waiting_for: str
    """Such as "gpu-3: waiting for the driver"."""
    joined_late: bool = False
    """It came up after the last change, and so began with the new revision."""
    outdated: bool = False
    harmed: bool = False
    """If it is down, a change is what brought it down."""
    pool: str | None = None
    failing_pool: bool = False
    """None of its pool's Ready nodes works, and one is held up by its layout."""
    ready: bool = True
    """Its kubelet is."""
    stuck: bool = False
    upgrading: bool = False


@dataclass(frozen=True)
class Facts:
    nodes: Sequence[NodeState]
    need: int = 1
    pool_needs: Mapping[str, int] = field(default_factory=dict, kw_only=True)
    """Of the pools that have a `minNodes` of their own."""
    chores: Sequence[str] = field(default=(), kw_only=True)
    """What `up` is still doing to the nodes."""
    policy: str | None = "Reconciled"
    """ClusterPolicy's reason. It is empty until there is one, and None if no ClusterPolicy is expected."""
    unapplied: Sequence[str] = ()
    """What the operator or Kubernetes has yet to act on. Until then, the nodes show an older configuration."""
    unscanned: Sequence[str] = ()
    """Nodes that NFD is about to label, and that may turn out to have GPUs."""
    blockers: Sequence[str] = ()
    """Faults that are red however many nodes work, and that will not heal."""
    conflicts: Sequence[str] = ()
    """The same, for those that a change of allocator also shows for a moment."""
    outage: bool = False
    """A fault that will not heal keeps every node from starting."""
    blocked: bool = False
    """Nodes that are down use up all the unavailability that a rollout is allowed."""

    def having(self, *states: State) -> list[NodeState]:
        return [node for state in states for node in self.nodes if node.state == state]


def waiting_for_scan(node: str) -> str:
    return f"{node}: waiting for NFD to look for GPUs"


def reasons_to_wait(facts: Facts) -> Iterator[str]:
    """The most pressing first. With none, the gate passes."""
    working = facts.having("working")
    yield from facts.unapplied
    yield from facts.blockers
    if change_failed(facts) or not _is_short_for_good(facts):  # Otherwise the cause is further down.
        yield from facts.chores
    if len(working) < facts.need:
        yield first_broken(facts) or ("waiting for more GPU nodes" if working else "waiting for a GPU node")
    yield from (f"pool {node.pool} has no usable node; {node.waiting_for}" for node in _in_dead_pools(facts))
    for pool, need in facts.pool_needs.items():
        if (count := sum(node.pool == pool for node in working)) < need:
            others = (node.waiting_for for node in facts.nodes if node.pool == pool and node.state != "working")
            yield f"pool {pool} has {count} of its {need} nodes; {next(others, 'waiting for more')}"
    yield from facts.conflicts
    yield from (node.waiting_for for node in _rolling(facts) if not node.joined_late)
    if change_failed(facts):
        yield str(first_broken(facts))
    yield from map(waiting_for_scan, facts.unscanned)
    if not _policy_is_fine(facts):
        yield f"waiting for ClusterPolicy ({facts.policy or 'no status yet'})"


def _in_dead_pools(facts: Facts) -> list[NodeState]:
    """Where no node is needed, only a layout that fails counts."""
    alive = {node.pool for node in facts.having("working")}
    dead = (node for node in facts.nodes if node.pool and node.pool not in alive)
    return [node for node in dead if facts.pool_needs.get(node.pool or "", facts.need) or node.failing_pool]


def _policy_is_fine(facts: Facts) -> bool:
    if facts.policy == "NoGPUNodes":
        return not facts.nodes
    if facts.policy == "OperandNotReady":  # It says no more than that of a node that is down or awaits an upgrade.
        return any(node.state in (*DOWN, *ON_ITS_WAY) or node.outdated for node in facts.nodes)
    return facts.policy in (None, "Reconciled")


def is_hopeless(facts: Facts) -> bool:
    """Whether waiting is useless."""
    working = facts.having("working")
    if facts.unapplied:
        return False  # A fault may be one that the new configuration fixes.
    if facts.blockers or (facts.outage and not working and any(reasons_to_wait(facts))):
        return True
    return _is_short_for_good(facts) or (bool(facts.having("lost")) and change_failed(facts))


def _is_short_for_good(facts: Facts) -> bool:
    """Whether the cluster or a pool has too few nodes left that may yet work."""
    beyond = facts.having(*_BEYOND_WAITING)
    too_few_left = bool(beyond) and len(facts.nodes) - len(beyond) < facts.need
    may_recover = {node.pool for node in facts.nodes if node.state not in _BEYOND_WAITING}
    pool_lost = any(node.pool not in may_recover for node in _in_dead_pools(facts))
    for pool, need in facts.pool_needs.items():
        own = [node.state in _BEYOND_WAITING for node in facts.nodes if node.pool == pool]
        pool_lost |= any(own) and own.count(False) < need
    return too_few_left or pool_lost


def change_failed(facts: Facts) -> bool:
    """Whether the nodes that are down were brought down by a change, or keep it from the others."""
    down = facts.having(*DOWN)
    all_down = len(down) == len(facts.nodes) and any(node.ready for node in down)
    return all_down or facts.blocked or any(node.harmed for node in down)


def _rolling(facts: Facts) -> list[NodeState]:
    """The one that a rollout is at comes first."""
    coming = (node for node in facts.nodes if node.state in ON_ITS_WAY)
    return sorted(coming, key=lambda node: (not node.stuck, not node.upgrading))


def not_working(facts: Facts) -> list[str]:
    """What is wrong with each of the other nodes, the worst off first."""
    return [node.waiting_for for node in [*facts.having(*DOWN), *_rolling(facts), *facts.having("unusable")]]


def first_broken(facts: Facts) -> str | None:
    return next(iter(not_working(facts)), None)
