"""Building a chart's values from settings, and merging the user's raw values over them."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gpu_platform.core.leaves import copy_tree, is_opaque

KeyPath = tuple[str, ...]
Location = Sequence[str | int]
"""A path that may also lead into lists."""
ABSENT = object()
"""The default for `dig`, where a null must be told from no value."""


@dataclass(frozen=True)
class Pin:
    """A value that a typed setting decides, so that raw values may not contradict it."""

    path: KeyPath
    value: Any
    setting: str


@dataclass(frozen=True)
class Link:
    """A value that says what a setting says, so that `adopt` can read the setting back from a live release."""

    setting: str
    path: str
    read: Callable[[Any], Any] | None
    """From the value to the setting, if they are not written alike."""

    def setting_in(self, values: Mapping[str, Any]) -> Any:
        value = dig(values, self.path)
        return self.read(value) if self.read and value is not None else value


@dataclass(eq=False)
class Values:
    """The values we give a chart. Paths are dotted; None leaves a value to the chart."""

    tree: dict[str, Any] = field(default_factory=dict)
    pins: list[Pin] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)

    def set(self, path: str, value: Any, *, by: str | None = None) -> None:
        """Set a value. `by` names the setting that decides it; without one, raw values may change it."""
        if value is None or (isinstance(value, Mapping) and not value):
            return
        self.tree = merge(self.tree, nest(path, value))
        if by:
            self.pins += [Pin(leaf_path, leaf, by) for leaf_path, leaf in flatten(value, tuple(path.split(".")))]

    def link(
        self, path: str, value: Any, *, to: str, read: Callable[[Any], Any] | None = None, pin: bool = True
    ) -> None:
        """`set`, and the way back to the setting `to`. Call it while the setting is unset too, with None."""
        self.set(path, value, by=to if pin else None)
        self.links.append(Link(to, path, read))

    def link_env(self, path: str, name: str, value: Any, *, to: str) -> None:
        """`link`, for one variable."""
        self.env(path, by=to, **{name: value})
        self.links.append(Link(to, f"{path}.env", lambda entries: _by_name(entries).get(name)))

    def copy(self) -> "Values":
        return Values(copy_tree(self.tree), [*self.pins], [*self.links])

    def where(self, keeps: Callable[[KeyPath], bool]) -> "Values":
        """Only the values and pins at some paths."""
        tree = unflatten((path, leaf) for path, leaf in flatten(self.tree) if keeps(path))
        return Values(tree, [pin for pin in self.pins if keeps(pin.path)], self.links)

    def env(self, path: str, *, by: str | None = None, **variables: Any) -> None:
        """Add variables to the `env` list under `path`."""
        entries = [{"name": name, "value": value} for name, value in variables.items() if value is not None]
        self.set(f"{path}.env", entries or None, by=by)

    def contradicted_by(self, raw: Mapping[str, Any]) -> list[Pin]:
        return self.missing_from(merge(self.tree, raw))

    def missing_from(self, tree: Mapping[str, Any]) -> list[Pin]:
        return [pin for pin in self.pins if not _holds(pin.value, dig(tree, pin.path, ABSENT))]


def merge(base: Any, over: Any, key: str = "") -> Any:
    """A copy of `base` with `over` on top: maps merge, `env` lists merge by name, and all else, null too, replaces."""
    if isinstance(base, Mapping) and isinstance(over, Mapping):
        kept = {name: copy_tree(value) for name, value in base.items()}
        return kept | {name: merge(base.get(name), value, name) for name, value in over.items()}
    if key == "env" and over and _named_entries(base) and _named_entries(over):
        return list({entry["name"]: copy_tree(entry) for entry in [*base, *over]}.values())
    return copy_tree(over)


def dig(tree: Any, path: str | KeyPath, default: Any = None) -> Any:
    """The value at a dotted path, or `default` if the path ends early."""
    for key in path.split(".") if isinstance(path, str) else path:
        if not isinstance(tree, Mapping) or key not in tree:
            return default
        tree = tree[key]
    return tree


def env_of(tree: Any, path: str) -> dict[str, Any]:
    """The `env` list under `path`, by name."""
    return _by_name(dig(tree, f"{path}.env"))


def _by_name(entries: Any) -> dict[str, Any]:
    return {entry["name"]: entry.get("value") for entry in entries} if _named_entries(entries) else {}


def hashed_name(prefix: str, content: Any) -> str:
    """A name that changes with its content. Pods read a ConfigMap once, so only a new name restarts them."""
    return f"{prefix}-{hashlib.sha256(repr(content).encode()).hexdigest()[:10]}"


def nest(path: str | KeyPath, value: Any) -> Any:
    """The tree in which `dig` finds the value at that path."""
    for key in reversed(path.split(".") if isinstance(path, str) else path):
        value = {key: value}
    return value


def flatten(tree: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """Each leaf with its path. Lists and empty maps are leaves."""
    if isinstance(tree, Mapping) and (tree or not path):
        for key, value in tree.items():
            yield from flatten(value, (*path, key))
    else:
        yield path, tree


def walk(tree: Any, location: Location = ()) -> Iterator[tuple[Location, Any]]:
    """Everything in nested maps and lists, each map or list before what it holds."""
    yield location, tree
    if isinstance(tree, Mapping):
        for key, child in tree.items():
            yield from walk(child, (*location, str(key)))
    elif isinstance(tree, list | tuple):
        for place, child in enumerate(tree):
            yield from walk(child, (*location, place))


def within(key: str, outer: str) -> bool:
    return key == outer or key.startswith((f"{outer}.", f"{outer}["))


def key_path(location: Location) -> str:
    """A location as `pulumi config set --path` writes it."""
    parts = (
        f".{part}" if isinstance(part, str) and re.fullmatch(r'[^.["\]\n]+', part) else f"[{json.dumps(part)}]"
        for part in location
    )
    return "".join(parts).removeprefix(".")


def unflatten(leaves: Iterable[tuple[KeyPath, Any]]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for path, leaf in leaves:
        tree = merge(tree, nest(path, leaf))
    return tree


def _named_entries(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(dig(entry, "name"), str) for entry in value)


def _holds(ours: Any, merged: Any) -> bool:
    """Whether our value survived the merge. A raw list may add to ours."""
    if isinstance(ours, list):
        return isinstance(merged, list) and all(item in merged for item in ours)
    return ours is merged or (not is_opaque(ours) and not is_opaque(merged) and ours == merged)
