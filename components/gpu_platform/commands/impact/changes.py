"""A change, its verdict, and the nodes that it reaches."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

Verdict = Literal["none", "harmless", "restarts", "unknown", "evicts", "destroys"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
"""Mildest first."""


def severity(verdict: Verdict) -> int:
    return VERDICTS.index(verdict)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=severity, default="none")


@dataclass(frozen=True)
class Scope:
    """Some of the GPU nodes; with no arguments, all of them. A label that is not set counts as the empty string."""

    name: str | None = None
    label: str = ""
    among: tuple[str, ...] | None = None
    unless: tuple[str, ...] = ()

    def holds(self, name: str, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.label, "")
        return self.name in (None, name) and value not in self.unless and (self.among is None or value in self.among)


@dataclass(frozen=True)
class Rollout:
    """The operator's upgrade policy, which paces a change that rolls the driver."""

    automatic: bool
    max_parallel: Any
    max_unavailable: Any
    wait_for: Any
    wait_seconds: Any
    force: bool
    delete_empty_dir: bool
    drain: bool
    sees_claims: bool
    """Whether this operator takes a pod that only holds a DRA claim for a GPU pod."""


@dataclass(frozen=True)
class Change:
    """One difference. `old` and `new` are safe to print, and None where there is no value."""

    resource: str
    path: str
    """An input of the resource, such as `values.driver.version`; empty for the resource as a whole."""
    verdict: Verdict
    reason: str
    old: Any = None
    new: Any = None
    scope: Scope | None = None
    """The nodes whose GPU work it stops."""
    rollout: Rollout | None = None
    urn: str = ""
