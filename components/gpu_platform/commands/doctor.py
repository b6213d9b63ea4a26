"""`gpu-platform doctor`."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from gpu_platform.cluster import archive
from gpu_platform.cluster.client import Client
from gpu_platform.cluster.collect import collect
from gpu_platform.cluster.objects import is_pulumi, writers_of
from gpu_platform.cluster.snapshot import Snapshot
from gpu_platform.cluster.transport import ApiError
from gpu_platform.commands import options as common
from gpu_platform.commands import output, settings
from gpu_platform.core.findings import Finding, FindingsError
from gpu_platform.doctor import table
from gpu_platform.doctor.diagnosis import diagnose
from gpu_platform.doctor.model.case import Case
from gpu_platform.drift.differences import as_findings, differences_in
from gpu_platform.drift.policy import in_snapshot
from gpu_platform.drift.survey import survey
from gpu_platform.plan.planner import Plan


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--snapshot", metavar="PATH", type=Path, help="read a snapshot, or a folder of kubectl output, not a cluster"
    )
    common.add_settings(parser)
    common.add_cluster(parser)
    common.add_json(parser)


def run(options: Namespace) -> int:
    try:
        plan, of_settings = settings.cluster_plan(options)
    except FindingsError as invalid:  # They are reported, but do not keep the cluster from being examined.
        plan, of_settings = None, invalid.findings
    with output.status_line() as show:
        if options.snapshot:
            show(f"Reading {options.snapshot}")
        client = None if options.snapshot else common.client(options)
        seen = collect(client, progress=show) if client else archive.load(options.snapshot)

    def judge(snapshot: Snapshot) -> tuple[list[Finding], str]:
        case = Case(snapshot, plan)
        found = diagnose(case, [*of_settings, *(_drift(case, plan, client, options.stack) if plan else ())])
        broken = {subject for finding in found if finding.severity != "info" for subject in finding.subjects}
        return found, "" if options.json else table.render(case, broken)

    found, stages = archive.examine(seen, options.snapshot, judge)
    if stages:
        print(output.inert(stages), end="\n\n")
    all_clear = "No fault found in what was checked." if found else "No fault found."
    return output.findings(found, as_json=options.json, all_clear=all_clear)


def _drift(case: Case, plan: Plan, client: Client | None, stack: str | None) -> list[Finding]:
    """Before a stack's first `up`, everything would differ."""
    if not any(is_pulumi(writer) for record in case.snapshot.objects("Secret") for writer in writers_of(record)):
        return []
    differences = in_snapshot(case.snapshot, plan)
    if client:
        with suppress(ApiError):  # The login may not read Helm's records or their objects.
            differences = differences_in(survey(client, plan))
    return list(as_findings(differences, stack or "NAME"))
