"""Plays the node lifecycle controller, for a node whose kubelet has stopped answering: the fault `not-ready`."""

from gpu_sandbox.cluster.api import timestamp
from gpu_sandbox.simulators.host import Host
from gpu_sandbox.simulators.objects import condition, is_ready

_TAINT = "node.kubernetes.io/unreachable"
_UP = {"status": "True", "reason": "KubeletReady", "message": "kubelet is posting ready status"}
_DOWN = {"status": "Unknown", "reason": "NodeStatusUnknown", "message": "Kubelet stopped posting node status."}


def sync(host: Host) -> None:
    is_down = host.has_fault("not-ready")
    if is_down != host.is_down:
        _mark_node(host, is_down)
        host.is_down = is_down
    for pod in filter(is_ready, host.cluster.pods_on(host.name)) if is_down else ():
        others = [entry for entry in pod["status"]["conditions"] if entry["type"] != "Ready"]
        host.cluster.set_status(pod, {"conditions": [*others, condition(pod, "Ready", False)]})


def _mark_node(host: Host, is_down: bool) -> None:
    now = timestamp()
    ready = {"type": "Ready", "lastHeartbeatTime": now, "lastTransitionTime": now} | (_DOWN if is_down else _UP)
    others = [entry for entry in host.node["status"]["conditions"] if entry["type"] != "Ready"]
    host.cluster.set_status(host.node, {"conditions": [*others, ready]})
    taints = [taint for taint in host.node["spec"].get("taints", []) if taint["key"] != _TAINT]
    if is_down:
        taints += [{"key": _TAINT, "effect": effect, "timeAdded": now} for effect in ("NoSchedule", "NoExecute")]
    host.cluster.patch(host.node, {"spec": {"taints": taints}})
