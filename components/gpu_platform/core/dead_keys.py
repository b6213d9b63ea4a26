"""Values that a chart accepts, but that do not do what they seem to. No index can show these."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gpu_platform.core.findings import Severity
from gpu_platform.core.values import dig


@dataclass(frozen=True)
class DeadKey:
    path: str
    cause: str
    fix: str = "Remove it."
    variable: str | None = None
    """A name in the `env` list at `path`."""
    when: Callable[[Any, dict[str, Any]], bool] = lambda value, values: value is not None
    """Given the raw value, and all of the release's values."""
    since: tuple[int, ...] = ()
    severity: Severity = "warning"
    """An error if the author wanted something that will not happen."""


def on_while_off(path: str, default: bool) -> Callable[[Any, dict[str, Any]], bool]:
    return lambda value, values: value is True and dig(values, path, default) is False


def on_while_on(path: str, default: bool) -> Callable[[Any, dict[str, Any]], bool]:
    return lambda value, values: value is True and dig(values, path, default) is True
