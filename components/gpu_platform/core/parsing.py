"""Bytes into text, and text into data within limits. A file may come from anyone."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import yaml
from pydantic_core import from_json

MAX_DEPTH = 100
_TOO_DEEP = f"it nests deeper than the limit of {MAX_DEPTH} levels"
_LARGE = 2**22
_CONTAINERS = {dict, list}
_SPACE = re.compile(r"\s*")


class UnreadableError(Exception):
    """A file cannot be read. The message never quotes it, as it may hold a secret."""


def decode(content: bytes) -> str:
    """UTF-8, with or without a BOM, or the UTF-16 that PowerShell's `>` writes."""
    return content.decode(json.detect_encoding(content), errors="replace")


def line_of(problem: Exception) -> str:
    """Such as ` (line 3)`. The parser's own message quotes the line, which may hold a secret."""
    mark = getattr(problem, "problem_mark", None)
    return f" (line {mark.line + 1})" if mark else ""


class Parser:
    """Its limits hold for all that it is given, together. Past one, it raises UnreadableError."""

    def __init__(self, max_values: int = 1_000_000, max_aliased: int = 100_000) -> None:
        self._max_values, self._max_aliased = max_values, max_aliased
        self._values = self._aliased = 0
        self._uncounted: list[bytes] = []
        """JSON that is too short to reach the limit, as each value takes at least two bytes."""
        self._uncounted_bytes = 0

    def json_documents(self, content: bytes, read_large: Callable[[bytes], Any] = from_json) -> list[Any]:
        """Several may follow each other, as `>>` leaves them.

        `read_large` is quicker, and has its own limit on depth. It raises ValueError for what it cannot read.
        """
        self._uncounted.append(content)
        self._uncounted_bytes += len(content)
        self._count(0)  # This checks the limit, before the values take any memory.
        if len(content) > _LARGE:
            with suppress(ValueError):
                return [read_large(content)]
        text, documents, decoder, position = decode(content), [], json.JSONDecoder(), 0
        try:
            while (space := _SPACE.match(text, position)) and space.end() < len(text):
                document, position = decoder.raw_decode(text, space.end())
                documents.append(document)
        except RecursionError:
            raise UnreadableError(_TOO_DEEP) from None
        return within_depth(documents)

    def yaml_document(self, text: str | bytes, loader: Any = yaml.CSafeLoader) -> Any:
        self._measure(text)
        return within_depth([yaml.load(text, loader)])[0]

    def yaml_documents(self, text: str, loader: Any) -> list[Any]:
        self._measure(text)
        return within_depth(list(yaml.load_all(text, loader)))

    def _measure(self, text: str | bytes) -> None:
        """PyYAML's loaders have no limits, and deep nesting crashes them. So its parser's events are counted first."""
        sizes: dict[str, int] = {}
        unfinished: list[tuple[str, int]] = []
        for event in _events(text):
            if isinstance(event, yaml.ScalarEvent):
                size = sizes[event.anchor or ""] = 1 + len(event.value) // 100
                self._count(size)
            elif isinstance(event, yaml.AliasEvent):
                self._count_alias(sizes.get(str(event.anchor)), event.start_mark)
            elif isinstance(event, yaml.CollectionStartEvent):
                unfinished.append((event.anchor or "", self._values))
                self._count(1)
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, before = unfinished.pop()
                sizes[anchor] = self._values - before
            if len(unfinished) > MAX_DEPTH:
                raise UnreadableError(_TOO_DEEP)

    def _count_alias(self, size: int | None, mark: Any) -> None:
        if size is None:
            cause = "an anchor contains itself, or a `*` starts an alias that names no finished anchor"
            raise UnreadableError(f"{cause} (line {mark.line + 1})")
        self._aliased += size
        if self._aliased > self._max_aliased:
            raise UnreadableError(f"its YAML aliases stand for more than the limit of {self._max_aliased:,} values")
        self._count(size)

    def _count(self, values: int) -> None:
        self._values += values
        if self._values + self._uncounted_bytes // 2 > self._max_values:
            self._values += sum(content.count(mark) for content in self._uncounted for mark in b",[{")
            self._uncounted, self._uncounted_bytes = [], 0
        if self._values > self._max_values:
            raise UnreadableError(f"it goes past the limit of {self._max_values:,} values")


def _events(text: str | bytes) -> Iterator[yaml.Event]:
    try:
        yield from yaml.parse(text, yaml.CSafeLoader)
    except yaml.MarkedYAMLError as problem:
        if "nesting depth" in str(problem.problem):  # It looks ahead, so it may meet its own limit first.
            raise UnreadableError(_TOO_DEEP) from None
        raise


def within_depth(documents: list[Any]) -> list[Any]:
    """The documents, unless one nests too deeply for code that recurses."""
    level: list[Any] = [documents]
    for _ in range(MAX_DEPTH + 1):
        contents = chain.from_iterable(item.values() if type(item) is dict else item for item in level)
        level = [item for item in contents if type(item) in _CONTAINERS]
    if level:
        raise UnreadableError(_TOO_DEEP)
    return documents
