"""Settings of the GPU Operator and its driver."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field, PlainValidator, WithJsonSchema

from gpu_platform.charts.gpu_operator.pool_settings import Pool, PoolName
from gpu_platform.charts.gpu_operator.versions import DEFAULT_VERSION, MOCK_VERSION, OperatorVersion
from gpu_platform.core.fields import (
    ANY_CASE,
    AS_TEXT,
    Count,
    Duration,
    InvalidError,
    Model,
    OrOutput,
    Plain,
    Text,
    Timeout,
    Version,
    matching,
)
from gpu_platform.core.secrets import mark_credentials
from gpu_platform.core.settings import CommonSettings, ReleaseSettings

Allocation = Annotated[Literal["device-plugin", "dra"], ANY_CASE]
HostPath = Annotated[str, matching(r"/\S*", "an absolute path", "`/opt/nvidia`")]
DriverVersion = Annotated[
    Version, matching(r"\d{3}(\.\d+){0,2}|sha256:[0-9a-f]{64}", "a driver version", '"580.105.08", with no OS suffix')
]
Selector = Annotated[str, matching(r"([\w!][-\w./=!(), ]*)?", "a label selector", "`app=training,tier!=batch`")]
CountOrShare = Annotated[str, AS_TEXT, matching(r"[1-9]\d*|([1-9]\d?|100)%", "a count or a share", "`2` or `25%`")]
FileName = Annotated[str, matching(r"[\w-][\w.-]*", "a file name", "`mirror.list` or `mirror.repo`")]


class WaitForPods(Model):
    """Pods that may finish before their node's driver is upgraded."""

    selector: Selector | None = None
    """A label selector, such as `app=training`."""
    timeout: Duration | None = None
    """How long to wait for them. The chart's default, 0, is for ever."""


class PodDeletion(Model):
    """How GPU pods are removed from a node before its driver is upgraded."""

    force: bool | None = None
    """Also delete pods that no controller would recreate."""
    timeout: Duration | None = None
    """When to give up. The chart's default is 5m."""
    delete_empty_dir: bool | None = None
    """Also delete pods with an emptyDir volume."""


class Drain(PodDeletion):
    """Draining the node, which is only tried when deleting its GPU pods fails."""

    enabled: bool | None = None
    """Off in the chart."""
    pod_selector: Selector | None = None
    """Drain only the pods that this label selector matches."""


class UpgradePolicy(Model):
    """How a new driver reaches the nodes. What is left out keeps the chart's default."""

    auto: bool | None = None
    """On in the chart. If false, a node keeps its driver until you delete its driver pod."""
    max_parallel: Count | None = None
    """Nodes upgraded at once. The chart's default is 1; 0 is no limit."""
    max_unavailable: CountOrShare | None = None
    """Most nodes that may be unavailable. The chart's default is 25%."""
    wait_for_pods: WaitForPods = Field(default_factory=WaitForPods)
    pod_deletion: PodDeletion = Field(default_factory=PodDeletion)
    drain: Drain = Field(default_factory=Drain)


def _proxy_url(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/]+/?", url):  # The message leaves out the value, which may hold a password.
        fix = "Write it like `http://user:password@host:3128`, with any `/` or `@` in the password percent-encoded."
        raise InvalidError("this is not a proxy's URL.", fix)
    return url


ProxyUrl = Annotated[OrOutput[Annotated[str, AfterValidator(_proxy_url)]], AfterValidator(mark_credentials)]


class Proxy(Model):
    """The proxy through which the driver container fetches packages. A URL with a password in it is kept secret."""

    http: ProxyUrl | None = None
    """Such as `http://proxy.your.domain:3128`."""
    https: ProxyUrl | None = None
    """By default, the same as `http`."""
    no_proxy: tuple[str, ...] = ()
    """Hosts, domains and address ranges to reach directly. Include the API server's."""


