"""A snapshot, indexed once so that every later question about a node is cheap."""

import re
from datetime import datetime
from functools import cached_property

from gpu_platform.charts.gpu_operator.pools.labels import ALLOCATION_LABEL, DRIVER_OWNER
from gpu_platform.charts.gpu_operator.pools.offer import Offer, offers, pool_of, unpooled
from gpu_platform.charts.gpu_operator.versions import Feature
from gpu_platform.cluster.exported import exporting_tool
from gpu_platform.cluster.gpus import operator_of, slices_by_node
from gpu_platform.cluster.kinds import KINDS
from gpu_platform.cluster.objects import (
    Item,
    Object,
    at,
    created,
    explanation,
    grouped,
    helm_owner,
    name_of,
    namespace_of,
)
from gpu_platform.cluster.outlines import Outline
from gpu_platform.cluster.snapshot import LogKey, Snapshot
from gpu_platform.core.chart import Role
from gpu_platform.core.steps import Release
from gpu_platform.doctor.model import roles, setup
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.model.pods import Container, Pod, Workload, is_ready
from gpu_platform.plan.planner import Plan

_GPU_WORD = re.compile(r"gpu|nvidia|\b([ahb][12]00|l40s?)\b", re.IGNORECASE)
_OF_THE_OPERATOR = (roles.OPERATOR, roles.VALIDATOR, roles.TOOLKIT)


