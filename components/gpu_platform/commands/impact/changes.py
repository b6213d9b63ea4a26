"""A difference that a preview shows, with its verdict."""

from dataclasses import dataclass
from typing import Any

from gpu_platform.core.impact import Rollout, Scope, Verdict


@dataclass(frozen=True)
class Change:
    """One difference. `old` and `new` are safe to print, and None where there is no value."""

    resource: str
    path: str
    """An input of the resource, such as `values.driver.version`; empty for the resource as a whole."""
    verdict: Verdict
    reason: str
    old: Any = None
    new: Any = None
    scope: Scope | None = None
    """The nodes whose GPU work it stops."""
    rollout: Rollout | None = None
    urn: str = ""
