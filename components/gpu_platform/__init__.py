"""Pulumi components that turn a Kubernetes cluster into a working GPU platform."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpu_platform.deploy.components import (
        CertManager,
        ClusterIssuer,
        DraDriver,
        GpuOperator,
        GpuPlatform,
        GreenThread,
        IngressController,
        Lilac,
        Mokka,
        Monitoring,
    )
    from gpu_platform.deploy.stack_config import settings_from_config
    from gpu_platform.plan.settings import PlatformSettings

__all__ = [
    "CertManager",
    "ClusterIssuer",
    "DraDriver",
    "GpuOperator",
    "GpuPlatform",
    "GreenThread",
    "IngressController",
    "Lilac",
    "Mokka",
    "Monitoring",
    "PlatformSettings",
    "settings_from_config",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Load a name on first use, so that the `gpu-platform` command never waits for Pulumi's import."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        homes = {"PlatformSettings": "plan.settings", "settings_from_config": "deploy.stack_config"}
        return getattr(import_module(f"{__name__}.{homes.get(name, 'deploy.components')}"), name)
