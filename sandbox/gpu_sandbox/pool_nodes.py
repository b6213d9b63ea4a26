"""Gives each of a stack's pools its nodes."""

import re
from collections.abc import Mapping
from itertools import count, islice
from typing import Any

from gpu_sandbox.cluster.gpus import GPUS
from gpu_sandbox.cluster.nodes import Hardware
from gpu_sandbox.options import Options
from gpu_sandbox.sandbox import Sandbox
from gpu_sandbox.simulators.objects import labels_of, name_of
from gpu_sandbox.tools.cache import say


def add_pool_nodes(sandbox: Sandbox, settings: Mapping[str, Any], checked: Mapping[str, Any]) -> None:
    """The nodes that a pool names, or else `minNodes` that carry its labels, with its GPU model, driver and taints.

    `settings` is the stack's `pools`, and `checked` is what `gpu-platform check` says of them.
    """
    nodes = {name_of(node): node for node in sandbox.list("Node")}
    in_use = {pod["spec"].get("nodeName") for pod in sandbox.list("Pod")}
    options = sandbox.options
    is_chosen = options.gpu != Options.gpu
    chosen = {name for group in options.groups for name in group.node_names}
    for pool, offer in checked.items():
        model = model_for(settings[pool], options.gpu)
        if model is None and options.gpu:
            say(f"Pool {pool}: the sandbox has no such GPU, so its nodes get {options.gpu}. It has {', '.join(GPUS)}.")
        model = model or options.gpu
        machine = {"gpu": model, **_machine(settings[pool] or {}, offer, options)}
        members = sum(offer["nodeSelector"].items() <= labels_of(node).items() for node in nodes.values())
        unused = (name for n in count(1) if (name := f"{pool}-{n}") not in nodes)
        for name in islice(unused, 0 if offer["nodes"] else max(_size(settings[pool]) - members, 0)):
            sandbox.add_node(name, labels=offer["labels"] | offer["nodeSelector"], **machine)
        for name in offer["nodes"]:
            # A default worker that a pool names is swapped for the pool's model, while nothing runs on it.
            hardware = Hardware.of(nodes[name]) if name in nodes else None
            is_spare = hardware and hardware.worker and not (is_chosen or name in chosen or name in in_use)
            if hardware and is_spare and (hardware.gpu, hardware.host_driver) != (model, machine["host_driver"]):
                sandbox.remove_node(name)
            elif hardware:
                continue
            sandbox.add_node(name, **machine)


def _machine(pool: Mapping[str, Any], offer: Mapping[str, Any], options: Options) -> dict[str, Any]:
    keyed = (each for each in pool.get("tolerations") or () if each.get("key"))
    taints = (f"{each['key']}={each.get('value', '')}:{each.get('effect', 'NoSchedule')}" for each in keyed)
    return {
        "host_driver": offer["driver"]["mode"] == "preinstalled" and (options.host_driver or True),
        "own_plugin": offer["allocation"] == "node",
        "taints": (*options.taints, *taints),
    }


def _size(pool: object) -> int:
    """One at least, so that a pool that scales to zero is shown too."""
    wanted = str(pool.get("minNodes") if isinstance(pool, dict) else None)
    return max(int(wanted) if wanted.isdecimal() else 0, 1)


def pool_node_names(settings: Mapping[str, Any]) -> list[str]:
    """The nodes that a stack's pools will have, from settings that nothing has checked yet."""
    names: list[str] = []
    for name, pool in settings.items():
        nodes = pool.get("nodes") if isinstance(pool, dict) else None
        names += (
            map(str, nodes) if nodes and isinstance(nodes, list) else [f"{name}-{n + 1}" for n in range(_size(pool))]
        )
    return names


def model_for(pool: Mapping[str, Any] | None, usual: str | None) -> str | None:
    """The sandbox's model that suits a pool's `gpu` and MIG profiles, `usual` if it does. None if none does."""
    if usual is None:
        return None
    pool = pool or {}
    name = str(pool.get("gpu") or "").upper()
    families = re.findall(r"[A-Z]*\d+[A-Z]*", name)
    size = re.search(r"(?<![A-Z\d])(\d{2,3})(GB?)?\b", name)
    profiles = set(re.findall(r"\dg\.\d+gb", str(pool.get("mig")).lower()))
    for model in (usual, *GPUS):
        family, _, gigabytes = model.partition("-")
        is_named = not name or (family in families and not (size and gigabytes not in ("", f"{size[1]}GB")))
        if is_named and profiles <= GPUS[model].mig.keys() and (GPUS[model].mig or not pool.get("mig")):
            return model
    return None
