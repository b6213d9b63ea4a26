from typing import TYPE_CHECKING

from gpu_platform.charts.mokka.part import PART
from gpu_platform.charts.mokka.settings import MokkaSettings
from gpu_platform.deploy.args import GpuNodeArgs
from gpu_platform.deploy.component import ChartComponent

if TYPE_CHECKING:
    from gpu_platform import MokkaArgsDict


class MokkaArgs(GpuNodeArgs, MokkaSettings):
    """The arguments of Mokka."""

    section = "mokka"


class Mokka(ChartComponent["MokkaArgs | MokkaArgsDict"]):
    """Mock GPUs on every node. Give it to the GpuOperator as `mokka`."""

    _part = PART
    _args_type = MokkaArgs
    _facts = ("driver.mode",)
