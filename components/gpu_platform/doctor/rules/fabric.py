"""Nodes that offer no fabric devices. A plugin may stay Ready on a node where it has found none."""

from collections.abc import Iterator
from itertools import product

from gpu_platform.charts.fabric.network_operator import NIC_LABEL
from gpu_platform.charts.gpu_operator.pools.labels import NO_POOL, POOL_LABEL
from gpu_platform.cluster.components import FABRIC_PLUGIN, workload_of
from gpu_platform.cluster.gpus import fabric_counts, gpu_counts, is_fabric_resource
from gpu_platform.cluster.objects import (
    Object,
    at,
    attracts,
    condition,
    created,
    grouped,
    moment,
    name_of,
    namespace_of,
    title,
)
from gpu_platform.cluster.outlines import Outline
from gpu_platform.doctor.hits import Hit, Hits, note, warning
from gpu_platform.doctor.model.case import Case, PlannedCase
from gpu_platform.doctor.model.fabric import Member, fabric_groups, is_fabric_pod, wanted_fabric
from gpu_platform.doctor.model.machines import MACHINE_TYPE
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.model.placement import spelt, untolerated
from gpu_platform.doctor.model.pods import is_ready
from gpu_platform.doctor.model.stages import STUCK_AFTER
from gpu_platform.doctor.reading import RETRIES, describe_failure, recognise, unrecognised
from gpu_platform.doctor.rules.installing import RELEASE_CLASH
from gpu_platform.doctor.wordings.operands import NO_FABRIC

_FINDS_WITHIN = 20
"""Seconds after which a Ready plugin has registered whatever it found."""
_BUILDS_WITHIN = 1200
"""Seconds for the NIC's driver to compile."""
_EFA_BY_DRA = "efa.networking.k8s.aws"

STARTING = note(
    "fabric-starting", "services", "the node offers no fabric device yet: {what}.", "Look again in a few minutes."
)
FEWER = warning(
    "fabric-devices-few",
    "services",
    "the node offers {count} of {resource}, where others of its kind offer {usual}. "
    "A job that asks for all cannot use it.",
    "Check that all its interfaces are attached and up. A node keeps the EFA interfaces that it was launched with.",
)


def missing_devices(case: Case) -> Hits:
    """The stack's own fabric. It is an error where a pool has fewer working nodes than it needs."""
    seen = set()
    for group in sorted(fabric_groups(case), key=lambda group: not group.is_short) if _is_installed(case) else ():
        for member in (each for each in group.members if each.node.ready and each.node.name not in seen):
            seen.add(member.node.name)
            if hit := _failing_pod(case, member) or (None if member.devices else _why_none(case, member)):
                yield hit if hit.cause is STARTING else hit.error_if(group.is_short)


def _is_installed(case: Case) -> bool:
    """Before a stack's first `up`, every node would lack its devices."""
    return case.installed or any(map(is_fabric_pod, case.other_pods))


def is_judged_by_node(case: Case, pod: Outline) -> bool:
    """Whether `missing_devices` speaks for this pod."""
    fabric, node = wanted_fabric(case), case.nodes.get(pod.node)
    if not (fabric and node and node.name in case.reports and is_fabric_pod(pod)):
        return False
    pool = case.pool_of(node)
    is_member = not fabric.pools or bool(pool and pool.name in fabric.pools)
    return is_member and not pod.is_ending


def _failing_pod(case: Case, member: Member) -> Hit | None:
    pod = next((pod for pod in (member.nic_driver, member.plugin) if pod and not pod.ready), None)
    if pod is None:
        return None
    name, container = member.node.name, pod.first_unready()
    overdue = case.age(created(pod.raw)) > (_BUILDS_WITHIN if pod is member.nic_driver else STUCK_AFTER)
    if hit := recognise(case, name, [container], overdue):
        return hit.at("services")
    if overdue or (container.failing and container.restarts >= RETRIES):
        return unrecognised(case, name, container)
    what = "the NIC's driver is being built" if pod is member.nic_driver else "its plugin is starting"
    return STARTING.hit([name], describe_failure(case, container) if container.failing else "", what=what)


