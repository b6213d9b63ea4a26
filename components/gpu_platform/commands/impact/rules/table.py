"""A table of rules, in which the first that fits an edit gives its verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from gpu_platform.commands.impact.changes import Change, Rollout, Scope, Verdict, severity
from gpu_platform.commands.impact.diff import UNKNOWN, Edit, format_path, shown
from gpu_platform.core.values import Path

VERSION: Path = ("(version)",)
"""Stands in a table for the chart's version, which is not one of its values."""


@dataclass(frozen=True)
class Rule:
    paths: str
    """Dotted paths, apart by spaces. Each covers all that is under it, and `*` stands for any part of one key."""
    verdict: Verdict
    reason: str | Callable[[Edit], str]
    when: Callable[[Edit], object] = lambda _: True
    scope: Scope | Callable[[Edit], Scope] | None = None
    rollout: Callable[[Edit], Rollout] | None = None

    def covers(self, path: Path) -> bool:
        return any(len(pattern) <= len(path) for pattern in self._along(path))

    def lies_under(self, path: Path) -> bool:
        return any(len(pattern) > len(path) for pattern in self._along(path))

    def _along(self, path: Path) -> list[list[str]]:
        patterns = (pattern.split(".") for pattern in self.paths.split())
        return [pattern for pattern in patterns if all(map(fnmatchcase, map(str, path), pattern))]


_IDLE = Rule("", "harmless", "This is the value that was already in force.")
_UNASSESSED = Rule("", "unknown", "No rule says what this does to running work.")
_OPAQUE = Rule("", "unknown", "The preview does not show what changes under this key, and some of it can stop work.")


def judge(rules: Sequence[Rule], edit: Edit, resource: str, under: Path = ()) -> Change:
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
    return Change(resource, format_path(path), rule.verdict, reason, shown(path, old), shown(path, new), scope, rollout)


def _rule_for(rules: Sequence[Rule], edit: Edit) -> Rule:
    if edit.path != VERSION and edit.is_idle:
        return _IDLE
    found = next((rule for rule in rules if rule.covers(edit.path) and rule.when(edit)), _UNASSESSED)
    # A whole map that is hidden, or set to null, takes with it keys that have graver rules of their own.
    is_whole = edit.is_hidden or isinstance(edit.old, dict) or isinstance(edit.new, dict) or edit.new is None
    graver = (rule for rule in rules if severity(rule.verdict) > severity("restarts") and rule.lies_under(edit.path))
    return _OPAQUE if is_whole and severity(found.verdict) <= severity("unknown") and any(graver) else found


def turned_off(edit: Edit) -> bool:
    return edit.new is False or edit.is_hidden


def turned_on(edit: Edit) -> bool:
    return bool(edit.new)
