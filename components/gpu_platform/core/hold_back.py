"""`holdBack`: values of ours that a release does without, so that an adopted install stays as it was."""

from collections.abc import Iterator, Sequence
from typing import Any

from gpu_platform.core.fields import Model
from gpu_platform.core.findings import Finding, warning
from gpu_platform.core.steps import Release
from gpu_platform.core.validation import key_path, within
from gpu_platform.core.values import Path, Values, flatten, unflatten
from gpu_platform.plan.settings import PlatformSettings


def is_held_back(path: Path, entries: Sequence[str]) -> bool:
    return any(within(key_path(path), entry) for entry in entries)


def split(values: Values, entries: Sequence[str]) -> tuple[Values, Values]:
    """The values that remain, and those that are held back, each with their pins."""
    if not entries:
        return values, Values()
    kept, held = Values(), Values()
    kept.tree = unflatten((path, leaf) for path, leaf in flatten(values.tree) if not is_held_back(path, entries))
    held.tree = unflatten((path, leaf) for path, leaf in flatten(values.tree) if is_held_back(path, entries))
    for pin in values.pins:
        (held if is_held_back(pin.path, entries) else kept).pins.append(pin)
    return kept, held


def check(release: Release, settings: PlatformSettings) -> Iterator[Finding]:
    """Entries that hold nothing back, and settings that an entry robs of their effect."""
    key = f"{release.section}.holdBack"
    for entry in settings.section(release.section).hold_back:
        if not any(is_held_back(path, [entry]) for path, _ in flatten(release.held_back.tree)):
            yield warning("setting-unused", key, f"these settings give `{entry}` no value.", "Remove that line.")
    for pin in release.held_back.missing_from(release.values):
        if _is_given(settings, pin.setting):
            cause = f"it does not reach `{key_path(pin.path)}`, which is held back."
            yield warning("setting-held-back", pin.setting, cause, f"To apply it, remove that line from `{key}`.", key)


def _is_given(model: Any, key: str) -> bool:
    for part in key.split("."):
        given = model.model_fields_set if isinstance(model, Model) else ()
        name = next((name for name in given if model.key_of(name) == part), None)
        if name is None:
            return False
        model = getattr(model, name)
    return not isinstance(model, Model)
