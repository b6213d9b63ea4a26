"""The pools' NVIDIADrivers inside the operator's values."""

from dataclasses import replace
from typing import Any

from gpu_platform.charts.gpu_operator.pools.labels import DRIVER_OWNER, POOL_LABEL
from gpu_platform.core.impact import Edit, Scope, Side, Whole
from gpu_platform.core.values import dig

DRIVER_NODES = Scope(label="nvidia.com/gpu.deploy.driver", unless=("false", "pre-installed"))
KIND = "NVIDIADriver"
"""Stands for them in a path, before the name of each."""


def driver_specs(values: Any) -> dict[str, dict[str, Any]]:
    """By name, the specs of our NVIDIADrivers in the operator's values."""
    extra = dig(values, "extraObjects")
    return {
        each["metadata"]["name"]: each["spec"] for each in (extra if isinstance(extra, list) else ()) if is_ours(each)
    }


def is_ours(item: Any) -> bool:
    return dig(item, "kind") == "NVIDIADriver" and bool(dig(item, ("metadata", "labels", POOL_LABEL)))


def with_drivers_by_name(values: Any) -> Any:
    """Values in which each is compared by itself, and apart from the user's own `extraObjects`."""
    if not (specs := driver_specs(values)):
        return values
    rest = {key: leaf for key, leaf in values.items() if key != "extraObjects"}
    theirs = [each for each in values["extraObjects"] if not is_ours(each)]
    return rest | ({"extraObjects": theirs} if theirs else {}) | {KIND: {n: Whole(spec) for n, spec in specs.items()}}


def has_drivers(side: Side) -> bool:
    return bool(side.get(KIND))


def is_added_or_removed(edit: Edit) -> bool:
    return len(edit.path) == 2


def nodes_of(edit: Edit) -> Scope:
    """Those that the edited one owns. A new one owns none yet, and takes those that it selects."""
    if edit.before.get(edit.path[:2]):
        return Scope(label=DRIVER_OWNER, among=(edit.path[1],))
    selector = edit.after.get((*edit.path[:2], "nodeSelector")) or {}
    return replace(DRIVER_NODES, having=tuple(selector.items()))
