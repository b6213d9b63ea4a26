"""Counts and lists, as messages write them."""

from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def some(items: Iterable[object], most: int = 3) -> str:
    """`a, b, c and 197 more`."""
    unique = list(dict.fromkeys(map(str, items)))
    return ", ".join(unique[:most]) + (f" and {len(unique) - most} more" if len(unique) > most else "")


def amounts(counts: Iterable[tuple[str, int]]) -> str:
    """`2 x 1g.10gb, 1 x 3g.40gb`."""
    return ", ".join(f"{count} x {name}" for name, count in counts) or "nothing"
