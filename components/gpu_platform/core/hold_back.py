"""`holdBack`: values of ours that a release does without, so that an adopted install stays as it was."""

from collections.abc import Sequence

from gpu_platform.core.validation import key_path, within
from gpu_platform.core.values import KeyPath, Values, flatten, unflatten


def is_held_back(path: KeyPath, entries: Sequence[str]) -> bool:
    return any(within(key_path(path), entry) for entry in entries)


def split(values: Values, entries: Sequence[str]) -> tuple[Values, Values]:
    """The values that remain, and those that are held back, each with their pins."""
    if not entries:
        return values, Values()
    kept, held = Values(), Values()
    kept.links = values.links
    kept.tree = unflatten((path, leaf) for path, leaf in flatten(values.tree) if not is_held_back(path, entries))
    held.tree = unflatten((path, leaf) for path, leaf in flatten(values.tree) if is_held_back(path, entries))
    for pin in values.pins:
        (held if is_held_back(pin.path, entries) else kept).pins.append(pin)
    return kept, held
