"""Outputs where planning needs a value, such as `images.registry` or `namespace`.

Resources are registered from a plan with a stand-in for each. Their inputs come from a second plan, made and checked
once the Outputs resolve. What another stand-in would change depends on that Output, and is as unknown or secret as it.
"""

import asyncio
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, get_args, get_origin

import pulumi
from pydantic import TypeAdapter, ValidationError

from gpu_platform.core.fields import MAY_BE_OUTPUT, PLAIN
from gpu_platform.core.findings import Finding, error, errors
from gpu_platform.core.leaves import SECRET, Derived, Secret, copy_tree, is_output, map_leaves
from gpu_platform.core.parts import Part
from gpu_platform.core.shapes import alternatives, as_data, marks, type_at
from gpu_platform.core.validation import independent_of
from gpu_platform.core.values import ABSENT, key_path
from gpu_platform.deploy import sdk
from gpu_platform.plan.planner import Plan, review
from gpu_platform.plan.settings import PlatformSettings

Location = tuple[str | int, ...]
_STAND_INS = [
    *("stand-in-a", "stand-in-b"),
    *("999.0.1", "999.0.2"),
    *("1m", "2m"),
    *("1Gi", "2Gi"),
    *("/stand-in-a", "/stand-in-b"),
    *("oci://stand-in-a/a", "oci://stand-in-b/b"),
    *("01:00", "02:00"),
    *("UTC", "Asia/Tokyo"),
    *("all-balanced", "all-enabled"),
    *("20%", "30%"),
    *(2, 3),
    *(True, False),
]
"""Two for each type of setting."""


@dataclass(frozen=True, eq=False)
class OutputSetting:
    location: Location
    output: pulumi.Output[Any]
    stand_ins: list[Any]

    @property
    def key(self) -> str:
        return key_path(self.location)

    def refusal(self) -> Finding:
        cause = "with these settings it decides which resources exist, so it cannot be an Output."
        return error("setting-invalid", self.key, cause, "Write a plain value.")


Variants = list[tuple[OutputSetting, Plan]]
"""Plans that each differ from another in one leaf."""


class TwoPassPlan:
    """A component's plan. With no Outputs in its settings, the draft is all there is."""

    def __init__(self, data: Mapping[str, Any], only: Part[Any] | None) -> None:
        self._data, self._only = data, only
        self.pending = list(_output_settings(data, PlatformSettings, ()))
        first = self._first = {leaf: leaf.stand_ins[0] for leaf in self.pending}
        self.draft, found = self._review(first)
        variants = self._variants(first, self.pending)
        refused = [leaf.refusal() for leaf, plan in variants if self._has_other_steps(plan)]
        self.findings = [*refused, *_apart_from(self.pending, found)]
        """What can be told before the Outputs resolve."""
        defaults = [(leaf, self._review(first | {leaf: None})[0]) for leaf in self.pending]
        self._draft_variants = [*variants, *defaults]

    @cached_property
    def final(self) -> "asyncio.Future[FinalPlan]":
        return asyncio.ensure_future(self._finalise())

    def outputs(self, of: Callable[[Plan], dict[str, Any]], resolve: Callable[[Any], Any]) -> Any:
        """A component's outputs. Only those that depend on an Output are Outputs."""

        async def final_value(location: Location) -> Any:
            value = (await self.final).marked(of, resolve)
            for key in location:
                value = value.get(key) if isinstance(value, dict) else value
            return value

        others = [(leaf, of(plan)) for leaf, plan in self._draft_variants]
        return resolve(_marked(of(self.draft), others, lambda at, *_: pulumi.Output.from_input(final_value(at))))

    async def _finalise(self) -> "FinalPlan":
        if not self.pending:
            return FinalPlan(self.draft, self.findings, {}, [], [], [])
        settled = {leaf: await sdk.settled(leaf.output) for leaf in self.pending}
        unknown = [leaf for leaf, its in settled.items() if _is_unknown(its)]
        values = {leaf: leaf.stand_ins[0] if leaf in unknown else its.value for leaf, its in settled.items()}
        plan, found = self._review(values)
        found = _apart_from(unknown, found)
        if self._has_other_steps(plan) and not errors(found):
            alone = {leaf: self._review(self._first | {leaf: value})[0] for leaf, value in values.items()}
            blamed = [leaf for leaf in self.pending if self._has_other_steps(alone[leaf])]
            found += [leaf.refusal() for leaf in blamed]
            found = found if blamed else [leaf.refusal() for leaf in self.pending]
        hidden = [leaf for leaf, its in settled.items() if leaf in unknown or its.is_secret]
        return FinalPlan(plan, found, settled, unknown, hidden, self._variants(values, hidden))

    def _has_other_steps(self, plan: Plan) -> bool:
        return plan.steps.keys() != self.draft.steps.keys()

    def _variants(self, values: dict[OutputSetting, Any], leaves: Iterable[OutputSetting]) -> Variants:
        others = [(leaf, value) for leaf in leaves for value in leaf.stand_ins if value != values[leaf]]
        return [(leaf, self._review(values | {leaf: value})[0]) for leaf, value in others]

    def _review(self, values: Mapping[OutputSetting, Any]) -> tuple[Plan, list[Finding]]:
        return review(_with_values(self._data, values), self._only, by_name=True)


