"""The terms in which a chart says what a change of its values disturbs."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, Literal, get_args

from gpu_platform.core.leaves import SECRET, leaves_of
from gpu_platform.core.values import ABSENT, KeyPath, dig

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
    names: frozenset[str] | None = None
    having: tuple[tuple[str, str], ...] = ()
    """Labels that they all have."""
    namespaces: frozenset[str] | None = None
    """Only the pods in these namespaces are reached, and the nodes that those run on."""

    def holds(self, name: str, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.label, "")
        is_named = self.name in (None, name) and (self.names is None or name in self.names)
        is_selected = is_named and all(labels.get(key) == wanted for key, wanted in self.having)
        return is_selected and value not in self.unless and (self.among is None or value in self.among)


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
    """Whether the operator, before and after, takes a pod that only holds a DRA claim for a GPU pod."""
    changes_operator: bool = False
    at_once: bool = False
    """The driver's DaemonSet is deleted, so none of this applies."""
    driver: str = ""
    """The NVIDIADriver whose policy this is. Its limits hold among its own nodes."""


def node_count(limit: object, nodes: int) -> int | None:
    """A limit of the upgrade policy, in nodes. The operator rounds a percentage up. None if it is no number."""
    limit = limit or "100%"
    number = str(limit).removesuffix("%").removesuffix(".0")
    if not number.isdecimal():
        return None
    return math.ceil(int(number) * nodes / 100) if str(limit).endswith("%") else int(number)


UNKNOWN = "[unknown]"
PLACEHOLDERS = (SECRET, UNKNOWN, "[generated]")


class Whole(dict[str, Any]):
    """A map in a Side that counts as one edit when it comes or goes."""


@dataclass(frozen=True)
class Side:
    """A resource's values before or after a change."""

    values: Any
    version: str | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """What we know of the chart's own values, by dotted path."""

    def get(self, path: str | KeyPath, otherwise: Any = None) -> Any:
        """The value in force."""
        dotted = path if isinstance(path, str) else ".".join(path)
        return dig(self.values, path, self.defaults.get(dotted, otherwise))


@dataclass(frozen=True)
class Edit:
    """One leaf that differs. The empty path is the whole tree."""

    path: KeyPath
    before: Side
    after: Side

    @property
    def old(self) -> Any:
        return self.before.get(self.path)

    @property
    def new(self) -> Any:
        return self.after.get(self.path)

    @property
    def is_hidden(self) -> bool:
        return self.old in PLACEHOLDERS or self.new in PLACEHOLDERS

    @property
    def is_idle(self) -> bool:
        """Whether it only spells out a default, or stops doing so."""
        old, new = (side.get(self.path, ABSENT) for side in (self.before, self.after))
        return bool(old == new) and not any(leaf in PLACEHOLDERS for leaf in leaves_of(new))


VERSION: KeyPath = ("(version)",)
"""Stands in a table for the chart's version, which is not one of its values."""
CREATED, DELETED = "(created)", "(deleted)"
"""The `paths` of a rule about a whole resource that comes or goes."""


@dataclass(frozen=True)
class Rule:
    verdict: Verdict
    paths: str
    """Dotted paths, apart by spaces. Each covers all that is under it, and `*` stands for any part of one key."""
    reason: str | Callable[[Edit], str]
    when: Callable[[Edit], object] = lambda _: True
    scope: Scope | Callable[[Edit], Scope] | None = None
    rollout: Callable[[Edit], Rollout] | None = None

    def covers(self, path: KeyPath) -> bool:
        return any(len(pattern) <= len(path) for pattern in self._along(path))

    def lies_under(self, path: KeyPath) -> bool:
        return any(len(pattern) > len(path) for pattern in self._along(path))

    def _along(self, path: KeyPath) -> list[list[str]]:
        patterns = (pattern.split(".") for pattern in self.paths.split())
        return [pattern for pattern in patterns if all(map(fnmatchcase, map(str, path), pattern))]


harmless = partial(Rule, "harmless")
restarts = partial(Rule, "restarts")
unknown = partial(Rule, "unknown")
evicts = partial(Rule, "evicts")
destroys = partial(Rule, "destroys")


def turned_off(edit: Edit) -> bool:
    return edit.new is False or edit.is_hidden


def turned_on(edit: Edit) -> bool:
    return bool(edit.new)


RENAMES = unknown(
    "nameOverride fullnameOverride namespaceOverride selectorLabelsOverride",
    "This can rename the chart's objects, and Helm deletes those under the old names.",
)
EXTRA_OBJECTS = unknown("extraObjects extraManifests", "These objects are yours, and no rule knows what they do.")
CHANGES_SCRAPING = "This changes what Prometheus scrapes."

METADATA = harmless("metadata", "No pod changes.")
