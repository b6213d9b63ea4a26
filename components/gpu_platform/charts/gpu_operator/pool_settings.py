"""Settings of a pool. They stand outside `pools`, whose modules need the settings of the whole platform."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, Field, PlainValidator, WithJsonSchema

from gpu_platform.core.fields import AS_TEXT, Count, DottedName, InvalidError, Model, Name, Plain
from gpu_platform.core.findings import closest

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


_MIG_SCHEMA = {"anyOf": [{"type": "string"}, {"type": "object", "additionalProperties": {"type": "integer"}}]}
Replicas = Annotated[Count, AfterValidator(_shared)]
PoolName = Annotated[Name, Field(max_length=58)]  # With its prefix, it is a label value.


class Pool(Model):
    """How a group of nodes shares its GPUs. With no `mig`, `timeSlicing` or `mps`, they are whole."""

    gpu: Annotated[str, AS_TEXT] | None = None
    """The model to check against, such as `H100-80GB`. It selects no nodes."""
    nodes: Plain[tuple[DottedName, ...]] = ()
    """Nodes to label. Without any, give your node group the labels in the output `pools`."""
    mig: Annotated[str | dict[str, int] | None, PlainValidator(_mig), WithJsonSchema(_MIG_SCHEMA)] | None = None
    """A built-in layout such as `all-1g.10gb`, or each GPU's instances by profile, such as `{3g.40gb: 2}`."""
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