class PackageMirror(Model):
    """Where the driver container gets kernel headers and compilers."""

    sources: dict[FileName, Annotated[Text, AfterValidator(mark_credentials)]] = Field(default_factory=dict)
    """Files for the package manager's sources folder, by name: `*.list` on Ubuntu, `*.repo` on RHEL."""
    ca_bundle: Text | None = None
    """PEM certificates to trust the mirror, or the proxy, by."""


class DriverSettings(Model):
    """Where the NVIDIA driver comes from."""

    redirects: ClassVar[Mapping[str, str]] = {
        "enabled": "Set `driver.mode`: `container` for true, and `preinstalled` or `mock` for false.",
    }

    mode: Plain[Annotated[Literal["container", "preinstalled", "mock"], ANY_CASE]] = "container"
    """`container`: the operator installs it. `preinstalled`: the node image has it. `mock`: Mokka plays it."""
    version: DriverVersion | None = None
    """The driver to install; by default, the operator's own. With `precompiled`, a branch such as "580"."""
    repository: Text | None = None
    """The driver image's registry and path, such as `nvcr.io/nvidia`."""
    image: Text | None = None
    """The driver image's name."""
    precompiled: bool | None = None
    """Use an image built for the node's kernel, instead of compiling on the node."""
    kernel_module_type: Annotated[Literal["auto", "open", "proprietary"], ANY_CASE] | None = None
    """Which kernel modules to load. From operator v25.3."""
    root: HostPath | None = None
    """Where a preinstalled driver lies, if not in the distribution's usual place."""
    upgrade: UpgradePolicy = Field(default_factory=UpgradePolicy)
    proxy: Proxy = Field(default_factory=Proxy)
    package_mirror: PackageMirror = Field(default_factory=PackageMirror)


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


def _min_nodes(value: Any) -> int | str:
    text = str(value).strip().lower().removesuffix(".0") if isinstance(value, str | int | float) else ""
    if text != "all" and not text.isdecimal():
        raise InvalidError("this must be a number of nodes, or `all`.", "Write `1`, `all`, or `0` to scale to zero.")
    return text if text == "all" else int(text)


class Readiness(Model):
    """The gate that keeps `up` from going green before GPUs work."""

    enabled: Plain[bool] = True
    """If false, `up` ends when Helm does, and "GPUs ready" only means that the releases are installed."""
    min_nodes: Annotated[
        int | Literal["all"],
        PlainValidator(_min_nodes),
        WithJsonSchema({"anyOf": [{"type": "integer", "minimum": 0}, {"const": "all"}]}),
    ] = 1
    """Working GPU nodes that every `up` waits for: a number, `all`, or 0 for a cluster that scales to zero."""
    timeout: Timeout = "20m"
    """How long to wait without progress."""
    verify: bool = False
    """Also run `gpu-platform verify` on every node with a free GPU, until it has passed on this revision."""


class WithGpuOperator(CommonSettings):
    driver: DriverSettings = Field(default_factory=DriverSettings)
    allocation: Plain[Allocation] = "device-plugin"
    """How pods get GPUs: as the resource `nvidia.com/gpu`, or through DRA claims."""
    toolkit: ToolkitSettings = Field(default_factory=ToolkitSettings)
    operands: Operands = Field(default_factory=Operands)
    operator: ReleaseSettings = Field(default_factory=ReleaseSettings)
    """The GPU Operator's release."""
    readiness: Readiness = Field(default_factory=Readiness)
    pools: dict[PoolName, Pool] = Field(default_factory=dict)
    """How each group of nodes shares its GPUs, by name. Nodes in no pool offer whole GPUs."""

    @property
    def operator_version(self) -> OperatorVersion:
        default = MOCK_VERSION if self.driver.mode == "mock" else DEFAULT_VERSION
        return OperatorVersion(self.operator.version or default)

    @property
    def eviction_label(self) -> str | None:
        """A node label that the driver manager must pause too, to move another part's pods out of an upgrade's way."""
        return None

    @property
    def needs_device_plugin(self) -> bool:
        """Whether a part is on that cannot work under DRA."""
        return False
