"""Findings: the one shape in which settings checks, gates and `doctor` say what is wrong."""

import difflib
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any, Literal, TypeVar, get_args

Severity = Literal["error", "warning", "info"]
SEVERITIES = get_args(Severity)
"""Gravest first."""
MAX_MISTAKES = 500
_T = TypeVar("_T")


@dataclass(frozen=True)
class Finding:
    """One cause, with its fix. `code` is stable and has an entry in the manual."""

    code: str
    severity: Severity
    summary: str
    fix: str
    subjects: tuple[str, ...] = ()
    """Every affected node or object; for a settings finding, the keys involved, the one to change first."""
    evidence: tuple[str, ...] = ()

    def __str__(self) -> str:
        evidence = (f"  | {line}" for entry in self.evidence for line in entry.splitlines())
        return "\n".join([f"{self.summary} [{self.code}]", *evidence, f"  Fix: {self.fix}"])


class FindingsError(Exception):
    """Raised with every finding at once, when at least one of them is an error."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = tuple(findings)
        super().__init__("\n\n".join(map(str, errors(self.findings))))


class CannotRunError(Exception):
    """The job could not be attempted. The message is one line that names the cause and the fix."""


def error(code: str, key: str, cause: str, fix: str, *other_keys: str) -> Finding:
    """A setting that cannot work."""
    return Finding(code, "error", f"{key}: {cause}", fix, (key, *other_keys))


def conflict(key: str, cause: str, fix: str, *other_keys: str) -> Finding:
    """A setting that cannot work with the others."""
    return error("setting-conflict", key, cause, fix, *other_keys)


def warning(code: str, key: str, cause: str, fix: str, *other_keys: str) -> Finding:
    """A setting that works, but perhaps not as its author hopes."""
    return Finding(code, "warning", f"{key}: {cause}", fix, (key, *other_keys))


def errors(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]


def limited(mistakes: Iterable[_T], key: str) -> list[_T]:
    """The mistakes under a key. Finding a hint for each is slow, so too many are refused as one."""
    found = list(islice(mistakes, MAX_MISTAKES + 1))
    if len(found) > MAX_MISTAKES:
        cause = f"more than the limit of {MAX_MISTAKES} entries here are unknown or invalid."
        raise FindingsError([error("setting-invalid", key, cause, "Check that they were pasted into the right place.")])
    return found


def as_json(findings: Iterable[Finding]) -> dict[str, Any]:
    return {"findings": [asdict(finding) for finding in findings]}


def closest(word: str, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    """The known word that `word` is probably a typo for."""
    by_fold = {fold(candidate): candidate for candidate in known}
    matches = difflib.get_close_matches(fold(word), by_fold, n=1, cutoff=cutoff)
    return by_fold[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str], otherwise: str = "", *, then: str = "") -> str:
    """A fix that suggests the closest known word, or else `otherwise`. `then` ends it either way."""
    guess = closest(word, known)
    hint = f"Did you mean `{guess}`?" if guess else otherwise
    return f"{hint} {then}".strip()


def fold(word: str) -> str:
    """A word without the case and separators that people vary."""
    return word.strip().lower().replace("-", "").replace("_", "").replace(" ", "")
