"""From config to a plan. `pulumi up` and every command get their answers here, so they cannot disagree."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from gpu_platform.core.findings import Finding, FindingsError, conflict, did_you_mean, error, errors, limited, warning
from gpu_platform.core.parts import Part
from gpu_platform.core.secrets import for_stack
from gpu_platform.core.shapes import as_data
from gpu_platform.core.steps import Release, Step
from gpu_platform.core.validation import independent_of, secrets_in_clear, validate
from gpu_platform.plan.checks import check_releases, check_sources
from gpu_platform.plan.codes import CODES
from gpu_platform.plan.parts import PARTS
from gpu_platform.plan.settings import PlatformSettings
from gpu_platform.plan.sources import with_own_sources
from gpu_platform.plan.stack_file import StackFile, misspelt_cluster_keys, misspelt_namespaces


@dataclass(frozen=True)
class Plan:
    """Valid settings, and the steps of each part that they turn on."""

    settings: PlatformSettings
    parts: tuple[Part[Any], ...]
    steps_by_part: Mapping[str, tuple[Step, ...]]
    folder: Path
    """What the settings' relative paths start from."""
    warnings: tuple[Finding, ...] = ()
    only: Part[Any] | None = None
    """The part of a single component's plan."""

    @cached_property
    def steps(self) -> dict[str, Step]:
        return {step.id: step for steps in self.steps_by_part.values() for step in steps}

    @cached_property
    def releases(self) -> dict[str, Release]:
        """By step id: `operator`, `dra`, `mokka`, `ingress`, `cert-manager`, `prometheus`, and so on."""
        return {id: step for id, step in self.steps.items() if isinstance(step, Release)}

    def needs(self, step: Step) -> list[Step]:
        return [self.steps[id] for id in step.after if id in self.steps]

    def releases_before(self, step: Step) -> list[Release]:
        """The releases that a step waits for, directly or through gates and objects."""
        found = [[need] if isinstance(need, Release) else self.releases_before(need) for need in self.needs(step)]
        return list({release.id: release for releases in found for release in releases}.values())

    def unwaived(self, found: Iterable[Finding]) -> list[Finding]:
        """Each once. Only what merely warns can be waived here: settings that cannot work stay errors."""
        return [f for f in dict.fromkeys(found) if f.severity == "error" or f.code not in self.settings.waive]

    def outputs(self, parts: Sequence[Part[Any]] | None = None) -> dict[str, Any]:
        """What others need to know. `namespaces` and `versions` are keyed by step id."""
        parts = self.parts if parts is None else parts
        releases = [step for part in parts for step in self.steps_by_part[part.name] if isinstance(step, Release)]
        return {
            "namespaces": {release.id: release.namespace for release in releases},
            "versions": {release.id: release.version for release in releases if release.version},
            **{key: value for part in parts for key, value in part.outputs(self.settings, self.releases).items()},
        }


def make_plan(
    args: PlatformSettings | Mapping[str, Any] | None, only: Part[Any] | None = None, *, by_name: bool = True
) -> Plan:
    """Validate settings and plan every part that is on, or `only` one. Raises FindingsError with all that is wrong.

    `by_name` also accepts snake_case keys, as Python callers may write them.
    """
    data = as_data(args, PlatformSettings) if isinstance(args, PlatformSettings) else args or {}
    if not isinstance(data, Mapping):
        cause, fix = f"a {type(data).__name__} is not a platform's settings.", "Pass a dict, or a PlatformSettings."
        raise FindingsError([error("setting-invalid", "args", cause, fix)])
    return accepted(*review(only.with_implied(data) if only else data, only, by_name=by_name))


def plan_stack(stack: StackFile, *, overlook: Container[str] = ()) -> Plan:
    """`make_plan` for a stack file, which can also have faults of its own. `overlook` holds codes, even of errors."""
    plan, found = review(stack.settings, None, by_name=False, folder=stack.project_directory)
    misspelt = [*misspelt_namespaces(stack.config), *misspelt_cluster_keys(stack.config, stack.project_name)]
    found = [*misspelt, *found, *secrets_in_clear(plan.settings)]
    return accepted(plan, (replace(f, fix=for_stack(f.fix, stack.name)) for f in found if f.code not in overlook))


def unchecked_plan(settings: PlatformSettings, only: Part[Any] | None = None, folder: Path = Path()) -> Plan:
    parts = tuple(part for part in ([only] if only else PARTS) if part.wanted(settings))
    steps = {part.name: tuple(_steps_of(part, settings, folder)) for part in parts}
    plan = Plan(settings, parts, steps, folder, only=only)
    for step in plan.steps.values():
        for id in step.after:  # A typo here is our bug, and would silently drop the wait.
            if id not in plan.steps and not any(part.may_yield(id) for part in PARTS):
                raise ValueError(f"The step `{step.id}` comes after `{id}`, which is in no part's `step_ids`.")
    return plan


def _steps_of(part: Part[Any], settings: PlatformSettings, folder: Path) -> Iterator[Step]:
    for step in with_own_sources(part.steps(settings), settings, folder):
        yield part.complete(settings, step) if isinstance(step, Release) else step


def review(
    data: Mapping[str, Any], only: Part[Any] | None, *, by_name: bool, folder: Path = Path()
) -> tuple[Plan, list[Finding]]:
    """The plan of whatever is valid, and all that is wrong."""
    settings, invalid = validate(PlatformSettings, data, by_name=by_name)
    plan = unchecked_plan(settings, only, folder)
    return plan, [*invalid, *independent_of(invalid, _check(plan))]


def accepted(plan: Plan, found: Iterable[Finding]) -> Plan:
    kept = plan.unwaived(found)
    if errors(kept):
        raise FindingsError([*errors(kept), *(finding for finding in kept if finding.severity != "error")])
    return replace(plan, warnings=tuple(kept))


def _check(plan: Plan) -> Iterator[Finding]:
    if (only := plan.only) and not plan.parts:
        key = next(iter(only.implies))
        yield conflict(key, f"these settings turn `{only.name}` off.", "Leave out that component.")
    yield from limited(_unknown_codes(plan.settings.waive), "waive")
    yield from check_sources(plan.settings, plan.folder)
    for part in plan.parts:
        yield from part.check(plan.settings, plan.releases)
    for part in PARTS:
        if not only and part.name not in plan.steps_by_part:
            yield from part.check_off(plan.settings)
    yield from check_releases(
        plan.releases.values(), plan.settings, lambda other: unchecked_plan(other, plan.only, plan.folder).releases
    )


def _unknown_codes(waive: Sequence[str]) -> Iterator[Finding]:
    for place, code in enumerate(waive):
        if code not in CODES:
            fix = did_you_mean(code, CODES, "Copy the code from the brackets after the finding.")
            yield warning("setting-unused", f"waive[{place}]", f"no finding has the code `{code}`.", fix)
