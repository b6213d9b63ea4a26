"""Helm's record of a release: a Secret that holds the chart, the values given to it and what it rendered."""

import base64
import gzip
import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gpu_platform.cluster.client import Client
from gpu_platform.cluster.snapshot import HELM_RECORDS, Object, helm_histories
from gpu_platform.core import credentials
from gpu_platform.core.values import dig, merge


@dataclass(frozen=True)
class Record:
    secret: Object = field(repr=False)
    content: Object = field(repr=False)

    @property
    def name(self) -> str:
        return str(self.content["name"])

    @property
    def namespace(self) -> str:
        return str(self.secret["metadata"]["namespace"])

    @property
    def title(self) -> str:
        """How people, and Pulumi's import, name the release."""
        return f"{self.namespace}/{self.name}"

    @property
    def uid(self) -> str:
        return str(self.secret["metadata"]["uid"])

    @property
    def chart(self) -> str:
        return str(dig(self.content, "chart.metadata.name"))

    @property
    def version(self) -> str:
        return str(dig(self.content, "chart.metadata.version"))

    @property
    def status(self) -> str:
        return str(dig(self.content, "info.status"))

    @property
    def manifest(self) -> str:
        return str(self.content.get("manifest") or "")

    @cached_property
    def values(self) -> dict[str, Any]:
        """What was given to Helm, with each credential a Secret."""
        marked: dict[str, Any] = credentials.mark(self.content.get("config") or {})
        return marked

    @cached_property
    def effective(self) -> dict[str, Any]:
        """Those values over the chart's defaults. A subchart's defaults are not always on record."""
        merged: dict[str, Any] = merge(dig(self.content, "chart.values") or {}, self.values)
        return merged


def secret_name(release: str, revision: int) -> str:
    return f"sh.helm.release.v1.{release}.v{revision}"


def newest(client: Client, namespace: str | None = None, name: str | None = None) -> Iterator[Record]:
    """The last record of each release that is not uninstalled. Histories are large, so only those are fetched."""
    selector = f"{HELM_RECORDS},name={name}" if name else HELM_RECORDS
    for *_, last in helm_histories(client.list("Secret", namespace, selector, metadata_only=True)).values():
        if last.status != "uninstalled":
            secret = client.get("Secret", secret_name(last.name, last.revision), last.namespace)
            if secret and (content := _decode(secret)):
                yield Record(secret, content)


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
