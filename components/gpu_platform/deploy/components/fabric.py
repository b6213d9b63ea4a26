from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import pulumi
from pydantic import Field

from gpu_platform.charts.fabric.part import PART
from gpu_platform.charts.fabric.settings import FabricSettings
from gpu_platform.charts.gpu_operator.pool_settings import Pool, PoolName
from gpu_platform.charts.gpu_operator.settings import Operands, Readiness
from gpu_platform.core.fields import Toleration
from gpu_platform.core.findings import Finding, conflict
from gpu_platform.core.values import Values, dig, key_path
from gpu_platform.deploy.args import At, ChartArgs, WithDistribution
from gpu_platform.deploy.component import ChartComponent, Component
from gpu_platform.deploy.components.gpu_operator import GpuOperator
from gpu_platform.deploy.components.monitoring import Monitoring

if TYPE_CHECKING:
    from gpu_platform import FabricArgsDict


class FabricArgs(ChartArgs, WithDistribution, FabricSettings):
    """The arguments of Fabric."""

    section = "fabric"

    operator: GpuOperator | None = None
    """It takes the pools, tolerations and driver from this. Only its gate waits for working GPUs."""
    monitoring: Monitoring | None = None
    """Its alerts go to this."""
    gpu_pools: Annotated[dict[PoolName, Pool], At("pools")] = Field(default_factory=dict)
    """With no `operator`, the cluster's pools."""
    tolerations: tuple[Toleration, ...] = ()
    operands: Operands = Field(default_factory=Operands)
    """The GPU Operator's. With no `nfd`, the cluster's own is given a rule that labels the NICs."""
    readiness: Readiness = Field(default_factory=Readiness)


class Fabric(ChartComponent["FabricArgs | FabricArgsDict"]):
    """The network between GPU nodes: AWS's EFA plugin, or NVIDIA's Network Operator for InfiniBand or RoCE."""

    _part = PART
    _args_type = FabricArgs

    @property
    def resource_name(self) -> str:
        """What pods request, such as `vpc.amazonaws.com/efa`."""
        return str(self.outputs["fabric"]["resourceName"])

    def _awaited(self, link: Component[Any]) -> pulumi.Input[pulumi.Resource]:
        """With peermem the GPU driver waits for the NIC's, so waiting for GPUs would be a deadlock."""
        return link.release if isinstance(link, GpuOperator) else link.ready

    def _check(self, links: Sequence[Component[Any]]) -> Iterator[Finding]:
        """The operator was made first, so it cannot be told about the fabric."""
        wanted = Values()
        self._request.plans.draft.settings.match_fabric(wanted)
        for link in (link for link in links if isinstance(link, GpuOperator)):
            actual = link._request.plans.draft.releases["operator"].values
            for pin in (pin for pin in wanted.pins if dig(actual, pin.path, False) != pin.value):
                fix = f"Give {link._title} `{key_path(pin.path)}: {str(pin.value).lower()}` in its `values`."
                yield conflict(pin.setting, "the GPU driver is not set up to match this.", fix)
