"""The nodes that should have a fabric, and the pods that bring it to each."""

import re
from dataclasses import dataclass

from gpu_platform.charts.fabric.settings import FabricSettings
from gpu_platform.cluster.components import FABRIC_PLUGIN
from gpu_platform.cluster.gpus import gpu_counts
from gpu_platform.cluster.objects import at
from gpu_platform.cluster.outlines import Outline
from gpu_platform.doctor.model.fleet import Fleet
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.model.pods import Pod

NIC_DRIVER = re.compile("^mofed-")


@dataclass
class Member:
    node: Node
    devices: int
    plugin: Pod | None = None
    nic_driver: Pod | None = None


@dataclass
class Group:
    """One of the fabric's pools, or all GPU nodes if it names none."""

    title: str
    members: list[Member]
    need: int
    """How many must offer devices."""

    @property
    def is_short(self) -> bool:
        return sum(member.node.ready and member.devices > 0 for member in self.members) < self.need


def wanted_fabric(fleet: Fleet) -> FabricSettings | None:
    return fleet.plan.settings.fabric if fleet.plan and "fabric" in fleet.plan.releases else None


def is_fabric_pod(pod: Outline) -> bool:
    name = pod.name
    return bool(FABRIC_PLUGIN.search(name) or NIC_DRIVER.search(name))


def fabric_groups(fleet: Fleet) -> list[Group]:
    """Empty unless the stack has a fabric."""
    if not (fleet.plan and (fabric := wanted_fabric(fleet))):
        return []
    members = {}
    for node in fleet.gpu_nodes:
        offered = gpu_counts(at(node.raw, "status", "allocatable"), fabric.resource.__eq__)
        members[node.name] = Member(node, sum(offered.values()))
    staying = (each for each in filter(is_fabric_pod, fleet.other_pods) if not each.is_ending)
    for pod in map(Pod.without_role, staying):
        if member := members.get(pod.node):
            setattr(member, "nic_driver" if NIC_DRIVER.search(pod.name) else "plugin", pod)
    groups = []
    for pool in fleet.pools:
        if pool.name in fabric.pools or (not fabric.pools and pool.pool.min_nodes is not None):
            own = [each for each in members.values() if fleet.pool_of(each.node) is pool]
            groups.append(Group(f"pool {pool.name}", own, _need(pool.pool.min_nodes, len(own))))
    if not fabric.pools:
        every = list(members.values())
        groups.append(Group("the cluster", every, _need(fleet.plan.settings.readiness.min_nodes, len(every))))
    return groups


def _need(minimum: int | str | None, nodes: int) -> int:
    if minimum is None:
        return min(nodes, 1)
    return max(nodes, 1) if isinstance(minimum, str) else minimum
