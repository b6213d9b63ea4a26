"""A report as a GitHub comment. Text from a program or a cluster only ever appears in code spans, where it is inert."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from gpu_platform.commands.impact.report import Report, clipped, contrast
from gpu_platform.commands.impact.verdicts import Change
from gpu_platform.core.phrases import counted

COMMENT_BYTES = 60_000
"""GitHub takes 65,536 characters. The rest is for what a workflow adds."""
LEAST_BYTES = 4_000

_RESERVE = 400
"""For the sentences that say what was cut."""
_PLAIN_WORD = re.compile(r"(?!www\.|gh-)\(?[a-z0-9]+([-.'][a-z0-9]+)*%?\)?[,.;:]?|`[a-z-]+`[,.]?", re.IGNORECASE)


def render(report: Report, limit: int = COMMENT_BYTES) -> str:
    """At most `limit` bytes. What does not fit is cut from the mild end, and counted."""
    stack = f" (stack {_code(report.stack, 100)})" if report.stack else ""
    head = [f"## GPU impact: {report.verdict}{stack}", "", report.summary, ""]
    room = limit - _RESERVE - _size(head)
    refused = [f"Refused by `up`: {each.summary} {each.fix}" for each in report.refusals]
    remarks = _fitting([f"- {_prose(remark)}" for remark in (*refused, *report.pacing, *report.notes)], room // 4)
    room -= _size(remarks)
    nodes = _nodes(report, room // 3)
    return "\n".join([*head, *_changes(report.changes, room - _size(nodes)), *nodes, *remarks]).rstrip() + "\n"


def _changes(changes: Sequence[Change], room: int) -> list[str]:
    if not changes:
        return []
    header = ["| Verdict | Resource | Path | Old | New | Why |", "|---|---|---|---|---|---|"]
    rows = _fitting([_row(change) for change in changes], room - _size(header))
    cut = Counter(change.verdict for change in changes[len(rows) :])
    tally = ", ".join(f"{count} {verdict}" for verdict, count in cut.items())
    rest = [f"Cut to fit: {counted(cut.total(), 'more change')} ({tally}). `--json` has them all.", ""] if cut else []
    return [*header, *rows, "", *rest]


def _row(change: Change) -> str:
    values = [_code(text) for text in (change.key, *contrast(change))] if change.path else ["", "", ""]
    verdict = change.verdict if change.verdict in ("harmless", "restarts") else f"**{change.verdict}**"
    return _table_row(verdict, _code(change.resource), *values, _prose(change.reason))


def _nodes(report: Report, room: int) -> list[str]:
    nodes, pods = report.reach()
    if not nodes:
        return []
    idle = sorted(set(nodes) - {pod.node for pod in pods})
    absent = "none" if report.knows("Pod") else "not known"
    header = ["| Node | GPU pod | Holds |", "|---|---|---|"]
    every = [_table_row(_code(pod.node), _code(str(pod), 320), _code(pod.holds)) for pod in pods]
    rows = _fitting([*every, *(_table_row(_code(node), absent, "") for node in idle)], room - _size(header))
    named = {pod.node for pod in pods[: len(rows)]} | set(idle[: max(0, len(rows) - len(pods))])
    more = f"{counted(max(0, len(pods) - len(rows)), 'more pod')} and {counted(len(nodes) - len(named), 'more node')}"
    rest = [f"Cut to fit: {more}. `--json` has them all.", ""] if len(rows) < len(pods) + len(idle) else []
    return [*header, *rows, "", *rest]


def _table_row(*cells: str) -> str:
    """A pipe ends a cell even inside a code span."""
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _code(text: str, width: int = 200) -> str:
    line = "".join(char if char.isprintable() else "\ufffd" for char in clipped(text, width)) or "\ufffd"
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if len(fence) > 1 else f"`{line}`"


def _prose(text: str) -> str:
    """Our sentences quote names and errors, so any word that is not plainly a word becomes code."""
    return " ".join(map(_word, clipped(text, 600).split()))


def _word(word: str) -> str:
    if _PLAIN_WORD.fullmatch(word):
        return word
    return f"{_code(word[:-1])}," if word[1:].endswith(",") else _code(word)


def _fitting(lines: list[str], room: int) -> list[str]:
    ends = accumulate(_size([line]) for line in lines)
    return [line for line, end in zip(lines, ends, strict=True) if end <= room]


def _size(lines: Sequence[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)
