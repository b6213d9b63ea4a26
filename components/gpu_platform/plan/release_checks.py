"""What can be wrong with any release."""

from collections.abc import Iterable, Iterator
from typing import Any

import yaml

from gpu_platform.core.fields import Model
from gpu_platform.core.findings import Finding, error, errors, warning
from gpu_platform.core.leaves import is_opaque, printable
from gpu_platform.core.steps import Release, is_held_back
from gpu_platform.core.validation import independent_of
from gpu_platform.core.values import dig, flatten, key_path
from gpu_platform.plan.raw_values import check_values
from gpu_platform.plan.settings import PlatformSettings
from gpu_platform.plan.source_checks import check_images


def check_release(release: Release, settings: PlatformSettings) -> Iterator[Finding]:
    if release.source.path and not release.source.path.exists():
        version = f"{release.section}.version"
        fix = f"Run `gpu-platform mirror --vendor` to download it, or change `{version}`."
        yield error("chart-missing", "charts.directory", f"{release.source.chart} does not exist.", fix, version)
    yield from _held_back(release, settings)
    raw = [*check_values(release)]
    yield from raw
    yield from check_images(release, settings)
    yield from independent_of(errors(raw), _contradictions(release))


def name_clashes(releases: Iterable[Release]) -> Iterator[Finding]:
    owners: dict[str, str] = {}
    for each in releases:
        name = f"{each.namespace}/{each.name}"
        if (owner := owners.setdefault(name, each.section)) != each.section:
            key, cause = f"{each.section}.releaseName", f"`{owner}` is the release {name} too."
            yield error("setting-conflict", key, cause, "Give each its own name.", f"{owner}.releaseName")


def _contradictions(release: Release) -> Iterator[Finding]:
    for pin in release.ours.contradicted_by(release.raw):
        ours = dig(release.ours.tree, pin.path)
        wanted = yaml.safe_dump(printable(ours), default_flow_style=True, width=999).splitlines()[0]
        key = key_path([*release.section.split("."), "values", *pin.path])
        cause = f"this contradicts `{pin.setting}`, which {'sets it' if is_opaque(ours) else f'needs {wanted} here'}."
        fix = f"Remove it from `{release.section}.values`, and say what you want with `{pin.setting}`."
        yield error("values-clash", key, cause, fix, pin.setting)


def _held_back(release: Release, settings: PlatformSettings) -> Iterator[Finding]:
    """Entries that hold nothing back, and settings that an entry robs of their effect."""
    key = f"{release.section}.holdBack"
    for entry in release.hold_back:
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
