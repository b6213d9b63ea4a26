"""Reads `--group NAME:KEY=VALUE,...`."""

from collections.abc import Iterable
from typing import Any

from gpu_sandbox.options import NO_GPU, NodeGroup

_KEYS = (
    "nodes=N, gpu=MODEL, gpus-per-node=N, os=NAME, host-driver[=VERSION|no], own-plugin, fabric=KIND|none, "
    "label=KEY=VALUE, taint=TAINT"
)
_SWITCH = {"": True, "yes": True, "true": True, "no": False, "false": False}
GROUP_HELP = f"workers NAME-1 to NAME-N; repeatable. Settings: {_KEYS}"


def parse_groups(texts: Iterable[str]) -> tuple[tuple[NodeGroup, ...], list[str]]:
    """The groups, and what could not be read. `Options` checks the values."""
    groups, problems = [], []
    for text in texts:
        name, _, settings = text.partition(":")
        fields: dict[str, Any] = {"labels": {}}
        for setting in filter(None, map(str.strip, settings.split(","))):
            if not _read(setting, fields):
                problems.append(f"Group {name}: cannot read {setting!r}. Write any of: {_KEYS}.")
        groups.append(NodeGroup(name.strip(), **fields))
    return tuple(groups), problems


def _read(setting: str, fields: dict[str, Any]) -> bool:
    key, _, value = (part.strip() for part in setting.partition("="))
    match key:
        case "nodes" | "gpus-per-node" if value.isdecimal():
            fields[key.replace("-", "_")] = int(value)
        case "gpu" if value:
            fields["gpu"] = NO_GPU if value.lower() == NO_GPU else value.upper()
        case "os" | "fabric" if value:
            fields[key] = value.lower()
        case "host-driver":
            fields["host_driver"] = _SWITCH.get(value.lower(), value)
        case "own-plugin" if value.lower() in _SWITCH:
            fields["own_plugin"] = _SWITCH[value.lower()]
        case "label" if "=" in value:
            label, _, text = value.partition("=")
            fields["labels"][label] = text
        case "taint":
            fields["taints"] = (*fields.get("taints", ()), value)
        case _:
            return False
    return True
