"""Settings of Lilac. Pools mirror the fields that the vendor documents."""

import zoneinfo
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gpu_platform.charts.greenthread.settings import WithGreenThread
from gpu_platform.core.fields import (
    ANY_CASE,
    Count,
    DiskSize,
    DottedName,
    GoDuration,
    InvalidError,
    LabelKey,
    Labels,
    Model,
    Quantity,
    RawMap,
    SecretText,
    Text,
    Url,
    Version,
    matching,
)
from gpu_platform.core.findings import did_you_mean
from gpu_platform.core.settings import ReleaseSettings


def _time_zone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        fix = did_you_mean(name, zoneinfo.available_timezones(), "Use an IANA name, like `America/New_York`.")
        raise InvalidError(f"`{name}` is not a time zone.", fix) from None
    return name


def _clock_text(value: Any) -> Any:
    if isinstance(value, int | float):
        raise InvalidError(f"this was read as the number {value}, not a time.", 'Write it in quotes, like "18:00".')
    return f"0{value}" if isinstance(value, str) and value[1:2] == ":" else value


ClockTime = Annotated[str, BeforeValidator(_clock_text), matching(r"([01]\d|2[0-3]):[0-5]\d", "a time", '"18:00"')]
Day = Annotated[Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"], ANY_CASE]


class Window(Model):
    """Hours in which Lilac may use the pool. They may cross midnight."""

    days: Annotated[tuple[Day, ...], Field(min_length=1)]
    """The days it applies to."""
    start: ClockTime | None = None
    """Leave out both `start` and `end` for the whole day."""
    end: ClockTime | None = None
    """When it closes."""

    @model_validator(mode="after")
    def _has_both_ends(self) -> Self:
        if (self.start is None) != (self.end is None) or (self.start and self.start == self.end):
            fix = "Give both, or neither for the whole day."
            raise InvalidError("a window needs a start and a different end.", fix)
        return self


class Schedule(Model):
    """When Lilac may use the pool."""

    mode: Annotated[Literal["always", "scheduled"], ANY_CASE] | None = None
    """By default `scheduled` if there are windows, else `always`."""
    timezone: Annotated[str, AfterValidator(_time_zone)] | None = None
    """An IANA name, such as `America/New_York`."""
    windows: tuple[Window, ...] | None = None

    @model_validator(mode="after")
    def _mode_suits_windows(self) -> Self:
        if self.mode and (self.mode == "scheduled") != bool(self.windows):
            raise InvalidError("`mode: scheduled` and `windows` go together.", "Give both, or neither.")
        return self


class Capacity(Model):
    """How much of the pool Lilac may use."""

    max_gpus: Count | None = Field(default=None, alias="maxGPUs")
    """A cap across the pool."""
    max_utilization_pct: Annotated[Count, Field(le=100)] | None = None
    """A cap as a share of its GPUs."""


class Preemption(Model):
    """How Lilac's pods give way."""

    grace_period: GoDuration | None = None
    """Lilac's default is 30s."""
    priority: str | None = None
    """`tenant` lets your own workloads win."""


class Cache(Model):
    """Model weights kept on each node."""

    enabled: bool = True
    """Whether to keep them."""
    capacity: DiskSize | None = None
    """Such as `1000Gi`."""


class Workloads(Model):
    """What Lilac may run."""

    inference: bool = True
    """False evicts the pool's Lilac pods."""


class LilacPool(Model):
    """A Lilac `GPUPool`. Use one for each GPU model."""

    node_selector: Annotated[Labels, Field(min_length=1)]
    """The pool's nodes."""
    capacity: Capacity | None = None
    schedule: Schedule | None = None
    preemption: Preemption | None = None
    cache: Cache | None = None
    workloads: Workloads = Field(default_factory=Workloads)
    hugging_face_token: SecretText | None = None
    """For gated models."""
    spec: RawMap = Field(default_factory=dict)
    """Further `spec` fields, merged last."""


class Resources(Model):
    """A container's resources."""

    limits: dict[LabelKey, Quantity] | None = None
    """Such as `memory: 128Mi`."""
    requests: dict[LabelKey, Quantity] | None = None
    """Such as `cpu: 10m`."""


class LilacSettings(ReleaseSettings):
    """Lilac's operator. It needs nodes with a device plugin."""

    api_key: SecretText | None = None
    """The supplier API key. Required."""
    cluster_name: Text | None = None
    """The cluster's name in Lilac's dashboard. Required."""
    registry: Annotated[Literal["ecr", "docker-hub"], ANY_CASE] = "ecr"
    """`docker-hub` is the vendor's mirror, for when ECR limits your pulls."""
    control_plane_url: Url | None = None
    """Lilac's API, if not the public one."""
    disconnect_timeout: GoDuration | None = None
    """Time without contact before the cluster counts as disconnected. The chart's default is 10m."""
    image_tag: Version | None = None
    """The operator image's tag. By default, the chart's app version."""
    resources: Resources | None = None
    pools: dict[DottedName, LilacPool] = Field(default_factory=dict)
    """The GPUs that Lilac may use, by pool name."""


class WithLilac(WithGreenThread):
    lilac: LilacSettings | None = None

    @property
    def needs_device_plugin(self) -> bool:
        return self.lilac is not None
