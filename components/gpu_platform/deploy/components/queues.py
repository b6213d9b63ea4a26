from typing import TYPE_CHECKING, Any

from pydantic import Field

from gpu_platform.charts.gpu_operator.pool_settings import Allocation, Pool, PoolName
from gpu_platform.charts.gpu_operator.settings import Readiness
from gpu_platform.charts.kueue.part import PART
from gpu_platform.charts.kueue.settings import QueuesSettings
from gpu_platform.core.fields import Plain, Toleration
from gpu_platform.deploy.args import ChartArgs
from gpu_platform.deploy.component import ChartComponent
from gpu_platform.deploy.components.dra_driver import DraDriver
from gpu_platform.deploy.components.gpu_operator import GpuOperator
from gpu_platform.deploy.components.gpu_platform import GpuPlatform
from gpu_platform.deploy.components.monitoring import Monitoring

if TYPE_CHECKING:
    from gpu_platform import QueuesArgsDict


class QueuesArgs(ChartArgs, QueuesSettings):
    """The arguments of Queues."""

    section = "queues"

    gpus: GpuOperator | DraDriver | GpuPlatform | None = None
    """It comes after these GPUs work, and takes the pools from them. If there is a DraDriver, give that."""
    monitoring: Monitoring | None = None
    """Its metrics are scraped by this."""
    pools: dict[PoolName, Pool] = Field(default_factory=dict)
    """With no `gpus`, the cluster's pools."""
    allocation: Plain[Allocation] = "device-plugin"
    tolerations: tuple[Toleration, ...] = ()
    readiness: Readiness = Field(default_factory=Readiness)


class Queues(ChartComponent["QueuesArgs | QueuesArgsDict"]):
    """Kueue, with a queue and a GPU quota for each team."""

    _part = PART
    _args_type = QueuesArgs

    def job_labels(self, team: str) -> dict[str, Any]:
        """The labels that put a Job in a team's queue."""
        return dict(self.outputs["queues"][team]["labels"])
