"""Which revisions of each Deployment hold GPUs."""

import re
from functools import cached_property

from gpu_platform.doctor.model.demand import Demand, GpuPod

_REPLICA_SET = re.compile(r"(.+)-([a-z0-9]{6,10})")
"""Its Deployment's name, and the hash of its template."""


class Revisions:
    def __init__(self, demand: Demand) -> None:
        self._demand = demand

    def has_rival(self, pod: GpuPod) -> bool:
        """Whether pods of another revision of its Deployment hold GPUs."""
        deployment, revision = _revision_of(pod)
        return bool(deployment and self._holding.get(deployment, set()) - {revision})

    @cached_property
    def _holding(self) -> dict[str, set[str]]:
        holders = (pod for pods in self._demand.on_node.values() for pod in pods)
        staying = (pod for pod in holders if not pod.is_ending)
        found: dict[str, set[str]] = {}
        for deployment, revision in map(_revision_of, staying):
            found.setdefault(deployment, set()).add(revision)
        return found


def _revision_of(pod: GpuPod) -> tuple[str, str]:
    """Both are empty if no Deployment made the pod."""
    owner = pod.outline.controller
    found = _REPLICA_SET.fullmatch(owner.name or "") if owner.kind == "ReplicaSet" else None
    return (f"{pod.namespace}/{found[1]}", found[2]) if found else ("", "")