def _why_none(case: Case, member: Member) -> Hit:
    node = member.node
    if plugin := member.plugin:
        if case.age(plugin.ready_since) < _FINDS_WITHIN:
            return STARTING.hit([node.name], what="its plugin has just started")
        return _found_nothing(node, plugin.raw)
    if hit := next(_kept_away(case, node), None):
        return hit
    since = max([node.up_since, *(created(each) for each in _installers(case))])
    since = max(since, member.nic_driver.ready_since) if member.nic_driver else since
    if case.age(since) < STUCK_AFTER or node.cordoned:
        return STARTING.hit([node.name], what="its plugin has not been started")
    fix = "Run `pulumi up`, and `gpu-platform drift`. For InfiniBand or RoCE, read the Network Operator's log."
    return NO_FABRIC.hit([node.name]).worded("the fabric's plugin does not run on the node.", fix)


def _found_nothing(node: Node, plugin: Object) -> Hit:
    evidence = f"{namespace_of(plugin)}/{name_of(plugin)} is Ready, and the node offers no device of it"
    hit = NO_FABRIC.hit([node.name], evidence)
    restart = (
        f"If the NIC's driver loaded after `{workload_of(plugin)}` had started, delete that pod: it only looks once."
    )
    return hit.worded(fix=f"{restart} {hit.fix}")


def _installers(case: Case) -> list[Object]:
    """What places the plugin: its DaemonSet, or before there is one, the policy."""
    daemon_sets = [each for each in case.snapshot.objects("DaemonSet") if FABRIC_PLUGIN.search(name_of(each))]
    return [*daemon_sets, *case.snapshot.objects("NicClusterPolicy")]


def _kept_away(case: Case, node: Node) -> Iterator[Hit]:
    """Why a node will never get the plugin."""
    fabric, hit = wanted_fabric(case), NO_FABRIC.hit([node.name])
    if fabric and fabric.is_rdma and node.scanned and node.labels.get(NIC_LABEL) != "true":
        fix = "Check `lspci -d 15b3:` on the node. If it has no such NIC, keep it out of the pools in `fabric.pools`."
        yield hit.worded("Node Feature Discovery sees no NVIDIA or Mellanox NIC on the node.", fix)
    for installer in _installers(case)[:1]:
        spec = at(installer, "spec", "template", "spec") or installer.get("spec") or {}
        if taints := untolerated(spec, node.taints):
            fix = "Add it to the `tolerations` of the node's pool."
            yield hit.worded(f"the fabric's plugin does not tolerate the node's taint {spelt(taints[0])}.", fix)
        if fabric and not fabric.is_rdma and not attracts({"affinity": spec.get("affinity")}, node.labels):
            yield _without_efa(hit, node)


def _without_efa(hit: Hit, node: Node) -> Hit:
    if node.labels.get("eks.amazonaws.com/compute-type") == "auto":
        return hit.worded("the EFA plugin does not run on Auto Mode nodes.", "Use a node group or Karpenter for them.")
    return hit.worded(
        f"the node's instance type, {node.labels.get(MACHINE_TYPE, 'which no label names')}, is not one that has EFA.",
        "Use a type that has it, or keep the node out of the pools in `fabric.pools`. If the type is newer than the "
        "chart, list it in `fabric.values.supportedInstanceLabels.values`.",
    )


def applied_errors(policy: Object) -> Iterator[str]:
    for state in at(policy, "status", "appliedStates") or ():
        if state.get("state") == "error":
            yield f"{state.get('name')}: {state.get('message')}"


def _devices_of(node: Node) -> dict[str, int]:
    return gpu_counts(at(node.raw, "status", "allocatable"), is_fabric_resource)


def _is_awaited(case: Case) -> bool:
    """Whether a pod waits for a fabric's device."""
    return any(fabric_counts(pod.raw["spec"]) for pod in case.demand.waiting)


