"""Comparing two trees of inputs, parts of which may be secret or not yet known."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from gpu_platform.cluster.redact import redact
from gpu_platform.core.leaves import SECRET, printable
from gpu_platform.core.secrets import mark_credentials
from gpu_platform.core.values import Path, dig, nest

UNKNOWN = "[unknown]"
_PLACEHOLDERS = (SECRET, UNKNOWN, "[generated]")
_ABSENT = object()


@dataclass(frozen=True)
class Side:
    """A resource's values before or after a change."""

    values: Any
    version: str | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """What we know of the chart's own values, by dotted path."""

    def get(self, path: str | Path, otherwise: Any = None) -> Any:
        """The value in force."""
        dotted = path if isinstance(path, str) else ".".join(path)
        return dig(self.values, path, self.defaults.get(dotted, otherwise))


@dataclass(frozen=True)
class Edit:
    """One leaf that differs. The empty path is the whole tree."""

    path: Path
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
        return self.old in _PLACEHOLDERS or self.new in _PLACEHOLDERS

    @property
    def is_idle(self) -> bool:
        """Whether it only spells out a default, or stops doing so."""
        old, new = (side.get(self.path, _ABSENT) for side in (self.before, self.after))
        return bool(old == new) and not _holds(new, _PLACEHOLDERS)


def edits(before: Side, after: Side, reported: Collection[Path] = ()) -> Iterator[Edit]:
    """Every secret reads the same, so one counts as changed only where the provider `reported` a difference."""
    for path in _differing(before.values, after.values, (), reported):
        yield Edit(path, before, after)


def _differing(old: Any, new: Any, path: Path, reported: Collection[Path]) -> Iterator[Path]:
    if all(side is _ABSENT or isinstance(side, Mapping) for side in (old, new)):
        old, new = ({} if side is _ABSENT else side for side in (old, new))
        for key in {**old, **new}:
            yield from _differing(old.get(key, _ABSENT), new.get(key, _ABSENT), (*path, key), reported)
        return
    is_reported = any(path[: len(other)] == other[: len(path)] for other in reported)
    if old != new or _holds(new, _PLACEHOLDERS if is_reported else (UNKNOWN,)):
        yield path


def _holds(tree: Any, words: Collection[str]) -> bool:
    if isinstance(tree, Mapping | list):
        return any(_holds(item, words) for item in (tree.values() if isinstance(tree, Mapping) else tree))
    return tree in words


def shown(path: Path, value: Any) -> Any:
    """The value at a path, without the credentials that nobody marked as secret."""
    marked = printable(mark_credentials(nest(("inputs", *path), value)))
    return dig(redact({"kind": "Inputs", "metadata": {}, **marked}), ("inputs", *path), SECRET)


def format_path(path: Path) -> str:
    """As Pulumi writes it: `values.podLabels["example.com/team"]`."""
    parts = (f".{key}" if re.fullmatch(r"[\w-]+", str(key)) else f"[{json.dumps(key)}]" for key in path)
    return "".join(parts).removeprefix(".")


def parse_path(text: str) -> Path:
    """The keys in a path of Pulumi's, up to the first list index."""
    keys = []
    for quoted, index, plain in re.findall(r'\["((?:[^"\\]|\\.)*)"\]|\[(\d+)\]|([^.\[]+)', text):
        if index:
            break
        keys.append(plain or re.sub(r"\\(.)", r"\1", quoted))
    return tuple(keys)
