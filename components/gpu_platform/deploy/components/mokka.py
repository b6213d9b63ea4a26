"""The Mokka component."""

from functools import cached_property
from typing import TYPE_CHECKING

import pulumi
from pulumi_kubernetes.helm.v3 import Release

from gpu_platform.charts.mokka.part import PART
from gpu_platform.charts.mokka.settings import MokkaSettings
from gpu_platform.deploy.args import GpuNodeArgs
from gpu_platform.deploy.component import Component, WholePlatform

if TYPE_CHECKING:
    from gpu_platform import MokkaArgsDict


class MokkaArgs(GpuNodeArgs, MokkaSettings):
    """The arguments of Mokka."""

    section = "mokka"


class Mokka(Component):
    """Mock GPUs on every node. Give it to the GpuOperator as `mokka`."""

    _part = PART
    _args_type = MokkaArgs
    _facts = ("driver.mode",)

    def __init__(
        self,
        name: str,
        args: "MokkaArgs | MokkaArgsDict | WholePlatform" = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__(name, args, opts)

    @cached_property
    def release(self) -> Release:
        """The Helm release."""
        return self.releases["mokka"]
