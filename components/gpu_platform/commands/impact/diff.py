"""Comparing two trees of inputs, parts of which may be secret or not yet known."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from gpu_platform.cluster.redact import redact
from gpu_platform.core.impact import PLACEHOLDERS, UNKNOWN, Edit, Side
from gpu_platform.core.leaves import SECRET, leaves_of, printable
from gpu_platform.core.secrets import mark_credentials
from gpu_platform.core.values import ABSENT, KeyPath, dig, nest


def edits(before: Side, after: Side, reported: Collection[KeyPath] = ()) -> Iterator[Edit]:
    """Every secret reads the same, so one counts as changed only where the provider `reported` a difference."""
    for path in _differing(before.values, after.values, (), reported):
        yield Edit(path, before, after)


def _differing(old: Any, new: Any, path: KeyPath, reported: Collection[KeyPath]) -> Iterator[KeyPath]:
    if all(side is ABSENT or isinstance(side, Mapping) for side in (old, new)):
        old, new = ({} if side is ABSENT else side for side in (old, new))
        for key in {**old, **new}:
            yield from _differing(old.get(key, ABSENT), new.get(key, ABSENT), (*path, key), reported)
        return
    is_reported = any(path[: len(other)] == other[: len(path)] for other in reported)
    may_differ = PLACEHOLDERS if is_reported else (UNKNOWN,)
    if old != new or any(leaf in may_differ for leaf in leaves_of(new)):
        yield path


def shown(path: KeyPath, value: Any) -> Any:
    """The value at a path, without the credentials that nobody marked as secret."""
    marked = printable(mark_credentials(nest(("inputs", *path), value)))
    return dig(redact({"kind": "Inputs", "metadata": {}, **marked}), ("inputs", *path), SECRET)


def format_path(path: KeyPath) -> str:
    """As Pulumi writes it: `values.podLabels["example.com/team"]`."""
    parts = (f".{key}" if re.fullmatch(r"[\w-]+", str(key)) else f"[{json.dumps(key)}]" for key in path)
    return "".join(parts).removeprefix(".")


def parse_path(text: str) -> KeyPath:
    """The keys in a path of Pulumi's, up to the first list index."""
    keys = []
    for quoted, index, plain in re.findall(r'\["((?:[^"\\]|\\.)*)"\]|\[(\d+)\]|([^.\[]+)', text):
        if index:
            break
        keys.append(plain or re.sub(r"\\(.)", r"\1", quoted))
    return tuple(keys)
