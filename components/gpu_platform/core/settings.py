"""Settings that every part has, and where charts and images come from."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import AfterValidator, Field

from gpu_platform.core.distributions import DISTRIBUTIONS, Distribution, DistributionName
from gpu_platform.core.fields import (
    DottedName,
    InvalidError,
    Model,
    Name,
    Plain,
    RawMap,
    SecretText,
    Text,
    Timeout,
    Toleration,
    Version,
    matching,
)
from gpu_platform.core.findings import Finding, warning
from gpu_platform.core.values import Values

ChartVersion = Annotated[
    Version, matching(r"[vV]?\d+\.\d+\.\d+([-+][\w.+-]+)?", "a chart version", '"25.10.1": three numbers, no range')
]
ChartReference = Annotated[
    str,
    matching(r"(oci|https?)://[^\s/@]+(/[^\s/:@]+)+", "a chart reference", "`oci://host/path/name`, with no version"),
]
LocalPath = Annotated[str, matching(r"[^\x00-\x1f~][^\x00-\x1f]*", "a path", "`charts` or `/srv/charts`, with no `~`")]


def without_login(section: str) -> AfterValidator:
    """Annotates an address. It goes before any check that would echo the value."""

    def check(address: str) -> str:
        if "@" in address:
            fix = f"Use `{section}.username` and `{section}.password`."
            raise InvalidError("a login in the address would reach state in clear.", fix)
        return address.rstrip("/")

    return AfterValidator(check)


Mirror = Annotated[
    str,
    without_login("charts"),
    matching(r"(oci|https?)://[^\s/]+(/[^\s/]+)*", "a chart repository", "`oci://host/path` or `https://host/path`"),
]
Registry = Annotated[
    str,
    without_login("images"),
    matching(
        r"[\w-]+(\.[\w-]+)*(:\d+)?(/[a-z0-9]+([._-]+[a-z0-9]+)*)*",
        "a registry",
        "`registry.your.domain/gpu`: a host and a lower-case path, with no scheme, login or tag",
    ),
]


class ReleaseSettings(Model):
    """What every section with a chart takes."""

    version: ChartVersion | None = None
    """The chart's version."""
    values: RawMap = Field(default_factory=dict)
    """Raw Helm values, merged last: maps merge, `env` lists merge by name, and null is kept."""
    unchecked: tuple[str, ...] = ()
    """Paths in `values` that are not checked against the chart, nor is anything under them."""
    hold_back: Plain[tuple[str, ...]] = ()
    """Paths of values that we would set, and are to leave to `values` and the chart. `adopt` writes these."""
    chart: ChartReference | None = None
    """Another source for this chart: its repository, then its name."""
    release_name: Annotated[Name, Field(max_length=53)] | None = None
    """The Helm release's name. Changing it reinstalls."""
    namespace: Name | None = None
    """The release's namespace. Changing it reinstalls."""
    timeout: Timeout = "10m"
    """How long Helm waits for the release's own pods and hooks."""

    def unused_when_existing(self, section: str, fields: Iterable[str]) -> Iterator[Finding]:
        """Warnings for those of `fields` that are set, in a section that installs nothing."""
        for name in sorted(self.model_fields_set.intersection(fields)):
            key = f"{section}.{self.key_of(name)}"
            yield warning("setting-unused", key, "this has no effect on an existing install.", "Remove it.")


class ChartSources(Model):
    """Where charts come from, instead of their vendors' repositories."""

    directory: LocalPath | None = None
    """A folder of `<name>-<version>.tgz` files or unpacked charts, relative to Pulumi.yaml."""
    mirror: Mirror | None = None
    """An OCI registry (`oci://host/path`) or a Helm repository (`https://host/path`) that has every chart by name."""
    username: Text | None = None
    """The mirror's login, with `password`."""
    password: SecretText | None = None
    """That user's password or token."""
    ca_file: LocalPath | None = None
    """A PEM file to trust the mirror by, relative to Pulumi.yaml."""


class ImageSettings(Model):
    """Where images come from, instead of their vendors' registries."""

    registry: Registry | None = None
    """Takes the place of each image's host: `nvcr.io/nvidia/driver` becomes `<registry>/nvidia/driver`."""
    pull_secrets: tuple[DottedName, ...] = ()
    """Pull Secrets that already exist in each release's namespace."""
    username: Text | None = None
    """With `password`, makes a pull Secret for `registry` in each release's namespace."""
    password: SecretText | None = None
    """That user's password or token."""


class Scraping(NamedTuple):
    """How a release gets scraped."""

    labels: Mapping[str, str]
    """For its ServiceMonitor."""
    crds_step: str
    """The step that brings that CRD. A chart that makes a monitor fails without it."""


def _drift_pattern(text: str) -> str:
    if not re.fullmatch(r"[\w*]+/[^\s/]+(:\S.*)?", text):
        fix = "Write it as `gpu-platform drift` prints it, like `Deployment/traefik:spec.replicas`."
        raise InvalidError(f"`{text}` names no object.", fix)
    return text


DriftPattern = Annotated[str, AfterValidator(_drift_pattern)]


class CommonSettings(Model):
    """The top-level keys that all parts read. Each part adds its own in a subclass."""

    distribution: Plain[DistributionName] = "generic"
    """The kind of cluster."""
    tolerations: tuple[Toleration, ...] = ()
    """For the taints of your GPU nodes. They reach every DaemonSet; `nvidia.com/gpu` is tolerated already."""
    charts: ChartSources = Field(default_factory=ChartSources)
    images: ImageSettings = Field(default_factory=ImageSettings)
    protect: Plain[bool] = False
    """Refuse to delete or replace the GPU Operator, the DRA driver and Mokka."""
    adopt: Plain[dict[str, str]] = Field(default_factory=dict)
    """What `up` imports instead of creating: by step, the uid of its object or Helm record. `adopt` writes this."""
    waive: Plain[tuple[str, ...]] = ()
    """Codes of findings that should neither stop `up` nor be shown as warnings."""
    ignore_drift: Plain[tuple[DriftPattern, ...]] = ()
    """What may differ from the stack, as `Kind/name` or `Kind/name:field`. `*` stands for any text."""

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        """List the parts' keys before the general ones, in the reference, in messages and in what `adopt` writes."""
        super().__pydantic_init_subclass__()
        for name in list(CommonSettings.model_fields)[1:]:
            cls.model_fields[name] = cls.model_fields.pop(name)

    @property
    def traits(self) -> Distribution:
        """What is special about the distribution."""
        return DISTRIBUTIONS[self.distribution]

    @property
    def scraping(self) -> Scraping | None:
        """None unless the monitoring part is on."""
        return None

    @property
    def monitor_crds(self) -> tuple[str, ...]:
        """What a release with a ServiceMonitor must come after."""
        return (self.scraping.crds_step,) if self.scraping else ()

    def add_service_monitor(self, values: Values, path: str, labels_key: str = "additionalLabels") -> None:
        """Turn on the ServiceMonitor that a chart configures under `path`, if monitoring is on."""
        if self.scraping:
            values.set(f"{path}.enabled", True)
            values.set(f"{path}.{labels_key}", self.scraping.labels, by="monitoring.labels")


S = TypeVar("S", bound=Model)


def present(section: S | None) -> S:
    """An optional section, for the part that only runs while it is there."""
    assert section is not None
    return section
