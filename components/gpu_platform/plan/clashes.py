"""Raw values that contradict a setting, and the line that says the same as a setting."""

from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from typing import Any, Literal, get_args, get_origin

import yaml

from gpu_platform.core.findings import Finding, error
from gpu_platform.core.leaves import Generated, is_opaque, leaves_of, printable
from gpu_platform.core.secrets import mark_live, set_command
from gpu_platform.core.shapes import alternatives, as_data, type_at
from gpu_platform.core.steps import Release
from gpu_platform.core.validation import validate
from gpu_platform.core.values import Pin, dig, key_path, merge, nest
from gpu_platform.plan.settings import PlatformSettings

Replan = Callable[[PlatformSettings], Mapping[str, Release]]
"""The releases that other settings would give."""


def clashes(release: Release, settings: PlatformSettings, replan: Replan) -> Iterator[Finding]:
    for pin in release.ours.contradicted_by(release.raw):
        ours = dig(release.ours.tree, pin.path)
        key = key_path([*release.section.split("."), "values", *pin.path])
        needs = "sets it" if is_opaque(ours) else f"needs {_inline(printable(ours))} here"
        fix = f"Remove it from `{release.section}.values`. {_instead(pin, release, settings, replan)}."
        if (
            isinstance(ours, list)
            and not any(map(is_opaque, leaves_of(ours)))
            and isinstance(dig(release.raw, pin.path), list)
        ):
            fix = "A raw list replaces ours, so add our entries to it."
        yield error("values-clash", key, f"this contradicts `{pin.setting}`, which {needs}.", fix, pin.setting)


def _instead(pin: Pin, release: Release, settings: PlatformSettings, replan: Replan) -> str:
    """A value is only offered once a plan with it is seen to agree with the raw values."""

    def settles(value: Any) -> bool:
        data = merge(as_data(settings, PlatformSettings), nest(pin.setting, value))
        changed, invalid = validate(PlatformSettings, data, by_name=False)
        other = None if invalid else replan(changed).get(release.id)
        return other is not None and all(each.path != pin.path for each in other.ours.contradicted_by(release.raw))

    given = dig(mark_live(release.raw), pin.path)
    if is_opaque(given) and is_opaque(pin.value) and not isinstance(pin.value, Generated):
        return f"To use that secret, run `{set_command(pin.setting)}`"
    for value in _candidates(pin, release):
        if not any(map(is_opaque, leaves_of([given, value]))) and settles(value):
            return f"To keep its effect, write {_line(pin.setting, value)}"
    if isinstance(pin.value, Generated):
        return f"Or, to use your own in place of ours, add `{key_path(pin.path)}` to `{release.section}.holdBack`"
    return f"Then say what you want with `{pin.setting}`"


def _candidates(pin: Pin, release: Release) -> Iterator[Any]:
    """Each choice that the setting has. Or else the raw value, as the setting would say it."""
    options = alternatives(reduce(type_at, pin.setting.split("."), PlatformSettings))
    choices = [choice for option in options if get_origin(option) is Literal for choice in get_args(option)]
    yield from choices or ([True, False] if options == [bool] else [])
    yield dig(release.raw, pin.path)
    yield from (link.setting_in(release.values) for link in release.ours.links if link.setting == pin.setting)


def _line(setting: str, value: Any) -> str:
    section, _, rest = setting.partition(".")
    line = _inline(nest(rest or section, value)).removeprefix("{").removesuffix("}")
    return f"`{line}` under `gpu-platform:{section}`" if rest else f"`gpu-platform:{line}`"


def _inline(value: Any) -> str:
    return yaml.safe_dump(value, default_flow_style=True, width=999).splitlines()[0]
