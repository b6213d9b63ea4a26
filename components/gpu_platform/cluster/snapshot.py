"""A cluster at one moment, as plain data."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

Object = dict[str, Any]
"""A Kubernetes object, as kubectl prints it."""

HELM_RECORDS = "owner=helm"
"""Selects the Secrets in which Helm records each revision of each release."""


class LogKey(NamedTuple):
    namespace: str
    pod: str
    container: str
    previous: bool = False


@dataclass(frozen=True)
class HelmRelease:
    """One revision of a release, from the labels of Helm's record. Its values are never read."""

    name: str
    namespace: str
    revision: int
    status: str
    modified: int | None
    """Unix time, by the clock of the API server or of the machine that ran Helm."""


@dataclass(frozen=True)
class Snapshot:
    by_kind: Mapping[str, list[Object]]
    """A kind that is missing is not known. One that is known to have no objects has an empty list."""
    now: datetime
    unseen: Mapping[str, str] = field(default_factory=dict)
    """Why a kind could not be read. Logs that were refused are under `pods/log`."""
    logs: Mapping[LogKey, str] = field(default_factory=dict)
    server_version: str | None = None
    """Such as `v1.34.3-eks-113cf36`."""
    api_versions: frozenset[str] | None = None
    """What the server offers, such as `v1` and `resource.k8s.io/v1`."""

    def objects(self, kind: str) -> list[Object]:
        """Empty if there are none, and also if the kind is not known: ask `knows`."""
        return self.by_kind.get(kind, [])

    def knows(self, kind: str) -> bool:
        return kind in self.by_kind

    def log(self, namespace: str, pod: str, container: str, previous: bool = False) -> str | None:
        """The last lines of a container's log, or of its run before this one."""
        return self.logs.get(LogKey(namespace, pod, container, previous))


def helm_histories(secrets: Iterable[Object]) -> dict[tuple[str, str], list[HelmRelease]]:
    """The revisions of each (namespace, name), oldest first."""
    histories: dict[tuple[str, str], list[HelmRelease]] = {}
    records = filter(None, (_record(secret["metadata"]) for secret in secrets))
    for record in sorted(records, key=lambda record: (record.namespace, record.name, record.revision)):
        histories.setdefault((record.namespace, record.name), []).append(record)
    return histories


def _record(metadata: Object) -> HelmRelease | None:
    labels = {key: str(value) for key, value in (metadata.get("labels") or {}).items()}
    if labels.get("owner") != "helm" or "name" not in labels or not labels.get("version", "").isdecimal():
        return None
    stamps = [int(labels[key]) for key in ("createdAt", "modifiedAt") if labels.get(key, "").isdecimal()]
    # An upgrade copies the labels of the revision before, these stamps included, so the record's own age counts too.
    with suppress(ValueError):
        stamps.append(int(datetime.fromisoformat(str(metadata.get("creationTimestamp"))).timestamp()))
    status = labels.get("status", "unknown")
    namespace = metadata.get("namespace") or ""
    return HelmRelease(labels["name"], namespace, int(labels["version"]), status, max(stamps, default=None))
