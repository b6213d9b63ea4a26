"""The simulators' view of the cluster: reads come from memory, and writes that change nothing are skipped."""

import hashlib
import json
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar, cast

from gpu_sandbox.cluster.api import Api, ApiError, Obj, url
from gpu_sandbox.options import FAULTS_CONFIG_MAP
from gpu_sandbox.simulators.objects import (
    annotations_of,
    is_ready,
    labels_of,
    name_of,
    namespace_of,
    owner_kind,
    program_names,
    uid_of,
)
from gpu_sandbox.simulators.watches import Change, crd_name

_HASH = "gpu-sandbox/applied-hash"
Key = tuple[str, str]
T = TypeVar("T")


class Cluster:
    def __init__(self, api: Api, charts: Path) -> None:
        self.api = api
        self.charts = charts
        self.dirty: dict[str, None] = {}
        """Nodes to look at again, in order."""
        self.alarms: dict[str, float] = {}
        """When to look again at a node, or under "" at the cluster, though nothing changed."""
        self.operator: Obj | None = None
        """The pod in whose name the imitation of the GPU Operator acts: the one that holds the lease."""
        self._memory: dict[str, tuple[object, object]] = {}
        self._objects: dict[str, dict[Key, Obj]] = defaultdict(dict)
        self._pods_on: dict[str, dict[Key, Obj]] = defaultdict(dict)
        self._pods_running: dict[str, dict[Key, Obj]] = defaultdict(dict)
        self._first_seen: dict[str, float] = {}

    def all(self, kind: str) -> list[Obj]:
        return list(self._objects[kind].values())

    def get(self, kind: str, name: str, namespace: str = "") -> Obj | None:
        return self._objects[kind].get((namespace, name))

    def serves(self, kind: str) -> bool:
        """Whether the CRD of a kind is installed."""
        return self.get("CustomResourceDefinition", crd_name(kind)) is not None

    def pods_on(self, node: str) -> list[Obj]:
        return list(self._pods_on[node].values())

    def running(self, program: str, node: str = "") -> Obj | None:
        """A Ready pod that runs `program`, on one node or on any."""
        pods = self._pods_running[program]
        candidates = self._pods_on[node] if node else pods
        return next((pod for key, pod in candidates.items() if key in pods and is_ready(pod)), None)

    def has_fault(self, fault: str, node: str = "") -> bool:
        namespace, name = FAULTS_CONFIG_MAP
        nodes = (self.get("ConfigMap", name, namespace) or {}).get("data", {}).get(fault)
        return nodes is not None and (not nodes or node in nodes.split(","))

    def elapsed(self, key: str, seconds: float, node: str = "") -> bool:
        """Whether `seconds` have passed since this was first asked with `key`. If not, ask again when they have."""
        now = time.monotonic()
        due = self._first_seen.setdefault(key, now) + seconds
        if now < due:
            self.look_again(due, node)
        return now >= due

    def forget_timer(self, key: str) -> None:
        self._first_seen.pop(key, None)

    def once(self, slot: str, occasion: object, read: Callable[[], T]) -> T:
        """What `read` gave when `occasion` last changed."""
        if slot not in self._memory or self._memory[slot][0] != occasion:
            self._memory[slot] = (occasion, read())
        return cast(T, self._memory[slot][1])

    def look_at_everything(self) -> None:
        self.dirty.update(dict.fromkeys(name for _, name in self._objects["Node"]))

    def look_again(self, when: float, node: str = "") -> None:
        self.alarms[node] = min(when, self.alarms.get(node, when))

    def create(self, obj: Obj) -> None:
        self._keep(self.api.create(obj))

    def ensure(self, obj: Obj) -> Obj:
        """Apply an object unless it was last applied just so; return the live one."""
        digest = hashlib.sha256(json.dumps(obj, sort_keys=True).encode()).hexdigest()[:16]
        live = self.get(obj["kind"], name_of(obj), namespace_of(obj))
        if live and annotations_of(live).get(_HASH) == digest:
            return live
        metadata = obj["metadata"] | {"annotations": annotations_of(obj) | {_HASH: digest}}
        return self._keep(self.api.apply(obj | {"metadata": metadata}))

    def patch(self, obj: Obj, change: Obj, subresource: str = "") -> None:
        # The uid keeps a late write off a new object of the same name.
        metadata = change.get("metadata", {}) | {"uid": uid_of(obj)}
        self._keep(self.api.patch(_url(obj) + subresource, change | {"metadata": metadata}))

    def set_status(self, obj: Obj, status: Obj) -> None:
        if any(obj.get("status", {}).get(key) != value for key, value in status.items()):
            self.patch(obj, {"status": status}, "/status")

    def set_labels(self, obj: Obj, labels: Mapping[str, str | None], annotations: Obj | None = None) -> None:
        """Set labels and annotations; None removes one."""
        changes = {
            "labels": {key: value for key, value in labels.items() if labels_of(obj).get(key) != value},
            "annotations": {k: v for k, v in (annotations or {}).items() if annotations_of(obj).get(k) != v},
        }
        if any(changes.values()):
            self.patch(obj, {"metadata": changes})

    def delete(self, obj: Obj, *, gracefully: bool = False, orphan: bool = False) -> None:
        """`gracefully` leaves a pod for its kubelet to end. `orphan` lets what the object owns live on."""
        options: Obj = {"preconditions": {"uid": uid_of(obj)}}
        if not gracefully:
            options["gracePeriodSeconds"] = 0
        if orphan:
            options["propagationPolicy"] = "Orphan"
        try:
            self.api.send("DELETE", _url(obj), options)
        except ApiError as error:
            if error.status not in (404, 409):
                raise
        if not gracefully:
            self._forget(obj)

    def take(self, change: Change) -> None:
        """Bring memory up to date with what a watch saw."""
        kind, what, obj = change
        if what == "DELETED":
            self._forget(obj)
        elif what == "LISTED":
            alive = {uid_of(self._keep(item)) for item in obj["items"]}
            for known in self.all(kind):
                if uid_of(known) not in alive:
                    self._forget(known)
        else:
            self._keep(obj)

    def _keep(self, obj: Obj) -> Obj:
        key = (namespace_of(obj), name_of(obj))
        old = self._objects[obj["kind"]].get(key)
        # Our own write can reach us before an older event does.
        if old and int(old["metadata"]["resourceVersion"]) >= int(obj["metadata"]["resourceVersion"]):
            return old
        obj["metadata"].pop("managedFields", None)
        for index in self._indexes(old) if old else ():
            del index[key]
        for index in self._indexes(obj):
            index[key] = obj
        self._mark(old, obj)
        return obj

    def _forget(self, obj: Obj) -> None:
        key = (namespace_of(obj), name_of(obj))
        old = self._objects[obj["kind"]].get(key)
        if old and uid_of(old) == uid_of(obj):
            for index in self._indexes(old):
                del index[key]
            self._mark(None, old)

    def _indexes(self, obj: Obj) -> list[dict[Key, Obj]]:
        indexes = [self._objects[obj["kind"]]]
        if obj["kind"] == "Pod" and (node := obj["spec"].get("nodeName")):
            indexes += [self._pods_on[node], *(self._pods_running[name] for name in program_names(obj))]
        return indexes

    def _mark(self, old: Obj | None, obj: Obj) -> None:
        """Note which nodes a change can affect."""
        kind = obj["kind"]
        if node := name_of(obj) if kind == "Node" else obj.get("spec", {}).get("nodeName"):
            self.dirty[node] = None
        new_spec = old is None or old["metadata"].get("generation") != obj["metadata"].get("generation")
        if (
            kind in ("ConfigMap", "Secret")
            or (kind in ("ClusterPolicy", "DaemonSet") and new_spec)
            or (kind == "Pod" and owner_kind(obj) == "ReplicaSet" and is_ready(obj))
        ):
            self.look_at_everything()


def _url(obj: Obj) -> str:
    return url(obj["kind"], namespace_of(obj), name_of(obj))
