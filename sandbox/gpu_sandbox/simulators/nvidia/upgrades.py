"""Plays the operator's driver upgrades: a few nodes at a time are cordoned, cleared of GPU pods and given a new pod."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gpu_sandbox.cluster.api import Obj
from gpu_sandbox.simulators.nvidia.driver_pods import digest_of
from gpu_sandbox.simulators.nvidia.eviction import (
    Drain,
    Progress,
    cordon,
    drained_pods,
    gpu_pods,
    is_cordoned,
    selected_pods,
)
from gpu_sandbox.simulators.nvidia.policy import (
    AUTO_UPGRADE,
    DRIVER_OWNER,
    UPGRADE_STATE,
    Feature,
    Policy,
    gpu_nodes,
    is_driver,
)
from gpu_sandbox.simulators.objects import (
    annotations_of,
    dig,
    is_active,
    is_ready,
    labels_of,
    name_of,
    owner_uid,
    uid_of,
)
from gpu_sandbox.simulators.store import Cluster

_SKIP = "nvidia.com/gpu-driver-upgrade.skip"
_SKIP_DRAIN = "nvidia.com/gpu-driver-upgrade-drain.skip!=true"
_WAS_CORDONED = "nvidia.com/gpu-driver-upgrade.node-initial-state.unschedulable"
_REQUESTED = "nvidia.com/gpu-driver-upgrade-requested"
_REVISION = "controller-revision-hash"
_AT_REST = (None, "upgrade-done", "upgrade-required")
_MOST_RESTARTS = 10
_VALIDATION_TIMEOUT = 600


@dataclass(frozen=True)
class _DriverPod:
    pod: Obj
    daemon_set: Obj | None
    """None for a pod that outlived its DaemonSet, as when NVIDIADriver objects take over."""
    is_current: bool


@dataclass(frozen=True)
class _Upgrade:
    """One node's way through the states."""

    cluster: Cluster
    policy: Policy
    rules: Obj
    """The upgrade policy that holds for this node."""
    node: Obj
    driver: _DriverPod

    @property
    def state(self) -> str | None:
        return labels_of(self.node).get(UPGRADE_STATE)

    def advance(self, has_room: bool) -> str | None:
        """Do what the state asks, and return the next."""
        steps: dict[str | None, Callable[[], str | None]] = {
            None: self._look,
            "upgrade-done": self._look,
            "upgrade-required": lambda: self._start(has_room),
            "cordon-required": lambda: self._cordon(True, then="wait-for-jobs-required"),
            "wait-for-jobs-required": self._wait_for_jobs,
            "pod-deletion-required": self._evict,
            "drain-required": self._drain,
            "pod-restart-required": self._restart,
            "validation-required": self._validate,
            "upgrade-failed": lambda: self._finish() if self._has_new_driver() else None,
            "uncordon-required": lambda: self._cordon(False, then="upgrade-done"),
        }
        return (steps[self.state]() if self.state in steps else None) or self.state

    def _look(self) -> str:
        is_orphan = self.driver.daemon_set is None
        is_due = self.policy.has(Feature.DRIVER_OWNERS) if is_orphan else not self.driver.is_current
        if not (is_due or annotations_of(self.node).get(_REQUESTED) == "true"):
            return "upgrade-done"
        if is_cordoned(self.node) and not is_orphan:
            self.cluster.set_labels(self.node, {}, {_WAS_CORDONED: "true"})
        return "upgrade-required"

    def _start(self, has_room: bool) -> str | None:
        is_requested = annotations_of(self.node).get(_REQUESTED) == "true"
        self.cluster.set_labels(self.node, {}, {_REQUESTED: None})
        # A node that is cordoned already costs nothing, so it needs no room.
        if labels_of(self.node).get(_SKIP) == "true" or not (has_room or is_cordoned(self.node)):
            return None
        daemon_set, digest = self.driver.daemon_set, digest_of(self.driver.pod)
        keeps_module = daemon_set and digest and digest == digest_of(daemon_set["spec"]["template"])
        if keeps_module and self.policy.has(Feature.RESTART_ONLY) and not is_requested:
            return self._cordon(True, then="pod-restart-required")
        return "cordon-required"

    def _cordon(self, cordoned: bool, then: str) -> str:
        cordon(self.cluster, self.node, cordoned)
        return then

    def _wait_for_jobs(self) -> str | None:
        selector = dig(self.rules, "waitForCompletion.podSelector")
        timeout = dig(self.rules, "waitForCompletion.timeoutSeconds")
        is_busy = selector and any(map(is_active, selected_pods(self.cluster, name_of(self.node), selector)))
        if is_busy and not (timeout and self.cluster.elapsed(self._timer, timeout)):
            return None
        return "pod-deletion-required"

    def _evict(self) -> str | None:
        pods = gpu_pods(self.cluster, name_of(self.node), claims=self.policy.has(Feature.EVICTS_CLAIMS))
        return self._clear("podDeletion", pods, "drain-required" if self._may_drain else "upgrade-failed")

    def _drain(self) -> str | None:
        if not self._may_drain:
            return "pod-restart-required"
        selector = ",".join(filter(None, (dig(self.rules, "drain.podSelector"), _SKIP_DRAIN)))
        return self._clear("drain", drained_pods(self.cluster, name_of(self.node), selector), "upgrade-failed")

    def _clear(self, section: str, pods: list[Obj], on_failure: str) -> str | None:
        rules = self.rules.get(section, {})
        drain = Drain(rules.get("force", False), rules.get("deleteEmptyDir", False), rules.get("timeoutSeconds", 300))
        progress = drain.evict(self.cluster, pods, self._timer)
        return {Progress.DONE: "pod-restart-required", Progress.FAILED: on_failure}.get(progress)

    def _restart(self) -> str | None:
        pod = self.driver.pod
        if not self.driver.is_current:
            if "deletionTimestamp" not in pod["metadata"]:
                self.cluster.delete(pod, gracefully=True)
            return None
        if self._has_new_driver():
            return "validation-required"
        statuses = pod["status"].get("initContainerStatuses", []) + pod["status"].get("containerStatuses", [])
        is_failing = any(not status["ready"] and status["restartCount"] > _MOST_RESTARTS for status in statuses)
        return "upgrade-failed" if is_failing else None

    def _validate(self) -> str | None:
        if self.cluster.running("nvidia-operator-validator", name_of(self.node)):
            return self._finish()
        return "upgrade-failed" if self.cluster.elapsed(self._timer, _VALIDATION_TIMEOUT) else None

    def _finish(self) -> str:
        was_cordoned = _WAS_CORDONED in annotations_of(self.node)
        self.cluster.set_labels(self.node, {}, {_WAS_CORDONED: None})
        return "upgrade-done" if was_cordoned else "uncordon-required"

    def _has_new_driver(self) -> bool:
        statuses = self.driver.pod["status"].get("containerStatuses", [])
        return self.driver.is_current and bool(statuses) and all(status["ready"] for status in statuses)

    @property
    def _may_drain(self) -> bool:
        return bool(dig(self.rules, "drain.enable"))

    @property
    def _timer(self) -> str:
        return f"{self.state}/{uid_of(self.driver.pod)}"


