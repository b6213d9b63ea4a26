"""A new MIG layout that waits for a node's GPU pods, or drains them. The MIG manager is kept off meanwhile."""

import json

from gpu_platform.charts.gpu_operator.pools.labels import MIG_MARK, MIG_SWITCH
from gpu_platform.charts.gpu_operator.pools.offer import Offer
from gpu_platform.cluster.gpus import MIG_STATE, controller_of
from gpu_platform.cluster.objects import Object, at, grouped, name_of, namespace_of
from gpu_platform.core.phrases import some
from gpu_platform.core.values import hashed_name
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.rules.pools import partitions_now, partitions_of
from gpu_platform.gates.nodes.chores import Chores, GpuPods

_HAD = "gpu-platform/mig-had"
"""An annotation with a digest of the layout that the node keeps meanwhile."""
_CORDONED = "gpu-platform/cordoned"
"""An annotation on a node that we cordoned, and so may uncordon."""


def _digest(partitions: object) -> str:
    return hashed_name("layout", json.dumps(partitions, sort_keys=True))


def is_due(case: Case, node: Node) -> bool:
    """Whether its pool has asked for this, and the node is to be cut anew."""
    pool = case.pool_of(node)
    if not pool or pool.pool.on_mig_change == "fail" or node.labels.get(MIG_SWITCH) != "true":
        return False
    return node.labels.get(MIG_STATE) == "failed" or partitions_now(case, node) != partitions_of(pool)


def pause(case: Case, chores: Chores) -> None:
    for node in case.gpu_nodes:
        if MIG_MARK not in node.labels and is_due(case, node):
            had = "none" if node.labels.get(MIG_STATE) == "failed" else _digest(partitions_now(case, node))
            chores.label(node, {MIG_MARK: "waiting", MIG_SWITCH: "false"})
            chores.patch(node, {"metadata": {"annotations": {_HAD: had}}})
        elif node.labels.get(MIG_MARK) == "waiting" and node.ready and roles.MIG_MANAGER in node.pods:
            chores.waits.append(f"{node.name}: waiting for its MIG manager to pause")


def advance(case: Case, chores: Chores, pods: GpuPods) -> None:
    """In each pool, the idle nodes go together, and the others one at a time."""
    marked = sorted((node for node in case.gpu_nodes if MIG_MARK in node.labels), key=lambda node: node.name)
    for pool, nodes in grouped(marked, case.group_of).items():
        assert pool
        left = [node for node in nodes if not _ends(case, node, pool, chores)]
        started = [node for node in left if node.labels[MIG_MARK] != "waiting"]
        ready = [node for node in left if node.ready]
        for node in started or [node for node in ready if not pods(node)] or ready[:1]:
            _step(node, pool, chores, pods)


def _ends(case: Case, node: Node, pool: Offer, chores: Chores) -> bool:
    """Give the node back if it has its layout, or no longer needs another."""
    annotations = at(node.raw, "metadata", "annotations") or {}
    if node.labels[MIG_MARK] == "applying":
        is_over = case.reports[node.name].works and not node.changing
    else:
        is_over = pool.pool.on_mig_change == "fail" or annotations.get(_HAD) == _digest(partitions_of(pool))
    if is_over:
        chores.label(node, {MIG_MARK: None, MIG_SWITCH: "true"})
        uncordon = {"spec": {"unschedulable": None}} if _CORDONED in annotations else {}
        chores.patch(node, {"metadata": {"annotations": {_HAD: None, _CORDONED: None}}, **uncordon})
    return is_over


def _step(node: Node, pool: Offer, chores: Chores, pods: GpuPods) -> None:
    chores.milestones.add((node.name, node.labels[MIG_MARK]))
    if node.labels[MIG_MARK] == "applying":
        chores.waits.append(f"{node.name}: waiting for the MIG layout of pool {pool.name}")
    elif not node.cordoned or node.labels[MIG_MARK] == "waiting":
        chores.label(node, {MIG_MARK: "emptying"})
        if not node.cordoned:
            chores.patch(node, {"metadata": {"annotations": {_CORDONED: "true"}}, "spec": {"unschedulable": True}})
    elif held := pods(node):
        chores.milestones.add((node.name, len(held)))
        _empty(node, held, pool.pool.on_mig_change == "drain", chores)
    else:
        chores.label(node, {MIG_MARK: "applying", MIG_SWITCH: "true"})


def _empty(node: Node, pods: list[Object], drains: bool, chores: Chores) -> None:
    """Like `kubectl drain`, it never deletes a pod that nothing would make again elsewhere."""
    movable = [pod for pod in pods if drains and controller_of(pod).get("kind") not in (None, "DaemonSet")]
    chores.evictions += [pod for pod in movable if "deletionTimestamp" not in pod["metadata"]]
    names = some(f"{namespace_of(pod)}/{name_of(pod)}" for pod in movable or pods)
    doing = f"evicting {names} as disruption budgets allow" if movable else f"waiting for {names} to end"
    chores.waits.append(f"{node.name} is cordoned for a new MIG layout: {doing}")
