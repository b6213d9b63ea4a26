"""Each pool as Kueue sees it: its nodes, and the names under which its devices are counted."""

from dataclasses import dataclass
from typing import Any

from gpu_platform.charts.gpu_operator.common import tolerations_for
from gpu_platform.charts.gpu_operator.pools.geometry import dotted
from gpu_platform.charts.gpu_operator.pools.offer import GPU_CLASS, MIG_CLASS, Offer, offers, resource_name, unpooled
from gpu_platform.charts.kueue.settings import Team, WithQueues

WHOLE_CLUSTER = "default"
"""The one pool of a stack that has none."""
_KARPENTER = "karpenter.sh/nodepool"


@dataclass(frozen=True)
class Flavor:
    name: str
    labels: dict[str, str]
    tolerations: list[dict[str, Any]]
    resources: tuple[str, ...]
    """Resource names, or under DRA device classes."""
    scales: bool
    """Nodes come when pods wait for them, so a quota may exceed what is there now."""

    def resource_called(self, word: str) -> str | None:
        """By its whole name, or by its MIG profile."""
        names = (word, *(f"nvidia.com/mig-{dotted(word.removeprefix('mig-'))}{end}" for end in ("", ".shared")))
        return next((name for name in names if name in self.resources), None)

    def quota_of(self, team: Team) -> dict[str, int]:
        """Without what `check` refuses."""
        given = team.gpus[self.name]
        if not isinstance(given, dict):
            return dict.fromkeys(self.resources[:1], given)
        return {name: count for word, count in given.items() if (name := self.resource_called(word))}


def flavors(settings: WithQueues) -> dict[str, Flavor]:
    if settings.pools:
        return {name: _of_pool(offer, settings) for name, offer in sorted(offers(settings).items())}
    resource = GPU_CLASS if unpooled(settings).allocation == "dra" else resource_name(settings.operator.values)
    scales = settings.readiness.min_nodes == 0
    return {WHOLE_CLUSTER: Flavor(WHOLE_CLUSTER, {}, tolerations_for(settings), (resource,), scales)}


def _of_pool(offer: Offer, settings: WithQueues) -> Flavor:
    devices = {name for counts in offer.possible for name in counts}
    if offer.allocation == "dra":  # Kueue counts a class's devices, whatever their profile.
        devices = {GPU_CLASS if name == GPU_CLASS else MIG_CLASS for name in devices}
    scales = offer.pool.min_nodes == 0 or _KARPENTER in offer.node_selector
    return Flavor(
        offer.name, offer.node_selector, tolerations_for(settings, offer.pool), tuple(sorted(devices)), scales
    )
