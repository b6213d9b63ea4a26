"""A component's arguments, and where each stands in the settings of a whole platform."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import pulumi
from pydantic import ConfigDict, Field

from gpu_platform.core.distributions import DistributionName
from gpu_platform.core.fields import Model, Plain, Toleration
from gpu_platform.core.findings import Finding, error
from gpu_platform.core.settings import ChartSources, DriftPattern, ImageSettings
from gpu_platform.core.shapes import alternatives, as_data, model_of, type_at
from gpu_platform.core.validation import validate
from gpu_platform.core.values import merge, nest
from gpu_platform.plan.settings import PlatformSettings

_PLATFORM_KEYS = {PlatformSettings.key_of(name) for name in PlatformSettings.model_fields}


@dataclass(frozen=True)
class At:
    """Annotates an argument that has another key in a platform's settings."""

    key: str


class Args(Model):
    """An argument is a key of the component's own section, a top-level key, or another component."""

    model_config = ConfigDict(arbitrary_types_allowed=True)
    section: ClassVar[str]

    adopt: Plain[dict[str, str]] = Field(default_factory=dict)
    waive: Plain[tuple[str, ...]] = ()
    ignore_drift: Plain[tuple[DriftPattern, ...]] = ()

    @classmethod
    def links(cls) -> dict[str, tuple[type, ...]]:
        """By key, the components that an argument can be."""
        found = {}
        for name, field in cls.model_fields.items():
            kinds = tuple(alternatives(field.annotation))
            if all(isinstance(kind, type) and issubclass(kind, pulumi.Resource) for kind in kinds):
                found[cls.key_of(name)] = kinds
        return found

    @classmethod
    def places(cls) -> dict[str, str]:
        """By key, where each other argument stands in a platform's settings."""
        own, links, places = model_of(type_at(PlatformSettings, cls.section)), cls.links(), {}
        for name, field in cls.model_fields.items():
            key = cls.key_of(name)
            usual = f"{cls.section}.{key}" if own and name in own.model_fields else key
            if key not in links:
                places[key] = next((mark.key for mark in field.metadata if isinstance(mark, At)), usual)
        return places

    @classmethod
    def is_whole_platform(cls, given: Mapping[str, Any]) -> bool:
        """Whether these are a platform's settings, of which the component takes its share."""
        keys = given.keys() - cls.places().keys()
        return cls.section in keys or (bool(keys) and given.keys() <= _PLATFORM_KEYS)

    @classmethod
    def as_platform(cls, given: Mapping[str, Any]) -> tuple[dict[str, Any], list[Finding]]:
        """Arguments as a platform's settings, and a finding for each that the component does not have."""
        places = {key: key for key in cls.links().keys() & _PLATFORM_KEYS} | cls.places()
        data: dict[str, Any] = {}
        found = []
        for key, value in given.items():
            if value is None:
                continue
            if key in places:
                data = merge(data, nest(places[key], value))
            elif kinds := cls.links().get(key):
                fix = f"Give it a {' or a '.join(kind.__name__ for kind in kinds)}."
                found.append(error("setting-invalid", key, f"this is a {type(value).__name__}.", fix))
            else:
                found += validate(cls, {key: value}, by_name=False)[1]
        return as_data(data, PlatformSettings), found

    @classmethod
    def in_own_words(cls, finding: Finding) -> Finding:
        """A finding about a platform's settings, with the keys as the component takes them."""
        keys = {place: key for key, place in cls.places().items() if place != key}
        pattern = rf"(?:^|(?<=`))({'|'.join(map(re.escape, keys))})\b"

        def reworded(text: str) -> str:
            text = re.sub(r"Run `pulumi config set .*?gpu-platform:([^\s'`]+).*?`", r"Give `\1` in the arguments", text)
            return re.sub(pattern, lambda match: keys[match[1]], text)

        return replace(finding, summary=reworded(finding.summary), fix=reworded(finding.fix))


class ChartArgs(Args):
    """Of a component that installs a chart."""

    charts: ChartSources = Field(default_factory=ChartSources)
    images: ImageSettings = Field(default_factory=ImageSettings)


class WithDistribution(Model):
    distribution: Plain[DistributionName] = "generic"


class GpuNodeArgs(ChartArgs):
    """Of a component whose pods make a GPU node work."""

    tolerations: tuple[Toleration, ...] = ()
    protect: Plain[bool] = False
    """Refuse to delete or replace the release."""
