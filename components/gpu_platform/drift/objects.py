"""One object against its manifest."""

import base64
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from gpu_platform.cluster.client import Client
from gpu_platform.cluster.objects import Object, at, name_of, namespace_of
from gpu_platform.cluster.transport import ApiError, UnreachableError
from gpu_platform.core.leaves import SECRET, is_opaque, leaves_of
from gpu_platform.core.steps import Release, Step
from gpu_platform.core.values import ABSENT, key_path
from gpu_platform.drift.differences import MISSING, PRESENT, Difference, Drift
from gpu_platform.drift.fields import Mismatch, mismatches, restored, value_at
from gpu_platform.drift.masking import safe_pair
from gpu_platform.drift.writers import as_if_by_helm, is_installer


@dataclass(frozen=True)
class Comparison:
    """For the objects of one step."""

    client: Client
    step: Step
    ignored: Collection[str]
    secrets: Collection[str] = ()
    is_exported: bool = False
    """A GitOps tool installs it, in Pulumi's place."""

    def of(self, manifest: Mapping[str, Any]) -> Drift | None:
        wanted = _as_stored(dict(manifest))
        if (live := self.client.find(wanted)) is None:
            return self.missing(wanted)
        if self.is_exported and wanted["kind"] == "Secret" and not isinstance(self.step, Release):
            wanted["data"] = {key: live.get("data", {}).get(key, "") for key in wanted["data"]}  # Its user supplies it.
        live = as_if_by_helm(live) if self.is_exported else live
        # Where Helm wrote another value than its manifest has, the API server or a webhook made it so.
        by_helm = isinstance(self.step, Release)
        found = [
            each for each in mismatches(wanted, live) if not (by_helm and each.writer and is_installer(each.writer))
        ]
        found = [each for each in found if not self._difference(live, each).is_among(self.ignored)]
        if not (found := self._lasting(live, found)):
            return None
        differences = [self._difference(live, each) for each in found]
        writable = [each for each in found if _is_plain(each) and not (each.writer and is_installer(each.writer))]
        return Drift(self.step, differences, live, restored(live, writable) if writable else None)

    def missing(self, wanted: Object) -> Drift | None:
        difference = Difference(
            wanted["kind"], self.client.namespace_for(wanted), name_of(wanted), "", PRESENT, MISSING
        )
        if difference.is_among(self.ignored):
            return None
        return Drift(self.step, [difference], restored=wanted if isinstance(self.step, Release) else None)

    def _lasting(self, live: Object, found: list[Mismatch]) -> list[Mismatch]:
        """Without those that writing would not change: fields that the server prunes, respells or has rewritten."""
        if not (plain := list(filter(_is_plain, found))):
            return found
        try:
            after = self.client.replace(restored(live, plain), dry_run=True)
        except UnreachableError:
            raise
        except ApiError:  # A login that may only read. A spec that never changed has lost no field.
            is_untouched = at(live, "metadata", "generation") == 1
            return [each for each in found if not (is_untouched and each.location[0] == "spec" and not each.writer)]
        return [each for each in found if not _is_plain(each) or value_at(after, each.location) != each.found]

    def _difference(self, live: Object, mismatch: Mismatch) -> Difference:
        location, writer = mismatch.location, mismatch.writer or {}
        entry = value_at(live, location[:-1]) if location[-1] == "value" else None
        name = str(entry.get("name", "")) if isinstance(entry, dict) else ""
        values = safe_pair(location, mismatch.wanted, mismatch.found, self.secrets, name)
        if live["kind"] == "Secret" and location[0] == "data":
            values = [None if value is None else SECRET for value in values]
        who = writer.get("manager"), writer.get("time"), bool(writer) and is_installer(writer)
        return Difference(
            live["kind"], namespace_of(live), name_of(live), key_path(location), values[0], values[1], *who
        )


def _is_plain(mismatch: Mismatch) -> bool:
    return mismatch.wanted is ABSENT or not any(map(is_opaque, leaves_of(mismatch.wanted)))


def _as_stored(manifest: Object) -> Object:
    """The server keeps a Secret's `stringData` under `data`."""
    if manifest["kind"] != "Secret" or not (texts := manifest.pop("stringData", None)):
        return manifest
    encoded = {
        key: text if is_opaque(text) else base64.b64encode(str(text).encode()).decode() for key, text in texts.items()
    }
    return manifest | {"data": {**(manifest.get("data") or {}), **encoded}}
