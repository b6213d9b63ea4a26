"""Plays Kueue as far as the conditions of its queues. It admits no job: only its real controller does."""

from gpu_sandbox.cluster.api import Obj
from gpu_sandbox.simulators.objects import condition, name_of
from gpu_sandbox.simulators.store import Cluster


def reconcile(cluster: Cluster) -> None:
    if not cluster.running("kueue"):
        return
    active = set()
    for queue in cluster.all("ClusterQueue"):
        named = (flavor["name"] for group in queue["spec"].get("resourceGroups", []) for flavor in group["flavors"])
        if missing := [name for name in named if not cluster.get("ResourceFlavor", name)]:
            said = f"Can't admit new workloads: references missing ResourceFlavor(s): {','.join(missing)}."
            _report(cluster, queue, "FlavorNotFound", said)
        elif queue["spec"].get("stopPolicy", "None") != "None":
            _report(cluster, queue, "Stopped", "Can't admit new workloads: is stopped.")
        else:
            _report(cluster, queue, "Ready", "Can admit new workloads")
            active.add(name_of(queue))
    for queue in cluster.all("LocalQueue"):
        if (name := queue["spec"]["clusterQueue"]) in active:
            _report(cluster, queue, "Ready", "Can submit new workloads to localQueue")
        else:
            reason = "ClusterQueueIsInactive" if cluster.get("ClusterQueue", name) else "ClusterQueueDoesNotExist"
            _report(cluster, queue, reason, "Can't submit new workloads to clusterQueue")


def _report(cluster: Cluster, queue: Obj, reason: str, message: str) -> None:
    """What the real controller has already said in other words is left as it is."""
    generation = queue["metadata"]["generation"]
    said = [(each["reason"], each.get("observedGeneration")) for each in queue.get("status", {}).get("conditions", [])]
    if (reason, generation) not in said:
        active = condition(queue, "Active", reason == "Ready", reason, message) | {"observedGeneration": generation}
        cluster.set_status(queue, {"conditions": [active]})
