"""The Lilac component."""

from functools import cached_property
from typing import TYPE_CHECKING

import pulumi
from pulumi_kubernetes.helm.v3 import Release

from gpu_platform.charts.lilac.part import PART
from gpu_platform.charts.lilac.settings import LilacSettings
from gpu_platform.deploy.args import ChartArgs
from gpu_platform.deploy.component import Component, WholePlatform
from gpu_platform.deploy.components.gpu_operator import GpuOperator
from gpu_platform.deploy.components.gpu_platform import GpuPlatform

if TYPE_CHECKING:
    from gpu_platform import LilacArgsDict


class LilacArgs(ChartArgs, LilacSettings):
    """The arguments of Lilac."""

    section = "lilac"

    gpus: GpuOperator | GpuPlatform | None = None
    """It comes after these GPUs work. They must be offered by the device plugin."""


class Lilac(Component):
    """Lilac's operator and GPU pools."""

    _part = PART
    _args_type = LilacArgs

    def __init__(
        self,
        name: str,
        args: "LilacArgs | LilacArgsDict | WholePlatform" = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__(name, args, opts)

    @cached_property
    def release(self) -> Release:
        """The Helm release."""
        return self.releases["lilac"]
