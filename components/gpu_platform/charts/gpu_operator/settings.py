"""Settings of the GPU Operator."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from gpu_platform.charts.gpu_operator.driver_settings import DriverSettings, HostPath
from gpu_platform.charts.gpu_operator.pool_settings import Allocation, MinNodes, Pool, PoolName, RolloutSettings
from gpu_platform.charts.gpu_operator.versions import DEFAULT_VERSION, MOCK_VERSION, OperatorVersion
from gpu_platform.core.fields import (
    ANY_CASE,
    Model,
    Plain,
    Timeout,
    Toleration,
    Version,
)
from gpu_platform.core.settings import CommonSettings, ReleaseSettings
from gpu_platform.core.values import Values

_NO_POOL = Pool.model_construct()


class ToolkitSettings(Model):
    """The NVIDIA container toolkit. The defaults suit the distribution and the driver mode."""

    enabled: bool | None = None
    """Off by default on kind, with the mock driver, and with a preinstalled driver on EKS or AKS."""
    version: Version | None = None
    """The toolkit image's tag."""
    nri: bool | None = None
    """Inject GPUs through an NRI plugin, leaving containerd's config alone. Experimental, from operator v26.3."""
    containerd_socket: HostPath | None = None
    """containerd's socket, if not in the distribution's usual place."""
    config_source: Annotated[Literal["file", "command"], ANY_CASE] | None = None
    """`file` makes the toolkit build on containerd's config file, not on `containerd config dump`."""


class Operands(Model):
    """The operator's optional DaemonSets. What is left out keeps the chart's default."""

    redirects: ClassVar[Mapping[str, str]] = {
        "devicePlugin": "Set `allocation`: `device-plugin` turns it on, and `dra` off.",
        "driver": "Set `driver.mode`.",
        "toolkit": "Set `toolkit.enabled`.",
    }

    gfd: bool | None = None
    """GPU Feature Discovery, which writes the `nvidia.com/gpu.*` node labels."""
    dcgm_exporter: bool | None = None
    """GPU metrics."""
    dcgm: bool | None = None
    """A separate DCGM host engine. The exporter has its own."""
    mig_manager: bool | None = None
    """Applies MIG layouts."""
    node_status_exporter: bool | None = None
    """Metrics from the validator."""
    nfd: bool | None = None
    """Node Feature Discovery. Turn it off if the cluster already runs one."""


class Readiness(Model):
    """The gate that keeps `up` from going green before GPUs work."""

    enabled: Plain[bool] = True
    """If false, `up` ends when Helm does, and "GPUs ready" only means that the releases are installed."""
    min_nodes: MinNodes = 1
    """Working GPU nodes that every `up` waits for: a number, `all`, or 0 for a cluster that scales to zero."""
    timeout: Timeout = "20m"
    """How long to wait without progress."""
    verify: bool = False
    """Also run `gpu-platform verify` on every node with a free GPU, until it has passed on this revision."""


class WithGpuOperator(CommonSettings):
    driver: DriverSettings = Field(default_factory=DriverSettings)
    allocation: Plain[Allocation] = "device-plugin"
    """How pods get GPUs: as the resource `nvidia.com/gpu`, through DRA claims, or from the `node`'s own plugin."""
    toolkit: ToolkitSettings = Field(default_factory=ToolkitSettings)
    operands: Operands = Field(default_factory=Operands)
    operator: ReleaseSettings = Field(default_factory=ReleaseSettings)
    """The GPU Operator's release."""
    readiness: Readiness = Field(default_factory=Readiness)
    pools: dict[PoolName, Pool] = Field(default_factory=dict)
    """Groups of nodes by name, with how each offers its GPUs. Nodes in no pool offer whole GPUs."""
    rollout: RolloutSettings | None = None
    """Take a new driver to a canary first, and then pool by pool."""

    def driver_of(self, pool: Pool) -> DriverSettings:
        """The cluster's driver, with the keys that the pool sets in place of its own."""
        return self.driver.model_copy(update={key: getattr(pool.driver, key) for key in pool.driver.model_fields_set})

    def allocation_of(self, pool: Pool) -> str:
        return pool.allocation or self.allocation

    @property
    def groups(self) -> list[Pool]:
        """The pools, and one that stands for the nodes in none."""
        return [*self.pools.values(), _NO_POOL]

    @property
    def allocations(self) -> set[str]:
        return set(map(self.allocation_of, self.groups))

    @property
    def installs_driver(self) -> bool:
        return any(self.driver_of(pool).mode == "container" for pool in self.groups)

    @property
    def has_pool_drivers(self) -> bool:
        """Whether each pool has an NVIDIADriver, in place of the cluster's one driver."""
        return self.installs_driver and any(pool.driver.model_fields_set for pool in self.pools.values())

    @property
    def all_tolerations(self) -> tuple[Toleration, ...]:
        return (*self.tolerations, *(each for _, pool in sorted(self.pools.items()) for each in pool.tolerations))

    @property
    def operator_version(self) -> OperatorVersion:
        default = MOCK_VERSION if self.driver.mode == "mock" else DEFAULT_VERSION
        return OperatorVersion(self.operator.version or default)

    @property
    def eviction_label(self) -> str | None:
        """A node label that the driver manager must pause too, to move another part's pods out of an upgrade's way."""
        return None

    def match_fabric(self, values: Values) -> None:
        """Add to the operator's values what the fabric needs of them, if there is one."""

    @property
    def needs_device_plugin(self) -> bool:
        """Whether a part is on that cannot work under DRA."""
        return False
