"""Plays the operator's driver upgrades: a few nodes at a time are cordoned, cleared of GPU pods and given a new pod."""

import math
from dataclasses import dataclass

from gpu_sandbox.cluster.api import Obj
from gpu_sandbox.simulators.nvidia.policy import Policy
from gpu_sandbox.simulators.nvidia.workloads import requests_gpu
from gpu_sandbox.simulators.objects import is_ready, labels_of, name_of, owner_kind
from gpu_sandbox.simulators.store import Cluster

_STATE = "nvidia.com/gpu-driver-upgrade-state"
_ENABLED = "nvidia.com/gpu-driver-upgrade-enabled"
_REVISION = "controller-revision-hash"
_AT_REST = (None, "upgrade-done", "upgrade-required")


@dataclass(frozen=True)
class _Upgrade:
    """One node's way through the states."""

    cluster: Cluster
    policy: Policy
    node: Obj
    pod: Obj
    outdated: bool

    def advance(self, state: str | None, may_start: bool) -> str | None:
        """Do what `state` asks, and return the next."""
        works = not self.outdated and is_ready(self.pod)
        match state:
            case None | "upgrade-done":
                return "upgrade-required" if self.outdated else "upgrade-done"
            case "upgrade-required" if may_start:
                return "cordon-required"
            case "cordon-required":
                self.cluster.patch(self.node, {"spec": {"unschedulable": True}})
                return "pod-deletion-required"
            case "pod-deletion-required":
                self._evict()
                return "pod-restart-required"
            case "pod-restart-required":
                return self._restart()
            case "validation-required" if self.cluster.running("nvidia-operator-validator", name_of(self.node)):
                return "uncordon-required"
            case "upgrade-failed" if works:
                return "uncordon-required"
            case "uncordon-required":
                self.cluster.patch(self.node, {"spec": {"unschedulable": None}})
                return "upgrade-done"
        return state

    def _evict(self) -> None:
        for pod in self.cluster.pods_on(name_of(self.node)):
            by_claim = self.policy.at_least(26, 7) and pod["spec"].get("resourceClaims")
            holds_gpu = by_claim or any(map(requests_gpu, pod["spec"]["containers"]))
            if holds_gpu and owner_kind(pod) != "DaemonSet" and pod["status"]["phase"] in ("Pending", "Running"):
                self.cluster.delete(pod)

    def _restart(self) -> str:
        status = self.pod["status"]
        if self.outdated:
            self.cluster.delete(self.pod)
        elif is_ready(self.pod):
            return "validation-required"
        elif any(
            c["restartCount"] for c in status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
        ):
            return "upgrade-failed"
        return "pod-restart-required"


def reconcile(cluster: Cluster) -> None:
    policy = Policy.find(cluster)
    if policy is None:
        return
    nodes = [node for node in cluster.all("Node") if labels_of(node).get("nvidia.com/gpu.present") == "true"]
    if not (policy.get("driver.enabled", True) and policy.get("driver.upgradePolicy.autoUpgrade")):
        for node in nodes:
            cluster.set_labels(node, {_STATE: None}, {_ENABLED: None})
        return
    revisions = sorted(filter(_is_driver, cluster.all("ControllerRevision")), key=lambda r: r["revision"])
    current = {labels_of(revision)["app"]: labels_of(revision)[_REVISION] for revision in revisions}
    places = _pace(policy, len(nodes)) - sum(labels_of(node).get(_STATE) not in _AT_REST for node in nodes)
    for node in sorted(nodes, key=name_of):
        pod = next(filter(_is_driver, cluster.pods_on(name_of(node))), None)
        if pod is None or labels_of(pod)["app"] not in current:
            continue
        outdated = labels_of(pod)[_REVISION] != current[labels_of(pod)["app"]]
        state = _Upgrade(cluster, policy, node, pod, outdated).advance(labels_of(node).get(_STATE), places > 0)
        places -= state == "cordon-required"
        cluster.set_labels(node, {_STATE: state}, {_ENABLED: "true"})


def _is_driver(obj: Obj) -> bool:
    return labels_of(obj).get("app.kubernetes.io/component") == "nvidia-driver"


def _pace(policy: Policy, nodes: int) -> int:
    """How many nodes may be upgrading at once."""
    limit = str(policy.get("driver.upgradePolicy.maxUnavailable", "25%"))
    unavailable = math.ceil(nodes * int(limit[:-1]) / 100) if limit.endswith("%") else int(limit)
    return min(unavailable, int(policy.get("driver.upgradePolicy.maxParallelUpgrades", 1)) or nodes)