class Fleet:
    def __init__(self, snapshot: Snapshot, plan: Plan | None = None, allocation: str | None = None) -> None:
        """`allocation` says how nodes must offer their GPUs. Without it, that follows from what runs."""
        self.snapshot, self.plan, self.allocation = snapshot, plan, allocation
        self.nodes = {node.name: node for node in map(Node, snapshot.objects("Node"))}
        self.pods: dict[Role, list[Pod]] = {}
        self.other_pods: list[Outline] = []
        policies = snapshot.objects("ClusterPolicy")
        self.policy = next((item for item in policies if at(item, "status", "state") != "ignored"), None)
        self._index_pods()
        found = [*snapshot.objects("DaemonSet"), *snapshot.objects("Deployment")]
        self.workloads = grouped(filter(None, map(Workload.recognise, found)), lambda workload: workload.role)
        self.all_workloads = [workload for alike in self.workloads.values() for workload in alike]
        self._mark_outdated()
        self._unplaced = {role for role, pods in self.pods.items() if any(not pod.node and pod.ready for pod in pods)}
        """Those with a pod that works, on a node that trimmed output does not name."""
        for name, slices in slices_by_node(snapshot.objects("ResourceSlice")).items():
            if node := self._node(name):
                node.devices = [
                    each | {"pool": at(spec, "pool", "name")} for spec in slices for each in spec["devices"]
                ]
        specs = {role: [pods[0].spec] for role, pods in self.pods.items()}
        specs |= {role: [workload.pod_spec for workload in alike] for role, alike in self.workloads.items()}
        self.running = setup.running(self.policy, specs)
        """The configuration that runs."""
        self.roles = {*specs, *filter(self.running.has, roles.ROLES)}
        """Those that were seen, or are switched on."""
        self.has_operator = bool(self.policy) or any(map(self.running.has, _OF_THE_OPERATOR))
        self.installed = self.has_operator or any(role.stage in roles.NODE_STAGES[2:] for role in specs)
        """Whether any part of NVIDIA's stack was seen."""
        self.pools = list(offers(plan.settings).values()) if plan else []
        self.unpooled = unpooled(plan.settings) if plan else None
        if self.has_driver_objects:
            for node in self.nodes.values():
                _mark_former_drivers(node)

    def _node(self, name: str) -> Node | None:
        """A snapshot that was taken without nodes may still name them."""
        if name and name not in self.nodes and not self.snapshot.knows("Node"):
            self.nodes[name] = Node({"kind": "Node", "metadata": {"name": name}})
        return self.nodes.get(name)

    def _index_pods(self) -> None:
        known: dict[object, Role | None] = {}
        for outline in self.snapshot.pod_outlines():
            if (pod := Pod.recognise(outline, known)) is None:
                self.other_pods.append(outline)
                continue
            self.pods.setdefault(pod.role, []).append(pod)
            if node := self.nodes.get(pod.node) or self._node(pod.node):
                node.pods.setdefault(pod.role, []).append(pod)

    def _mark_outdated(self) -> None:
        revisions = list(map(Item, self.snapshot.objects("ControllerRevision")))
        for workload in self.all_workloads:
            if workload.raw["kind"] == "DaemonSet":
                own = filter(workload.owns, self.pods.get(workload.role, ()))
                workload.mark_outdated((pod for pod in own if pod.owner == workload.name), revisions)

    @cached_property
    def unwell_pods(self) -> list[Outline]:
        """Those with no role that are not ready, or are on their way out."""
        return [pod for pod in self.other_pods if pod.is_ending or not is_ready(pod)]

    @cached_property
    def gpu_nodes(self) -> list[Node]:
        """The nodes whose GPUs should work."""
        found = [node for node in self.nodes.values() if node.has_gpus and not node.opted_out]
        if not found:  # Nothing has labelled the nodes, or they were not seen. A plugin shows where to look.
            telling = (roles.PLUGIN, roles.DRA_PLUGIN, roles.CUDA_TEST)
            pods = [pod for role in telling for pod in self.pods.get(role, ())]
            failing, served = {pod.node for pod in pods if not pod.ready}, {pod.node for pod in pods}
            found = [node for node in self._unlabelled if node.name in failing]
            return found or [node for node in self.unscanned if node.name in served]
        # Mokka's chart tolerates every taint, so it labels control-plane nodes that no operand will ever run on.
        return [node for node in found if not node.reserved or roles.VALIDATOR in node.pods] or found

    @cached_property
    def unscanned(self) -> list[Node]:
        """Workers that may have GPUs, as nothing has looked yet, and no cloud has said that they have none."""
        return [node for node in self._unlabelled if not node.is_cloud_machine]

    @cached_property
    def _unlabelled(self) -> list[Node]:
        workers = (node for node in self.nodes.values() if not node.reserved and not node.scanned)
        return [node for node in workers if not node.has_gpus and node.info("operatingSystem") != "windows"]

    @cached_property
    def suspects(self) -> list[Node]:
        """Workers that nothing has looked at, whose name or taints speak of GPUs."""
        names_tell = not all(_GPU_WORD.search(name) for name in self.nodes)
        named = {node for node in self.unscanned if names_tell and _GPU_WORD.search(node.name)}
        return [node for node in self._unlabelled if node in named or _GPU_WORD.search(str(node.taints))]

    @cached_property
    def has_one_timestamp(self) -> bool:
        """No node joins and is validated in the very second of the snapshot, so these times were filled in."""
        validated = [pod for pod in self.pods.get(roles.VALIDATOR, ()) if pod.ready]
        dated: list[Pod | Node] = [*validated, *self.nodes.values()]
        return bool(validated) and all(created(each.raw) == self.snapshot.now for each in dated)

    @cached_property
    def has_driver_objects(self) -> bool:
        """Whether NVIDIADriver objects, and not ClusterPolicy, say which nodes get a driver."""
        if self.policy:
            return bool(self.running.get("driver.useNvidiaDriverCRD")) and self.snapshot.knows("NVIDIADriver")
        return bool(self.snapshot.objects("NVIDIADriver"))

    @cached_property
    def exported_to(self) -> str | None:
        """`argocd` or `flux`, if one of them deploys an export here."""
        return exporting_tool(self.snapshot.objects("Namespace"))

    def is_of_release(self, item: Object, release: Release) -> bool:
        """Argo CD leaves no mark of Helm's, so there it is enough that no other release claims it."""
        owner = helm_owner(item)
        return owner == (release.namespace, release.name) or (owner is None and self.exported_to == "argocd")

    def driver_objects(self, node: Node) -> list[Object]:
        """The NVIDIADrivers that select a node. The default one only takes the nodes that no other does."""
        every = self.snapshot.objects("NVIDIADriver")
        found = [each for each in every if (at(each, "spec", "nodeSelector") or {}).items() <= node.labels.items()]
        return [each for each in found if not at(each, "spec", "default")] or found

    def upgrade_policy(self, node: Node) -> Object:
        """An NVIDIADriver with no policy of its own is upgraded automatically."""
        shared: Object = self.running.get("driver.upgradePolicy", {})
        if not (self.has_driver_objects and (found := self.driver_objects(node))):
            return shared
        is_own = not self.policy or operator_of(self.policy).has(Feature.PACED_DRIVER_CRD)
        return {"autoUpgrade": True} | (at(found[0], "spec", "upgradePolicy") or {}) if is_own else shared

    def pool_of(self, node: Node) -> Offer | None:
        return pool_of(self.pools, node.name, node.labels)

    def group_of(self, node: Node) -> Offer | None:
        """Its pool, or what stands for the nodes in none. None without a plan."""
        return self.pool_of(node) or self.unpooled

    def allocation_of(self, node: Node) -> str | None:
        """How a node must offer its GPUs. None if any way will do."""
        if self.allocation:
            return (offer.pool.allocation if (offer := self.pool_of(node)) else None) or self.allocation
        if (labelled := node.labels.get(ALLOCATION_LABEL)) in ("dra", "node"):
            return labelled
        return "device-plugin" if self._has_dra_pools else None

    @cached_property
    def _has_dra_pools(self) -> bool:
        return any(at(spec, "nodeSelector", ALLOCATION_LABEL) for spec in self.running.pods.get(roles.DRA_PLUGIN, ()))

    def running_driver(self, node: Node) -> Object | None:
        """The spec of the driver that the operator has for a node, if it has one."""
        if self.has_driver_objects:
            return next((each.get("spec") or {} for each in self.driver_objects(node)), None)
        return self.running.get("driver", {}) if self.running.has(roles.DRIVER) else None

    def named(self, kind: str, name: str | None) -> Item:
        """An object, or an empty one."""
        return Item(next((item for item in self.snapshot.objects(kind) if name_of(item) == name), {}))

    def age(self, since: datetime) -> float:
        return (self.snapshot.now - since).total_seconds()

    def serves(self, kind: str) -> bool | None:
        """Whether the API server has a kind; None if that is not known."""
        snapshot, known = self.snapshot, KINDS[kind]
        if snapshot.objects(kind):
            return True
        if snapshot.api_versions is not None:
            return not snapshot.api_versions.isdisjoint(known.api_versions)
        if snapshot.knows("CustomResourceDefinition") and not known.group.endswith(".k8s.io"):
            return f"{known.plural}.{known.group}" in map(name_of, snapshot.objects("CustomResourceDefinition"))
        return None

    def sees_all_pods(self, role: Role) -> bool:
        """Whether a pod that is not in the snapshot does not exist."""
        counts = [at(workload.raw, "status", "currentNumberScheduled") for workload in self.workloads.get(role, ())]
        complete = bool(counts) and None not in counts and len(self.pods.get(role, ())) >= sum(counts)
        return complete and role not in self._unplaced

    def events_about(self, item: Object) -> list[Object]:
        """Newest first. Those of an earlier object with the same name are left out."""
        metadata = item.get("metadata") or {}
        found = self._events.get((item["kind"], metadata.get("namespace") or "", str(metadata.get("name"))))
        if not found or not (uid := metadata.get("uid")):
            return found or []
        return [event for event in found if at(event, "involvedObject", "uid") in (None, uid)]

    def warnings(self, item: Object) -> list[Object]:
        return list(filter(_is_warning, self.events_about(item)))

    def has_event(self, words: str) -> bool:
        return any(words in str(event.get("message")) for event in filter(_is_warning, self.snapshot.objects("Event")))

    @cached_property
    def _events(self) -> dict[tuple[str, str, str], list[Object]]:
        index: dict[tuple[str, str, str], list[Object]] = {}
        events = self.snapshot.objects("Event")
        for event in sorted(events, key=lambda e: str(e.get("lastTimestamp") or e.get("eventTime")), reverse=True):
            about = event.get("involvedObject") or {}
            namespace = "" if about.get("kind") == "Node" else about.get("namespace") or namespace_of(event)
            index.setdefault((about.get("kind", ""), namespace, about.get("name", "")), []).append(event)
        return index

    def log(self, container: Container) -> str | None:
        """Its log, after that of its run before."""
        key = (container.pod.namespace, container.pod.name, container.name)
        runs = [self.snapshot.logs.get(LogKey(*key, previous)) for previous in (True, False)]
        return None if runs == [None, None] else "\n".join(dict.fromkeys(filter(None, runs)))

    def current_log(self, container: Container) -> str:
        return self.snapshot.logs.get(LogKey(container.pod.namespace, container.pod.name, container.name), "")

    @cached_property
    def nodes_with_logs(self) -> set[str]:
        read = {key.pod for key in self.snapshot.logs}
        return {pod.node for pods in self.pods.values() for pod in pods if pod.name in read}

    def messages_about(self, container: Container) -> list[str]:
        """What Kubernetes says of a container. Events about creating its pod are history once it has started."""
        history = {"BackOff"}
        if container.running or container.failing:
            history |= {"FailedCreatePodSandBox", "FailedScheduling", "FailedMount", "NetworkNotReady"}
        events = (event for event in self.warnings(container.pod.raw) if event.get("reason") not in history)
        # Every driver fails its startup probe while it builds, so a probe counts once it has ended the container.
        said = [explanation(e) for e in events if e.get("reason") != "Unhealthy" or _is_deadly(e, container)]
        return list(dict.fromkeys([*container.messages, *said]))


def _is_warning(event: Object) -> bool:
    return event.get("type") != "Normal"


def _is_deadly(event: Object, container: Container) -> bool:
    said = str(event.get("message"))
    return "No devices were found" in said or (container.restarts > 0 and not said.startswith("Readiness"))


def _mark_former_drivers(node: Node) -> None:
    """The pod of the cluster's one driver outlives its DaemonSet, and the next cannot start until it has gone."""
    pods, owner = node.pods.get(roles.DRIVER, []), node.labels.get(DRIVER_OWNER)
    for pod in pods:
        pod.outdated |= at(pod.spec, "nodeSelector", DRIVER_OWNER) != owner and bool(pod.spec.get("nodeSelector"))
    if any(pod.outdated and pod.spec.get("nodeName") for pod in pods):
        node.pods[roles.DRIVER] = [pod for pod in pods if pod.spec.get("nodeName")]
