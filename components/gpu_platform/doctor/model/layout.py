"""A node's last stage: its GPUs are cut up or shared as was asked."""

from collections import Counter
from collections.abc import Mapping

from gpu_platform.charts.gpu_operator.pools.labels import MIG_MARK, NO_POOL
from gpu_platform.charts.gpu_operator.pools.offer import GPU_CLASS, GPU_RESOURCE, Offer
from gpu_platform.charts.gpu_operator.workloads import PRODUCT_LABEL
from gpu_platform.cluster.gpus import MIG_STATE, attribute
from gpu_platform.core.phrases import amounts, assignments
from gpu_platform.doctor.hits import Cause, Hit, warning
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.fleet import Fleet
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.model.stages import Holdup, NodeReport, Passed

POOL_LABELS = Cause(
    "pool-labels",
    "layout",
    "the node belongs to pool {pool}, but lacks some of its labels.",
    "{now} give its node group all of {labels}.",
    permanent=False,
)
MIG_WAITING = warning(
    "mig-change-waiting",
    "layout",
    "the node keeps its old MIG layout until its GPU pods have gone.",
    "Run `pulumi up`, which goes on as the pool's `onMigChange` says.",
    under_way=True,
)
POOL_OFFER = Cause(
    "pool-offer",
    "layout",
    "the node does not offer what pool {pool} should: {wanted} on each GPU.",
    "Run `pulumi up` if the pool has changed. Otherwise check that the pool's `gpu` is this node's model, "
    "and read the logs of the node's MIG manager and its device or DRA plugin.",
    permanent=False,
)


def check(fleet: Fleet, node: Node) -> Holdup | Passed:
    if node.labels.get(MIG_MARK) in ("waiting", "emptying"):
        return Holdup("its GPU pods to go, before its new MIG layout", hit=MIG_WAITING.hit([node.name]))
    state = node.labels.get(MIG_STATE) if not fleet.policy or fleet.running.has(roles.MIG_MANAGER) else None
    if state not in (None, "success"):
        return Holdup(f"its MIG layout ({state})", roles.MIG_MANAGER)
    pool = fleet.pool_of(node)
    if pool is None:
        return "ok" if state else "off"
    if hit := lacking_labels(node, pool):
        return Holdup(f"the labels of pool {pool.name}", hit=hit)
    offered = _devices(node) or _resources(node)
    if not offered:
        return "unknown"  # An earlier stage would have waited, had the snapshot shown that there is nothing.
    if any(_fills(node, offered, per_gpu, pool) for per_gpu in pool.possible):
        return "ok"
    seen = f"{node.name} ({node.labels.get(PRODUCT_LABEL, 'model unknown')}) offers {_listed(offered)}"
    hit = POOL_OFFER.hit([node.name], seen, pool=pool.name, wanted=" or ".join(map(_listed, pool.possible)))
    return Holdup(f"the layout of pool {pool.name}", hit=hit)


def lacking_labels(node: Node, pool: Offer) -> Hit | None:
    if not (lacking := [key for key, value in pool.needs.items() if node.labels.get(key) != value]):
        return None
    evidence = (f"{key} is {node.labels.get(key, 'not set')}" for key in lacking)
    now = "Run `gpu-platform drift --repair` if the pool names the node. Otherwise"
    if pool.pool.node_selector or pool.layout_labels.keys().isdisjoint(lacking):
        now = "Run `pulumi up`, which labels it if it has no GPU pods. So that new nodes need no `up`,"
    hit = POOL_LABELS.hit([node.name], *evidence, pool=pool.name, now=now, labels=assignments(pool.labels))
    return (
        hit.worded("the node is in no pool, and lacks the labels that such nodes need here.")
        if pool.name == NO_POOL
        else hit
    )


def holds_up(report: NodeReport) -> bool:
    """Whether a node's layout is what keeps it from working. One that fails may also leave the plugin paused."""
    return report.stage == "layout" or (report.stage == "gpus" and report.node.labels.get(MIG_STATE) == "failed")


def _resources(node: Node) -> dict[str, int]:
    """Capacity still counts a GPU that is unhealthy, which is no fault of the layout."""
    capacity = node.capacity
    return {name: capacity.get(name, count) for name, count in node.resources.items() if count}


def _devices(node: Node) -> dict[str, int]:
    """What the DRA driver offers, by MIG profile."""
    usable = (device for device in node.devices if attribute(device, "type") != "vfio")
    return Counter(attribute(device, "profile") or GPU_CLASS for device in usable)


def _fills(node: Node, offered: Mapping[str, int], per_gpu: Mapping[str, int], pool: Offer) -> bool:
    """Whether a node offers `per_gpu` on each of its GPUs."""
    if offered.keys() != per_gpu.keys():
        return False
    gpus = {offered[name] / count for name, count in per_gpu.items()}
    if len(gpus) > 1 or not min(gpus).is_integer():
        return False
    if node.devices or any("/mig-" in name for name in offered):
        return True
    # One name stands for whole GPUs, shares and, under the `single` strategy, instances. GFD's labels tell which.
    counted, product = (node.labels.get(f"{GPU_RESOURCE}.{key}", "") for key in ("count", "product"))
    profile = product.removesuffix("-SHARED").partition("-MIG-")[2]
    return not counted.isdecimal() or (
        profile in (pool.profiles or ("",)) and sum(offered.values()) == int(counted) * pool.replicas
    )


def _listed(counts: Mapping[str, int]) -> str:
    return amounts(sorted(counts.items()))
