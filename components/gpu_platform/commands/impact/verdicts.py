"""Finding the edits between two trees of inputs, and judging each by the first rule of a table that fits."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from gpu_platform.cluster.redact import shown
from gpu_platform.core.impact import (
    PLACEHOLDERS,
    UNKNOWN,
    VERSION,
    Edit,
    Rollout,
    Rule,
    Scope,
    Side,
    Verdict,
    Whole,
    severity,
)
from gpu_platform.core.leaves import leaves_of, printable
from gpu_platform.core.values import ABSENT, KeyPath, dig
from gpu_platform.plan.parts import chart_named

_IDLE = Rule("harmless", "", "This is the value that was already in force.")
_UNASSESSED = Rule("unknown", "", "No rule says what this does to running work.")
_OPAQUE = Rule("unknown", "", "The preview does not show what changes under this key, and some of it can stop work.")


@dataclass(frozen=True)
class Change:
    """One difference. `old` and `new` are safe to print, and None where there is no value."""

    verdict: Verdict
    reason: str
    resource: str = ""
    path: str = ""
    """An input of the resource, such as `values.driver.version`; empty for the resource as a whole."""
    old: Any = None
    new: Any = None
    scope: Scope | None = None
    """The nodes whose GPU work it stops."""
    rollout: Rollout | None = None
    urn: str = ""
    setting: str | None = None
    """The platform's setting that decides `path`."""

    @property
    def key(self) -> str:
        is_plain = not self.setting or self.path.removeprefix("values.") == self.setting
        return self.path if is_plain else f"{self.setting} ({self.path})"

    def as_json(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("resource", "path", "setting", "verdict", "reason", "old", "new")}


def assess_values(
    chart_name: str,
    old_version: str | None,
    new_version: str | None,
    old_values: Any,
    new_values: Any,
    reported: Collection[KeyPath] = (),
) -> list[Change]:
    """What upgrading a release disturbs: a change for `version`, and one for each `values.*` leaf that differs.

    Secrets cannot be compared, so one counts as changed only if its path in the values is `reported`.
    """
    chart = chart_named(chart_name)
    before = chart.side(printable(old_values or {}), old_version)
    after = chart.side(printable(new_values or {}), new_version)
    is_new_chart = (old_version or "").lstrip("v") != (new_version or "").lstrip("v") or new_version == UNKNOWN
    found = [Edit(VERSION, before, after)] if is_new_chart else []
    found += edits(before, after, reported)
    return [judge(chart.impact, edit, under=("values",)) for edit in found]


def judge(rules: Sequence[Rule], edit: Edit, under: KeyPath = ()) -> Change:
    """The change that an edit makes. `under` is where its tree lies in the resource's inputs."""
    rule = _rule_for(rules, edit)
    reason = rule.reason if isinstance(rule.reason, str) else rule.reason(edit)
    if edit.new == UNKNOWN:
        reason += " The new value is only known during `up`, and may turn out the same."
    path, old, new = (*under, *edit.path), edit.old, edit.new
    if edit.path == VERSION:
        path, old, new = ("version",), edit.before.version, edit.after.version
    scope = rule.scope(edit) if callable(rule.scope) else rule.scope
    rollout = rule.rollout(edit) if rule.rollout else None
    return Change(rule.verdict, reason, "", _format_path(path), shown(path, old), shown(path, new), scope, rollout)


def _rule_for(rules: Sequence[Rule], edit: Edit) -> Rule:
    if edit.path != VERSION and edit.is_idle:
        return _IDLE
    found = next((rule for rule in rules if rule.covers(edit.path) and rule.when(edit)), _UNASSESSED)
    # A whole map that is hidden, or set to null, takes with it keys that have graver rules of their own.
    is_whole = edit.is_hidden or isinstance(edit.old, dict) or isinstance(edit.new, dict) or edit.new is None
    is_whole = is_whole and not any(isinstance(side, Whole) for side in (edit.old, edit.new))
    graver = (rule for rule in rules if severity(rule.verdict) > severity("restarts") and rule.lies_under(edit.path))
    return _OPAQUE if is_whole and severity(found.verdict) <= severity("unknown") and any(graver) else found


def edits(before: Side, after: Side, reported: Collection[KeyPath] = (), path: KeyPath = ()) -> Iterator[Edit]:
    """Every secret reads the same, so one counts as changed only where the provider `reported` a difference."""
    old, new = (dig(side.values, path, ABSENT) for side in (before, after))
    maps = [side for side in (old, new) if side is not ABSENT]
    comes_or_goes = len(maps) == 1 and isinstance(maps[0], Whole)
    if all(isinstance(side, Mapping) for side in maps) and not comes_or_goes:
        for key in dict.fromkeys(chain(*maps)):
            yield from edits(before, after, reported, (*path, key))
        return
    is_reported = any(path[: len(other)] == other[: len(path)] for other in reported)
    may_differ = PLACEHOLDERS if is_reported else (UNKNOWN,)
    if old != new or any(leaf in may_differ for leaf in leaves_of(new)):
        yield Edit(path, before, after)


def _format_path(path: KeyPath) -> str:
    """As Pulumi writes it: `values.podLabels["example.com/team"]`."""
    parts = (f".{key}" if re.fullmatch(r"[\w-]+", str(key)) else f"[{json.dumps(key)}]" for key in path)
    return "".join(parts).removeprefix(".")
