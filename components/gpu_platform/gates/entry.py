"""Everything that is checked before an `up` changes its first resource."""

from concurrent.futures import ThreadPoolExecutor

from gpu_platform.cluster.client import Client
from gpu_platform.cluster.collect import collect
from gpu_platform.core.findings import CannotRunError, Finding
from gpu_platform.core.steps import NodeLabels
from gpu_platform.doctor import diagnosis
from gpu_platform.doctor.model.case import Case, PlannedCase
from gpu_platform.gates import releases
from gpu_platform.gates.handover import unadopted
from gpu_platform.plan.planner import Plan


def check(client: Client, plan: Plan) -> tuple[list[Finding], dict[str, int]]:
    """What stands in the way, and the Helm revision that each release starts from, by step id."""
    _refuse_missing_nodes(client, plan)
    with ThreadPoolExecutor() as pool:
        checks = [pool.submit(check, client, plan) for check in (unadopted, preflight)]
        histories = releases.histories(client, plan)
        found = [*releases.before_up(client, histories), *(finding for check in checks for finding in check.result())]
    return found, {id: history[-1].revision for id, history in histories.items()}


def preflight(client: Client, plan: Plan) -> list[Finding]:
    """It reads no pods, so that it stays quick on a large cluster."""
    kinds = {kind for part in plan.parts for kind in part.preflight_kinds}
    case = PlannedCase(Case(collect(client, sorted(kinds), logs=False), plan), plan)
    return diagnosis.findings(diagnosis.hits(case, diagnosis.PLANNED))


def _refuse_missing_nodes(client: Client, plan: Plan) -> None:
    """Labelling a node that does not exist would create it. This is no finding, as it must not be waived."""
    named = {step.node for step in plan.steps.values() if isinstance(step, NodeLabels)}
    if named and (missing := named - {node["metadata"]["name"] for node in client.list("Node")}):
        raise CannotRunError(
            f"pools: the cluster has no node called {', '.join(sorted(missing))}. Nothing was changed. "
            "Correct or remove the name; `kubectl get nodes` lists them. For nodes that come and go, leave out `nodes` "
            "and give their node group the pool's labels."
        )
