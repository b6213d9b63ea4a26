"""A chart's index: the keys it reads, their types, and where it names images."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from gpu_platform.core.charts import version_numbers

FOLDER = Path(__file__).with_name("indexes")

ANY_KEY = "*"
"""Stands for every other key of a free-form map."""
ITEM = "[]"
"""Stands for each item of a list."""
PARTIAL = "partial"
"""Marks a map that has more keys than we could find."""
STRICT = "strict"
"""Marks types that the chart's schema enforces, so that Helm itself would refuse any other."""
CLOSED = "closed"
"""Marks a map in which that schema refuses any other key."""


@dataclass
class Shape:
    """What may stand at one key. With no types and no keys, anything may."""

    types: set[str] = field(default_factory=set)
    """Of `bool`, `number`, `string`, `numeral` (text that is a number), `list` and `map`."""
    marks: set[str] = field(default_factory=set)
    choices: set[str] = field(default_factory=set)
    keys: dict[str, "Shape"] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return [key for key in self.keys if key not in (ANY_KEY, ITEM)]

    def grow(self, path: Iterable[str]) -> "Shape":
        """The shape at a path, added if it is new."""
        shape = self
        for key in path:
            shape = shape.keys.setdefault(key, Shape())
        return shape

    def walk(self, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], "Shape"]]:
        yield path, self
        for key, child in list(self.keys.items()):
            yield from child.walk((*path, key))

    def to_json(self) -> Any:
        """A leaf is a line of words. A map holds its own words under the empty key."""
        choices = (f"={choice}" for choice in sorted(self.choices))
        words = " ".join([*sorted(self.types), *sorted(self.marks), *choices])
        return {"": words} | {key: self.keys[key].to_json() for key in sorted(self.keys)} if self.keys else words

    @classmethod
    def from_json(cls, data: Any) -> "Shape":
        keys = {} if isinstance(data, str) else {key: cls.from_json(child) for key, child in data.items() if key}
        words = set((data if isinstance(data, str) else data[""]).split())
        marks, choices = words & {PARTIAL, STRICT, CLOSED}, {word for word in words if word[0] == "="}
        return cls(words - marks - choices, marks, {choice[1:] for choice in choices}, keys)


@dataclass(frozen=True)
class ImageSlot:
    """A map in a chart's values that names an image."""

    defaults: dict[str, Any]
    """Its registry, repository, tag and the like."""
    app_version: str
    """Of the chart or subchart that it belongs to. The usual default for the tag."""
    switches: dict[str, bool]
    """The keys that must all be true for the image to be used, with their defaults."""


@dataclass(frozen=True)
class Index:
    keys: Shape
    images: dict[str, ImageSlot]
    """By dotted path."""

    def dumps(self) -> str:
        images = {path: asdict(slot) for path, slot in sorted(self.images.items())}
        return json.dumps({"images": images, "keys": self.keys.to_json()}, indent="\t") + "\n"


def index_for(chart: str, version: str | None, source: str) -> Index | None:
    """The shipped index of a version, else that of the chart itself if `source` is a readable one on disk."""
    if found := shipped(chart, version):
        return found
    path = Path(source)
    is_at_hand = source.startswith(("/", "./")) and path.exists()
    return _read(path.absolute(), path.stat().st_mtime_ns) if is_at_hand else None


@cache
def _read(path: Path, modified: int) -> Index | None:
    from gpu_platform.plan.indexing import reader

    try:
        return reader.index_of(reader.open_chart(path))
    except reader.UnreadableChartError:
        return None


@cache
def shipped(chart: str, version: str | None) -> Index | None:
    if version not in shipped_versions(chart):
        return None
    data = json.loads((FOLDER / f"{chart}-{version}.json").read_bytes())
    return Index(Shape.from_json(data["keys"]), {path: ImageSlot(**slot) for path, slot in data["images"].items()})


def shipped_versions(chart: str) -> list[str]:
    return sorted(path.stem.removeprefix(f"{chart}-") for path in FOLDER.glob(f"{chart}-*.json"))


def sibling(chart: str, version: str | None) -> Index | None:
    """The index of another patch of the same release, whose images have the same names."""
    line = version_numbers(version or "")[:2]
    return next(
        (shipped(chart, known) for known in shipped_versions(chart) if version_numbers(known)[:2] == line), None
    )


def type_of(value: object) -> str:
    names = {bool: "bool", int: "number", float: "number", list: "list", tuple: "list", dict: "map"}
    return next((name for kind, name in names.items() if isinstance(value, kind)), "string")
