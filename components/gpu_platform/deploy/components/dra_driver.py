from typing import TYPE_CHECKING, Annotated

import pulumi
from pydantic import Field

from gpu_platform.charts.dra.part import PART
from gpu_platform.charts.dra.settings import DraSettings
from gpu_platform.charts.gpu_operator.driver_settings import DriverSettings
from gpu_platform.charts.gpu_operator.settings import Readiness
from gpu_platform.core.fields import Name
from gpu_platform.core.settings import ChartVersion
from gpu_platform.deploy.args import At, GpuNodeArgs, WithDistribution
from gpu_platform.deploy.component import ChartComponent
from gpu_platform.deploy.components.gpu_operator import GpuOperator

if TYPE_CHECKING:
    from gpu_platform import DraDriverArgsDict


class DraDriverArgs(GpuNodeArgs, WithDistribution, DraSettings):
    """The arguments of DraDriver."""

    section = "dra"

    operator: GpuOperator | None = None
    """It comes after this, and takes the driver's root, the version, tolerations and pools from it."""
    driver: DriverSettings = Field(default_factory=DriverSettings)
    """With no `operator`, the `mode` and `root` of the cluster's own."""
    operator_version: Annotated[ChartVersion | None, At("operator.version")] = None
    """With no `operator`, the version of the cluster's own."""
    operator_namespace: Annotated[Name | None, At("operator.namespace")] = None
    """With no `operator`, the namespace of the cluster's own."""
    readiness: Readiness = Field(default_factory=Readiness)


class DraDriver(ChartComponent["DraDriverArgs | DraDriverArgsDict"]):
    """NVIDIA's DRA driver, for a GpuOperator that has `allocation="dra"`, or a pool that has.

    With `compute_domains=True` beside an `operator` that uses the device plugin, it serves ComputeDomains alone.
    """

    _part = PART
    _args_type = DraDriverArgs
    _facts = ("allocation", "pools", "dra.computeDomains")

    @property
    def gpus_ready(self) -> pulumi.Output[pulumi.Resource]:
        """Put this in `depends_on` to wait for working GPUs."""
        return self.ready

    @property
    def device_class(self) -> str:
        """The DeviceClass that claims name: that of GPUs, or else that of ComputeDomain channels."""
        return str(self.outputs.get("deviceClass") or self.outputs["channelClass"])

    def _implicit_links(self, opts: pulumi.ResourceOptions) -> list[GpuOperator]:
        return self._first_before(opts, GpuOperator)
