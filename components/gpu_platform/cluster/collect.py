"""Reading a snapshot from a live cluster. Everything is redacted as it arrives."""

import time
from collections.abc import Callable, Collection, Set
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count, product
from typing import Any, TypeVar

from gpu_platform.cluster import log_sample
from gpu_platform.cluster.client import Client
from gpu_platform.cluster.connection import CONNECTIONS
from gpu_platform.cluster.kinds import KINDS
from gpu_platform.cluster.objects import Object, at
from gpu_platform.cluster.records import HELM_RECORDS
from gpu_platform.cluster.redact import redact
from gpu_platform.cluster.redact_text import redact_log
from gpu_platform.cluster.snapshot import LogKey, Snapshot
from gpu_platform.cluster.transport import ApiError, UnreachableError

_NARROWED: dict[str, list[dict[str, Any]]] = {
    "Event": [{"field_selector": "type=Warning"}, {"field_selector": "type=Normal,source=cluster-autoscaler"}],
    "Secret": [{"label_selector": HELM_RECORDS, "metadata_only": True}],
    "CustomResourceDefinition": [{"metadata_only": True}],
}
"""The requests that stand in for a kind's whole list."""
_FOR_DOCTOR = [kind for kind in KINDS if kind not in ("HelmChart", "Application", "Lease")]
"""The first two hold Helm values, and there is a Lease for every node."""
_PER_WORKLOAD = ("Pod", "Event", "ControllerRevision", "Lease")
_CONFIGURED_OPERANDS = ("migManager", "devicePlugin", "dcgmExporter")
_LOG_SECONDS = 20
"""For all logs together. The kubelets of broken nodes often do not answer at all."""
_T = TypeVar("_T")
_Names = Set[str] | None


def collect(
    client: Client,
    kinds: Collection[str] = _FOR_DOCTOR,
    *,
    logs: bool = True,
    namespaces: _Names = None,
    progress: Callable[[str], object] = lambda status: None,
) -> Snapshot:
    """Read `kinds`, or all that `doctor` uses. What is forbidden is left `unseen`.

    Secrets are Helm's records, as metadata. ConfigMaps are those that ClusterPolicy names, so ask for both.
    `namespaces` narrows Pods, Events, Leases and revisions. `progress` is given one line, from any thread.
    """
    with closing(_Reading(client, progress)) as reading:
        snapshot = reading.objects(kinds, namespaces)
        return replace(snapshot, logs=reading.logs(log_sample.sample(snapshot))) if logs else snapshot


def with_logs(client: Client, snapshot: Snapshot, keys: list[LogKey]) -> Snapshot:
    with closing(_Reading(client, lambda status: None)) as reading:
        logs = {**snapshot.logs, **reading.logs(keys)}
        return replace(snapshot, logs=logs, unseen={**snapshot.unseen, **reading.unseen})


class _Reading:
    def __init__(self, client: Client, progress: Callable[[str], object]) -> None:
        self._client, self._pool, self._progress = client, ThreadPoolExecutor(CONNECTIONS), progress
        self.unseen: dict[str, str] = {}
        self._counter = count(1)
        self._closed = False

    def close(self) -> None:
        """After Ctrl-C or a failure, long lists stop at their next object, or the process could not exit."""
        self._closed = True
        self._pool.shutdown(wait=False, cancel_futures=True)

    def objects(self, kinds: Collection[str], namespaces: _Names) -> Snapshot:
        self._progress(f"Reading {self._client.server}")
        # Alone, so that an absent cluster or a bad login costs one attempt.
        served = self._unless_refused(None, self._client.api_versions)
        version = self._pool.submit(self._unless_refused, None, self._client.server_version)
        reads = {kind: self._pool.submit(self._list, kind, namespaces, served) for kind in kinds if kind != "ConfigMap"}
        found = {kind: read.result() for kind, read in reads.items()}
        if "ConfigMap" in kinds and (policies := found.get("ClusterPolicy")) is not None:
            found["ConfigMap"] = self._unless_refused("ConfigMap", lambda: self._config_maps(policies))
        by_kind = {kind: items for kind, items in found.items() if items is not None}
        self.unseen = dict(sorted(self.unseen.items()))
        return Snapshot(by_kind, datetime.now(UTC).replace(microsecond=0), self.unseen, {}, version.result(), served)

    def logs(self, keys: list[LogKey]) -> dict[LogKey, str]:
        self._progress(f"Reading {len(keys)} logs")
        deadline = time.monotonic() + _LOG_SECONDS
        tails = zip(keys, self._pool.map(lambda key: self._log(key, deadline), keys), strict=True)
        return {key: tail for key, tail in tails if tail is not None}

    def _list(self, kind: str, namespaces: _Names, served: _Names) -> list[Object] | None:
        # The server would answer 403 rather than 404 to someone with no rights to an API that it lacks.
        if served is not None and served.isdisjoint(KINDS[kind].api_versions):
            return []
        places = sorted(namespaces) if namespaces is not None and kind in _PER_WORKLOAD else [""]
        requests = product(places, _NARROWED.get(kind, [{}]))
        items = (item for place, only in requests for item in self._client.list(kind, place, each=self._take, **only))
        return self._unless_refused(kind, lambda: list(items))

    def _take(self, item: Object) -> Object:
        if self._closed:
            raise CancelledError
        if (taken := next(self._counter)) % 1000 == 0:
            self._progress(f"Reading {self._client.server}: {taken:,} objects")
        return redact(item)

    def _config_maps(self, policies: list[Object]) -> list[Object]:
        named = {
            (name, namespace)
            for policy in policies
            for operand in _CONFIGURED_OPERANDS
            if (namespace := at(policy, "status", "namespace"))
            and (name := at(policy, "spec", operand, "config", "name"))
        }
        return [redact(found) for place in sorted(named) if (found := self._client.get("ConfigMap", *place))]

    def _log(self, key: LogKey, deadline: float) -> str | None:
        """None if it cannot be had. It is no loss if the pod has just gone, or has no earlier run."""
        why = "some nodes did not serve their logs"
        try:
            if time.monotonic() < deadline:
                return redact_log(self._client.logs(key, best_effort=True))
        except UnreachableError:
            pass
        except ApiError as refusal:
            if refusal.status != 403:
                return None
            why = "forbidden: this login may not read the logs of pods"
        self.unseen["pods/log"] = why
        return None

    def _unless_refused(self, kind: str | None, read: Callable[[], _T]) -> _T | None:
        try:
            return read()
        except ApiError as refusal:
            if refusal.status not in (403, 500):  # With 500, a kind's conversion webhook is down.
                raise
            if kind:
                self.unseen[kind] = refusal.message
            return None
