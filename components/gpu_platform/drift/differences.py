"""Differences as plain data, and as findings."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from gpu_platform.cluster.objects import Object, grouped
from gpu_platform.core.findings import Finding
from gpu_platform.core.phrases import counted, some
from gpu_platform.core.steps import Step

RELEASE = "Release"
PRESENT, MISSING = "(present)", "(missing)"
BY_GITOPS = (
    "Run `gpu-platform export`, push it, and let Argo CD or Flux sync. Give nodes their labels by hand. "
    "To keep a change, put it in the stack, or name it in `ignoreDrift`."
)
_WIDTH = 200
_MOST_EVIDENCE = 10


@dataclass(frozen=True)
class Difference:
    """One field of one release or object. Both values are safe to print, and None where there is none."""

    kind: str
    namespace: str
    name: str
    field: str
    """Empty for the whole."""
    stack: Any
    cluster: Any
    by: str | None = None
    """The program that wrote the cluster's value, where the API says."""
    at: str | None = None
    is_pending: bool = False
    """Pulumi wrote the cluster's value, so it is the stack that has moved on."""

    @property
    def subject(self) -> str:
        return f"{self.kind}/{self.name}"

    @property
    def title(self) -> str:
        return f"{self.subject} in {self.namespace}" if self.namespace else self.subject

    def __str__(self) -> str:
        if not self.field:
            return "it is missing"
        writer = f", set by {self.by}" + (f" at {self.at}" if self.at else "") if self.by else ""
        return f"{self.field}: the stack has {_text(self.stack)}, the cluster {_text(self.cluster)}{writer}"

    def is_among(self, patterns: Iterable[str]) -> bool:
        """A pattern covers all that is under the object or field that it names."""
        prefixes = (re.escape(pattern).replace(r"\*", ".*") for pattern in patterns)
        return any(re.match(rf"(?i){prefix}($|[:.\[])", f"{self.subject}:{self.field}") for prefix in prefixes)


@dataclass(frozen=True)
class Drift:
    """A release or an object that differs. `live` and `restored` are whole, so they are never printed."""

    step: Step
    differences: Sequence[Difference]
    live: Object | None = field(default=None, repr=False)
    restored: Object | None = field(default=None, repr=False)
    """The object as it should be. None if only Helm or Pulumi can write it."""


def differences_in(drifts: Iterable[Drift]) -> list[Difference]:
    return [difference for drift in drifts for difference in drift.differences]


def as_findings(
    differences: Iterable[Difference], stack: str = "NAME", *, is_exported: bool = False
) -> Iterator[Finding]:
    for is_pending, alike in grouped(differences, lambda each: each.is_pending and not is_exported).items():
        titles = tuple(dict.fromkeys(each.title for each in alike))
        evidence = [f"{each.title}: {each}" for each in alike[:_MOST_EVIDENCE]]
        evidence += [f"and {counted(len(alike) - len(evidence), 'more')}"] if len(alike) > len(evidence) else []
        if is_pending:
            summary = f"{some(titles)}: the stack has changes that are not deployed."
            fix = f"See what they disturb with `gpu-platform impact --stack {stack} --cluster`, then run `pulumi up`."
            yield Finding("not-deployed", "warning", summary, fix, titles, tuple(evidence))
        else:
            summary = f"{some(titles)}: the cluster is not what the stack says."
            fix = (
                f"Run `gpu-platform drift --stack {stack} --repair`, which says what it would disturb and asks first. "
                "To keep a change, put it in the stack, or name it in `ignoreDrift`."
            )
            yield Finding("drift", "error", summary, BY_GITOPS if is_exported else fix, titles, tuple(evidence))


def _text(value: Any) -> str:
    if value is None:
        return "nothing"
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _WIDTH else f"{text[: _WIDTH - 1]}…"
