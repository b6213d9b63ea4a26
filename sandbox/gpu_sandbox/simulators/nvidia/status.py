"""How the operator judges its DaemonSets, and writes the status of ClusterPolicy and NVIDIADriver."""

from gpu_sandbox.cluster.api import Obj
from gpu_sandbox.simulators.nvidia.policy import Policy
from gpu_sandbox.simulators.objects import condition
from gpu_sandbox.simulators.store import Cluster


def is_rolled_out(daemon_set: Obj) -> bool:
    """As lax as the operator: a DaemonSet that wants no pods, or has not been looked at yet, passes."""
    status = daemon_set.get("status", {})
    is_outdated = status.get("updatedNumberScheduled", 0) < status.get("desiredNumberScheduled", 0)
    waits_for_upgrade = is_outdated and daemon_set["spec"]["updateStrategy"]["type"] == "OnDelete"
    return not status.get("numberUnavailable") and not waits_for_upgrade


def report(cluster: Cluster, policy: Policy, obj: Obj, state: str, reason: str, message: str) -> None:
    if state == "ready" and reason != "ConflictingNodeSelector":
        conditions = [condition(obj, "Ready", True, reason, message), condition(obj, "Error", False, "Ready")]
    else:
        conditions = [condition(obj, "Ready", False, "Error"), condition(obj, "Error", True, reason, message)]
    cluster.set_status(obj, {"state": state, "namespace": policy.namespace, "conditions": conditions})
