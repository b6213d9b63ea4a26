"""The plan against the cluster, before the first release changes. Faults in what runs are not its concern."""

from gpu_platform.cluster.client import Client
from gpu_platform.cluster.collect import collect
from gpu_platform.core.findings import Finding
from gpu_platform.doctor import diagnosis
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.fleet import Fleet
from gpu_platform.plan.planner import Plan


def preflight(client: Client, plan: Plan) -> list[Finding]:
    """It reads no pods, so that it stays quick on a large cluster."""
    kinds = {kind for part in plan.parts for kind in part.preflight_kinds}
    case = Case.of(Fleet(collect(client, sorted(kinds), logs=False), plan)).as_planned(plan)
    return diagnosis.findings(diagnosis.hits(case, diagnosis.PLANNED))
