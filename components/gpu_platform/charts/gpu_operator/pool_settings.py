"""Settings of pools and rollouts. They stand outside `pools`, whose modules need the settings of the whole platform."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PlainValidator, WithJsonSchema

from gpu_platform.charts.gpu_operator.driver_settings import DriverSettings
from gpu_platform.core.fields import (
    ANY_CASE,
    AS_TEXT,
    Count,
    DottedName,
    Duration,
    InvalidError,
    Labels,
    Model,
    Name,
    Plain,
    Toleration,
)
from gpu_platform.core.findings import closest, fold
from gpu_platform.core.values import dig

_PROFILE = r"[1-9]g\.\d+gb"
_LAYOUT_WORDS = ("all-balanced", "all-enabled", "all-disabled")
_EXAMPLES = "Write a built-in layout such as `all-1g.10gb` or `all-balanced`, or counts such as `{1g.10gb: 7}`."


def _built_in(text: str) -> str | None:
    name = text.strip().lower().replace("+", ".")
    if name in _LAYOUT_WORDS or re.fullmatch(rf"all-{_PROFILE}([.-][a-z]+)*", name):
        return None if name == "all-disabled" else name
    guess = f"all-{name}" if re.fullmatch(rf"{_PROFILE}(\.me)?", name) else closest(name, _LAYOUT_WORDS)
    raise InvalidError(f"`{text}` is not a MIG layout.", f"Did you mean `{guess}`?" if guess else _EXAMPLES)


def _profile(text: Any) -> str:
    match = re.fullmatch(rf"(?:nvidia\.com/)?(?:mig[- ])?({_PROFILE})([-+.][a-z.]+)?", str(text).strip().lower())
    if not match:
        fix = 'Write it like `1g.10gb`. For `pulumi config set --path`, quote it: `mig["1g.10gb"]`.'
        raise InvalidError(f"`{text}` is not a MIG profile.", fix)
    return match[1] + re.sub(r"^\.", "+", match[2] or "")


def _mig(value: Any) -> str | dict[str, int] | None:
    if isinstance(value, str):
        return _built_in(value)
    if not isinstance(value, Mapping) or not value:
        raise InvalidError("this must name a layout, or give counts by profile.", _EXAMPLES)
    counts: dict[str, int] = {}
    for name, count in value.items():
        profile = _profile(name)
        if not (digits := re.fullmatch(r"([1-9]\d*)(\.0)?", str(count))):
            raise InvalidError(f"`{profile}` needs a count of 1 or more.", "Write how many each GPU gets.")
        counts[profile] = counts.get(profile, 0) + int(digits[1])
    return counts


def _shared(replicas: int) -> int:
    if replicas < 2:
        raise InvalidError("sharing starts at 2 pods on a GPU.", "Write 2 or more, or remove it for whole GPUs.")
    return replicas


def _min_nodes(value: Any) -> int | str:
    text = str(value).strip().lower().removesuffix(".0") if isinstance(value, str | int | float) else ""
    if text != "all" and not text.isdecimal():
        raise InvalidError("this must be a number of nodes, or `all`.", "Write `1`, `all`, or `0` to scale to zero.")
    return text if text == "all" else int(text)


Allocation = Annotated[Literal["device-plugin", "dra", "node"], ANY_CASE]
MinNodes = Annotated[
    int | Literal["all"],
    PlainValidator(_min_nodes),
    WithJsonSchema({"anyOf": [{"type": "integer", "minimum": 0}, {"const": "all"}]}),
]
_MIG_SCHEMA = {"anyOf": [{"type": "string"}, {"type": "object", "additionalProperties": {"type": "integer"}}]}
Replicas = Annotated[Count, AfterValidator(_shared)]
PoolName = Annotated[Name, Field(max_length=58)]  # With its prefix, it is a label value.


class Pool(Model):
    """A group of nodes, and how it offers its GPUs. With no `mig`, `timeSlicing` or `mps`, they are whole."""

    gpu: Annotated[str, AS_TEXT] | None = None
    """The model to check against, such as `H100-80GB`. It selects no nodes."""
    nodes: Plain[tuple[DottedName, ...]] = ()
    """Its nodes by name. With neither this nor `nodeSelector`, it has those with the labels in the output `pools`."""
    node_selector: Plain[Labels] = Field(default_factory=dict)
    """Its nodes by labels that they already have, such as their node group's."""
    min_nodes: MinNodes | None = None
    """Its working nodes that `up` waits for: a number, `all`, or 0 to scale to zero. By default 1, if it has any."""
    tolerations: tuple[Toleration, ...] = ()
    """For the taints of its nodes."""
    driver: DriverSettings = Field(default_factory=DriverSettings)
    """Its own driver. What is left out comes from the top-level `driver`. From operator v26.7."""
    allocation: Plain[Allocation | None] = None
    """Its own `allocation`. From operator v26.7."""
    mig: Annotated[str | dict[str, int] | None, PlainValidator(_mig), WithJsonSchema(_MIG_SCHEMA)] | None = None
    """A built-in layout such as `all-1g.10gb`, or each GPU's instances by profile, such as `{3g.40gb: 2}`."""
    on_mig_change: Plain[Annotated[Literal["fail", "wait", "drain"], ANY_CASE]] = "fail"
    """What a new layout does where GPU pods run: `fail` unless you have drained, `wait` for them, or `drain` them."""
    time_slicing: Replicas | None = None
    """Pods that take turns on each GPU or MIG instance, with no limit on their memory."""
    mps: Replicas | None = None
    """Pods that run at once on each GPU, with equal parts of its memory. At most 48."""
    rename: bool = False
    """Offer time slices or MPS as `nvidia.com/gpu.shared`, so that a pod that wants a whole GPU never gets a share."""

    @property
    def replicas(self) -> int:
        """How many pods share each device. 0 if it is not shared."""
        return self.mps or self.time_slicing or 0


def has_dra_pool(data: Mapping[str, Any], linked: Sequence[Mapping[str, Any]]) -> bool:
    """For settings that are not yet validated: a component's, and those of its links."""
    sections = (each["pools"] for each in (data, *linked) if isinstance(each.get("pools"), Mapping))
    return any(fold(str(dig(pool, "allocation"))) == "dra" for pools in sections for pool in pools.values())


class RolloutSettings(Model):
    """The stages in which a new driver reaches the nodes. Each must pass the gate before the next starts."""

    order: Plain[tuple[PoolName, ...]] = ()
    """The pools that go first. The others follow by name, and then the nodes in no pool."""
    canary: Count = 1
    """Nodes of the first pool that go before the rest of it."""
    soak: Duration = "0"
    """How long each stage must keep working before the next starts."""
    hold: Plain[tuple[PoolName, ...]] = ()
    """Pools whose nodes keep the driver that they run."""
