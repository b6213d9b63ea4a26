"""Plays the operator's NVIDIADriver controller: a driver for each group of nodes."""

from collections.abc import Sequence

from gpu_sandbox.cluster.api import Obj
from gpu_sandbox.simulators.nvidia import driver_pods
from gpu_sandbox.simulators.nvidia.nfd import OS_NAME
from gpu_sandbox.simulators.nvidia.policy import DRIVER_OWNER, Feature, Policy, gpu_nodes, is_driver
from gpu_sandbox.simulators.nvidia.status import is_rolled_out, report
from gpu_sandbox.simulators.objects import labels_of, name_of, owned_by, owner_kind, owner_uid, uid_of
from gpu_sandbox.simulators.store import Cluster


def reconcile(cluster: Cluster) -> None:
    drivers, policy = cluster.all("NVIDIADriver"), Policy.find(cluster)
    alive = set(map(uid_of, drivers))
    for daemon_set in cluster.all("DaemonSet"):
        if owner_kind(daemon_set) == "NVIDIADriver" and owner_uid(daemon_set) not in alive:
            cluster.delete(daemon_set)  # The garbage collector takes up to half a minute to learn of a new CRD.
    if policy is None:
        return
    if not policy.uses_driver_objects and policy.has(Feature.DRIVER_SWITCH):
        for driver in drivers:
            message = "useNvidiaDriverCRD is not enabled in ClusterPolicy"
            report(cluster, policy, driver, "disabled", "Reconciled", message)
        return
    if conflict := _conflict(policy, drivers, gpu_nodes(cluster)):
        for driver in drivers:
            # Older operators only add the condition, so an object that was ready still says so.
            was = None if policy.has(Feature.DRIVER_OWNERS) else driver.get("status", {}).get("state")
            report(cluster, policy, driver, was or "notReady", "ConflictingNodeSelector", conflict)
        return
    if policy.has(Feature.DRIVER_OWNERS):
        cluster.once("owners", _occasion(cluster, policy, drivers), lambda: _assign_owners(cluster, drivers))
    for driver in drivers:
        _deploy(cluster, policy, driver)


def _selects(driver: Obj, node: Obj) -> bool:
    return bool(driver["spec"].get("nodeSelector", {}).items() <= labels_of(node).items())


def _is_default(driver: Obj) -> bool:
    return bool(driver["spec"].get("default"))


def _conflict(policy: Policy, drivers: Sequence[Obj], nodes: Sequence[Obj]) -> str:
    """One overlap stops every object."""
    rivals = [each for each in drivers if not (_is_default(each) and policy.has(Feature.DRIVER_OWNERS))]
    for node in nodes:
        names = sorted(name_of(driver) for driver in rivals if _selects(driver, node))
        if len(names) > 1:
            return f"multiple NVIDIADrivers match the same node {name_of(node)}: [{' '.join(names)}]"
    return ""


def _occasion(cluster: Cluster, policy: Policy, drivers: Sequence[Obj]) -> object:
    """What makes the operator assign owners again. A new label does not, unless the node's owner selects on it."""
    by_name = {name_of(driver): driver for driver in drivers}
    fits = {}
    for node in gpu_nodes(cluster):
        owner = by_name.get(labels_of(node).get(DRIVER_OWNER, ""))
        fits[uid_of(node)] = (owner and name_of(owner), owner and _selects(owner, node))
    generations = {uid_of(each): each["metadata"]["generation"] for each in (policy.obj, *drivers)}
    return generations, fits, uid_of(policy.operator), {uid_of(pod) for pod in cluster.all("Pod") if is_driver(pod)}


def _assign_owners(cluster: Cluster, drivers: Sequence[Obj]) -> None:
    default_last = sorted(drivers, key=_is_default)
    for node in gpu_nodes(cluster):
        owners = (name_of(driver) for driver in default_last if _is_default(driver) or _selects(driver, node))
        cluster.set_labels(node, {DRIVER_OWNER: next(owners, None)})


def _deploy(cluster: Cluster, policy: Policy, driver: Obj) -> None:
    nodes = [node for node in gpu_nodes(cluster) if _selects(driver, node) and OS_NAME in labels_of(node)]
    if policy.has(Feature.DRIVER_OWNERS):
        nodes = [node for node in nodes if labels_of(node).get(DRIVER_OWNER) == name_of(driver)]
    wanted = driver_pods.for_driver_object(policy, driver, nodes)
    live = [cluster.ensure(each | {"metadata": each["metadata"] | owned_by(driver)}) for each in wanted]
    for daemon_set in cluster.all("DaemonSet"):
        if owner_uid(daemon_set) == uid_of(driver) and name_of(daemon_set) not in map(name_of, live):
            cluster.delete(daemon_set)
    if all(map(is_rolled_out, live)):
        report(cluster, policy, driver, "ready", "Reconciled", "All resources have been successfully reconciled")
    else:
        report(cluster, policy, driver, "notReady", "DriverNotReady", "Waiting for driver pod to be ready")
