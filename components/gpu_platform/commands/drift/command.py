"""`gpu-platform drift`."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from contextlib import redirect_stdout

from gpu_platform.cluster.collect import collect
from gpu_platform.cluster.exported import exporting_tool
from gpu_platform.cluster.objects import grouped
from gpu_platform.commands import options as common
from gpu_platform.commands import output, settings
from gpu_platform.commands.drift.repair import Repair, Repairer
from gpu_platform.commands.impact import affected, terminal
from gpu_platform.commands.impact.report import Report
from gpu_platform.core.findings import CannotRunError, as_json
from gpu_platform.core.impact import severity
from gpu_platform.core.phrases import counted
from gpu_platform.drift.differences import BY_GITOPS, Difference, Drift, as_findings, differences_in
from gpu_platform.drift.survey import survey

_JSON_FIELDS = ("kind", "namespace", "name", "field", "stack", "cluster", "by", "at")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--repair", action="store_true", help="say what it would disturb, ask, and restore the values")
    parser.add_argument("--yes", action="store_true", help="with --repair, do not ask")
    common.add_settings(parser)
    common.add_cluster(parser)
    common.add_json(parser)


def run(options: Namespace) -> int:
    if options.yes and not options.repair:
        raise CannotRunError("--yes only answers the question of --repair. Give both, or neither.")
    plan = settings.whole_plan(options)
    settings.warn_of_gaps(plan.warnings)
    client = common.client(options)
    with output.status_line() as show:
        show(f"Reading {client.server}")
        found = survey(client, plan)
    is_exported = bool(found and exporting_tool(client.list("Namespace")))
    if options.repair and is_exported:
        raise CannotRunError(f"Argo CD or Flux deploys this cluster, so nothing was repaired. {BY_GITOPS}")
    if options.repair and found:
        if any(each.code == settings.LEFT_OUT or each.code == settings.NO_SETTINGS for each in plan.warnings):
            raise CannotRunError("Some of the settings are not known, so a repair could write the wrong values.")
        with redirect_stdout(sys.stderr if options.json else sys.stdout):
            _print(differences_in(found))
            if not _repair(Repairer(client, plan, options.stack, options.config), found, options.yes):
                return 1
            print("Run `pulumi up` to wait until the GPUs work.\n")
        found = survey(client, plan)
    differences = differences_in(found)
    if options.json:
        listed = [
            {key: getattr(each, key) for key in _JSON_FIELDS} | {"pending": each.is_pending} for each in differences
        ]
        findings = as_findings(differences, options.stack or "NAME", is_exported=is_exported)
        output.print_json({"differences": listed} | as_json(findings))
    else:
        _print(differences)
    return 1 if differences else 0


def _print(differences: list[Difference]) -> None:
    for title, own in grouped(differences, lambda each: each.title).items():
        lines = (f"  {each}{' (not deployed yet)' if each.is_pending else ''}" for each in own)
        print(output.inert("\n".join([title, *lines])), end="\n\n")
    print(
        f"{counted(len(differences), 'difference')}."
        if differences
        else "No drift: the cluster is what the stack says."
    )


def _repair(repairer: Repairer, found: list[Drift], yes: bool) -> bool:
    """Whether anything was written."""
    planned = [(drift, repairer.repair_of(drift)) for drift in found]
    for drift, advice in planned:
        if isinstance(advice, str):
            print(output.inert(f"\nNot repaired: {drift.differences[0].title}. {advice}"))
    if not (repairs := [repair for _, repair in planned if isinstance(repair, Repair)]):
        return False
    changes = sorted((change for repair in repairs for change in repair.changes), key=lambda c: -severity(c.verdict))
    work = affected.GpuWork(collect(repairer.client, affected.KINDS, logs=False))
    print("\nA repair would do this:\n")
    print(output.inert("\n".join(terminal.lines(Report(repairer.stack, changes, True, 0, work)))), end="\n\n")
    if not (yes or _agrees()):
        print("Nothing was changed.")
        return False
    _run(repair for repair in repairs if repair.is_of_release)
    # The objects are read afresh, as a rollback rewrites many and the question may have stood open for long.
    agreed = {(each.title, each.field) for each in differences_in(found)}
    left = (
        drift
        for drift in survey(repairer.client, repairer.plan)
        if all((d.title, d.field) in agreed for d in drift.differences)
    )
    _run(repair for repair in map(repairer.repair_of, left) if isinstance(repair, Repair) and not repair.is_of_release)
    return True


def _run(repairs: Iterable[Repair]) -> None:
    for repair in repairs:
        print(output.inert(f"Restoring {repair.title}"), flush=True)
        repair.run()


def _agrees() -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        print("There is no terminal to ask on. To go ahead, add --yes.")
        return False
    print("Repair? [y/N] ", end="", flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
