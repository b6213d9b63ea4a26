"""Telling the user what a proposal does."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from gpu_platform.commands.adopt.proposal import Proposal
from gpu_platform.commands.impact.verdicts import Change
from gpu_platform.core.impact import severity, worst
from gpu_platform.core.leaves import printable

_WIDEST = 70


def as_json(proposal: Proposal) -> dict[str, Any]:
    def plain(change: Change) -> dict[str, Any]:
        return {key: getattr(change, key) for key in ("resource", "path", "verdict", "reason", "old", "new")}

    return {
        "settings": printable(proposal.settings),
        "imports": proposal.imports,
        "verdict": worst(change.verdict for change in proposal.differences),
        "changes": [plain(change) for change in proposal.differences],
        "suggestions": [plain(change) for change in proposal.suggestions.values()],
    }


def as_text(proposal: Proposal) -> Iterator[str]:
    yield "The next `up` imports:"
    yield from (f"  {title}" for title in proposal.imports.values())
    verdict = worst(change.verdict for change in proposal.differences)
    yield f"\nWhat it changes ({verdict}):" if proposal.differences else "\nIt changes nothing else."
    yield from _changes(proposal.differences)
    if proposal.suggestions:
        yield "\nSuggestions, held back. Delete a line from the file to take one, or use --take-suggestions:"
        yield from _changes(proposal.suggestions.values())
    yield ""


def _changes(changes: Iterable[Change]) -> Iterator[str]:
    """The gravest first, with each reason given once for a resource."""
    grouped: dict[str, dict[str, list[Change]]] = {}
    for change in sorted(changes, key=lambda change: -severity(change.verdict)):
        grouped.setdefault(change.resource, {}).setdefault(f"{change.verdict}: {change.reason}", []).append(change)
    for resource, by_reason in grouped.items():
        yield f"  {resource}"
        for reason, own in by_reason.items():
            yield f"    {reason}"
            yield from (f"      {change.path}: {_edit(change.old, change.new)}" for change in own if change.path)


def _edit(old: Any, new: Any) -> str:
    if isinstance(old, list) and isinstance(new, list):
        return f"adds {_short([entry for entry in new if entry not in old])}"
    return f"{_short(old)} -> {_short(new)}"


def _short(value: Any) -> str:
    text = "(unset)" if value is None else json.dumps(value)
    return text if len(text) <= _WIDEST else f"{text[: _WIDEST - 3]}..."
