"""Settings of the NVIDIA driver, for a cluster or for one pool."""

import re
from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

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
    Version,
    matching,
)
from gpu_platform.core.secrets import mark_credentials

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
