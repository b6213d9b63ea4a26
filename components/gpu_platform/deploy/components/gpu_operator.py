from typing import TYPE_CHECKING, Annotated, Literal

import pulumi
from pydantic import Field

from gpu_platform.charts.gpu_operator.driver_settings import DriverSettings
from gpu_platform.charts.gpu_operator.part import PART
from gpu_platform.charts.gpu_operator.pool_settings import Allocation, Pool, PoolName, RolloutSettings
from gpu_platform.charts.gpu_operator.settings import Operands, Readiness, ToolkitSettings
from gpu_platform.core.fields import Plain
from gpu_platform.core.settings import ReleaseSettings
from gpu_platform.deploy.args import At, GpuNodeArgs, WithDistribution
from gpu_platform.deploy.component import ChartComponent
from gpu_platform.deploy.components.mokka import Mokka
from gpu_platform.deploy.components.monitoring import Monitoring

if TYPE_CHECKING:
    from gpu_platform import GpuOperatorArgsDict


class GpuOperatorArgs(GpuNodeArgs, WithDistribution, ReleaseSettings):
    """The arguments of GpuOperator."""

    section = "operator"

    driver: DriverSettings = Field(default_factory=DriverSettings)
    allocation: Plain[Allocation] = "device-plugin"
    toolkit: ToolkitSettings = Field(default_factory=ToolkitSettings)
    operands: Operands = Field(default_factory=Operands)
    readiness: Readiness = Field(default_factory=Readiness)
    pools: dict[PoolName, Pool] = Field(default_factory=dict)
    rollout: RolloutSettings | None = None
    dra_node_label: Annotated[Literal["operator", "dra-kubelet-plugin"], At("dra.nodeLabel")] = "operator"
    mokka: Mokka | None = None
    """Its mock GPUs. This sets `driver.mode`."""
    monitoring: Monitoring | None = None
    """Its metrics are scraped by this."""


class GpuOperator(ChartComponent["GpuOperatorArgs | GpuOperatorArgsDict"]):
    """NVIDIA's GPU Operator, set up for the `distribution`, `driver` and `allocation`."""

    _part = PART
    _args_type = GpuOperatorArgs
    _facts = ("distribution", "driver", "allocation", "operator", "tolerations", "pools", "rollout", "dra.nodeLabel")

    @property
    def gpus_ready(self) -> pulumi.Output[pulumi.Resource]:
        """Put this in `depends_on` to wait for working GPUs. Under DRA they come from `DraDriver`, so use its own."""
        if "dra" in self._request.plans.draft.settings.allocations:
            raise pulumi.RunError("Under DRA the operator alone offers no GPUs. Depend on `DraDriver.gpus_ready`.")
        return self.ready

    @property
    def resource_name(self) -> str | None:
        """What pods request, such as `nvidia.com/gpu`. None under DRA."""
        return self.outputs.get("resourceName")
