"""Pulumi components that turn a Kubernetes cluster into a working GPU platform."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpu_platform.deploy.exports import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        """Load a name on first use, so that the `gpu-platform` command never waits for Pulumi's import."""
        if name[0].isupper() or name in ("__all__", "settings_from_config"):
            exports = import_module(f"{__name__}.deploy.exports")
            if name == "__all__" or name in exports.__all__:
                return getattr(exports, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__getattr__("__all__"))
