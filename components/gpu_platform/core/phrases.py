"""Counts and lists, as messages write them."""

from collections.abc import Iterable, Mapping, Sequence


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def some(items: Iterable[object], most: int = 3) -> str:
    """`a, b, c and 197 more`."""
    unique = list(dict.fromkeys(map(str, items)))
    return ", ".join(unique[:most]) + (f" and {len(unique) - most} more" if len(unique) > most else "")


def amounts(counts: Iterable[tuple[str, int]]) -> str:
    """`2 x 1g.10gb, 1 x 3g.40gb`."""
    return ", ".join(f"{count} x {name}" for name, count in counts) or "nothing"


def assignments(labels: Mapping[str, str], between: str = " ") -> str:
    """Labels as kubectl takes them."""
    return between.join(f"{key}={value}" for key, value in labels.items())


def columns(rows: Sequence[Sequence[str | int]]) -> str:
    """A table whose first row is its heads. Numbers line up on the right."""
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    sides = [">" if isinstance(cell, int) else "<" for cell in rows[-1]]
    cells = ((f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=True)) for row in rows)
    return "\n".join("  ".join(row).rstrip() for row in cells)
