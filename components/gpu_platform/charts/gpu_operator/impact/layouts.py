"""MIG layouts and sharing configs: YAML text inside the operator's values, which a node picks from by a label."""

import json
from collections.abc import Mapping
from typing import Any

import yaml

from gpu_platform.charts.gpu_operator.pools.labels import MIG_LABEL, PLUGIN_LABEL, WHOLE_GPUS
from gpu_platform.core.findings import CannotRunError
from gpu_platform.core.impact import METADATA, Edit, Rule, Scope, Side, evicts, restarts
from gpu_platform.core.parsing import Parser, UnreadableError
from gpu_platform.core.values import dig, env_of, merge, nest

NO_MIG = WHOLE_GPUS[MIG_LABEL]
_MIG_FILE = ("migManager", "config", "data", "config.yaml")
_LAYOUTS = (*_MIG_FILE, "mig-configs")


def with_layouts_parsed(values: Any) -> Any:
    """Values in which the MIG file is data, so that each layout is compared by itself."""
    parsed = _parse(dig(values, _MIG_FILE))
    return merge(values, nest(_MIG_FILE, parsed)) if isinstance(dig(parsed, "mig-configs"), Mapping) else values


def layout_of(edit: Edit) -> str | None:
    """The one layout that an edit is in."""
    return edit.path[len(_LAYOUTS)] if edit.path[: len(_LAYOUTS)] == _LAYOUTS and edit.path != _LAYOUTS else None


def partitions(side: Side, label: Any) -> Any:
    """What a node's MIG label asks for, to compare: None for whole GPUs, and the name itself of a built-in layout."""
    layout = side.get((*_LAYOUTS, str(label)))
    if isinstance(layout, list):
        return layout if any(dig(entry, "mig-enabled") is not False for entry in layout) else None
    return None if label in (None, "", NO_MIG) else label


def partitions_nothing(edit: Edit) -> bool:
    """Whether an edit is of the file's header, or of a layout that leaves GPUs whole on each side that has it."""
    layout, sides = layout_of(edit), [side for side in (edit.before, edit.after) if side.get(edit.path) is not None]
    return all(partitions(side, layout) is None for side in sides) if layout else edit.path == (*_MIG_FILE, "version")


def partitioned_nodes(edit: Edit) -> Scope:
    whole = [name for name in edit.before.get(_LAYOUTS) or () if partitions(edit.before, name) is None]
    return Scope(label=MIG_LABEL, unless=("", NO_MIG, *whole))


def nodes_on_layout(edit: Edit) -> Scope:
    layout = layout_of(edit)
    return Scope(label=MIG_LABEL, among=(layout,)) if layout else partitioned_nodes(edit)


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


def may_reboot(side: Side) -> str:
    """A sentence to add, or nothing."""
    reboots = env_of(side.values, "migManager").get("WITH_REBOOT") == "true"
    return " A node may reboot, if MIG is turned on or off on it." if reboots else ""


def node_rules(before: Side, after: Side) -> tuple[Rule, ...]:
    """For a patch of a node. `before` and `after` are the operator's values, which say what its labels mean."""
    return (
        evicts(
            "metadata.labels",
            f"The node's GPUs are partitioned again, which needs every GPU pod on it to stop.{may_reboot(after)}",
            lambda edit: edit.path[-1] == MIG_LABEL and partitions(before, edit.old) != partitions(after, edit.new),
            _relabelled_node,
        ),
        evicts(
            "metadata.labels",
            "The node's MPS control daemon stops, which breaks the pods that share a GPU through it.",
            lambda edit: edit.path[-1] == PLUGIN_LABEL and edit.old in mps_configs(before),
            _relabelled_node,
        ),
        restarts(
            "metadata.labels",
            "The node's device plugin reloads how GPUs are shared; running pods keep theirs.",
            lambda edit: edit.path[-1] == PLUGIN_LABEL,
        ),
        METADATA,
    )


def _relabelled_node(edit: Edit) -> Scope:
    """The node, unless it has this label already."""
    settled = ("", NO_MIG) if edit.new in (None, NO_MIG) else (edit.new,)
    return Scope(edit.after.get("metadata.name"), edit.path[-1], unless=settled)


def _parse(text: Any) -> Any:
    try:
        return json.loads(json.dumps(Parser().yaml_document(text), default=str)) if isinstance(text, str) else None
    except UnreadableError as problem:
        raise CannotRunError(f"Cannot judge a MIG or sharing config in the preview: {problem}. Simplify it.") from None
    except (yaml.YAMLError, ValueError, TypeError):
        return None
