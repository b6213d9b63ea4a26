"""The settings that a command's options name: a stack file's, or those of a component in the user's program."""

from argparse import Namespace
from collections.abc import Container, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

from gpu_platform.commands import output
from gpu_platform.core.findings import CannotRunError, Finding, warning
from gpu_platform.core.shapes import as_data
from gpu_platform.core.validation import validate
from gpu_platform.core.values import merge
from gpu_platform.plan import stack_file
from gpu_platform.plan.component_report import ComponentReport
from gpu_platform.plan.parts import PARTS
from gpu_platform.plan.planner import Plan, accepted, plan_stack, unchecked_plan
from gpu_platform.plan.settings import PlatformSettings
from gpu_platform.plan.stack_file import PROJECT, StackFile

NO_SETTINGS, LEFT_OUT = "stack-without-settings", "setting-not-known"


def plan(options: Namespace, *, overlook: Container[str] = ()) -> Plan:
    """Raises FindingsError with all that is wrong. `overlook` holds codes, even of errors."""
    if from_program(options):
        return plan_of(_only(chosen(options)), overlook)
    stack = _stack(options)
    made = plan_stack(stack, overlook=overlook)
    if stack.settings:
        return made
    cause = f"this stack has no `{PROJECT}:` keys, so it stands for the defaults."
    fix = "If your program gives its settings in code, add --program, or --component NAME."
    return replace(made, warnings=(warning(NO_SETTINGS, str(stack.path), cause, fix), *made.warnings))


def cluster_plan(options: Namespace) -> tuple[Plan | None, tuple[Finding, ...]]:
    """The plan to hold a cluster to, and its warnings. None if the options do not say how its GPUs are set up."""
    if not from_program(options):
        made = plan(options) if options.stack or options.config else None
        warnings = made.warnings if made else ()
        return (None if any(each.code == NO_SETTINGS for each in warnings) else made), warnings
    whole = whole_plan(options)
    return (whole if "operator" in whole.releases else None), whole.warnings


def whole_plan(options: Namespace) -> Plan:
    """All that the stack puts on one cluster."""
    if not from_program(options):
        return plan(options)
    first = one_cluster(options)
    plans = [plan_of(report) for report in components(options) if report.provider == first.provider]
    plans.sort(key=lambda each: "operator" in each.releases)  # Its settings then win.
    warnings = tuple(dict.fromkeys(finding for each in plans for finding in each.warnings))
    ignored = tuple(pattern for each in plans for pattern in each.settings.ignore_drift)
    joined = _joined(plans)
    return replace(joined, settings=joined.settings.model_copy(update={"ignore_drift": ignored}), warnings=warnings)


def provider(options: Namespace) -> tuple[Mapping[str, Any], str]:
    """The `kubeconfig`, `context` and `cluster` that `pulumi up` would use, and why one of them may be a Secret."""
    if from_program(options):
        report = one_cluster(options)
        return stack_file.unread_secrets(report.cluster), f"secret or not known for {report.title}"
    if not (options.stack or options.config):
        return {}, ""
    stack = _stack(options)
    config = {key: stack.config.get(f"kubernetes:{key}") for key in ("kubeconfig", "context", "cluster")}
    return config, f"encrypted in {stack.path}"


def warn_of_gaps(findings: tuple[Finding, ...]) -> None:
    """For a command whose output has no place for warnings: why its settings may not be those of `up`."""
    for finding in findings:
        if finding.code in (NO_SETTINGS, LEFT_OUT):
            output.aside(f"warning: {finding}")


def from_program(options: Namespace) -> bool:
    return bool(options.program or options.component or options.by_preview)


def components(options: Namespace) -> list[ComponentReport]:
    """All that the program makes. It runs once."""
    from gpu_platform.commands import program  # A stack file's `check` should not pay for it.

    if options.reports is None:
        if options.by_preview:
            options.reports = program.components_by_preview(_stack(options), options.stack)
        else:
            options.reports = program.components_offline(_stack(options))
    return list(options.reports)


def chosen(options: Namespace) -> list[ComponentReport]:
    """Those that `--component` names, or else all."""
    every = components(options)
    found = [report for report in every if options.component in (None, report.name, f"{report.kind}/{report.name}")]
    if not found:
        raise CannotRunError(f"The program has no component `{options.component}`. It has: {_names(every)}.")
    return found


def one_cluster(options: Namespace) -> ComponentReport:
    """One of the chosen components, which must share a provider."""
    found = chosen(options)
    return found[0] if len({report.provider for report in found}) == 1 else _only(found)


def plan_of(report: ComponentReport, overlook: Container[str] = ()) -> Plan:
    settings = validate(PlatformSettings, stack_file.unread_secrets(report.settings), by_name=False)[0]
    part = next((part for part in PARTS if part.name == report.part), None)
    cause = "this is secret, or an Output that is not known here, so its default stands in."
    fix = "For an Output of a resource that exists, add --preview."
    found = [*report.findings, *(warning(LEFT_OUT, key, cause, fix) for key in report.left_out)]
    return accepted(unchecked_plan(settings, part, report.folder), (f for f in found if f.code not in overlook))


def _joined(plans: list[Plan]) -> Plan:
    """Several components on one cluster as one platform."""
    data = reduce(merge, (as_data(each.settings, PlatformSettings) for each in plans))
    steps = {part: own for each in plans for part, own in each.steps_by_part.items()}
    parts = tuple(part for part in PARTS if part.name in steps)
    return Plan(validate(PlatformSettings, data, by_name=False)[0], parts, steps, plans[-1].folder)


def _only(found: list[ComponentReport]) -> ComponentReport:
    if len(found) > 1:
        raise CannotRunError(f"Say which component, with --component NAME. The program has: {_names(found)}.")
    return found[0]


def _names(reports: list[ComponentReport]) -> str:
    return ", ".join(f"{report.kind}/{report.name}" for report in reports)


def _stack(options: Namespace) -> StackFile:
    if not (options.config or options.stack):
        raise CannotRunError("Say which settings to use, with --stack NAME or --config FILE.")
    path = options.config or stack_file.path_of(options.stack)
    # Pulumi writes no file for a stack with no config, unless a passphrase encrypts it.
    may_be_missing = from_program(options) and not options.config
    if may_be_missing and not path.exists() and not options.by_preview:
        output.aside(f"There is no {path}, so the program gets only the config in Pulumi.yaml.")
    return stack_file.read(path, may_be_missing=may_be_missing)
