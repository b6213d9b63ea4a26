"""The signs that a node's GPUs are sick. Others detect them: health agents, the device plugin and the DRA driver."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from gpu_platform.charts.gpu_operator import xids
from gpu_platform.charts.gpu_operator.pools.labels import MIG_LABEL
from gpu_platform.charts.gpu_operator.pools.offer import GPU_RESOURCE
from gpu_platform.cluster.gpus import attribute, bars_claims
from gpu_platform.cluster.objects import Object, at, explanation
from gpu_platform.doctor.model import machines, roles
from gpu_platform.doctor.model.fleet import Fleet
from gpu_platform.doctor.model.nodes import Node

_OF_GPUS = re.compile(r"Accelerat|(?i:gpu|xid|nvlink|nvswitch|nvidia|dcgm)|ECC|Ecc|IBLink")
_XID = re.compile(r"(?<!s)xid\W*(?:errors?\W*|code\W*|\(PCI:[^)]*\)\W*)?(\d{1,3})(?!\d)|ErrorCode:(\d{1,3})\b", re.I)
_MARKED = re.compile(r"^.*(XidCriticalError.*(?i:unhealthy)|marked unhealthy).*$", re.MULTILINE)
_QUARANTINE = "quarantineHealthEvent"


@dataclass(frozen=True)
class Sign:
    source: Literal["agent", "allocator", "count"]
    """An agent condemns the whole node. An allocator has withdrawn the GPUs that it doubts."""
    brief: str
    evidence: str


def xids_in(text: str) -> list[int]:
    return list(dict.fromkeys(int(first or second) for first, second in _XID.findall(text)))


def is_about_gpus(condition: Object) -> bool:
    return bool(_OF_GPUS.search(str(condition.get("type"))))


def sick_nodes(fleet: Fleet) -> dict[str, list[Sign]]:
    """A node that is not Ready is left out: what it last said is stale."""
    nodes = [node for node in fleet.gpu_nodes if node.ready]
    usual = _usual_counts(nodes)
    signs = ((node.name, [*_of_agents(node), *_of_allocator(fleet, node), *_of_count(node, usual)]) for node in nodes)
    return {name: found for name, found in signs if found}


def _of_agents(node: Node) -> Iterator[Sign]:
    for entry in node.bad_conditions:
        if is_about_gpus(entry) and entry.get("status") != "Unknown":
            state, said = f"{entry.get('type')}={entry.get('status')}", explanation(entry)
            codes = xids_in(said)
            if not codes or any(xids.action_for(code).gravity != "harmless" for code in codes):
                yield Sign("agent", state, f"{state}: {said}".removesuffix(": "))
    if node.cordoned and (event := at(node.raw, "metadata", "annotations", _QUARANTINE)):
        yield Sign("agent", "quarantined by NVSentinel", f"{_QUARANTINE}: {event}")


def _of_allocator(fleet: Fleet, node: Node) -> Iterator[Sign]:
    for device in filter(bars_claims, node.devices):
        for taint in (device.get("basic") or device)["taints"]:
            if (key := str(taint.get("key"))).startswith("gpu.nvidia.com/") and taint.get("effect") != "None":
                spelt = f"{key}={taint['value']}" if taint.get("value") else key
                yield Sign("allocator", "a GPU is tainted", f"device {device.get('name')} has the taint {spelt}")
    capacity = node.capacity
    short = {name: count for name, count in node.resources.items() if count < capacity.get(name, 0)}
    for name, count in short.items():
        brief = f"only {count} of its {capacity[name]} GPUs are allocatable"
        yield Sign("allocator", brief, f"{count} of {capacity[name]} {name} are allocatable")
    # A plugin that has restarted since offers the GPU again, but only its current log is sure to be about now.
    for pod in node.pods.get(roles.PLUGIN, ()) if node.name in fleet.nodes_with_logs else ():
        if lines := [found[0] for found in _MARKED.finditer(fleet.current_log(pod.main))]:
            telling = [line for line in lines if xids_in(line)] or lines
            yield Sign("allocator", "the device plugin has marked a GPU unhealthy", "\n".join(telling[-3:]))


def _whole_gpus(node: Node) -> int:
    """How many the driver sees. 0 if that is not known, as under MIG."""
    if node.changing or node.labels.get(MIG_LABEL, "all-disabled") != "all-disabled":
        return 0
    if node.devices:
        types = Counter(attribute(device, "type") or "gpu" for device in node.devices)
        return 0 if types["mig"] else types["gpu"]
    capacity = node.capacity
    if not node.resources or any("/mig-" in name for name in capacity):
        return 0
    # Shares only ever raise the capacity, and the label may be from before a GPU went.
    offered, labelled = sum(capacity.values()), node.labelled_count
    return min(offered, labelled or offered)


def _usual_counts(nodes: list[Node]) -> dict[str, int]:
    """By machine type, the most GPUs that GPU Feature Discovery has counted."""
    usual: dict[str, int] = {}
    for node in nodes:
        if machines.is_gpu_type(machine := node.labels.get(machines.MACHINE_TYPE, "")) and _whole_gpus(node):
            usual[machine] = max(usual.get(machine, 0), node.labelled_count)
    return usual


def _of_count(node: Node, usual: dict[str, int]) -> Iterator[Sign]:
    if not (seen := _whole_gpus(node)) or "-MIG-" in node.labels.get(f"{GPU_RESOURCE}.product", ""):
        return
    machine = node.labels.get(machines.MACHINE_TYPE, "")
    of_type = machines.gpu_count(node.labels) or usual.get(machine, 0)
    if seen < (has := max(of_type, node.labelled_count)):
        source = f"a {machine} has" if has == of_type else f"its label {GPU_RESOURCE}.count says"
        yield Sign("count", f"it shows {seen} of its {has} GPUs", f"{node.name} shows {seen} GPUs, and {source} {has}")


def other_conditions(node: Node) -> list[Object]:
    """The bad conditions that do not make it sick."""
    signs = {sign.brief for sign in _of_agents(node)}
    return [entry for entry in node.bad_conditions if f"{entry.get('type')}={entry.get('status')}" not in signs]
