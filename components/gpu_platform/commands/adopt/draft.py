"""Settings in the making. Each guess is tried on the real planner, so nothing here knows what a setting becomes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from gpu_platform.core.findings import Finding, FindingsError, errors
from gpu_platform.core.steps import Release, Step
from gpu_platform.core.validation import validate
from gpu_platform.core.values import KeyPath, merge, nest
from gpu_platform.plan.planner import make_plan, unchecked_plan
from gpu_platform.plan.settings import PlatformSettings


@dataclass(frozen=True)
class Draft:
    data: dict[str, Any]

    def set(self, key: str | KeyPath, value: Any) -> Self:
        """A draft with one more setting. Nothing, as None or an empty list, sets nothing."""
        path = tuple(key.split(".")) if isinstance(key, str) else key
        return self if value is None or value == [] else type(self)(merge(self.data, nest(path, value)))

    def is_no_worse_than(self, other: Self) -> bool:
        return {*errors(self.findings)} <= {*errors(other.findings)}

    def release(self, id: str) -> Release:
        step = self.steps[id]
        assert isinstance(step, Release)
        return step

    @cached_property
    def steps(self) -> dict[str, Step]:
        """Even while the settings have errors."""
        settings, _ = validate(PlatformSettings, self.data, by_name=False)
        return unchecked_plan(settings).steps

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        try:
            return make_plan(self.data, by_name=False).warnings
        except FindingsError as invalid:
            return invalid.findings
