"""The few fields that are asked of every pod.

A large cluster's pods are mostly well, and nothing more is asked of those. So a large file's pods are first read in
outline, and each is parsed whole only when something looks closer. That saves most of the time and memory.
"""

from collections import UserList
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal, TypedDict

import msgspec
from msgspec import Raw, Struct, field
from pydantic_core import from_json

from gpu_platform.cluster.objects import Object
from gpu_platform.core.findings import CannotRunError

# A single value may be of any type, as a typo in a file that was edited by hand mostly does no harm.


class _Fields(Struct, rename="camel", gc=False, eq=False, kw_only=True):
    """A map. Any field that a subclass does not name is skipped."""


class Owner(_Fields):
    kind: Any = None
    name: Any = None
    controller: Any = None


NO_OWNER = Owner()


class _Metadata(_Fields):
    name: str = ""
    namespace: Any = None
    labels: Object = field(default_factory=dict)
    annotations: _Fields | None = None
    """Never read. A pod where this is no map is then refused, as in a small file."""
    owner_references: tuple[Owner, ...] | None = None
    creation_timestamp: Any = None
    deletion_timestamp: Any = None


class _Container(TypedDict, total=False):
    name: Any
    image: Any
    resources: Any
    restartPolicy: Any


class _Spec(TypedDict, total=False):
    """A plain map, so that one function can read it and a whole spec."""

    nodeName: Any
    containers: list[_Container] | None
    initContainers: list[_Container] | None
    resourceClaims: Any


class _Condition(_Fields):
    type: Any = None
    status: Any = None
    last_transition_time: Any = None


class _ContainerStatus(_Fields):
    restart_count: Any = None


class _Status(_Fields):
    phase: Any = None
    conditions: tuple[_Condition, ...] | None = None
    container_statuses: tuple[_ContainerStatus, ...] | None = None


class _Pod(_Fields):
    metadata: _Metadata
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)


class Outline(Struct, gc=False, eq=False):
    source: Object | Raw
    """The whole pod, or its JSON until `raw` is asked for."""
    name: str
    namespace: str
    labels: dict[str, str]
    owners: tuple[Owner, ...]
    spec: _Spec
    node: str
    phase: str | None
    is_ending: bool
    ready: bool | None
    """What its Ready condition says. None if it has none."""
    has_containers: bool
    """Whether its status lists any."""
    restarts: int
    changed: str
    """When it was made, or a condition last changed."""

    @staticmethod
    def of(raw: Object) -> "Outline":
        """Raises ValueError if a map or a list is neither."""
        return _outline(msgspec.convert(raw, _Pod), raw)

    @property
    def raw(self) -> Object:
        if isinstance(self.source, Raw):
            whole = _parsed(self.source)
            self.source = whole if "kind" in whole else {"apiVersion": "v1", "kind": "Pod"} | whole
        return self.source

    @property
    def controller(self) -> Owner:
        """What `controller_of` gives for the whole pod."""
        for owner in self.owners:
            if owner.controller or (owner.controller is None and len(self.owners) == 1):
                return owner
        return NO_OWNER


def _outline(pod: _Pod, source: Object | Raw) -> Outline:
    metadata, status = pod.metadata, pod.status
    ready, restarts, changed = None, 0, str(metadata.creation_timestamp or "")
    for entry in status.conditions or ():
        if entry.type == "Ready" and ready is None:
            ready = entry.status in ("True", True)
        if type(when := entry.last_transition_time) is str and when > changed:
            changed = when
    for container in status.container_statuses or ():
        if type(container.restart_count) is int:
            restarts += container.restart_count
    return Outline(
        source,
        metadata.name,
        metadata.namespace or "",
        metadata.labels,
        metadata.owner_references or (),
        pod.spec,
        pod.spec.get("nodeName") or "",
        status.phase,
        bool(metadata.deletion_timestamp),
        ready,
        bool(status.container_statuses),
        restarts,
        changed,
    )


class SavedPods(UserList[Object]):
    """A snapshot's pods. Using it as a list parses them all."""

    def __init__(self, pods: list[Object | Outline]) -> None:
        self._pods = pods

    @cached_property
    def data(self) -> list[Object]:  # type: ignore[override]
        return [pod.raw if isinstance(pod, Outline) else pod for pod in self._pods]

    def outlines(self) -> list[Outline]:
        if "data" in vars(self):  # Once they are all parsed, they may have been corrected.
            return list(map(Outline.of, self.data))
        return self._outlines

    @cached_property
    def _outlines(self) -> list[Outline]:
        return [pod if isinstance(pod, Outline) else Outline.of(pod) for pod in self._pods]


class _List(Struct):
    items: list[Raw]
    kind: Literal["List", "PodList"] = "List"


class _SavedPod(_Pod):
    kind: Literal["Pod"] | None = None
    api_version: Literal["v1"] = "v1"


def read(content: bytes) -> Any:
    """A JSON document. If it is a list, its pods are in outline. Raises ValueError if it is not plain JSON."""
    try:
        found = msgspec.json.decode(content, type=_List)
    except (ValueError, RecursionError):
        return from_json(content)
    return {"apiVersion": "v1", "kind": found.kind, "items": list(_items(found))}


def _items(found: _List) -> Iterator[Any]:
    read_pod = msgspec.json.Decoder(_SavedPod).decode
    for source in found.items:
        try:
            pod = read_pod(source)
        except msgspec.ValidationError:
            pod = None
        if pod and pod.metadata.name and (pod.kind or found.kind == "PodList"):
            yield _outline(pod, source)
        else:
            yield from_json(bytes(source))


def _parsed(source: Raw) -> Object:
    try:
        whole: Object = from_json(str(source, errors="replace"))
    except ValueError:
        raise CannotRunError("Cannot read the snapshot: a pod nests too deeply, or has too large a number.") from None
    return whole
