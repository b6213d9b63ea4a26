"""Plays the Network Operator: the NIC's driver and the shared RDMA plugin, from a NicClusterPolicy."""

import hashlib
import json

from gpu_sandbox.cluster.api import Obj, manifest
from gpu_sandbox.simulators.host import Host, Outcome, Program, Result
from gpu_sandbox.simulators.nvidia.eviction import cordon, gpu_pods
from gpu_sandbox.simulators.nvidia.nfd import NVIDIA_NIC, OS_NAME, OS_VERSION
from gpu_sandbox.simulators.nvidia.pod_parts import GPU_TOLERATION
from gpu_sandbox.simulators.objects import (
    annotations_of,
    dig,
    is_ready,
    labels_of,
    name_of,
    namespace_of,
    owned_by,
    owner_uid,
    uid_of,
)
from gpu_sandbox.simulators.store import Cluster

_WAIT = "network.nvidia.com/operator.mofed.wait"
_UPGRADE = "nvidia.com/ofed-driver-upgrade-state"
_DRIVER = "nvidia.com/ofed-driver"
_TEMPLATE = "gpu-sandbox/template"
_BUILD_TIME = 1.0


def reconcile(cluster: Cluster) -> None:
    operator, policy = cluster.running("network-operator"), cluster.get("NicClusterPolicy", "nic-cluster-policy")
    if not (operator and policy):
        return
    namespace, spec = namespace_of(operator), policy["spec"]
    nodes = [node for node in cluster.all("Node") if labels_of(node).get(NVIDIA_NIC) == "true"]
    systems = {(labels_of(node)[OS_NAME], labels_of(node)[OS_VERSION]) for node in nodes}
    wanted = [_driver(policy, namespace, *system) for system in sorted(systems)] if spec.get("ofedDriver") else []
    if plugin := spec.get("rdmaSharedDevicePlugin"):
        data = {"config.json": plugin["config"]}
        cluster.ensure(manifest("ConfigMap", "rdma-devices", namespace, metadata=owned_by(policy), data=data))
        wanted.append(_plugin(policy, namespace))
    live = [cluster.ensure(daemon_set) for daemon_set in wanted]
    for other in cluster.all("DaemonSet"):
        if owner_uid(other) == uid_of(policy) and name_of(other) not in map(name_of, wanted):
            cluster.delete(other)
    for node in nodes:
        pod = _driver_pod(cluster, node)
        if pod or not spec.get("ofedDriver"):
            cluster.set_labels(node, {_WAIT: str(bool(pod and not (spec.get("ofedDriver") and is_ready(pod)))).lower()})
    if dig(spec, "ofedDriver.upgradePolicy.autoUpgrade"):
        _upgrade(cluster, nodes, {name_of(each): each for each in live})
    cluster.set_status(policy, {"state": "ready" if all(map(_is_rolled_out, live)) else "notReady"})


def _driver_pod(cluster: Cluster, node: Obj) -> Obj | None:
    return next((pod for pod in cluster.pods_on(name_of(node)) if _DRIVER in labels_of(pod)), None)


def _upgrade(cluster: Cluster, nodes: list[Obj], daemon_sets: dict[str, Obj]) -> None:
    """One node at a time. Of a drain, only the eviction of GPU pods is played."""

    def is_old(pod: Obj | None) -> bool:
        owner = pod and daemon_sets.get(pod["metadata"]["ownerReferences"][0]["name"])
        return bool(
            pod and owner and annotations_of(pod)[_TEMPLATE] != annotations_of(owner["spec"]["template"])[_TEMPLATE]
        )

    under_way = (node for node in nodes if labels_of(node).get(_UPGRADE) == "pod-restart-required")
    node = next(under_way, None) or next((node for node in nodes if is_old(_driver_pod(cluster, node))), None)
    if node is None:
        return
    pod = _driver_pod(cluster, node)
    is_done = pod is not None and not is_old(pod) and is_ready(pod)
    cordon(cluster, node, not is_done)
    cluster.set_labels(node, {_UPGRADE: "upgrade-done" if is_done else "pod-restart-required"})
    if pod and is_old(pod):
        for each in [*gpu_pods(cluster, name_of(node)), pod]:
            cluster.delete(each, gracefully=True)


def _is_rolled_out(daemon_set: Obj) -> bool:
    """One that wants no pod is not ready."""
    keys = ("desiredNumberScheduled", "updatedNumberScheduled", "numberAvailable")
    counts = {daemon_set["status"].get(key, 0) for key in keys}
    return len(counts) == 1 and counts != {0}


def _driver(policy: Obj, namespace: str, system: str, version: str) -> Obj:
    section, app = policy["spec"]["ofedDriver"], f"mofed-{system}{version}"
    pod = _pod(policy, section, "mofed-container", f"-{system}{version}-amd64", {OS_NAME: system, OS_VERSION: version})
    labels = {"app": app, _DRIVER: ""}
    return _daemon_set(policy, f"{app}-ds", namespace, labels, pod, "OnDelete", section.get("env"))


def _plugin(policy: Obj, namespace: str) -> Obj:
    section = policy["spec"]["rdmaSharedDevicePlugin"]
    pod = _pod(policy, section, "rdma-shared-dp", "", {_WAIT: "false"})
    pod["volumes"] = [{"name": "config", "configMap": {"name": "rdma-devices"}}]
    labels = {"app": "rdma-shared-dp"}
    return _daemon_set(policy, "rdma-shared-dp-ds", namespace, labels, pod, "RollingUpdate", section["config"])


def _pod(policy: Obj, section: Obj, container: str, tag_suffix: str, selector: Obj) -> Obj:
    image = f"{section['repository']}/{section['image']}:{section['version']}{tag_suffix}"
    return {
        "priorityClassName": "system-node-critical",
        "hostNetwork": True,
        "nodeSelector": {NVIDIA_NIC: "true"} | selector,
        "affinity": {"nodeAffinity": policy["spec"].get("nodeAffinity", {})},
        "tolerations": [*policy["spec"].get("tolerations", []), GPU_TOLERATION],
        "imagePullSecrets": [{"name": name} for name in section.get("imagePullSecrets", [])],
        "containers": [{"name": container, "image": image, "securityContext": {"privileged": True}}],
    }


def _daemon_set(policy: Obj, name: str, namespace: str, labels: Obj, pod: Obj, strategy: str, config: object) -> Obj:
    digest = hashlib.sha256(json.dumps([pod, config], sort_keys=True).encode()).hexdigest()[:10]
    template = {"metadata": {"labels": labels, "annotations": {_TEMPLATE: digest}}, "spec": pod}
    spec = {
        "selector": {"matchLabels": {"app": labels["app"]}},
        "updateStrategy": {"type": strategy},
        "template": template,
    }
    return manifest("DaemonSet", name, namespace, metadata=owned_by(policy), spec=spec)


def _build_driver(host: Host, pod: Obj, container: Obj) -> Outcome:
    if ":doca" not in container["image"]:
        image = container["image"]
        return Outcome(Result.CANNOT_PULL, f'failed to resolve reference "{image}": {image}: not found')
    return Outcome(Result.WORKS if host.elapsed(f"build/{uid_of(pod)}", _BUILD_TIME) else Result.WAITS)


PROGRAMS: dict[str, Program] = {"mofed-container": _build_driver}
