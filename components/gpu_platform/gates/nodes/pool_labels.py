"""Giving nodes the labels of their pool. One with GPU pods keeps its driver, its allocator and its MIG layout."""

from gpu_platform.charts.gpu_operator.pools.labels import (
    ALLOCATION_LABEL,
    DRIVER_OWNER,
    ENTRY_PREFIX,
    KNOWN_GPU,
    MIG_LABEL,
    MIG_MARK,
    PLUGIN_SWITCH,
    POOL_LABEL,
    TOOLKIT_SWITCH,
    WHOLE_GPUS,
)
from gpu_platform.charts.gpu_operator.pools.offer import Offer
from gpu_platform.cluster.gpus import PRESENT, gpus_of
from gpu_platform.cluster.objects import Object, containers, name_of, namespace_of
from gpu_platform.core.phrases import some
from gpu_platform.doctor.hits import Cause
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.rules.driver_moves import DRAIN, MOVED
from gpu_platform.doctor.rules.pools import partitions_now, partitions_of
from gpu_platform.gates.nodes.chores import Chores, GpuPods

_CHANGING = "changing"
IN_USE = Cause(
    "node-in-use",
    "layout",
    "the node has GPU pods, so it was not given {what}.",
    f"Drain it with {DRAIN}, run `pulumi up`, and uncordon it. "
    "`gpu-platform check` shows the labels with which new nodes get that from birth.",
)


class Labeller:
    """One node's next step. `is_early` holds until the releases have changed, when only some steps are safe."""

    def __init__(self, case: Case, node: Node, group: Offer, chores: Chores, pods: GpuPods, *, is_early: bool) -> None:
        assert case.plan
        self._case, self._node, self._group, self._chores, self._pods = case, node, group, chores, pods
        self._settings, self._is_early = case.plan.settings, is_early

    def membership(self) -> None:
        """The label is never removed, as an NVIDIADriver that is about to change may still select by it."""
        node, group = self._node, self._group
        owner = node.labels.get(DRIVER_OWNER) if self._case.has_driver_objects else None
        is_moving = owner and group.driver_object and owner != group.driver_object
        is_guarded = is_moving and MOVED.code not in self._settings.waive
        if is_guarded and self._refused("its pool's driver", self._pods(node)):
            return
        is_stale = any(node.labels.get(POOL_LABEL) == pool.name for pool in self._case.pools)
        if group.nodes or group.pool.node_selector or POOL_LABEL in group.needs or is_stale:
            self._chores.label(node, {POOL_LABEL: group.name})
        # The operator only looks at a new label once something else wakes it. Its own label does.
        if not self._is_early and group.driver_object in list(map(name_of, self._case.driver_objects(node))):
            self._chores.label(node, {DRIVER_OWNER: group.driver_object})

    def toolkit(self) -> None:
        if TOOLKIT_SWITCH in self._group.switches:
            self._switch({TOOLKIT_SWITCH: "false"})

    def allocator(self) -> None:
        """Each allocator only comes once the other has stopped offering the node's GPUs."""
        node, wanted = self._node, self._group.allocation
        is_settled = all(node.labels.get(key) == value for key, value in self._allocator_labels(wanted).items())
        if is_settled and node.labels.get(ALLOCATION_LABEL) != _CHANGING:
            return
        if node.changing:
            self._chores.waits += [] if self._is_early else [f"{node.name}: waiting to change its allocator"]
            return
        has_other = node.had_plugin if wanted == "dra" else node.devices or ALLOCATION_LABEL in node.labels
        others = [pod for pod in self._pods(node) if bool(gpus_of(pod)) == (wanted == "dra")] if has_other else []
        if self._refused(f"the allocator `{wanted}`", others):
            wanted = "device-plugin" if wanted == "dra" else "dra"
        self._switch(step := self._allocator_labels(wanted))
        if step.get(ALLOCATION_LABEL) == _CHANGING and not self._is_early:
            self._chores.waits.append(f"{node.name}: waiting for its old allocator to withdraw the GPUs")

    def _allocator_labels(self, wanted: str) -> dict[str, str | None]:
        node, is_mixed = self._node, len(self._settings.allocations) > 1
        mark, between = node.labels.get(ALLOCATION_LABEL), {PLUGIN_SWITCH: "false", ALLOCATION_LABEL: _CHANGING}
        if not (is_mixed or mark):
            return {}
        plugins = (container for pod in node.pods.get(roles.DRA_PLUGIN, ()) for container in containers(pod.spec))
        has_dra = any(container.get("name") == roles.DRA_PLUGIN.container for container in plugins)
        if wanted != "dra" and (mark == "dra" or node.devices or has_dra):
            return {**between}
        if wanted == "dra" and wanted != self._group.allocation:  # It keeps DRA for the pods that hold claims.
            return {PLUGIN_SWITCH: "false", ALLOCATION_LABEL: wanted}
        if wanted == "device-plugin" or not is_mixed:
            return {PLUGIN_SWITCH: "true", ALLOCATION_LABEL: None} if mark and not self._is_early else {}
        has_plugin = node.labels.get(PLUGIN_SWITCH) != "false" or node.resources or roles.PLUGIN in node.pods
        is_leaving = wanted == "dra" and has_plugin and (mark != "dra" or node.labels.get(PLUGIN_SWITCH) != "false")
        return {**between} if is_leaving else {PLUGIN_SWITCH: "false", ALLOCATION_LABEL: wanted}

    def layout(self) -> None:
        """A pool that names its nodes has a resource for each, and the others' labels come from their node groups."""
        node, group = self._node, self._group
        selecting = [ENTRY_PREFIX + pool.name for pool in self._case.pools if pool.pool.node_selector]
        labels = dict(group.layout_labels) if group.pool.node_selector else {}
        for key, value in ((key, node.labels.get(key, "")) for key in WHOLE_GPUS.keys() - group.layout_labels.keys()):
            is_left_over = value.startswith(ENTRY_PREFIX) if group.pool.node_selector else value in selecting
            if is_left_over and value != ENTRY_PREFIX + group.name:
                labels[key] = WHOLE_GPUS[key]
        is_cut = labels.get(MIG_LABEL) not in (None, node.labels.get(MIG_LABEL)) and MIG_MARK not in node.labels
        is_cut = is_cut and partitions_now(self._case, node) != partitions_of(group)
        if is_cut and (node.name in self._chores.patches or self._refused("its pool's MIG layout", self._pods(node))):
            return
        self._chores.label(node, labels)

    def _switch(self, labels: dict[str, str | None]) -> None:
        is_unknown = labels and self._node.labels.get(PRESENT) != "true"
        self._chores.label(self._node, {**labels, **(KNOWN_GPU if is_unknown else {})})

    def _refused(self, what: str, pods: list[Object]) -> bool:
        if pods:
            evidence = some(f"{namespace_of(pod)}/{name_of(pod)}" for pod in pods)
            self._chores.blockers.append(IN_USE.hit([self._node.name], evidence, what=what))
        return bool(pods)
