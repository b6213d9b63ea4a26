"""`gpu-platform doctor`. What only a live cluster or a stack needs is imported late, so other runs start sooner."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from gpu_platform.cluster import archive, log_sample
from gpu_platform.cluster.objects import Object, is_pulumi, writers_of
from gpu_platform.cluster.snapshot import Snapshot
from gpu_platform.commands import options as common
from gpu_platform.commands import output, settings
from gpu_platform.core.fields import seconds
from gpu_platform.core.findings import CannotRunError, Finding, FindingsError, errors
from gpu_platform.doctor import one_pod, table
from gpu_platform.doctor.diagnosis import concluded, diagnose, gravest_first
from gpu_platform.doctor.model.case import Case
from gpu_platform.plan.planner import Plan

if TYPE_CHECKING:
    from gpu_platform.cluster.client import Client


def add_arguments(parser: ArgumentParser) -> None:
    common.add_snapshot(parser)
    pod = common.matching(r"[^/\s]+/[^/\s]+", "a pod, written as NAMESPACE/NAME")
    parser.add_argument("--pod", metavar="NAMESPACE/NAME", type=pod, help="say why this one GPU pod does not run")
    parser.add_argument("--logs", action="store_true", help="also read the logs of users' GPU pods, redacted")
    parser.add_argument(
        "--wait",
        metavar="TIME",
        nargs="?",
        const=1200,
        type=common.matching(r"(?=.*[1-9])(\d+|(\d+h)?(\d+m)?(\d+s)?)", "a time like 600 or 10m", _seconds),
        help="first wait as `up` does, giving up after this long without progress (default: 20m)",
    )
    common.add_settings(parser)
    common.add_cluster(parser)
    common.add_json(parser)


def _seconds(text: str) -> int:
    return int(text) if text.isdecimal() else seconds(text)


def run(options: Namespace) -> int:
    if options.wait and options.snapshot:
        raise CannotRunError("A snapshot never changes, so --wait needs a cluster. Give one of the two.")
    try:
        plan, of_settings = settings.cluster_plan(options)
    except FindingsError as invalid:  # They are reported, but do not keep the cluster from being examined.
        plan, of_settings = None, invalid.findings
    with output.status_line() as show:
        if options.snapshot:
            show(f"Reading {options.snapshot}")
        client = None if options.snapshot else common.client(options)
        waited: list[Finding] = []
        if client and options.wait and not errors(of_settings):
            from gpu_platform.gates.watching import wait_for

            waited = wait_for(client, plan, options.wait, show)
        seen = _collect(client, options, show) if client else archive.load(options.snapshot)

    def judge(snapshot: Snapshot) -> tuple[list[Finding], str]:
        case = Case(snapshot, plan)
        output.leave_to_exit(case)
        if options.pod:
            return [*errors(of_settings), *one_pod.diagnose(case, options.pod)], ""
        found = diagnose(case, [*of_settings, *(_drift(case, plan, client, options.stack) if plan else ())])
        found = concluded(case, found)
        broken = {subject for finding in found if finding.severity != "info" for subject in finding.subjects}
        return found, "" if options.json else table.render(case, broken)

    found, stages = archive.examine(seen, options.snapshot, judge)
    said = {finding.code for finding in errors(found)}
    found = gravest_first([*(each for each in waited if each.code not in said), *found])
    if stages:
        print(output.inert(stages), end="\n\n")
    all_clear = "No fault found in what was checked." if found else "No fault found."
    return output.findings(found, as_json=options.json, all_clear=all_clear)


def _collect(client: "Client", options: Namespace, show: Callable[[str], object]) -> Snapshot:
    from gpu_platform.cluster.collect import collect, with_logs

    seen = collect(client, progress=show)
    if not options.logs:
        return seen
    show("Reading the logs of GPU pods")
    return with_logs(client, seen, log_sample.of_users(_users_pods(Case(seen), options.pod)))


def _users_pods(case: Case, name: str | None) -> list[Object]:
    if name:
        return [pod.raw] if (pod := one_pod.find(case, name)) else []
    return [each.raw for each in case.demand.pods]


def _drift(case: Case, plan: Plan, client: "Client | None", stack: str | None) -> list[Finding]:
    """Before a stack's first `up`, everything would differ."""
    from gpu_platform.cluster.transport import ApiError
    from gpu_platform.drift.differences import as_findings, differences_in
    from gpu_platform.drift.policy import in_snapshot
    from gpu_platform.drift.survey import survey

    writers = (writer for record in case.snapshot.objects("Secret") for writer in writers_of(record))
    if not (case.exported_to or any(map(is_pulumi, writers))):
        return []
    differences = in_snapshot(case.snapshot, plan)
    if client:
        with suppress(ApiError):  # The login may not read Helm's records or their objects.
            differences = differences_in(survey(client, plan))
    return list(as_findings(differences, stack or "NAME", is_exported=bool(case.exported_to)))
