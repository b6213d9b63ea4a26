"""What was not seen or not judged, and the state of Helm's records."""

from collections.abc import Iterator

from gpu_platform.cluster.snapshot import helm_histories
from gpu_platform.doctor.hits import Cause, Hit
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.objects import helm_owner
from gpu_platform.findings import Finding
from gpu_platform.gates.releases import INTERRUPTED, interrupted
from gpu_platform.helm.charts import CHARTS
from gpu_platform.phrases import some

_ALWAYS = ("Node", "Pod", "DaemonSet", "Deployment", "Event", "ClusterPolicy")
_WITH = {
    roles.DRA_PLUGIN: ("ResourceSlice", "DeviceClass"),
    roles.EXPORTER: ("Prometheus", "ServiceMonitor"),
    roles.CERT_MANAGER: ("ClusterIssuer", "IngressClass"),
    roles.LILAC: ("GPUPool",),
}
_HELM_PATIENCE = 900

NOT_SEEN = Cause(
    "not-seen",
    "services",
    "not seen, so nothing that depends on them was checked.",
    "Grant the permissions that docs/snapshots.md lists, or add these to the snapshot.",
    severity="info",
)
NOT_INSTALLED = Cause(
    "not-installed",
    "services",
    "no GPU Operator, device plugin or DRA driver was found, so no GPU was checked.",
    "Run `pulumi up`. Before that, `gpu-platform doctor --stack NAME` checks your settings against this cluster.",
    severity="info",
)
LEFT_OUT = Cause(
    "node-left-out",
    "services",
    "has GPUs, but is reserved, or labelled to run no operands, so it was not checked.",
    "If it should serve GPUs, remove nvidia.com/gpu.deploy.operands=false, or add its taint to `tolerations`.",
    severity="info",
)


def unseen(case: Case) -> Iterator[Hit]:
    fleet, snapshot = case.fleet, case.fleet.snapshot
    wanted = [*_ALWAYS, *(kind for role, kinds in _WITH.items() if fleet.setup.has(role) for kind in kinds)]
    if missing := [*snapshot.unseen, *(kind for kind in wanted if not snapshot.knows(kind))]:
        yield NOT_SEEN.hit(missing, *snapshot.unseen.values())
    elif partly := [report.node.name for report in case.reports.values() if not (report.wait or report.works)]:
        yield NOT_SEEN.hit(["the pods of some operands"], f"on {some(partly)}")
    if not fleet.installed and (snapshot.knows("Pod") or snapshot.knows("DaemonSet")):
        yield NOT_INSTALLED.hit([])
    if left_out := [node.name for node in fleet.nodes.values() if node.name not in case.reports and node.has_gpus]:
        yield LEFT_OUT.hit(left_out)


def releases(case: Case) -> Iterator[Finding]:
    """Only the platform's: those that own one of its workloads, are in the plan, or have a chart's usual name."""
    fleet = case.fleet
    ours = {helm_owner(workload.raw) for found in fleet.workloads.values() for workload in found}
    ours |= {(release.namespace, release.name) for release in fleet.plan.releases.values()} if fleet.plan else set()
    usual = {chart.release for chart in CHARTS.values()}
    for (namespace, name), history in helm_histories(fleet.snapshot.objects("Secret")).items():
        last = history[-1]
        if (namespace, name) not in ours and name not in usual:
            continue
        if last.status == "failed":
            summary = f"Helm release {namespace}/{name} failed at revision {last.revision}, so it may be half applied."
            fix = f"See why with `helm history {name} --namespace {namespace}`, mend that, and upgrade it again."
            yield Finding("release-failed", "warning", summary, fix, (f"{namespace}/{name}",))
        elif last.status in INTERRUPTED and fleet.snapshot.now.timestamp() - (last.modified or 0) > _HELM_PATIENCE:
            yield interrupted(history)
