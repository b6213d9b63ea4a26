"""Settings of the DRA driver."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from gpu_platform.charts.gpu_operator.settings import WithGpuOperator
from gpu_platform.core.fields import ANY_CASE, Plain
from gpu_platform.core.settings import ReleaseSettings

GUIDE_DRA_LABEL = "nvidia.com/dra-kubelet-plugin"


class DraSettings(ReleaseSettings):
    """NVIDIA's DRA driver, installed when `allocation`, or a pool's, is `dra`, or for `computeDomains` alone."""

    redirects: ClassVar[Mapping[str, str]] = {"enabled": "The DRA driver is installed by `allocation: dra`."}

    compute_domains: Plain[bool | None] = None
    """Multi-node NVLink. On by default under DRA, except with the mock driver. Beside the device plugin, `true`
    installs the DRA driver for this alone."""
    node_label: Annotated[Literal["operator", "dra-kubelet-plugin"], ANY_CASE] = "operator"
    """What places the kubelet plugin: a label that the operator sets on every GPU node, or
    `nvidia.com/dra-kubelet-plugin=true`, which your node groups must then carry."""


class WithDra(WithGpuOperator):
    dra: DraSettings = Field(default_factory=DraSettings)

    @property
    def runs_dra_driver(self) -> bool:
        return "dra" in self.allocations or self.dra.compute_domains is True

    @property
    def eviction_label(self) -> str | None:
        return GUIDE_DRA_LABEL if self.runs_dra_driver and self.dra.node_label != "operator" else None
