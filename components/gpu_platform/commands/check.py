"""`gpu-platform check`."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from gpu_platform.charts.gpu_operator.pools.offer import offers, unpooled
from gpu_platform.commands import node_groups, output, settings
from gpu_platform.commands import options as common
from gpu_platform.core.findings import Finding, FindingsError, as_json
from gpu_platform.plan.component_report import ComponentReport
from gpu_platform.plan.planner import Plan
from gpu_platform.plan.stack_file import path_of


def add_arguments(parser: ArgumentParser) -> None:
    common.add_settings(parser)
    common.add_json(parser)
    labels = "print the labels that each pool's nodes need from birth, for Karpenter, EKS, GKE and AKS"
    parser.add_argument("--node-groups", action="store_true", help=labels)


def run(options: Namespace) -> int:
    if not settings.from_program(options):
        return _report(str(options.config or path_of(options.stack or "")), settings.plan(options), options)
    reports = settings.chosen(options)
    if len(reports) == 1:
        return _report(reports[0].title, settings.plan_of(reports[0]), options)
    found = [finding for report in reports for finding in _findings_of(report)]
    titles = ", ".join(report.title for report in reports)
    return output.findings(found, as_json=options.json, all_clear=f"These are valid: {titles}.")


def _report(title: str, plan: Plan, options: Namespace) -> int:
    pools = offers(plan.settings) if "operator" in plan.releases else {}
    rest = [each] if pools and (each := unpooled(plan.settings)).labels else []
    if options.json:
        extra: dict[str, object] = {"pools": {name: pool.as_output() for name, pool in pools.items()}} if pools else {}
        extra |= {"unpooledLabels": rest[0].labels} if rest else {}
        output.print_json(as_json(plan.warnings) | extra)
        return 0
    for pool in [*pools.values(), *rest] if options.node_groups else pools.values():
        print(node_groups.snippets(pool) if options.node_groups else pool, end="\n\n")
    if not options.node_groups and any(each.labels and not each.nodes for each in [*pools.values(), *rest]):
        print("For the labels as Karpenter, EKS, GKE and AKS take them, add --node-groups.\n")
    releases = ", ".join(f"{release.name} {release.version or '(unpinned)'}" for release in plan.releases.values())
    return output.findings(plan.warnings, as_json=False, all_clear=f"{title} is valid: {releases or 'no release'}.")


def _findings_of(report: ComponentReport) -> list[Finding]:
    """Each starts with its component, to tell one cluster's from another's."""
    try:
        found = settings.plan_of(report).warnings
    except FindingsError as invalid:
        found = invalid.findings
    return [replace(finding, summary=f"{report.title}: {finding.summary}") for finding in found]
