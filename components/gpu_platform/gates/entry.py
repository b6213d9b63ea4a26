"""What an `up` calls: the checks before it changes its first resource, and the wait at each gate."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial

from gpu_platform.cluster.client import Client
from gpu_platform.cluster.collect import collect
from gpu_platform.cluster.objects import helm_owner
from gpu_platform.core import steps
from gpu_platform.core.findings import CannotRunError, Finding, errors
from gpu_platform.doctor import diagnosis
from gpu_platform.doctor.hits import Hit
from gpu_platform.doctor.model.case import Case, PlannedCase
from gpu_platform.doctor.model.pods import Workload
from gpu_platform.doctor.model.roles import DRA_PLUGIN
from gpu_platform.doctor.rules import driver_moves
from gpu_platform.gates import domains, issuer, licence, names, queues, releases
from gpu_platform.gates.fabric import FabricWatch
from gpu_platform.gates.gpus import GpuWatch
from gpu_platform.gates.handover import unadopted
from gpu_platform.gates.nodes.steward import Steward
from gpu_platform.gates.verify.record import Revision
from gpu_platform.gates.verify.run import verify
from gpu_platform.gates.waiting import Poll, Wait
from gpu_platform.plan.planner import Plan


def check(client: Client, plan: Plan, in_state: names.InState) -> list[Finding]:
    """What stands in the way."""
    _refuse_missing_nodes(client, plan)
    with ThreadPoolExecutor() as pool:
        checks = [
            pool.submit(check, client, plan)
            for check in (unadopted, partial(names.taken, in_state=in_state), preflight)
        ]
        histories = releases.histories(client, plan)
        return [*releases.before_up(client, histories), *(finding for check in checks for finding in check.result())]


def preflight(client: Client, plan: Plan) -> list[Finding]:
    """It only reads pods if nodes are to change drivers, so that it stays quick on a large cluster."""

    def judged(*more: str) -> list[Hit]:
        kinds = sorted({*more, *(kind for part in plan.parts for kind in part.preflight_kinds)})
        return diagnosis.hits(PlannedCase(Case(collect(client, kinds, logs=False), plan), plan), diagnosis.PLANNED)

    hits = judged()
    return diagnosis.findings(judged("Pod") if any(hit.cause in driver_moves.NEED_PODS for hit in hits) else hits)


def _refuse_missing_nodes(client: Client, plan: Plan) -> None:
    """Labelling a node that does not exist would create it. This is no finding, as it must not be waived."""
    named = {step.node for step in plan.steps.values() if isinstance(step, steps.NodeLabels)}
    if named and (missing := named - {node["metadata"]["name"] for node in client.list("Node")}):
        raise CannotRunError(
            f"pools: the cluster has no node called {', '.join(sorted(missing))}. Nothing was changed. "
            "Correct or remove the name; `kubectl get nodes` lists them. For nodes that come and go, leave out `nodes` "
            "and give their node group the pool's labels."
        )


def begin(gate: steps.Gate, client: Client, plan: Plan, in_state: names.InState) -> Wait:
    if isinstance(gate, steps.IssuerReady):
        failure = f"ClusterIssuer {gate.name} is not Ready"
        return Wait(partial(issuer.poll, client, gate), failure, gate.timeout, "certificates.readyTimeout")
    if isinstance(gate, steps.Licensed):
        failure = "GreenThread's licence is not valid"
        return Wait(partial(licence.poll, client, gate), failure, gate.timeout, "greenthread.licenceTimeout")
    if isinstance(gate, steps.FabricReady):
        watch_fabric = partial(FabricWatch(plan, gate.timeout).poll, client.following())
        return Wait(watch_fabric, "The fabric is not ready", gate.timeout, "readiness.timeout")
    if isinstance(gate, steps.DomainsReady):
        poll_domains = partial(domains.poll, client, plan)
        return Wait(poll_domains, "ComputeDomains are not ready", gate.timeout, "readiness.timeout")
    if isinstance(gate, steps.QueuesReady):
        return Wait(partial(queues.poll, client, plan), "The queues are not ready", gate.timeout, "queues.timeout")
    steward = Steward(client, plan, partial(_failures, client, plan) if plan.settings.readiness.verify else None)
    if not isinstance(gate, steps.GpusReady):
        look = steward.prepare if isinstance(gate, steps.NodesPrepared) else steward.label
        return Wait(look, "The nodes could not be labelled", gate.timeout, "pools")
    watch = GpuWatch(plan, steward=steward, drops_dra=cache(partial(_drops_dra, client, plan, in_state)))
    poll = partial(_gpus, client.following(), plan, watch)
    return Wait(poll, "GPUs are not ready", gate.timeout, "readiness.timeout")


def _drops_dra(client: Client, plan: Plan, in_state: names.InState) -> bool:
    """Whether the stack holds a DRA driver that it no longer wants. Its release's id in state is `namespace/name`."""
    if plan.settings.runs_dra_driver:
        return False
    workloads = filter(None, map(Workload.recognise, client.list("DaemonSet")))
    owners = [helm_owner(each.raw) for each in workloads if each.role is DRA_PLUGIN]
    return bool(owners) and all(owner and in_state("/".join(owner)) for owner in owners)


def _failures(client: Client, plan: Plan, nodes: Sequence[str]) -> list[Finding]:
    return errors(finding for finding in verify(client, plan, nodes=nodes) if finding.code not in plan.settings.waive)


def _gpus(client: Client, plan: Plan, watch: GpuWatch) -> Poll:
    poll = watch.poll(client)
    if not (poll.done and plan.settings.readiness.verify) or (revision := Revision(client, plan)).has_passed:
        return poll
    found = verify(client, plan)
    if failed := errors(finding for finding in found if finding.code not in plan.settings.waive):
        return Poll(False, "the test workload failed", tuple(failed), fatal=True)
    if not errors(found) and any(finding.code in ("verify-passed", "verify-mock-only") for finding in found):
        revision.note_pass()
    return replace(poll, findings=(*poll.findings, *found))
