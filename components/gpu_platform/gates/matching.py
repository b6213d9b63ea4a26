"""After a step of an `up`: whether the cluster has what the step says. Pulumi only compares with its own state."""

from contextlib import suppress
from dataclasses import replace

from gpu_platform.cluster.client import Client
from gpu_platform.core.findings import CannotRunError, Finding
from gpu_platform.core.steps import Manifest, Release, Step
from gpu_platform.drift import releases, survey
from gpu_platform.drift.differences import as_findings, differences_in
from gpu_platform.plan.planner import Plan


def matching_revision(client: Client, plan: Plan, step: Release) -> int | None:
    """The live revision, if it and its objects are just what the step says. It never fails, as it only looks ahead."""
    with suppress(CannotRunError):
        record = survey.record_of(client, step)
        if record and not any(releases.record_differences(step, record, None)):
            return None if releases.compare(client, step, record, plan.settings.ignore_drift) else record.revision
    return None


def of_release(client: Client, plan: Plan, step: Release, revision: int, stack: str) -> list[Finding]:
    """`revision` is the one in Pulumi's state. If that is live and differs, `--target` left the release out."""
    record = survey.record_of(client, step)
    found = differences_in(releases.compare(client, step, record, plan.settings.ignore_drift))
    is_known = record is not None and record.revision == revision
    return list(as_findings((replace(each, is_pending=each.is_pending and is_known) for each in found), stack))


def of_object(client: Client, plan: Plan, step: Step, generated_name: str | None, stack: str) -> list[Finding]:
    if isinstance(step, Manifest):  # The patch that keeps its other fields current has yet to run.
        step = replace(step, body={key: part for key, part in step.body.items() if key not in step.first_only})
    drifts = survey.of_object(client, step, plan.settings.ignore_drift, generated_name)
    return list(as_findings(differences_in(drifts), stack))
