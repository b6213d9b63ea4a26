"""What was not seen or not judged."""

from gpu_platform.core.phrases import some
from gpu_platform.doctor.hits import Hits, note
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case

_ALWAYS = ("Node", "Pod", "DaemonSet", "Deployment", "Event", "ClusterPolicy")

NOT_SEEN = note(
    "not-seen",
    "services",
    "not seen, so nothing that depends on them was checked.",
    "Grant the permissions that docs/snapshots.md lists, or add these to the snapshot.",
)
NOT_INSTALLED = note(
    "not-installed",
    "services",
    "no GPU Operator, device plugin or DRA driver was found, so no GPU was checked.",
    "Run `pulumi up`. Before that, `gpu-platform doctor --stack NAME` checks your settings against this cluster.",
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
        yield NOT_INSTALLED.hit([])
    if left_out := [node.name for node in case.nodes.values() if node.name not in case.reports and node.has_gpus]:
        yield LEFT_OUT.hit(left_out)
