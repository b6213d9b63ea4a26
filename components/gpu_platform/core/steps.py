"""Steps: plain data that says what to create or wait for, and after what."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from gpu_platform.core.values import KeyPath, Values, key_path, merge, within

MONITORING_API = "monitoring.coreos.com/v1"


@dataclass(frozen=True)
class Step:
    id: str
    """Unique in a plan. It ends the Pulumi resource's name, so it never changes without an alias."""
    after: tuple[str, ...] = field(default=(), kw_only=True)
    """Ids of the steps to finish first. One that is off is passed over; one that no part has is an error."""
    protect: bool = field(default=False, kw_only=True)


@dataclass(frozen=True)
class Namespace(Step):
    """Created or labelled, and never deleted: it may hold other people's things."""

    name: str
    privileged: bool = False

    @property
    def patch(self) -> dict[str, Any]:
        labels = {"pod-security.kubernetes.io/enforce": "privileged"} if self.privileged else {}
        return manifest("v1", "Namespace", self.name, None, labels=labels)


@dataclass(frozen=True)
class NodeLabels(Step):
    """Labels on a node that exists. They stay when the step goes, as removing them could recreate a deleted node."""

    node: str
    labels: Mapping[str, str]

    @property
    def patch(self) -> dict[str, Any]:
        return manifest("v1", "Node", self.node, None, labels=dict(self.labels))


@dataclass(frozen=True)
class Manifest(Step):
    """A Kubernetes object of ours. With no `metadata.name` it is auto-named, and `Generated(id)` is that name."""

    body: Mapping[str, Any]
    first_only: tuple[str, ...] = field(default=(), kw_only=True)
    """Fields that it only writes as it creates the object. A `Patch` keeps them current."""


@dataclass(frozen=True)
class Patch(Step):
    """Fields of an object of ours, changed in place where the provider would replace it under a new name."""

    patch: Mapping[str, Any]


@dataclass(frozen=True)
class Password(Step):
    """A random password, which `Generated(id)` stands for."""


@dataclass(frozen=True)
class Source:
    """Where Helm gets a chart: an OCI reference, a local path, or a name in a classic repository."""

    chart: str
    repository: str | None = None
    username: Any = None
    password: Any = None
    ca_file: str | None = None
    path: Path | None = None
    """Where a local chart lies, as seen from this process."""

    @classmethod
    def remote(
        cls, repository: str, name: str, username: Any = None, password: Any = None, ca_file: str | None = None
    ) -> Self:
        if repository.startswith("oci://"):
            return cls(f"{repository}/{name}", None, username, password, ca_file)
        return cls(name, repository, username, password, ca_file)

    @property
    def reference(self) -> str:
        return f"{self.repository}/{self.chart}" if self.repository else self.chart


@dataclass(frozen=True, kw_only=True)
class Release(Step):
    """A Helm release."""

    section: str
    """The key of its settings, for messages."""
    chart: str
    """The chart's own name, wherever it comes from."""
    version: str | None
    source: Source
    name: str
    namespace: str
    wanted: Values
    """What the settings ask for, before `holdBack`."""
    hold_back: tuple[str, ...] = ()
    raw: Mapping[str, Any]
    unchecked: tuple[str, ...] = ()
    timeout: int
    description: str | None = None
    upgrades_own_crds: bool = False
    """A hook upgrades its CRDs, which is after Helm would have checked the new objects against the old ones."""

    @cached_property
    def ours(self) -> Values:
        return self.wanted.where(lambda path: not is_held_back(path, self.hold_back)) if self.hold_back else self.wanted

    @cached_property
    def held_back(self) -> Values:
        return self.wanted.where(lambda path: is_held_back(path, self.hold_back))

    @cached_property
    def values(self) -> dict[str, Any]:
        return dict(merge(self.ours.tree, self.raw))


def is_held_back(path: KeyPath, entries: Sequence[str]) -> bool:
    """`holdBack` lists values of ours that a release does without, so that an adopted install stays as it was."""
    return any(within(key_path(path), entry) for entry in entries)


@dataclass(frozen=True)
class Gate(Step):
    """A wait for evidence from the cluster. It runs on every `up`, and never in preview."""

    timeout: int = field(kw_only=True)
    """Seconds without progress before it fails."""


@dataclass(frozen=True)
class GpusReady(Gate):
    """Enough nodes have working GPUs, as `readiness` says."""


@dataclass(frozen=True)
class NodesPrepared(Gate):
    """The nodes have the labels that must be there before the operator's release changes."""


@dataclass(frozen=True)
class NodesLabelled(Gate):
    """The nodes have their pools' labels. `GpusReady` sees to that itself."""


@dataclass(frozen=True)
class DomainsReady(Gate):
    """Nodes offer ComputeDomain channels, beside the device plugin's GPUs."""


@dataclass(frozen=True)
class FabricReady(Gate):
    """Enough nodes of each of the fabric's pools offer its devices."""


@dataclass(frozen=True)
class QueuesReady(Gate):
    """Every team's queues are active."""


@dataclass(frozen=True)
class IssuerReady(Gate):
    """A ClusterIssuer is Ready."""

    name: str


@dataclass(frozen=True)
class Licensed(Gate):
    """GreenThread's webhook accepts Models."""

    namespace: str


def manifest(api_version: str, kind: str, name: Any, namespace: str | None, **fields: Any) -> dict[str, Any]:
    """An object's body. `labels` and `annotations` go in its metadata, and other fields beside it."""
    labels, annotations = fields.pop("labels", None), fields.pop("annotations", None)
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    metadata = {key: value for key, value in metadata.items() if value is not None and value != {}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def secret(namespace: str, data: Mapping[str, Any], *, name: Any = None, type: str = "Opaque") -> dict[str, Any]:
    """A Secret's body. Left unnamed, a changed Secret exists under a new name before the old one goes."""
    return manifest("v1", "Secret", name, namespace, type=type, stringData=dict(data))
