from typing import TYPE_CHECKING

from gpu_platform.charts.greenthread.part import PART
from gpu_platform.charts.greenthread.settings import GreenThreadSettings
from gpu_platform.deploy.args import ChartArgs
from gpu_platform.deploy.component import ChartComponent
from gpu_platform.deploy.components.cluster_issuer import ClusterIssuer
from gpu_platform.deploy.components.dra_driver import DraDriver
from gpu_platform.deploy.components.gpu_platform import GpuPlatform
from gpu_platform.deploy.components.ingress_controller import IngressController
from gpu_platform.deploy.components.monitoring import Monitoring

if TYPE_CHECKING:
    from gpu_platform import GreenThreadArgsDict


class GreenThreadArgs(ChartArgs, GreenThreadSettings):
    """The arguments of GreenThread."""

    section = "greenthread"

    gpus: DraDriver | GpuPlatform | None = None
    """It comes after these GPUs work. They must be offered through DRA."""
    ingress: IngressController | None = None
    """Serves LiquidCompute and AI Console."""
    issuer: ClusterIssuer | None = None
    """Gives those their certificates."""
    monitoring: Monitoring | None = None
    """Its metrics are scraped by this."""


class GreenThread(ChartComponent["GreenThreadArgs | GreenThreadArgsDict"]):
    """GreenThread's engine, Models and upper layers."""

    _part = PART
    _args_type = GreenThreadArgs
