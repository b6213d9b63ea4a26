"""Plays the operator's leader election. Until a pod holds the lease, the imitation does nothing."""

import time
from datetime import UTC, datetime

from gpu_sandbox.cluster.api import ApiError, Obj, manifest, url
from gpu_sandbox.simulators.host import Host
from gpu_sandbox.simulators.objects import is_ready, name_of, namespace_of, uid_of
from gpu_sandbox.simulators.store import Cluster

_LEASE = "53822513.nvidia.com"
_DURATION = 15
_RETRY = 2
_PROBE_DELAY = 5


def passes_probe(host: Host, pod: Obj) -> bool:
    """A pod that replaces another is Ready only after the chart's probe delay. The old one leads meanwhile."""
    other = host.cluster.running("gpu-operator")
    is_replacing = other is not None and uid_of(other) != uid_of(pod) and not is_ready(pod)
    return not is_replacing or host.elapsed(f"probe/{uid_of(pod)}", _PROBE_DELAY)


class Election:
    """Keeps `Cluster.operator` and the lease."""

    def __init__(self) -> None:
        self._candidate = ""
        self._due = 0.0
        """When the leader next renews the lease, or the candidate may take it."""
        self._lease: Obj = {}

    def step(self, cluster: Cluster) -> None:
        if cluster.operator and not _still_runs(cluster, cluster.operator):
            cluster.operator, self._candidate = None, ""
        pod = cluster.operator or cluster.running("gpu-operator")
        if pod is None:
            return
        if uid_of(pod) != self._candidate:
            self._stand(cluster, pod)
        if time.monotonic() < self._due:
            return
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        self._due = time.monotonic() + _RETRY
        self._lease = {"acquireTime": now} | self._lease | {"renewTime": now}
        cluster.api.apply(manifest("Lease", _LEASE, namespace_of(pod), spec=self._lease))
        if cluster.operator is None:
            cluster.operator = pod
            cluster.look_at_everything()

    def _stand(self, cluster: Cluster, pod: Obj) -> None:
        """No leader gives up the lease, and a candidate trusts only its own clock: it waits out a whole term."""
        try:
            held = cluster.api.get(url("Lease", namespace_of(pod), _LEASE))["spec"]
        except ApiError as error:
            if error.status != 404:
                raise
            held = {}
        self._candidate = uid_of(pod)
        self._due = time.monotonic() + (_DURATION + _RETRY if held.get("holderIdentity") else 0)
        self._lease = {
            "holderIdentity": f"{name_of(pod)}_{uid_of(pod)}",
            "leaseDurationSeconds": _DURATION,
            "leaseTransitions": held.get("leaseTransitions", -1) + 1,
        }


def _still_runs(cluster: Cluster, leader: Obj) -> bool:
    pod = cluster.get("Pod", name_of(leader), namespace_of(leader))
    return pod is not None and uid_of(pod) == uid_of(leader) and is_ready(pod)
