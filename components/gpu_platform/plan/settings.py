"""The settings of a whole platform. Every component takes these same keys, and uses those that concern it."""

from functools import reduce
from typing import Any

from pydantic import Field
from pydantic.alias_generators import to_snake

from gpu_platform.charts.cert_manager.settings import CertificatesSettings
from gpu_platform.charts.dra.settings import DraSettings
from gpu_platform.charts.gpu_operator.pool_settings import Pool, PoolName
from gpu_platform.charts.gpu_operator.settings import Allocation, DriverSettings, Operands, Readiness, ToolkitSettings
from gpu_platform.charts.greenthread.settings import GreenThreadSettings
from gpu_platform.charts.ingress.settings import IngressSettings
from gpu_platform.charts.lilac.settings import LilacSettings
from gpu_platform.charts.mokka.settings import MokkaSettings
from gpu_platform.charts.monitoring.settings import MonitoringSettings
from gpu_platform.core.distributions import DISTRIBUTIONS, Distribution, DistributionName
from gpu_platform.core.fields import Model, Toleration
from gpu_platform.core.settings import ChartSources, ImageSettings, ReleaseSettings


class PlatformSettings(Model):
    """What to install. The GPU Operator is always on; a section that defaults to None is on when it is given."""

    distribution: DistributionName = "generic"
    """The kind of cluster."""
    driver: DriverSettings = Field(default_factory=DriverSettings)
    allocation: Allocation = "device-plugin"
    """How pods get GPUs: as the resource `nvidia.com/gpu`, or through DRA claims."""
    toolkit: ToolkitSettings = Field(default_factory=ToolkitSettings)
    operands: Operands = Field(default_factory=Operands)
    operator: ReleaseSettings = Field(default_factory=ReleaseSettings)
    """The GPU Operator's release."""
    dra: DraSettings = Field(default_factory=DraSettings)
    mokka: MokkaSettings = Field(default_factory=MokkaSettings)
    tolerations: tuple[Toleration, ...] = ()
    """For the taints of your GPU nodes. They reach every DaemonSet; `nvidia.com/gpu` is tolerated already."""
    readiness: Readiness = Field(default_factory=Readiness)
    pools: dict[PoolName, Pool] = Field(default_factory=dict)
    """How each group of nodes shares its GPUs, by name. Nodes in no pool offer whole GPUs."""
    ingress: IngressSettings | None = None
    certificates: CertificatesSettings | None = None
    monitoring: MonitoringSettings | None = None
    greenthread: GreenThreadSettings | None = None
    lilac: LilacSettings | None = None
    charts: ChartSources = Field(default_factory=ChartSources)
    images: ImageSettings = Field(default_factory=ImageSettings)
    protect: bool = False
    """Refuse to delete or replace the GPU Operator, the DRA driver and Mokka."""
    adopt: dict[str, str] = Field(default_factory=dict)
    """What `up` imports instead of creating: by step, the uid of its object or Helm record. `adopt` writes this."""
    waive: tuple[str, ...] = ()
    """Codes of findings that should neither stop `up` nor be shown as warnings."""

    @property
    def cluster(self) -> Distribution:
        """What is special about the distribution."""
        return DISTRIBUTIONS[self.distribution]

    def section(self, key: str) -> Any:
        """The settings under a dotted key."""
        return reduce(getattr, map(to_snake, key.split(".")), self)
