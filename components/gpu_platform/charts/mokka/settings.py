"""Settings of Mokka."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from gpu_platform.charts.gpu_operator.settings import WithGpuOperator
from gpu_platform.core.fields import ANY_CASE, Labels, Positive
from gpu_platform.core.settings import ReleaseSettings


class MokkaSettings(ReleaseSettings):
    """Mokka's mock GPUs, installed when `driver.mode` is `mock`."""

    redirects: ClassVar[Mapping[str, str]] = {"enabled": "Mokka is installed by `driver.mode: mock`."}

    profile: Annotated[Literal["a100", "h100", "l40s", "t4", "b200", "gb200", "gb300"], ANY_CASE] = "h100"
    """The GPU model to play."""
    count: Positive | None = None
    """GPUs on each node. By default all that the profile has: 4 for `t4`, else 8."""
    node_selector: Labels = Field(default_factory=dict)
    """The nodes that get mock GPUs. By default, every node that the operands can run on."""


class WithMokka(WithGpuOperator):
    mokka: MokkaSettings = Field(default_factory=MokkaSettings)
