"""Revisions of DaemonSets that have not reached every node."""

from gpu_platform.charts.gpu_operator.pools.labels import DRIVER_OWNER, HOLD_PREFIX, MIG_MARK, ROLLOUT_MARK
from gpu_platform.cluster.gpus import SKIP_UPGRADE
from gpu_platform.cluster.objects import at, grouped
from gpu_platform.core.impact import node_count
from gpu_platform.core.phrases import some
from gpu_platform.doctor.hits import Cause, Hit, Hits, note, warning
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.nodes import UPGRADE_STATE, Node
from gpu_platform.doctor.model.pods import Pod
from gpu_platform.doctor.model.stages import NodeReport
from gpu_platform.doctor.rules.blockers import with_blockers

UPGRADE_FAILED = Cause(
    "driver-upgrade-failed",
    "layout",
    "the driver upgrade failed. The node stays cordoned, and holds up the upgrade of the others.",
    f"Fix the cause, then retry with `kubectl label node NODE {UPGRADE_STATE}=upgrade-required --overwrite`.",
)
NEVER_REPLACED = Cause(
    "pod-not-replaced",
    "driver",
    "{part} has a newer revision, but nothing will replace its failing pod of the old one.",
    "Delete that pod, with the command above. The operator leaves it alone after a failed upgrade, "
    "and when upgrades are manual.",
)
STALLED = Cause(
    "rollout-stalled",
    "layout",
    "the driver upgrade cannot start here: `maxUnavailable` is used up by {out}.",
    "Once its maintenance is over, run `kubectl uncordon {node}`; repair or remove a node that is NotReady. "
    "Or raise `driver.upgrade.maxUnavailable`. Either way, the upgrade then evicts these nodes' GPU pods in turn.",
    "`driver.upgradePolicy.maxUnavailable`.",
)
MANUAL = warning(
    "upgrade-manual",
    "layout",
    "{part} still runs its old revision here, as upgrades are manual.",
    "Drain each node and delete that pod, or set `driver.upgrade.auto: true`.",
    "`driver.upgradePolicy.autoUpgrade=true`, and `daemonsets.updateStrategy=RollingUpdate`.",
    under_way=True,
)
HELD = warning(
    "upgrade-held",
    "layout",
    f"the label {SKIP_UPGRADE}=true holds the node on its old driver.",
    f"To let it go, run `kubectl label node NODE {SKIP_UPGRADE}-`. The upgrade then evicts its GPU pods.",
    under_way=True,
)
POOL_HELD = note(
    "pool-held",
    "layout",
    "`rollout.hold` keeps pool {pool} on its old driver.",
    "To let it go, take the pool out of `rollout.hold`, and run `pulumi up`. That evicts its GPU pods in turn.",
    under_way=True,
)
STAGE_WAITING = warning(
    "rollout-waiting",
    "layout",
    "a staged rollout has not reached the node, which keeps its old driver and its pods.",
    "Fix what stopped the rollout, if anything did, and run `pulumi up` to go on. To go back instead, put the old "
    "settings back first: only the nodes that have moved are then touched.",
    under_way=True,
)
UNDER_WAY = note(
    "rollout-under-way",
    "layout",
    "a new revision of {part} has yet to be rolled out here.",
    "Wait. If it does not move, look for a node that is unavailable, and for GPU pods that cannot be evicted.",
    under_way=True,
)


def is_manual(case: Case, node: Node, pod: Pod) -> bool:
    """Whether an outdated pod stays until somebody deletes it."""
    if pod.role is not roles.DRIVER:
        workloads = case.workloads.get(pod.role, ())
        return any(at(workload.raw, "spec", "updateStrategy", "type") == "OnDelete" for workload in workloads)
    return node.labels.get(SKIP_UPGRADE) == "true" or not case.upgrade_policy(node).get("autoUpgrade")


def revisions(case: Case) -> Hits:
    for node in case.gpu_nodes:
        old = [pod for pod in node.all_pods if pod.outdated]
        failed = node.upgrade_state == "upgrade-failed"
        for pod in old:
            manual = is_manual(case, node, pod)
            if not pod.ready and (manual or (failed and pod.role is roles.DRIVER)):
                evidence = f"{pod.first_unready()}\nkubectl -n {pod.namespace} delete pod {pod.name}"
                yield NEVER_REPLACED.hit([node.name], evidence, part=pod.role.title).at(pod.role.stage)
            elif pod.role is roles.DRIVER and node.labels.get(SKIP_UPGRADE) == "true":
                yield _held(node)
            else:
                yield (MANUAL if manual else UNDER_WAY).hit([node.name], part=pod.role.title)
        # A new pod that is ready ends the failure by itself, and an old one that is not has its own finding.
        if failed and all(pod.outdated == pod.ready for pod in node.pods.get(roles.DRIVER, ())):
            yield with_blockers(case, node, UPGRADE_FAILED.hit([node.name], f"{UPGRADE_STATE}=upgrade-failed"))
        elif node.upgrading and not old:
            yield UNDER_WAY.hit([node.name], f"{node.name} is at {node.upgrade_state}", part=roles.DRIVER.title)


def _held(node: Node) -> Hit:
    mark = node.labels.get(ROLLOUT_MARK, "")
    if mark.startswith(HOLD_PREFIX):
        return POOL_HELD.hit([node.name], pool=mark.removeprefix(HOLD_PREFIX))
    return (STAGE_WAITING if mark else HELD).hit([node.name])


def stalled(case: Case) -> Hits:
    """Each NVIDIADriver has limits of its own."""
    served = [report for report in case.reports.values() if roles.DRIVER in report.node.pods]
    if any(pod.outdated for pod in case.pods.get(roles.DRIVER, ())):
        for alike in grouped(served, lambda report: report.node.labels.get(DRIVER_OWNER)).values():
            yield from _stalled(case, alike)


def _stalled(case: Case, served: list[NodeReport]) -> Hits:
    """The operator counts every cordoned or NotReady node against `maxUnavailable`, whoever made it so."""
    if any(report.node.upgrading or MIG_MARK in report.node.labels for report in served if report.node.ready):
        return
    # A node that has only just gone may come back.
    out = [r.node for r in served if r.node.cordoned or (not r.node.ready and r.overdue)]
    allowed = node_count(case.upgrade_policy(served[0].node).get("maxUnavailable") or "25%", len(served))
    if allowed is None or len(out) < allowed or all(node.upgrade_state == "upgrade-failed" for node in out):
        return
    up = (report.node for report in served if report.node.ready and not report.node.cordoned)
    if waiting := [n.name for n in up if any(p.outdated and not is_manual(case, n, p) for p in n.pods[roles.DRIVER])]:
        named = some(f"{node.name} ({'cordoned' if node.ready else 'NotReady'})" for node in out)
        by_hand = [node.name for node in out if node.ready and node.upgrade_state != "upgrade-failed"]
        evidence = f"unavailable: {some(node.name for node in out)}; the policy allows {allowed}"
        yield STALLED.hit(waiting, evidence, out=named, node=next(iter(by_hand), "NODE"))
