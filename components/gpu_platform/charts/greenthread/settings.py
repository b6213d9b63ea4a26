"""Settings of GreenThread. Models mirror the fields that the vendor documents."""

from typing import Annotated, Literal

from pydantic import Field

from gpu_platform.charts.gpu_operator.settings import WithGpuOperator
from gpu_platform.charts.issuer.settings import WithIssuer
from gpu_platform.core.fields import (
    ANY_CASE,
    Count,
    DottedName,
    GoDuration,
    LabelValue,
    Model,
    Name,
    Plain,
    Positive,
    RawMap,
    SecretText,
    Text,
    Timeout,
)
from gpu_platform.core.settings import ReleaseSettings


class Parallelism(Model):
    """How a model is split over GPUs."""

    tensor: Positive | None = None
    """GPUs that share each layer."""
    pipeline: Positive | None = None
    """Stages that the layers are split into."""


class Fairness(Model):
    """How a model competes for its GPU."""

    popular: bool | None = None
    """Never put it to sleep."""


class Sleep(Model):
    """When a model gives up its GPU."""

    idle_timeout: GoDuration | None = None
    """GreenThread's default is 10m."""


class ServedModel(Model):
    """A GreenThread `Model`."""

    model_name: Text
    """Its Hugging Face id."""
    model_type: Annotated[Literal["chat", "tts", "asr", "embedding", "reranker"], ANY_CASE] | None = None
    """What it does."""
    dtype: str | None = None
    """Such as `bfloat16`."""
    load_format: Annotated[Literal["auto", "gthread"], ANY_CASE] | None = None
    """`gthread` needs GreenThread's storage server."""
    endpoints: tuple[str, ...] | None = None
    """Such as `chat_completions` and `completions`."""
    parallelism: Parallelism | None = None
    replicas: Count | None = None
    """Copies to run."""
    fairness: Fairness | None = None
    sleep: Sleep | None = None
    product: LabelValue | None = None
    """Run only on nodes with this `nvidia.com/gpu.product`."""
    namespace: Plain[Name | None] = None
    """By default, GreenThread's own."""
    spec: RawMap = Field(default_factory=dict)
    """Further `spec` fields, merged last."""


class LayerSettings(ReleaseSettings):
    """A layer over GreenThread's engine. The vendor publishes no chart reference, so `chart` is required."""

    ingress_class_key: Annotated[Literal["class", "className"], ANY_CASE] | None = None
    """The key under `ingress` for the class: by default `class` for LiquidCompute, `className` for AI Console."""


class GreenThreadSettings(ReleaseSettings):
    """GreenThread's engine. It needs `allocation: dra`, for the cluster or for a pool."""

    licence_token: SecretText | None = None
    """The licence, which is also the password of the vendor's registry. Required."""
    hugging_face_token: SecretText | None = None
    """For gated models."""
    licence_timeout: Timeout = "10m"
    """How long to wait for the licence to validate."""
    models: dict[DottedName, ServedModel] = Field(default_factory=dict)
    """Models to serve, by name."""
    liquid_compute: LayerSettings | None = None
    ai_console: LayerSettings | None = None


class WithGreenThread(WithIssuer, WithGpuOperator):
    greenthread: GreenThreadSettings | None = None
