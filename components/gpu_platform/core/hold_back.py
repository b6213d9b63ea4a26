"""`holdBack`: values of ours that a release does without, so that an adopted install stays as it was."""

from collections.abc import Sequence

from gpu_platform.core.validation import key_path, within
from gpu_platform.core.values import KeyPath, Values, flatten, merge, nest


def is_held_back(path: KeyPath, entries: Sequence[str]) -> bool:
    return any(within(key_path(path), entry) for entry in entries)


def split(values: Values, entries: Sequence[str]) -> tuple[Values, Values]:
    """The values that remain, and those that are held back, each with their pins."""
    if not entries:
        return values, Values()
    kept, held = Values(), Values()
    kept.links = values.links
    for path, leaf in flatten(values.tree):
        side = held if is_held_back(path, entries) else kept
        side.tree = merge(side.tree, nest(path, leaf))
    for pin in values.pins:
        side = held if is_held_back(pin.path, entries) else kept
        side.pins.append(pin)
    return kept, held
