"""Which nodes the fabric's DaemonSets run on."""

from typing import Any

from gpu_platform.charts.fabric.settings import WithFabric
from gpu_platform.charts.gpu_operator.common import tolerations_for
from gpu_platform.charts.gpu_operator.pools.offer import Offer, offers
from gpu_platform.core.settings import present

ANY_GPU_NODE = {"nvidia.com/gpu.present": "true"}


def fabric_pools(settings: WithFabric) -> list[Offer]:
    """Those that `fabric.pools` names."""
    return [offer for name, offer in sorted(offers(settings).items()) if name in present(settings.fabric).pools]


def reaches_every_node(settings: WithFabric) -> bool:
    """With peermem, the GPU driver waits for the NIC's on every node that has such a NIC, whatever its pool."""
    fabric = present(settings.fabric)
    return not fabric.pools or (fabric.is_rdma and (fabric.gpu_direct, fabric.nic_driver) == ("peermem", "container"))


def selectors(settings: WithFabric) -> list[dict[str, str]]:
    """They run on the nodes that match one of these."""
    named = [] if reaches_every_node(settings) else fabric_pools(settings)
    return [offer.node_selector for offer in named] or [ANY_GPU_NODE]


def tolerations(settings: WithFabric) -> list[dict[str, Any]]:
    """Without those of other pools, whose change would restart the NIC's driver."""
    named = fabric_pools(settings) if not reaches_every_node(settings) else []
    pools = [offer.pool for offer in named] or [pool for _, pool in sorted(settings.pools.items())]
    return tolerations_for(settings, *pools)
