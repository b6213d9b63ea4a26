"""The provider that `pulumi` runs for the package."""

import sys
from collections.abc import Iterator, Mapping
from importlib import metadata
from importlib.resources import files
from typing import Any

import pulumi
import pulumi_kubernetes  # noqa: F401  Or a caller's provider arrives without its kubeconfig, and so with no cluster.
from pulumi.provider import ConstructResult, Provider

from gpu_platform.core.findings import Finding, FindingsError, conflict
from gpu_platform.deploy import sdk
from gpu_platform.deploy.component import Component
from gpu_platform.deploy.components import all_components
from gpu_platform.deploy.package.inputs import Arguments
from gpu_platform.deploy.sdk.server import serve
from gpu_platform.plan.settings import PlatformSettings

SCHEMA = files(__package__).joinpath("schema.json")


class Package(Provider):
    def __init__(self) -> None:
        super().__init__(metadata.version("gpu-platform"), SCHEMA.read_text("utf-8"))
        self._kinds = {f"gpu-platform:index:{kind.__name__}": kind for kind in all_components()}
        self._made: dict[str, pulumi.Resource] = {}
        """By URN. One process serves a whole run, so a link finds the very component that it names."""

    def construct(
        self, name: str, resource_type: str, inputs: Mapping[str, Any], options: pulumi.ResourceOptions | None = None
    ) -> ConstructResult:
        if (kind := self._kinds.get(resource_type)) is None:
            raise pulumi.RunError(f"gpu-platform {self.version} has no {resource_type}. Run `pulumi install`.")
        arguments = Arguments(inputs, kind._args_type or PlatformSettings, self._made)
        if findings := [*arguments.findings, *_deadlocks(arguments.data)]:
            raise pulumi.RunError(str(FindingsError(findings)))
        sources = pulumi.ResourceOptions(depends_on=list(map(sdk.resource_named, sorted(arguments.dependencies))))
        component = kind(name, arguments.data, sources.merge(options or pulumi.ResourceOptions()))
        return ConstructResult(sdk.later(self._urn_once_ready(component)), component.outputs)

    async def _urn_once_ready(self, component: Component[Any]) -> str:
        """The caller goes on as soon as it has the URN, and the run may end. So that waits for every gate."""
        await sdk.settled(component.ready)
        urn = str((await sdk.settled(component.urn)).value)
        self._made[urn] = component
        return urn


def _deadlocks(data: Mapping[str, Any]) -> Iterator[Finding]:
    """A caller gets its GpuOperator only once the GPUs work, which is too late for a Fabric to bring what they need."""
    direct, driver = (str(data.get(key)).lower() for key in ("gpuDirect", "nicDriver"))
    if "operator" in data and direct == "peermem" and driver != "preinstalled":
        cause = "the GPU driver would wait for this NIC driver, and outside Python a Fabric waits for working GPUs."
        yield conflict("gpuDirect", cause, "Use `dma-buf`, or one GpuPlatform with a `fabric` in place of the two.")


def main() -> None:
    serve(Package(), sys.argv[1:])
