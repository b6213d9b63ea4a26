"""What was not seen or not judged."""

from dataclasses import replace

from gpu_platform.cluster.objects import at
from gpu_platform.core.phrases import some
from gpu_platform.doctor.hits import Cause, Hit, Hits, note
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case

_ALWAYS = ("Node", "Pod", "DaemonSet", "Deployment", "Event", "ClusterPolicy")

NOT_SEEN = note(
    "not-seen",
    "services",
    "not seen, so nothing that depends on them was checked.",
    "Grant the permissions that docs/reference/snapshots.md lists, or add these to the snapshot.",
)
NOT_INSTALLED = note(
    "not-installed",
    "services",
    "no GPU Operator, device plugin or DRA driver was found, so no GPU was checked.",
    "Run `pulumi up`. Before that, `gpu-platform doctor --stack NAME` checks your settings against this cluster.",
)
NOTHING_OFFERED = Cause(
    "nothing-offered",
    "services",
    "no GPU is shown to be on offer in this cluster.",
    "If nodes are starting, look again in a few minutes. If they scale from zero, give a stack with "
    "`readiness.minNodes: 0`. Otherwise see the notes below.",
)
LEFT_OUT = note(
    "node-left-out",
    "services",
    "has GPUs, but is reserved, or labelled to run no operands, so it was not checked.",
    "If it should serve GPUs, remove nvidia.com/gpu.deploy.operands=false, or add its taint to `tolerations`.",
)


def unseen(case: Case) -> Hits:
    snapshot = case.snapshot
    running = sorted(filter(case.running.has, roles.ROLES), key=lambda role: roles.STAGES.index(role.stage))
    wanted = [*_ALWAYS, *(kind for role in running for kind in role.kinds)]
    if missing := [*snapshot.unseen, *(kind for kind in wanted if not snapshot.knows(kind))]:
        yield NOT_SEEN.hit(missing, *snapshot.unseen.values())
    elif partly := [report.node.name for report in case.reports.values() if not (report.wait or report.works)]:
        yield NOT_SEEN.hit(["the pods of some operands"], f"on {some(partly)}")
    if not case.installed and (snapshot.knows("Pod") or snapshot.knows("DaemonSet")):
        yield _not_installed(case)
    if left_out := [node.name for node in case.nodes.values() if node.name not in case.reports and node.has_gpus]:
        yield LEFT_OUT.hit(left_out)


def _not_installed(case: Case) -> Hit:
    """With a plan, the question is whether it can be installed."""
    bare = [node.name for node in case.gpu_nodes if not node.offers_gpus]
    if case.plan or not bare:
        return NOT_INSTALLED.hit([])
    summary = "the node has NVIDIA GPUs, but no device plugin, DRA driver or GPU Operator is installed to offer them."
    return replace(NOT_INSTALLED.hit(bare).worded(summary), severity="error", stage="labels")


def nothing_offered(case: Case) -> Hits:
    """For when no other error has been found. GPUs for virtual machines have names of their own."""
    if (
        case.plan
        and (not case.installed or case.plan.settings.readiness.min_nodes == 0)
        and case.snapshot.knows("Node")
    ):
        return
    names = (
        name for node in case.nodes.values() if node.opted_out for name in at(node.raw, "status", "allocatable") or ()
    )
    if not any(node.offers_gpus for node in case.nodes.values()) and not any("nvidia.com/" in name for name in names):
        why = case.snapshot.unseen.get("Node") or f"GPU nodes found: {len(case.gpu_nodes)} of {len(case.nodes)}"
        yield NOTHING_OFFERED.hit([], why)
