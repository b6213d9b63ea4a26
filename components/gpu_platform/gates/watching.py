"""`doctor --wait`: the gates of `up`, for a cluster that something else deploys. It changes nothing."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from gpu_platform.cluster.client import Client
from gpu_platform.cluster.collect import collect
from gpu_platform.cluster.exported import exporting_tool
from gpu_platform.cluster.transport import ApiError
from gpu_platform.core import steps
from gpu_platform.core.findings import CannotRunError, Finding, errors
from gpu_platform.doctor.diagnosis import concluded, diagnose
from gpu_platform.doctor.model.case import Case
from gpu_platform.drift.differences import as_findings, differences_in
from gpu_platform.drift.survey import survey
from gpu_platform.gates import entry
from gpu_platform.gates.gpus import GpuWatch
from gpu_platform.gates.waiting import Poll, Wait
from gpu_platform.plan.parts import GPU_RELEASES
from gpu_platform.plan.planner import Plan

_FLAG = "--wait"
_OF_NODES = (steps.GpusReady, steps.NodesPrepared, steps.NodesLabelled)


def wait_for(client: Client, plan: Plan | None, timeout: int, progress: Callable[[str], object]) -> list[Finding]:
    """Empty once all gates have passed. Otherwise, why the first that failed did."""
    for wait in _waits(client, plan, timeout):
        while not (outcome := wait.look()):
            progress(wait.last.status)
            time.sleep(wait.pause)
        if not outcome.done:
            fix = "Act on the other findings, or give it longer."
            return [*errors(outcome.findings), Finding("wait-failed", "error", outcome.status, fix)]
    return []


def _waits(client: Client, plan: Plan | None, timeout: int) -> Iterator[Wait]:
    if plan is None:
        yield Wait(partial(_no_fault, client), "The cluster has a fault", timeout, _FLAG)
        return
    # Until a change has arrived, the nodes would pass on what they ran before it.
    arrived = partial(_arrived, client, plan)
    yield Wait(partial(arrived, only_for_gpus=True), "The cluster is not what the stack says", timeout, _FLAG)
    yield Wait(partial(GpuWatch(plan).poll, client.following()), "GPUs are not ready", timeout, _FLAG)
    yield Wait(arrived, "The cluster is not what the stack says", timeout, _FLAG)
    for gate in plan.steps.values():
        if isinstance(gate, steps.Gate) and not isinstance(gate, _OF_NODES):
            yield entry.begin(replace(gate, timeout=timeout), client, plan, lambda uid: False)


def _arrived(client: Client, plan: Plan, *, only_for_gpus: bool = False) -> Poll:
    """What comes after working GPUs cannot arrive before them, so it is left to a second look."""
    if "drift" in plan.settings.waive:
        return Poll(True, "")
    try:
        drifts = [each for each in survey(client, plan) if not only_for_gpus or each.step.id in GPU_RELEASES]
    except ApiError as refusal:
        fix = "Grant that, or add `drift` to `waive`."
        raise CannotRunError(f"Cannot tell whether the stack is deployed: {refusal.message}. {fix}") from None
    differences = differences_in(drifts)
    is_exported = bool(differences and exporting_tool(client.list("Namespace")))
    status = f"waiting for {differences[0].title}" if differences else ""
    return Poll(
        not differences,
        status,
        tuple(as_findings(differences, is_exported=is_exported)),
        progress=len(plan.steps) - len(drifts),
    )


def _no_fault(client: Client) -> Poll:
    """With no stack, every GPU node must work."""
    case = Case(collect(client))
    found = errors(concluded(case, diagnose(case)))
    working = sum(report.works for report in case.reports.values())
    status = f"{working} of {len(case.reports)} GPU nodes ready"
    return Poll(not found and 0 < working == len(case.reports), status, tuple(found), progress=working)
