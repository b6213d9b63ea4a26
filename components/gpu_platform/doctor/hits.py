"""Causes, and the hits that rules score against them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from gpu_platform.core.chart import Stage
from gpu_platform.core.findings import Severity


@dataclass(frozen=True)
class Cause:
    """One kind of fault. Its texts may hold `{fields}`, which `hit` fills in."""

    code: str
    stage: Stage
    """The first stage that it breaks. Findings are ordered by this, and later symptoms fold under it."""
    summary: str
    fix: str
    helm: str = ""
    """The fix in the chart's own terms, for installs that are not ours."""
    severity: Severity = "error"
    permanent: bool = True
    """Waiting does not cure it. This only counts for an error."""
    symptom: bool = False
    """It says where a node is stuck but not why, and so gives way to a cause that does."""
    gives_way_to: str = ""
    """The codes, as a glob, of the causes that explain it when they are found on the same subject."""
    follows_outage: bool = False
    """It is also explained by an outage: an error that keeps every node from being labelled."""
    is_outage: bool = False
    """It counts as an outage even though its subjects are nodes."""
    under_way: bool = False
    """It is a change that has not finished."""
    once_a_node: bool = False
    """Several rules can see it on one node, in different words. The first speaks for them all."""
    last_resort: bool = False
    """It is left out if there is any other error, or a change under way."""

    def hit(self, subjects: Iterable[str], *evidence: str, **fields: object) -> "Hit":
        fix = f"{self.fix} With Helm: {self.helm}" if self.helm else self.fix
        texts = self.summary.format_map(fields), fix.format_map(fields)
        return Hit(self, *texts, tuple(subjects), evidence, self.stage, self.severity, self.permanent)


symptom = partial(Cause, symptom=True, permanent=False)
warning = partial(Cause, severity="warning")
note = partial(Cause, severity="info")


@dataclass(frozen=True)
class Hit:
    """A cause, seen on some nodes or objects. Hits with the same summary become one finding."""

    cause: Cause
    summary: str
    fix: str
    subjects: tuple[str, ...]
    """Nodes by their bare names; other objects with their kind."""
    evidence: tuple[str, ...]
    stage: Stage
    severity: Severity
    permanent: bool

    def at(self, stage: Stage) -> "Hit":
        return replace(self, stage=stage)

    def worded(self, summary: str = "", fix: str = "") -> "Hit":
        """For one form of its cause, which the evidence has told from the others."""
        return replace(self, summary=summary or self.summary, fix=fix or self.fix)

    def error_if(self, certain: bool) -> "Hit":
        """A warning, unless it is certain to stop the platform from working."""
        return self if certain else replace(self, severity="warning", permanent=False)


Hits = Iterator[Hit]
"""What a rule yields."""
