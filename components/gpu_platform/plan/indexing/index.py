"""A chart's index: the keys it reads, their types, and where it names images."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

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


def type_of(value: object) -> str:
    names = {bool: "bool", int: "number", float: "number", list: "list", tuple: "list", dict: "map"}
    return next((name for kind, name in names.items() if isinstance(value, kind)), "string")
