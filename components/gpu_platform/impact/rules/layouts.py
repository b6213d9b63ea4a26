"""MIG layouts and sharing configs: YAML text inside the operator's values, which a node picks from by a label."""

import json
from collections.abc import Mapping
from typing import Any

import yaml

from gpu_platform.helm.values import dig, merge, nest
from gpu_platform.impact.changes import Scope
from gpu_platform.impact.diff import Edit, Side

MIG_LABEL = "nvidia.com/mig.config"
SHARING_LABEL = "nvidia.com/device-plugin.config"
NO_MIG = "all-disabled"
MIG_NODES = Scope(label=MIG_LABEL, unless=("", NO_MIG))

_MIG_FILE = ("migManager", "config", "data", "config.yaml")
_LAYOUTS = (*_MIG_FILE, "mig-configs")


def with_layouts_parsed(values: Any) -> Any:
    """Values in which the MIG file is data, so that each layout is compared by itself."""
    parsed = _parse(dig(values, _MIG_FILE))
    return merge(values, nest(_MIG_FILE, parsed)) if isinstance(dig(parsed, "mig-configs"), Mapping) else values


def layout_of(edit: Edit) -> str | None:
    """The one layout that an edit is in."""
    return edit.path[len(_LAYOUTS)] if edit.path[: len(_LAYOUTS)] == _LAYOUTS and edit.path != _LAYOUTS else None


def is_boilerplate(edit: Edit) -> bool:
    """Whether an edit only adds or removes what every MIG file holds."""
    is_fixed = layout_of(edit) == NO_MIG or edit.path == (*_MIG_FILE, "version")
    return is_fixed and None in (edit.old, edit.new)


def nodes_on_layout(edit: Edit) -> Scope:
    layout = layout_of(edit)
    return Scope(label=MIG_LABEL, among=(layout,)) if layout else MIG_NODES


def mig_file_is_elsewhere(edit: Edit) -> bool:
    """Whether either side names a ConfigMap of layouts whose content is not in the values."""
    sides = (edit.before, edit.after)
    return any(side.get("migManager.config.name") and not side.get("migManager.config.data") for side in sides)


def mps_configs(side: Side) -> tuple[str, ...]:
    """The values of the sharing label that turn MPS on, with the empty one if the default config does."""
    data = side.get("devicePlugin.config.data")
    configs = data if isinstance(data, Mapping) and side.get("devicePlugin.enabled") else {}
    names = [name for name, text in configs.items() if dig(_parse(text), "sharing.mps")]
    return (*names, "") if side.get("devicePlugin.config.default") in names else tuple(names)


def _parse(text: Any) -> Any:
    try:
        return json.loads(json.dumps(yaml.safe_load(text), default=str)) if isinstance(text, str) else None
    except (yaml.YAMLError, ValueError, TypeError, RecursionError):
        return None
