"""What one look at the cluster shows of each GPU node, for the gate's verdict."""

import math
from collections import Counter
from collections.abc import Sequence

from gpu_platform.charts.gpu_operator.pools.labels import ENTRY_PREFIX, MIG_MARK, ROLLOUT_MARK, WHOLE_GPUS
from gpu_platform.cluster.objects import at
from gpu_platform.doctor import causes
from gpu_platform.doctor.hits import Hit
from gpu_platform.doctor.model import layout, roles
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.history import History
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.model.pods import Pod, Workload
from gpu_platform.doctor.model.stages import NodeReport
from gpu_platform.doctor.model.staging import pool_name
from gpu_platform.doctor.rules import pools, rollout
from gpu_platform.gates.gpu_verdict import NodeState, State
from gpu_platform.gates.nodes.staging import IN_A_STAGE

_OF_THE_MACHINE = (causes.GPU_LOST, causes.GPU_CLAIMED, causes.FABRIC_MANAGER, causes.OPEN_FILES)
"""Faults that a restarted pod may bring to light, but that no change of ours can cause."""


def due(case: Case, node: Node) -> list[Pod]:
    """Its pods that a controller is going to replace."""
    failed = node.upgrade_state == "upgrade-failed"
    automatic = [pod for pod in node.all_pods if pod.outdated and not rollout.is_manual(case, node, pod)]
    return [pod for pod in automatic if not (failed and pod.role is roles.DRIVER)]


def classify(case: Case, history: History, report: NodeReport, errors: Sequence[Hit]) -> NodeState:
    """`errors` are those about this node."""
    node, pool = report.node, case.pool_of(report.node)
    # A node whose layout is gone looks well until its MIG manager or plugin next starts.
    stranded = any(hit.cause is pools.LAYOUT_GONE for hit in errors)
    # The labels of a pool that has been deleted are ours too.
    labelled = any(node.labels.get(label, "").startswith(ENTRY_PREFIX) for label in WHOLE_GPUS)
    by_layout = (labelled or bool(pool)) and (layout.holds_up(report) or stranded)
    was_broken = any(pod.outdated and not pod.ready for pod in node.pods.get(roles.DRIVER, ()))
    by_upgrade = bool(node.upgrade_state) and not was_broken
    by_rollout = history.broke_with_a_rollout(report) and not any(hit.cause in _OF_THE_MACHINE for hit in errors)
    outdated = any(pod.outdated for pod in node.all_pods)
    state = "lost" if stranded else _state(case, report, errors)
    if node.labels.get(MIG_MARK) and state in ("unusable", "given-up"):
        state = "coming"  # `up` has cordoned it, or is about to.
    return NodeState(
        state,
        f"{node.name}: {_why_unusable(case, node)}" if state == "unusable" else _waiting_for(case, report),
        joined_late=node.up_since > history.last_change and not (outdated or node.upgrade_state),
        outdated=outdated,
        harmed=by_layout or node.labels.get(ROLLOUT_MARK) in IN_A_STAGE or (node.ready and (by_rollout or by_upgrade)),
        pool=pool.name if pool else None,
        ready=node.ready,
        stuck=report.wait is not None,
        upgrading=node.upgrading,
    )


def _state(case: Case, report: NodeReport, errors: Sequence[Hit]) -> State:
    node, replaced = report.node, due(case, report.node)
    automatic = any(not rollout.is_manual(case, node, pod) for pod in node.pods.get(roles.DRIVER, ()))
    if report.works and not replaced and not (node.upgrade_state and automatic):
        return "unusable" if _why_unusable(case, node) else "working"
    if node.ready and any(pod.role is roles.DRIVER or not report.works for pod in replaced):
        return "coming"  # What is wrong with it may be what this `up` fixes.
    if any(hit.permanent for hit in errors):
        return "lost"
    if (errors or not node.ready) and (report.overdue or (not node.ready and roles.VALIDATOR in node.pods)):
        return "given-up"
    return "failing" if errors else "coming"


def _why_unusable(case: Case, node: Node) -> str | None:
    is_doubted = case.plan is not None and causes.GPU_LOST.code in case.plan.settings.waive
    if node.name in case.sick and not is_doubted:
        return case.sick[node.name][0].brief
    return "cordoned" if node.cordoned else None


def _waiting_for(case: Case, report: NodeReport) -> str:
    node = report.node
    if report.wait:
        what = report.wait.what
    elif unknown := [stage for stage, passed in report.passed.items() if passed == "unknown"]:
        what = f"its {unknown[0]} stage"
    else:
        what = next((f"the new revision of {pod.role.title}" for pod in due(case, node)), "the upgrade to end")
    upgrade = f" (driver {node.upgrade_state})" if node.upgrade_state else ""
    return f"{node.name}: waiting for {what}{upgrade}"


def pool_needs(case: Case) -> dict[str, int]:
    wanted = {each.name: each.pool.min_nodes for each in case.pools if each.pool.min_nodes is not None}
    sizes = Counter(pool_name(case, node) for node in case.gpu_nodes) if wanted else Counter()
    return {name: max(sizes[name], 1) if isinstance(need, str) else need for name, need in wanted.items()}


def in_failing_pools(case: Case) -> set[str]:
    """The Ready nodes of every pool in which none works and one is held up by its layout."""
    ready = [report for report in case.reports.values() if report.node.ready]
    members = {report.node.name: pool.name for report in ready if (pool := case.pool_of(report.node))}
    held_up = {members.get(report.node.name) for report in ready if layout.holds_up(report)}
    working = {members.get(report.node.name) for report in ready if report.works}
    return {node for node, pool in members.items() if pool in held_up and pool not in working}


def is_blocked(case: Case, workload: Workload, rolling: list[Node], down: list[Node]) -> bool:
    """Whether nodes that are down use up all the unavailability that a workload's rollout is allowed."""
    role = workload.role
    if not any(pod.role is role and pod.ready for node in rolling for pod in due(case, node)):
        return False
    if role is roles.DRIVER:
        limit = int(case.setup.get("driver.upgradePolicy.maxParallelUpgrades", len(case.reports)))
        return sum(node.upgrade_state == "upgrade-failed" for node in down) >= limit
    allowed = str(at(workload.raw, "spec", "updateStrategy", "rollingUpdate", "maxUnavailable") or 1)
    share = workload.count("desiredNumberScheduled") / 100 if allowed.endswith("%") else 1
    unavailable = sum(any(not pod.ready for pod in node.pods.get(role, ())) for node in down)
    return unavailable >= math.ceil(int(allowed.rstrip("%")) * share)


def awaiting_scan(case: Case) -> list[str]:
    """The nodes that NFD has yet to label, but will."""
    workers = case.workloads.get(roles.NFD_WORKER, ())
    short = any(each.count("currentNumberScheduled") < each.count("desiredNumberScheduled") for each in workers)
    others = [node for node in case.nodes.values() if node.name not in case.reports and node.ready]
    reached = [node for node in others if roles.NFD_WORKER in node.pods or short or not (workers or node.taints)]
    return [node.name for node in reached if not node.scanned]


def is_outage(case: Case, error: Hit) -> bool:
    """Whether an error is about what all nodes need, and will not heal."""
    about_a_node = bool(error.subjects) and error.subjects[0] in case.nodes
    return error.permanent and error.stage in ("cluster", "labels") and not about_a_node
