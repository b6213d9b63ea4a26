"""Deciding, as a step is about to run, whether Pulumi imports it, and making that safe.

An import copies Helm's last record into state and into the preview's JSON, with nothing marked secret, and no option
prevents that. So a release with secrets first gets one more revision: the same objects, with the secrets left out of
its values. Pulumi imports that one, and the upgrade that follows at once puts them back.
"""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import compress
from typing import Any

from gpu_platform.cluster import records
from gpu_platform.cluster.client import Client
from gpu_platform.cluster.objects import Object
from gpu_platform.cluster.records import Record
from gpu_platform.core.findings import CannotRunError, Finding
from gpu_platform.core.leaves import is_opaque, leaves_of
from gpu_platform.core.secrets import secrets_in, set_command
from gpu_platform.core.steps import Manifest, Release, Step
from gpu_platform.core.values import KeyPath, dig, flatten, key_path, merge, nest, unflatten
from gpu_platform.plan.planner import Plan

_STANDS_IN_FOR = ("metadata", "annotations", "gpu-platform/stands-in-for")


@dataclass(frozen=True)
class Handover:
    import_id: str | None = None
    is_deferred: bool = False
    """`up` will import it, but a preview cannot without showing its secrets."""


def prepare(step: Step, uid: str, client: Client, *, preview: bool) -> Handover:
    """Only the very thing that `adopt` read is imported. Once it is upgraded or gone, the step runs as any other."""
    if isinstance(step, Release):
        return _release(step, uid, client, preview=preview)
    if not isinstance(step, Manifest):
        return Handover()
    name, namespace = dig(step.body, "metadata.name"), dig(step.body, "metadata.namespace")
    live = client.get(step.body["kind"], name, namespace)
    return Handover("/".join(filter(None, (namespace, name))) if dig(live, "metadata.uid") == uid else None)


def unadopted(client: Client, plan: Plan) -> list[Finding]:
    """Releases of the plan that only the `helm` command has ever written, and that `up` would fail to create."""

    def is_in_the_way(step: Release) -> bool:
        history = records.listed(client, step.namespace, step.name)
        writers = {entry["manager"].lower() for item in history for entry in item["metadata"].get("managedFields", ())}
        uid = plan.settings.adopt.get(step.id)
        return writers == {"helm"} and not (uid and _adopted_record(step, uid, client))

    with ThreadPoolExecutor() as pool:
        in_the_way = compress(plan.releases.values(), pool.map(is_in_the_way, plan.releases.values()))
    titles = [f"{step.namespace}/{step.name}" for step in in_the_way]
    summary = f"{', '.join(titles)}: installed by hand and not adopted, or changed by hand since `adopt` read it."
    fix = "Move the stack file aside and run `gpu-platform adopt --stack NAME`, which takes it over as it is."
    return [Finding("release-not-adopted", "error", summary, fix, tuple(titles))] if titles else []


def _adopted_record(step: Release, uid: str, client: Client) -> Record | None:
    """The release's last record, if it is still the one that `adopt` read, or our stand-in for that."""
    found = records.newest(client, step.namespace, step.name)
    return next((record for record in found if uid in (record.uid, dig(record.secret, _STANDS_IN_FOR))), None)


def _release(step: Release, uid: str, client: Client, *, preview: bool) -> Handover:
    if (record := _adopted_record(step, uid, client)) is None:
        return Handover()
    _refuse_to_lose_secrets(step, record)
    live = record.content.get("config") or {}
    hidden = [path for path, _ in flatten(live) if _has_secret(record.values, path) or _has_secret(step.values, path)]
    if hidden and preview:
        return Handover(is_deferred=True)
    if hidden:
        _stand_in(record, uid, hidden, client)
    return Handover(record.title)


def _has_secret(values: Any, path: KeyPath) -> bool:
    """Whether anything at, under or around this path is not plain. A caller's Output could be a secret."""
    for key in path:
        if not isinstance(values, Mapping):
            break
        values = values.get(key)
    return any(map(is_opaque, leaves_of(values)))


def _refuse_to_lose_secrets(step: Release, record: Record) -> None:
    lost = [
        key_path((*step.section.split("."), "values", *location))
        for path, leaf in flatten(record.values)
        if not _has_secret(step.values, path) and dig(step.values, path) != dig(record.content["config"], path)
        for location, _ in secrets_in(leaf, path)
    ]
    if lost:
        raise CannotRunError(
            f"Release {record.title} has secrets that this stack lacks, and adopting it would remove them. Set each "
            f"under its typed key, or with: {'; '.join(f'`{set_command(key)}`' for key in lost)}."
        )


def _stand_in(record: Record, uid: str, hidden: list[KeyPath], client: Client) -> None:
    """Write the next revision and supersede this one, as `helm rollback` does, but touching no object."""
    shown = unflatten((path, leaf) for path, leaf in flatten(record.content["config"]) if path not in hidden)
    revision = record.content["version"] + 1
    note = f"Revision {revision - 1} without its secret values, for Pulumi to import"
    content = merge(record.content, {"version": revision, "info": {"description": note}}) | {"config": shown}
    labels = record.secret["metadata"]["labels"] | {"version": str(revision)}
    metadata = {"name": records.secret_name(record.name, revision), "namespace": record.namespace, "labels": labels}
    body: Object = {"apiVersion": "v1", "kind": "Secret", "type": record.secret["type"], "metadata": metadata}
    client.create(merge(body, nest(_STANDS_IN_FOR, uid)) | {"data": records.encode(content)})
    superseded = records.encode(merge(record.content, {"info": {"status": "superseded"}}))
    client.replace(merge(record.secret, {"metadata": {"labels": {"status": "superseded"}}, "data": superseded}))
