from typing import TYPE_CHECKING

from gpu_platform.charts.lilac.part import PART
from gpu_platform.charts.lilac.settings import LilacSettings
from gpu_platform.deploy.args import ChartArgs
from gpu_platform.deploy.component import ChartComponent
from gpu_platform.deploy.components.dra_driver import DraDriver
from gpu_platform.deploy.components.gpu_operator import GpuOperator
from gpu_platform.deploy.components.gpu_platform import GpuPlatform

if TYPE_CHECKING:
    from gpu_platform import LilacArgsDict


class LilacArgs(ChartArgs, LilacSettings):
    """The arguments of Lilac."""

    section = "lilac"

    gpus: GpuOperator | DraDriver | GpuPlatform | None = None
    """It comes after these GPUs work. Some must come from a device plugin. Beside DRA pools, give the DraDriver."""


class Lilac(ChartComponent["LilacArgs | LilacArgsDict"]):
    """Lilac's operator and GPU pools."""

    _part = PART
    _args_type = LilacArgs
