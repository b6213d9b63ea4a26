"""`gpu-platform doctor`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from gpu_platform.cluster import archive
from gpu_platform.cluster.collect import collect
from gpu_platform.cluster.snapshot import Snapshot
from gpu_platform.commands import options as common
from gpu_platform.commands import output, settings
from gpu_platform.core.findings import Finding, FindingsError
from gpu_platform.doctor import table
from gpu_platform.doctor.diagnosis import diagnose
from gpu_platform.doctor.model.case import Case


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
        seen = archive.load(options.snapshot) if options.snapshot else collect(common.client(options), progress=show)

    def judge(snapshot: Snapshot) -> tuple[list[Finding], str]:
        case = Case(snapshot, plan)
        found = diagnose(case, of_settings)
        broken = {subject for finding in found if finding.severity != "info" for subject in finding.subjects}
        return found, "" if options.json else table.render(case, broken)

    found, stages = archive.examine(seen, options.snapshot, judge)
    if stages:
        print(output.inert(stages), end="\n\n")
    all_clear = "No fault found in what was checked." if found else "No fault found."
    return output.findings(found, as_json=options.json, all_clear=all_clear)
