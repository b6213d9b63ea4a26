"""Settings of the fabric."""

from typing import Annotated, Literal

from pydantic import Field

from gpu_platform.charts.gpu_operator.pool_settings import PoolName
from gpu_platform.charts.monitoring.settings import WithMonitoring
from gpu_platform.core.fields import ANY_CASE, Plain, Positive, RawMap, Version, matching
from gpu_platform.core.settings import ReleaseSettings
from gpu_platform.core.values import Values

EFA_RESOURCE = "vpc.amazonaws.com/efa"

ResourceName = Annotated[
    str, matching(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?/[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?", "a resource", "`rdma/ib`")
]
Interface = Annotated[str, matching(r"[\w.-]{1,15}", "a network interface", "`ibp24s0`")]
ImageName = Annotated[str, matching(r"[\w.:/@-]+", "an image", "`registry.your.domain/pytorch:25.06-py3`")]


class FabricSettings(ReleaseSettings):
    """The network over which GPU nodes train together: AWS's EFA plugin, or NVIDIA's Network Operator."""

    kind: Plain[Annotated[Literal["efa", "infiniband", "roce"], ANY_CASE] | None] = None
    """What the nodes have. Required."""
    pools: Plain[tuple[PoolName, ...]] = ()
    """The pools whose nodes have it. By default, every GPU node."""
    on_ec2: bool = False
    """For EFA on a cluster that is not EKS: its nodes are EC2 instances."""
    nic_driver: Annotated[Literal["container", "preinstalled"], ANY_CASE] = "container"
    """For InfiniBand and RoCE. `container`: the Network Operator installs it. `preinstalled`: the node image has it."""
    nic_driver_version: Version | None = None
    """The tag of NVIDIA's `doca-driver` image, with no OS suffix. A new one drains each node in turn."""
    gpu_direct: Annotated[Literal["dma-buf", "peermem"], ANY_CASE] = "dma-buf"
    """How the NIC reaches GPU memory. `dma-buf` needs the open kernel modules and Linux 5.12."""
    resource_name: Plain[ResourceName | None] = None
    """What pods request. By default `rdma/infiniband` or `rdma/roce`."""
    interfaces: tuple[Interface, ...] = ()
    """Offer only these network interfaces. By default, every NVIDIA NIC of the fabric's kind."""
    shares: Positive = 63
    """How many pods may use a node's NICs at once."""
    spec: RawMap = Field(default_factory=dict)
    """Further fields of the NicClusterPolicy's `spec`, merged last."""
    own_spec: bool = False
    """Take `spec` as the whole policy, with none of ours in it. `adopt` writes this."""
    test_image: ImageName | None = None
    """The image of `verify --nccl`. It needs PyTorch, and for EFA also aws-ofi-nccl."""

    @property
    def is_rdma(self) -> bool:
        """Whether the Network Operator serves it."""
        return self.kind in ("infiniband", "roce")

    @property
    def resource(self) -> str:
        return (self.resource_name or f"rdma/{self.kind}") if self.is_rdma else EFA_RESOURCE


class WithFabric(WithMonitoring):
    fabric: FabricSettings | None = None

    def match_fabric(self, values: Values) -> None:
        if not self.fabric:
            return
        if not self.fabric.is_rdma:
            # Device plugins 0.19.0 to 0.19.2 would hand every EFA device to each GPU pod (k8s-device-plugin#1692).
            values.env("devicePlugin", MOFED_ENABLED="false")
        elif self.installs_driver:
            values.set("driver.rdma.enabled", self.fabric.gpu_direct == "peermem", by="fabric.gpuDirect")
            values.set("driver.rdma.useHostMofed", self.fabric.nic_driver == "preinstalled", by="fabric.nicDriver")
