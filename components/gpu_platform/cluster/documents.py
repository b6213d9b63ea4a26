"""Parsing the JSON and YAML files of a snapshot, which may come from anyone, within limits."""

import codecs
import gc
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import yaml

MAX_DEPTH = 100
MAX_VALUES = 60_000_000
MAX_ALIASED_VALUES = 5_000_000

_CHUNK = 2**22
_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_SPACE = re.compile(r"\s*")
_WORDS = {"": None, "~": None, "null": None, "true": True, "True": True, "false": False, "False": False}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?")
_TOO_DEEP = f"it nests deeper than the limit of {MAX_DEPTH} levels"


class BrokenError(Exception):
    """A file cannot be read. The message never quotes it, as it may hold a secret."""


@contextmanager
def collector_paused() -> Iterator[None]:
    """While parsing, Python's garbage collector would walk the new objects again and again, and find no cycle."""
    if collecting := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def as_utf8(content: bytes) -> bytes:
    """Without a BOM. PowerShell's `>` writes UTF-16."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace").encode()
    return content.removeprefix(codecs.BOM_UTF8)


class Parser:
    """Counts values over all the files of one snapshot, since it is they that take the memory."""

    def __init__(self) -> None:
        self._values = self._aliased = 0

    def checked_json(self, content: bytes) -> str:
        """Text that is safe to give to `parse_json`. This scans at the speed of C, far quicker than parsing."""
        structure, start = [], 0
        while start < len(content):
            end = start + _CHUNK
            chunk = content[start:end]
            if b"\\" in chunk:
                chunk = re.sub(rb"(?s)\\.", b"", chunk)
                end += chunk.endswith(b"\\")  # What it escapes is the first byte of the next chunk.
            structure.append(chunk.translate(_AS_BRACKETS, _NOT_STRUCTURE).replace(b'""', b""))
            self._count(chunk.count(b",") + structure[-1].count(b"["))
            start = end
        brackets = re.sub(rb'"[^"]*"', b"", b"".join(structure))
        for _ in range(MAX_DEPTH):
            brackets = brackets.replace(b"[]", b"")
        if b"[]" in brackets or len(brackets) > MAX_DEPTH:
            raise BrokenError(_TOO_DEEP)
        return content.decode(errors="replace")

    def parse_yaml(self, content: bytes) -> list[Any]:
        """Builds straight from the parser's events: PyYAML's loaders keep a node for each value, and have no limits."""
        events = yaml.parse(content, yaml.CSafeLoader)
        try:
            starts = (event for event in events if isinstance(event, yaml.DocumentStartEvent))
            return [self._build(next(events), events, {}, 0) for _ in starts]
        except yaml.YAMLError as problem:
            mark = getattr(problem, "problem_mark", None)
            raise BrokenError(f"it is not valid YAML{f' (line {mark.line + 1})' if mark else ''}") from None

    def _build(self, event: Any, events: Iterator[Any], anchors: dict[str, tuple[Any, int]], depth: int) -> Any:
        before = self._values
        self._count(1)
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event.value) if event.implicit[0] else event.value
        elif isinstance(event, yaml.AliasEvent):
            return self._alias(anchors.get(event.anchor or ""))
        elif depth >= MAX_DEPTH:
            raise BrokenError(_TOO_DEEP)
        else:
            value = []
            while not isinstance(child := next(events), yaml.CollectionEndEvent):
                value.append(self._build(child, events, anchors, depth + 1))
            if isinstance(event, yaml.MappingStartEvent):
                value = _mapping(value)
        if event.anchor:
            anchors[event.anchor] = value, self._values - before
        return value

    def _alias(self, anchored: tuple[Any, int] | None) -> Any:
        if anchored is None:
            raise BrokenError("it has a YAML alias that names no finished anchor")
        value, size = anchored
        self._count(size)
        self._aliased += size
        if self._aliased > MAX_ALIASED_VALUES:
            raise BrokenError(f"its YAML aliases stand for more than the limit of {MAX_ALIASED_VALUES:,} values")
        return value

    def _count(self, values: int) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            raise BrokenError(f"it takes the snapshot past the limit of {MAX_VALUES:,} values")


def parse_json(text: str) -> list[Any]:
    """Several documents may follow each other, as `>>` leaves them."""
    documents, decoder, position = [], json.JSONDecoder(), 0
    try:
        while (space := _SPACE.match(text, position)) and space.end() < len(text):
            document, position = decoder.raw_decode(text, space.end())
            documents.append(document)
    except ValueError as problem:
        line = f" (line {problem.lineno})" if isinstance(problem, json.JSONDecodeError) else ""
        raise BrokenError(f"it is not valid JSON{line}") from None
    except RecursionError:
        raise BrokenError(_TOO_DEEP) from None
    return documents


def _scalar(text: str) -> Any:
    """Timestamps stay text, as they are in JSON."""
    if text in _WORDS:
        return _WORDS[text]
    return json.loads(text) if _NUMBER.fullmatch(text) else text


def _mapping(flat: list[Any]) -> dict[str, Any]:
    if any(isinstance(key, dict | list) for key in flat[::2]):
        raise BrokenError("it has a YAML key that is not text")
    mapping = dict(zip(map(str, flat[::2]), flat[1::2], strict=True))
    merged = mapping.pop("<<", ())
    for base in merged if isinstance(merged, list) else [merged]:
        if isinstance(base, dict):
            mapping |= {key: value for key, value in base.items() if key not in mapping}
    return mapping
