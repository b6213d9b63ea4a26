"""Helm's record of a release: a Secret that holds the chart, the values given to it and what it rendered."""

import base64
import gzip
import json
import zlib
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from gpu_platform.cluster.objects import Object, created, grouped, labels_of, namespace_of
from gpu_platform.core.secrets import mark_live
from gpu_platform.core.values import dig, merge

if TYPE_CHECKING:  # Reading a snapshot needs no HTTP library.
    from gpu_platform.cluster.client import Client

HELM_RECORDS = "owner=helm"
"""Selects the Secrets in which Helm records each revision of each release."""


class HelmRelease(NamedTuple):
    """One revision of a release, from the labels of Helm's record. Its values are never read."""

    name: str
    namespace: str
    revision: int
    status: str
    modified: float
    """Unix time, by the clock of the API server or of the machine that ran Helm."""


class Record:
    def __init__(self, secret: Object, content: Object) -> None:
        self.secret, self.content = secret, content
        self.name = str(content["name"])
        self.namespace = namespace_of(secret)
        self.title = f"{self.namespace}/{self.name}"
        """How people, and Pulumi's import, name the release."""
        self.uid = str(dig(secret, "metadata.uid"))
        self.chart = str(dig(content, "chart.metadata.name"))
        self.version = str(dig(content, "chart.metadata.version"))
        self.status = str(dig(content, "info.status"))
        self.revision = int(content.get("version") or 0)
        self.manifest = str(content.get("manifest") or "")

    @cached_property
    def values(self) -> Any:
        """What was given to Helm, with each credential a Secret."""
        return mark_live(self.content.get("config") or {})

    @cached_property
    def effective(self) -> Any:
        """Those values over the chart's defaults. A subchart's defaults are not always on record."""
        return merge(dig(self.content, "chart.values") or {}, self.values)


def secret_name(release: str, revision: int) -> str:
    return f"sh.helm.release.v1.{release}.v{revision}"


def listed(client: "Client", namespace: str | None = None, name: str | None = None) -> list[Object]:
    """The records of one release or of all, as metadata alone."""
    return client.list("Secret", namespace, f"{HELM_RECORDS},name={name}" if name else HELM_RECORDS, metadata_only=True)


def helm_histories(secrets: Iterable[Object]) -> dict[tuple[str, str], list[HelmRelease]]:
    """The revisions of each (namespace, name), oldest first."""
    revisions = sorted(filter(None, map(_revision, secrets)), key=lambda each: (each.namespace, each))
    return grouped(revisions, lambda each: (each.namespace, each.name))


def _revision(secret: Object) -> HelmRelease | None:
    labels = {key: str(value) for key, value in labels_of(secret).items()}
    if labels.get("owner") != "helm" or "name" not in labels or not labels.get("version", "").isdecimal():
        return None
    stamps = [int(labels[key]) for key in ("createdAt", "modifiedAt") if labels.get(key, "").isdecimal()]
    # An upgrade copies the labels of the revision before, these stamps included, so the record's own age counts too.
    modified = max([created(secret).timestamp(), *stamps])
    status = labels.get("status", "unknown")
    return HelmRelease(labels["name"], namespace_of(secret), int(labels["version"]), status, modified)


def newest(client: "Client", namespace: str | None = None, name: str | None = None) -> Iterator[Record]:
    """The last record of each release that is not uninstalled. Histories are large, so only those are fetched."""
    for *_, last in helm_histories(listed(client, namespace, name)).values():
        if last.status != "uninstalled" and (record := fetch(client, last)):
            yield record


def fetch(client: "Client", release: HelmRelease) -> Record | None:
    secret = client.get("Secret", secret_name(release.name, release.revision), release.namespace)
    content = _decode(secret) if secret else None
    return Record(secret, content) if secret and content else None


def encode(content: Object) -> Object:
    """A record's `data`. Helm encodes it once, and Kubernetes again."""
    return {"release": base64.b64encode(base64.b64encode(gzip.compress(json.dumps(content).encode()))).decode()}


def _decode(secret: Object) -> Object | None:
    """None if it is damaged. Helm passes over such a record too."""
    try:
        content = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"]))))
    except (KeyError, ValueError, OSError, EOFError, zlib.error):
        return None
    return content if dig(content, "name") else None
