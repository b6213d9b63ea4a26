"""The setting that decides one of the GPU Operator's values, so that a report names what the user wrote."""

import re
from functools import cache

from gpu_platform.charts.gpu_operator.impact.drivers import KIND
from gpu_platform.charts.gpu_operator.pools.labels import ENTRY_PREFIX
from gpu_platform.charts.gpu_operator.settings import WithGpuOperator
from gpu_platform.charts.gpu_operator.values import operator_values
from gpu_platform.core.values import within

_SAMPLES = (
    {"tolerations": [{"key": "any", "operator": "Exists"}], "pools": {"any": {"mig": "all-balanced"}}},
    {"driver": {"mode": "preinstalled"}},
)
"""Between them, these settings make every pin and link."""


def setting_of(path: str) -> str | None:
    """For an input of the operator's release, such as `values.driver.enabled`."""
    if own := re.fullmatch(rf"values\.{KIND}\W+{ENTRY_PREFIX}([a-z0-9-]+)(?:\.precompiled\W+)?(.*)", path):
        inner = setting_of(f"values.driver.{own[2].lstrip('.')}")
        return inner and f"pools.{own[1]}.{inner}"
    return next((setting for value, setting in _settings().items() if within(path, value)), None)


@cache
def _settings() -> dict[str, str]:
    found = {"version": "operator.version", "timeout": "operator.timeout"}
    for sample in _SAMPLES:
        values = operator_values(WithGpuOperator.model_validate(sample))
        found |= {f"values.{link.path}": link.setting for link in values.links if not link.path.endswith(".env")}
        found |= {f"values.{'.'.join(pin.path[:3])}": pin.setting for pin in values.pins}
    return found
