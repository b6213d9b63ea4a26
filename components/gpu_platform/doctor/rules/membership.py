"""Which pool each node is in: in two, without its labels, or a pool with too few."""

from gpu_platform.charts.gpu_operator.pools.offer import claims_on
from gpu_platform.cluster.objects import grouped
from gpu_platform.core.phrases import assignments, counted
from gpu_platform.doctor.hits import Cause, Hits, warning
from gpu_platform.doctor.model import layout
from gpu_platform.doctor.model.case import Case, PlannedCase
from gpu_platform.doctor.model.staging import pool_name

OVERLAP = Cause(
    "pool-overlap",
    "cluster",
    "the node is in more than one pool: {pools}.",
    "Make their `nodeSelector`s and `nodes` exclusive, as a node has one driver, one allocator and one layout.",
)
EMPTY = warning(
    "pool-empty",
    "layout",
    "pool {pool} has no node, as none is labelled {labels}.",
    "Compare `pools.{pool}.nodeSelector` with `kubectl get nodes --show-labels`. "
    "If the pool scales from zero, give it `minNodes: 0`.",
)
TOO_FEW = Cause(
    "pool-too-small",
    "layout",
    "`pools.{pool}.minNodes` is {need}, and the pool has {found}.",
    "Add nodes to it, check what selects them, or lower that number.",
    permanent=False,
)


def overlaps(case: Case) -> Hits:
    for node in case.candidates if len(case.pools) > 1 else ():
        if len(pools := claims_on(case.pools, node.name, node.labels)) > 1:
            yield OVERLAP.hit([node.name], pools=", ".join(pool.name for pool in pools))


def planned_empty(case: PlannedCase) -> Hits:
    used = {pool.name for node in case.nodes.values() for pool in claims_on(case.pools, node.name, node.labels)}
    for offer in case.pools if case.snapshot.knows("Node") else ():
        if offer.pool.node_selector and offer.pool.min_nodes is None and offer.name not in used:
            yield EMPTY.hit([], pool=offer.name, labels=assignments(offer.node_selector))


def too_few(case: Case) -> Hits:
    members = grouped(case.gpu_nodes, lambda node: pool_name(case, node)) if case.pools else {}
    for offer in case.pools if case.snapshot.knows("Node") else ():
        need, found = offer.pool.min_nodes, len(members.get(offer.name, ()))
        if found < (1 if isinstance(need, str) else need or 0):
            yield TOO_FEW.hit([], pool=offer.name, need=need, found=counted(found, "GPU node"))


def lacking_labels(case: Case) -> Hits:
    """A node that joins without them can be stuck long before its layout, or work in another way than it should."""
    for report in case.reports.values() if case.pools and case.policy else ():
        group = case.group_of(report.node)
        if not group or report.stage == "node" or not (hit := layout.lacking_labels(report.node, group)):
            continue
        needs_only_a_layout = group.needs.keys() <= group.layout_labels.keys() and not group.pool.node_selector
        is_said_by_its_stage = report.stage == "layout" and report.overdue and group is not case.unpooled
        if not (needs_only_a_layout or is_said_by_its_stage):
            yield hit.at("labels").error_if(report.overdue or report.works)
