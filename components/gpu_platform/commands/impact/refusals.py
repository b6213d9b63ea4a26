"""What `up` would refuse before it changes anything."""

from gpu_platform.charts.gpu_operator.versions import OperatorVersion
from gpu_platform.cluster.snapshot import Snapshot
from gpu_platform.core.findings import Finding, errors
from gpu_platform.doctor import diagnosis
from gpu_platform.doctor.model.case import Case, PlannedCase
from gpu_platform.doctor.rules import installing
from gpu_platform.plan.planner import Plan


def refusals(versions: tuple[str | None, str | None], plan: Plan | None, snapshot: Snapshot | None) -> list[Finding]:
    """With a stack and a cluster, all of preflight's rules run. The operator's versions are enough for one."""
    old, new = map(OperatorVersion, versions)
    hits = list(installing.unsupported_path(old, new)) if new.is_release else []
    if plan and snapshot:
        hits += diagnosis.hits(PlannedCase(Case(snapshot, plan), plan), diagnosis.PLANNED)
    return [each for each in errors(diagnosis.findings(hits)) if not plan or each.code not in plan.settings.waive]