def reconcile(cluster: Cluster) -> None:
    policy = Policy.find(cluster)
    if policy is None:
        return
    drivers = _driver_pods(cluster, policy)
    for rules, nodes in _rollouts(cluster, policy):
        is_automatic = bool(rules.get("autoUpgrade"))
        for node in nodes:
            labels = {} if is_automatic else {UPGRADE_STATE: None}
            cluster.set_labels(node, labels, {AUTO_UPGRADE: "true" if is_automatic else None})
        if is_automatic:
            served = sorted((node for node in nodes if name_of(node) in drivers), key=name_of)
            _roll([_Upgrade(cluster, policy, rules, node, drivers[name_of(node)]) for node in served], rules)


def _rollouts(cluster: Cluster, policy: Policy) -> Iterator[tuple[Obj, list[Obj]]]:
    """Each upgrade policy with its nodes. Its limits hold among those alone."""
    nodes = gpu_nodes(cluster)
    if policy.uses_driver_objects and policy.has(Feature.DRIVER_OWNERS):
        for driver in cluster.all("NVIDIADriver"):
            owned = [node for node in nodes if labels_of(node).get(DRIVER_OWNER) == name_of(driver)]
            yield {"autoUpgrade": True} | driver["spec"].get("upgradePolicy", {}), owned
    else:
        has_driver = policy.get("driver.enabled", True) or policy.uses_driver_objects
        yield (policy.get("driver.upgradePolicy", {}) if has_driver else {}), nodes


def _roll(upgrades: list[_Upgrade], rules: Obj) -> None:
    room = _room(upgrades, rules)
    for upgrade in upgrades:
        state = upgrade.advance(room > 0)
        if upgrade.state == "upgrade-required" and state != upgrade.state:
            room -= 1
        upgrade.cluster.set_labels(upgrade.node, {UPGRADE_STATE: state})


def _room(upgrades: list[_Upgrade], rules: Obj) -> int:
    """How many more nodes may start. Any cordoned or NotReady node counts as unavailable, whoever made it so."""
    limit = str(rules.get("maxUnavailable", "25%"))
    most = math.ceil(len(upgrades) * int(limit[:-1]) / 100) if limit.endswith("%") else int(limit)
    unavailable = sum(is_cordoned(u.node) or not is_ready(u.node) or u.state == "cordon-required" for u in upgrades)
    parallel = int(rules.get("maxParallelUpgrades", 1)) or len(upgrades)
    return min(parallel - sum(upgrade.state not in _AT_REST for upgrade in upgrades), most - unavailable)


def _driver_pods(cluster: Cluster, policy: Policy) -> dict[str, _DriverPod]:
    """By node. The operator looks at no node while a DaemonSet lacks some of its pods."""

    def is_watched(obj: Obj) -> bool:
        return is_driver(obj) and (policy.uses_driver_objects or labels_of(obj)["app"] == "nvidia-driver-daemonset")

    daemon_sets = {uid_of(each): each for each in filter(is_watched, cluster.all("DaemonSet"))}
    pods = list(filter(is_watched, cluster.all("Pod")))
    counts = Counter(map(owner_uid, pods))
    revisions = sorted(filter(is_driver, cluster.all("ControllerRevision")), key=lambda each: each["revision"])
    current = {owner_uid(revision): labels_of(revision)[_REVISION] for revision in revisions}
    for uid, daemon_set in daemon_sets.items():
        if counts[uid] != dig(daemon_set, "status.desiredNumberScheduled", 0) or uid not in current:
            return {}
    found = {}
    for pod in pods:
        owner = daemon_sets.get(owner_uid(pod))
        if pod["spec"].get("nodeName") and (owner or not owner_uid(pod)):
            is_current = owner is not None and labels_of(pod)[_REVISION] == current[uid_of(owner)]
            found[pod["spec"]["nodeName"]] = _DriverPod(pod, owner, is_current)
    return found
