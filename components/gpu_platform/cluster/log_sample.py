"""Choosing the few logs worth reading. Their number has a bound, whatever the size of the cluster."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from typing import TypeVar

from gpu_platform.cluster.components import is_ours, workload_of
from gpu_platform.cluster.gpus import MIG_STATE, gpu_counts, slices_by_node
from gpu_platform.cluster.objects import Object, container_statuses, labels_of
from gpu_platform.cluster.snapshot import LogKey, Snapshot

MOST_CONTAINERS = 60
MOST_ALIKE = 8
RESTLESS = 5
"""Restarts after which a container is in doubt even while it is Ready."""
_ALWAYS = re.compile(r"(gpu-operator|greenthread-controller)$")
"""Operators that report, in their logs alone, what they cannot do."""
_FAILS_QUIETLY = re.compile(r"device-plugin|kubelet-plugin|mig-manager|container-toolkit|vgpu-device-manager")
"""These stay Ready on a node to which they bring no GPU."""
_MAY_RESTART_BLIND = re.compile(r"dcgm$|gpu-feature-discovery")
"""A restart skips their init container, so they can come up before the driver, and stay Ready."""
_T = TypeVar("_T")


def sample(snapshot: Snapshot) -> list[LogKey]:
    """Spread over each (workload, container, trouble), and within one over each make of node."""
    nodes = {node["metadata"]["name"]: node for node in snapshot.objects("Node")}
    with_dra = slices_by_node(snapshot.objects("ResourceSlice"))
    barren = {name for name, node in nodes.items() if _is_barren(node, name in with_dra)}
    groups: dict[tuple[str, ...], dict[tuple[str, ...], list[list[LogKey]]]] = {}
    # In the order of their nodes, so that the stages of one node tend to be read together.
    for pod in sorted(filter(is_ours, snapshot.objects("Pod")), key=_node_of):
        namespace, workload, node = pod["metadata"]["namespace"], workload_of(pod), _node_of(pod)
        watched = bool(_ALWAYS.search(workload) or (node in barren and _FAILS_QUIETLY.search(workload)))
        watched |= bool(_MAY_RESTART_BLIND.search(workload)) and _has_restarted(pod)
        for status, trouble in _troubled(pod, watched):
            key = LogKey(namespace, pod["metadata"]["name"], status["name"])
            restarted = status.get("restartCount") or status.get("lastState")
            runs = [key, key._replace(previous=True)] if restarted else [key]
            group = groups.setdefault((trouble, namespace, workload, status["name"]), {})
            group.setdefault(_make(nodes.get(node, {})), []).append(runs)
    spread = (_in_turn(groups[key].values())[:MOST_ALIKE] for key in sorted(groups))
    return [key for runs in _in_turn(spread)[:MOST_CONTAINERS] for key in runs]


def of_users(pods: Iterable[Object]) -> list[LogKey]:
    """The logs of users' pods, for when they are asked for. Pods that have crashed come first."""
    found = []
    for pod in pods:
        for status, trouble in _troubled(pod, watched=True):
            key = LogKey(pod["metadata"]["namespace"], pod["metadata"]["name"], status["name"])
            found.append((trouble, [key, key._replace(previous=True)] if status.get("restartCount") else [key]))
    return [key for _, runs in sorted(found)[:MOST_CONTAINERS] for key in runs]


def _troubled(pod: Object, watched: bool) -> Iterator[tuple[Object, str]]:
    """Containers that have a log and a reason to read it. Crashes sort first."""
    for container in container_statuses(pod):
        state = container.get("state", {})
        ended = state.get("terminated") or container.get("lastState", {}).get("terminated") or {}
        if "running" in state and container.get("ready"):
            if ended.get("exitCode") and container.get("restartCount", 0) >= RESTLESS:
                yield container, "restarting"
            elif watched:
                yield container, "watched"
        elif ended.get("exitCode") or state.get("waiting", {}).get("reason") == "CrashLoopBackOff":
            yield container, f"crashed {ended.get('reason')} {ended.get('exitCode')}"
        elif "running" in state:
            yield container, "stuck"


def _has_restarted(pod: Object) -> bool:
    return any(container.get("restartCount") for container in container_statuses(pod))


def _is_barren(node: Object, has_slices: bool) -> bool:
    """It offers no GPUs, or not all of them."""
    offered, capacity = (gpu_counts(node.get("status", {}).get(key)) for key in ("allocatable", "capacity"))
    is_short = any(count < capacity.get(name, 0) for name, count in offered.items())
    return is_short or labels_of(node).get(MIG_STATE) == "failed" or not (has_slices or offered)


def _node_of(pod: Object) -> str:
    return str(pod.get("spec", {}).get("nodeName", ""))


def _make(node: Object) -> tuple[str, ...]:
    info, labels = node.get("status", {}).get("nodeInfo", {}), labels_of(node)
    software = (info.get(key, "") for key in ("osImage", "kernelVersion", "containerRuntimeVersion"))
    return (*software, labels.get("node.kubernetes.io/instance-type", ""))


def _in_turn(lists: Iterable[list[_T]]) -> list[_T]:
    """The first of each list, then the second of each, and so on."""
    return [item for item in chain.from_iterable(zip_longest(*lists)) if item is not None]
