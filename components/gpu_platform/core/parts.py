"""A part: what one component installs, as pure functions of the settings."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from gpu_platform.core.findings import Finding
from gpu_platform.core.steps import Step
from gpu_platform.plan.settings import PlatformSettings


@dataclass(frozen=True)
class Part:
    name: str
    """Ends the component's name inside a GpuPlatform."""
    wanted: Callable[[PlatformSettings], bool]
    implies: Mapping[str, Any]
    """The settings that turn it on, assumed when its component is used alone."""
    steps: Callable[[PlatformSettings], Iterable[Step]]
    check: Callable[[PlatformSettings], Iterable[Finding]] = lambda _: ()
    outputs: Callable[[PlatformSettings], Mapping[str, Any]] = lambda _: {}
