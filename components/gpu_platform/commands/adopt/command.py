"""`gpu-platform adopt`, and how it tells the user what a proposal does."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from gpu_platform.commands import options as common
from gpu_platform.commands import output
from gpu_platform.commands.adopt import install, writing
from gpu_platform.commands.adopt.draft import Proposal
from gpu_platform.commands.adopt.proposal import propose
from gpu_platform.commands.impact.verdicts import Change
from gpu_platform.core import findings
from gpu_platform.core.findings import CannotRunError
from gpu_platform.core.impact import severity, worst
from gpu_platform.core.leaves import printable
from gpu_platform.plan import stack_file

_WIDEST = 70


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-s", "--stack", metavar="NAME", help="write Pulumi.NAME.yaml, with this stack's encryption")
    parser.add_argument("-o", "--output", "--config", metavar="FILE", type=Path, help="write this file instead")
    parser.add_argument("--dry-run", action="store_true", help="print the file, and write nothing")
    parser.add_argument("--take-suggestions", action="store_true", help="apply our defaults too, which restarts pods")
    parser.add_argument(
        "--skip", action="append", default=[], metavar="NAME", help="leave out NAMESPACE/RELEASE, or an object"
    )
    common.add_cluster(parser)
    common.add_json(parser)


def run(options: Namespace) -> int:
    path = None if options.dry_run else _destination(options)
    client = common.client(options)
    proposal = propose(install.read(client), options.skip, take_suggestions=options.take_suggestions)
    text, notes = writing.render(proposal, client.context), proposal.notes
    if path:
        writing.write(path, text)
        notes = [*writing.store_secrets(proposal, path, options.stack), *notes]
    notes.sort(key=lambda note: findings.SEVERITIES.index(note.severity))
    if options.json:
        output.print_json({"file": path and str(path), **as_json(proposal), **findings.as_json(notes)})
        return 1 if findings.errors(notes) else 0
    print(output.inert("\n".join([*([] if path else [text]), *as_text(proposal)])))
    code = output.findings(notes, as_json=False, all_clear="No warnings.")
    print(f"Wrote {path}. Look it over, then run `pulumi up`." if path else "Nothing was written.")
    return code


def _destination(options: Namespace) -> Path:
    if not (options.output or options.stack):
        raise CannotRunError("Say what to write, with --stack NAME or -o FILE, or use --dry-run.")
    path: Path = options.output or stack_file.path_of(options.stack)
    writing.refuse_to_overwrite(path)
    return path


def as_json(proposal: Proposal) -> dict[str, Any]:
    return {
        "settings": printable(proposal.settings),
        "imports": proposal.imports,
        "verdict": worst(change.verdict for change in proposal.differences),
        "changes": [change.as_json() for change in proposal.differences],
        "suggestions": [change.as_json() for change in proposal.suggestions.values()],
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