def unasked_plugins(case: Case) -> Hits:
    """A fabric that is not the stack's. It is an error once a pod waits for such a device."""
    plugins = [pod for pod in case.other_pods if FABRIC_PLUGIN.search(pod.name)]
    plugins = [] if wanted_fabric(case) else plugins
    is_wanted = bool(plugins) and _is_awaited(case)
    works_elsewhere = bool(plugins) and any(map(_devices_of, case.gpu_nodes))
    for name, pods in grouped(plugins, lambda pod: pod.node).items():
        report, pod = case.reports.get(name), pods[0].raw
        has_looked = (
            works_elsewhere and case.age(moment(condition(pod, "Ready").get("lastTransitionTime"))) > _FINDS_WITHIN
        )
        if report and report.node.ready and is_ready(pods[0]) and (has_looked or case.age(created(pod)) > STUCK_AFTER):
            offered = (at(report.node.raw, "status", "allocatable") or {}).items()
            # SR-IOV's resources have any name that their config gives.
            others = [key for key, count in offered if "/" in key and str(count) != "0"]
            if not set(others) - set(report.node.resources):
                yield _found_nothing(report.node, pod).at("layout").error_if(is_wanted)


def barred_plugins(case: Case) -> Hits:
    """The plugin of a fabric that is not the stack's, while a pod waits for such a device."""
    plugins = [] if wanted_fabric(case) else [each for each in _installers(case) if each["kind"] == "DaemonSet"]
    if not (plugins and _is_awaited(case)):
        return
    for plugin, node in product(plugins, case.gpu_nodes):
        spec = at(plugin, "spec", "template", "spec") or {}
        is_wanted_there = spec and attracts(spec, node.labels) and not _devices_of(node)
        if is_wanted_there and (taints := untolerated(spec, node.taints)):
            summary = f"{title(plugin)} does not tolerate the node's taint {spelt(taints[0])}, so it offers no fabric."
            fix = f"Add `{{key: {taints[0].get('key')}, operator: Exists}}` to its `tolerations`."
            yield NO_FABRIC.hit([node.name]).worded(summary, fix).at("layout")


def unlike_its_peers(case: Case) -> Hits:
    """With no stack to say which nodes need the fabric, a node's pool and machine type do."""
    if wanted_fabric(case) or not any(map(_devices_of, case.gpu_nodes)):
        return
    planted = {pod.node for pod in case.other_pods if is_fabric_pod(pod)}
    ready = (node for node in case.gpu_nodes if node.ready and planted)
    for kind, nodes in grouped(
        ready, lambda node: (node.labels.get(POOL_LABEL), node.labels.get(MACHINE_TYPE))
    ).items():
        peers = [node for node in nodes if _devices_of(node)]
        for node in nodes if peers and kind not in ((None, None), (NO_POOL, None)) else ():
            lacks_nic = node.scanned and NIC_LABEL in peers[0].labels and NIC_LABEL not in node.labels
            if node not in peers and node.name not in planted and (lacks_nic or case.age(node.up_since) > STUCK_AFTER):
                hit = NO_FABRIC.hit([node.name], f"{peers[0].name} is of its kind, and offers one")
                yield hit.at("layout").error_if(False)


def fewer_devices(case: Case) -> Hits:
    typed = (node for node in case.gpu_nodes if node.ready and MACHINE_TYPE in node.labels)
    for nodes in grouped(typed if wanted_fabric(case) else (), lambda node: node.labels[MACHINE_TYPE]).values():
        offered = {node: _devices_of(node) for node in nodes}
        for resource in sorted({name for counts in offered.values() for name in counts}):
            usual = max(counts.get(resource, 0) for counts in offered.values())
            for node, counts in offered.items():
                if counts.get(resource, usual) < usual:
                    yield FEWER.hit([node.name], count=counts[resource], resource=resource, usual=usual)


def planned_rivals(case: PlannedCase) -> Hits:
    """eksctl installs an EFA plugin of its own, and AWS's DRA driver hands out the same devices."""
    fabric = wanted_fabric(case)
    if not fabric or fabric.is_rdma:
        return
    release = case.plan.releases["fabric"]
    plugins = (each for each in case.snapshot.objects("DaemonSet") if "efa-k8s-device-plugin" in name_of(each))
    rivals = [each for each in plugins if not case.is_of_release(each, release)]
    rivals += (each for each in case.snapshot.objects("DeviceClass") if name_of(each) == _EFA_BY_DRA)
    if rivals:
        yield RELEASE_CLASH.hit(map(title, rivals), part="a plugin for EFA", otherwise="Or remove `fabric`.")
