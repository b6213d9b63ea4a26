"""The GPU gate's verdict, as pure functions of plain facts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

State = Literal["working", "coming", "failing", "given-up", "lost"]
"""A node that keeps `failing` is `given-up`, but might yet recover. The fault of one that is `lost` will not heal."""
DOWN: tuple[State, ...] = ("lost", "given-up")
ON_ITS_WAY: tuple[State, ...] = ("coming", "failing")


@dataclass(frozen=True)
class NodeState:
    state: State
    waiting_for: str
    """Such as "gpu-3: waiting for the driver"."""
    joined_late: bool = False
    """It joined during the wait, and so began with the new revision."""
    outdated: bool = False
    harmed: bool = False
    """If it is down, the change is what brought it down."""
    failing_pool: str | None = None
    """Its pool, if none of that pool's Ready nodes works and one is held up by its layout."""
    stuck: bool = False
    upgrading: bool = False


@dataclass(frozen=True)
class Facts:
    nodes: Sequence[NodeState]
    need: int = 1
    need_all: bool = False
    changed: bool = False
    """This `up` changed a GPU release."""
    policy: str | None = "Reconciled"
    """ClusterPolicy's reason. It is empty until there is one, and None if no ClusterPolicy is expected."""
    unobserved: Sequence[str] = ()
    """Workloads whose controller has yet to see their latest spec."""
    unscanned: Sequence[str] = ()
    """Nodes that NFD is about to label, and that may turn out to have GPUs."""
    outage: bool = False
    """A fault that will not heal keeps every node from starting."""
    blocked: bool = False
    """Nodes that are down use up all the unavailability that a rollout is allowed."""

    def having(self, *states: State) -> list[NodeState]:
        return [node for state in states for node in self.nodes if node.state == state]


def waiting_for_scan(node: str) -> str:
    return f"{node}: waiting for NFD to look for GPUs"


def reasons_to_wait(facts: Facts) -> Iterator[str]:
    """The most pressing first."""
    working = facts.having("working")
    if len(working) < facts.need:
        yield first_broken(facts) or ("waiting for more GPU nodes" if working else "waiting for a GPU node")
    yield from (node.waiting_for for node in facts.nodes if node.failing_pool)
    if facts.changed:
        yield from (node.waiting_for for node in facts.nodes if node.state in ON_ITS_WAY and not node.joined_late)
        if _change_failed(facts):
            yield str(first_broken(facts))
    if facts.changed or facts.need_all:
        yield from (f"waiting for Kubernetes to roll out {name}" for name in facts.unobserved)
        yield from map(waiting_for_scan, facts.unscanned)
    if not _policy_is_fine(facts):
        yield f"waiting for ClusterPolicy ({facts.policy or 'no status yet'})"


def _policy_is_fine(facts: Facts) -> bool:
    if facts.policy == "NoGPUNodes":
        return not facts.nodes
    if facts.policy == "OperandNotReady":  # It says no more than that of a node that is down or awaits an upgrade.
        return any(node.state != "working" or node.outdated for node in facts.nodes)
    return facts.policy in (None, "Reconciled")


def is_hopeless(facts: Facts) -> bool:
    working, lost = facts.having("working"), facts.having("lost")
    if facts.unobserved:
        return False  # Until its controller has seen the latest spec, a fault may be one that this `up` fixes.
    if facts.outage and not working and any(reasons_to_wait(facts)):
        return True
    if not lost:
        return False
    too_few_left = len(facts.nodes) - len(lost) < facts.need
    held_back = facts.blocked and len(working) < facts.need
    may_recover = {node.failing_pool for node in facts.nodes if node.state != "lost"}
    pool_lost = any(node.failing_pool and node.failing_pool not in may_recover for node in lost)
    return too_few_left or held_back or pool_lost or (facts.changed and _change_failed(facts))


def _change_failed(facts: Facts) -> bool:
    """Whether the nodes that are down were brought down by the change, or keep it from the others."""
    down = facts.having(*DOWN)
    all_down = len(down) == len(facts.nodes) and bool(facts.having("lost"))
    return all_down or facts.blocked or any(node.harmed for node in down)


def first_broken(facts: Facts) -> str | None:
    """The node most worth naming: one that is down, else the one that a rollout is at."""
    coming = [node for node in facts.nodes if node.state in ON_ITS_WAY]
    coming.sort(key=lambda node: (not node.stuck, not node.upgrading))
    return next((node.waiting_for for node in [*facts.having(*DOWN), *coming]), None)
