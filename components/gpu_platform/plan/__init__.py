"""From a stack's settings to checked steps. It needs neither Pulumi nor a cluster."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    """Release 0.1.0 kept `make_plan` here, and tests that were written against it import it."""
    if name == "make_plan":
        return import_module(f"{__name__}.planner").make_plan
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
