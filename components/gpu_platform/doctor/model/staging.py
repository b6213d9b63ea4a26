"""The stages of a driver rollout. `up` follows them, and `impact` shows them."""

from collections.abc import Iterable
from typing import NamedTuple

from gpu_platform.charts.gpu_operator.pool_settings import RolloutSettings
from gpu_platform.cluster.objects import grouped
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.fleet import Fleet
from gpu_platform.doctor.model.nodes import Node


class RolloutStage(NamedTuple):
    title: str
    pool: str | None
    nodes: list[Node]


def pool_name(fleet: Fleet, node: Node) -> str | None:
    return pool.name if (pool := fleet.pool_of(node)) else None


def pools_in_turn(pools: Iterable[str], rollout: RolloutSettings) -> list[str | None]:
    """Without those that are held. None stands for the nodes in no pool."""
    return [*(name for name in dict.fromkeys([*rollout.order, *sorted(pools)]) if name not in rollout.hold), None]


def pool_title(name: str | None, *, has_pools: bool) -> str:
    return f"pool {name}" if name else "the nodes in no pool" if has_pools else "the cluster"


def stages(case: Case, rollout: RolloutSettings, due: Iterable[Node], canaries: int) -> list[RolloutStage]:
    """A cordoned or sick node would be a poor canary, as no work comes back to it."""
    in_turn = sorted(due, key=lambda node: (node.cordoned or node.name in case.sick, node.name))
    by_pool = grouped(in_turn, lambda node: pool_name(case, node))
    found: list[RolloutStage] = []
    for name in filter(by_pool.__contains__, pools_in_turn((pool.name for pool in case.pools), rollout)):
        nodes, title = by_pool[name], pool_title(name, has_pools=bool(case.pools))
        if canaries and not found:
            found.append(RolloutStage(f"the canary of {title}", name, nodes[:canaries]))
            nodes, title = nodes[canaries:], f"the rest of {title}"
        found += [RolloutStage(title, name, nodes)] if nodes else []
    return found