@dataclass(frozen=True)
class FinalPlan:
    plan: Plan
    findings: list[Finding]
    settled: Mapping[OutputSetting, sdk.Settled]
    unknown: list[OutputSetting]
    hidden: list[OutputSetting]
    """Those that are unknown or secret."""
    variants: Variants
    """For the hidden ones."""

    def open_settings(self) -> Any:
        """The settings as data, with None for each hidden one."""
        return _with_values(as_data(self.plan.settings, PlatformSettings), dict.fromkeys(self.hidden))

    def marked(self, of: Callable[[Plan], Any], resolve: Callable[[Any], Any]) -> Any:
        """A tree from the plan, in which what depends on an unknown or secret leaf is so too."""

        def mark(_: Location, value: Any, causes: list[OutputSetting]) -> Any:
            return sdk.unknown() if any(leaf in self.unknown for leaf in causes) else Secret(value)

        return resolve(_marked(of(self.plan), [(leaf, of(plan)) for leaf, plan in self.variants], mark))

    def without_secrets(self, finding: Finding) -> Finding:
        hide = self.text_without_secrets
        evidence = tuple(map(hide, finding.evidence))
        return replace(finding, summary=hide(finding.summary), fix=hide(finding.fix), evidence=evidence)

    def text_without_secrets(self, text: str) -> str:
        for its in self.settled.values():
            if its.is_secret and its.is_known and (secret := str(its.value).strip(" /")):
                text = re.sub(rf"(?<![^\W_v]){re.escape(secret)}(?![^\W_])", SECRET, text, flags=re.IGNORECASE)
        return text


def _with_values(data: Mapping[str, Any], values: Mapping[OutputSetting, Any]) -> Any:
    copy = copy_tree(data)
    for leaf, value in values.items():
        holder = copy
        for key in leaf.location[:-1]:
            holder = holder[key]
        holder[leaf.location[-1]] = value
    return copy


def _is_unknown(its: sdk.Settled) -> bool:
    """Under mocks, an output that they do not give is None, and an encrypted value is a placeholder."""
    return not its.is_known or (sdk.is_mocked() and its.value in (None, SECRET))


def _apart_from(leaves: Iterable[OutputSetting], found: list[Finding]) -> list[Finding]:
    return independent_of([leaf.refusal() for leaf in leaves], found)


def _output_settings(value: Any, annotation: Any, location: Location) -> Iterator[OutputSetting]:
    if PLAIN in marks(annotation):
        return
    if isinstance(value, Mapping | list):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _output_settings(item, type_at(annotation, key), (*location, key))
    elif is_output(value) and not passes_through(annotation) and len(choices := stand_ins_for(annotation)) > 1:
        yield OutputSetting(location, value, choices)


def passes_through(annotation: Any) -> bool:
    """Planning never looks at such a setting, so its Output needs no stand-in."""
    return MAY_BE_OUTPUT in marks(annotation) or Any in alternatives(annotation)


def stand_ins_for(annotation: Any) -> list[Any]:
    """Every choice, or two values of the type. A map or a list has none."""
    options = alternatives(annotation)
    if all(get_origin(option) is Literal for option in options):
        return [choice for option in options for choice in get_args(option)]
    adapter: TypeAdapter[Any] = TypeAdapter(annotation)
    found: list[Any] = []
    for value in _STAND_INS:
        if type(value) in options and len(found) < 2:
            with suppress(ValidationError):
                adapter.validate_python(value)
                found.append(value)
    return found


def _marked(
    tree: Any,
    others: list[tuple[OutputSetting, Any]],
    mark: Callable[[Location, Any, list[OutputSetting]], Any],
    location: Location = (),
) -> Any:
    """`tree`, with `mark` applied to each leaf that is not the same in one of the others."""
    others = [(leaf, other) for leaf, other in others if _comparable(other) != _comparable(tree)]
    if not others:
        return tree
    if isinstance(tree, dict) and all(isinstance(other, dict) for _, other in others):
        return {
            key: _marked(item, [(leaf, other.get(key, ABSENT)) for leaf, other in others], mark, (*location, key))
            for key, item in tree.items()
        }
    return mark(location, tree, [leaf for leaf, _ in others])


def _comparable(tree: Any) -> Any:
    """Each plan has Outputs and functions of its own, which are not equal to another's."""

    def comparable(leaf: Any) -> Any:
        if isinstance(leaf, Secret | Derived):
            return _comparable(leaf.value if isinstance(leaf, Secret) else leaf.inputs)
        return pulumi.Output if is_output(leaf) else leaf

    return map_leaves(tree, comparable)
