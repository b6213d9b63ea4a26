"""Clears a node as `kubectl drain` does. The operator and the driver manager both use that code."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from urllib.parse import urlencode

from gpu_sandbox.cluster.api import ApiError, Obj, url
from gpu_sandbox.simulators.nvidia.workloads import requests_gpu
from gpu_sandbox.simulators.objects import dig, is_active, name_of, namespace_of, owner_kind
from gpu_sandbox.simulators.store import Cluster

_RETRY = 1


class Progress(Enum):
    DONE = auto()
    WAITING = auto()
    FAILED = auto()


@dataclass(frozen=True)
class Drain:
    """What may be evicted, and for how long to try."""

    force: bool = False
    """Pods that no controller would replace."""
    empty_dir: bool = False
    timeout: float = 0
    """Seconds; 0 is for ever."""

    def refuses(self, pod: Obj) -> bool:
        if owner_kind(pod) == "DaemonSet":
            return True
        loses_data = any("emptyDir" in volume for volume in pod["spec"].get("volumes", []))
        return is_active(pod) and ((loses_data and not self.empty_dir) or not (owner_kind(pod) or self.force))

    def evict(self, cluster: Cluster, pods: Sequence[Obj], attempt: str, node: str = "") -> Progress:
        """One refused pod fails it before any is touched. A disruption budget holds it until the timeout.

        `attempt` names the timer, and `node` is where to look again.
        """
        if not pods or any(map(self.refuses, pods)):
            progress = Progress.FAILED if pods else Progress.DONE
        elif self.timeout and cluster.elapsed(attempt, self.timeout, node):
            progress = Progress.FAILED
        else:
            answers = [_ask_to_leave(cluster, pod) for pod in pods]
            progress = Progress.WAITING if all(answers) else Progress.FAILED
        if progress is Progress.WAITING:
            cluster.look_again(time.monotonic() + _RETRY, node)
        else:
            cluster.forget_timer(attempt)
        return progress


def gpu_pods(cluster: Cluster, node: str, *, claims: bool = True) -> list[Obj]:
    """The pods that have a node's GPUs, from the device plugin and, with `claims`, through DRA."""
    return [
        pod
        for pod in filter(is_active, cluster.pods_on(node))
        if any(map(requests_gpu, pod["spec"]["containers"])) or (claims and _claims_gpu(cluster, pod))
    ]


def selected_pods(cluster: Cluster, node: str, selector: str) -> list[Obj]:
    """The API server reads the label selector."""
    query = urlencode({"fieldSelector": f"spec.nodeName={node}", "labelSelector": selector})
    return list(cluster.api.get(f"{url('Pod')}?{query}")["items"])


def drained_pods(cluster: Cluster, node: str, selector: str) -> list[Obj]:
    """What a drain of the whole node removes."""
    return [pod for pod in selected_pods(cluster, node, selector) if owner_kind(pod) != "DaemonSet"]


def cordon(cluster: Cluster, node: Obj, cordoned: bool) -> None:
    if is_cordoned(node) != cordoned:
        cluster.patch(node, {"spec": {"unschedulable": cordoned or None}})


def is_cordoned(node: Obj) -> bool:
    return bool(node["spec"].get("unschedulable"))


def _claims_gpu(cluster: Cluster, pod: Obj) -> bool:
    references = pod["spec"].get("resourceClaims", []) + pod["status"].get("resourceClaimStatuses", [])
    claims = [cluster.get("ResourceClaim", each.get("resourceClaimName", ""), namespace_of(pod)) for each in references]
    devices = [device for claim in claims for device in dig(claim, "status.allocation.devices.results", [])]
    return any(device["driver"] == "gpu.nvidia.com" and not device.get("adminAccess") for device in devices)


def _ask_to_leave(cluster: Cluster, pod: Obj) -> bool:
    """False if asking again cannot help, as when two budgets cover the pod."""
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name_of(pod)}}
    try:
        if "deletionTimestamp" not in pod["metadata"]:
            cluster.api.send("POST", f"{url('Pod', namespace_of(pod), name_of(pod))}/eviction", eviction)
    except ApiError as error:
        return error.status in (404, 429)
    return True
