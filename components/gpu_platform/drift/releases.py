"""A Helm release against its step: the record's status, version and values, and the objects that it made."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import yaml

from gpu_platform.cluster import records
from gpu_platform.cluster.client import Client
from gpu_platform.cluster.connection import CONNECTIONS
from gpu_platform.cluster.objects import Object, at, is_pulumi, name_of
from gpu_platform.cluster.records import Record
from gpu_platform.core.leaves import Generated, is_opaque
from gpu_platform.core.steps import Release
from gpu_platform.core.values import ABSENT, Location, key_path, merge, walk
from gpu_platform.drift.differences import MISSING, PRESENT, RELEASE, Difference, Drift
from gpu_platform.drift.fields import value_at
from gpu_platform.drift.masking import safe_pair, secret_texts
from gpu_platform.drift.objects import Comparison
from gpu_platform.drift.writers import owners

_CRD = "CustomResourceDefinition"
_CRD_NAME = re.compile(r"""^ +name: ["']?([a-z0-9-]+(\.[a-z0-9-]+){2,})["']?$""", re.MULTILINE)
_RUN_TO_AN_END = ("Job", "Pod")


def compare(
    client: Client, step: Release, record: Record | None, ignored: Collection[str], *, by_flux: bool = False
) -> list[Drift]:
    if record is None:
        gone = Difference(RELEASE, step.namespace, step.name, "", PRESENT, MISSING)
        return [] if gone.is_among(ignored) else [Drift(step, [gone])]
    ours = record if by_flux or made_by_pulumi(record.secret) else _last_by_pulumi(client, step)
    found = [each for each in record_differences(step, record, ours) if not each.is_among(ignored)]
    drifts = [Drift(step, found)] if found else []
    if record.status != "deployed":
        return drifts
    secrets = {text for each in (record, ours or record) for text in secret_texts(step.values, _given(each))}
    comparison = Comparison(client, step, ignored, secrets, by_flux)
    return [*drifts, *filter(None, _objects(comparison, record))]


def record_differences(step: Release, record: Record, ours: Record | None) -> Iterator[Difference]:
    """`ours` is the last record that Pulumi made. It holds the secrets, which a plan may not know."""
    maker = _maker(record.secret)

    def difference(location: Location, wanted: Any, found: Any) -> Difference:
        secrets = secret_texts(step.values, _given(record))
        stack, cluster = safe_pair(location[1:] or location, wanted, found, secrets)
        who = maker.get("manager"), at(record.secret, "metadata", "creationTimestamp")
        is_pending = made_by_pulumi(record.secret) and record.status == "deployed"
        return Difference(RELEASE, step.namespace, step.name, key_path(location), stack, cluster, *who, is_pending)

    if record.status != "deployed":
        yield difference(("status",), "deployed", record.status)
    if step.version and step.version.lstrip("v") != record.version.lstrip("v"):
        yield difference(("version",), step.version, record.version)
    for location, wanted, found in unequal_values(step.values, _given(record), _given(ours or record), ()):
        yield difference(("values", *location), wanted, found)


def unequal_values(wanted: Any, given: Any, by_pulumi: Any, location: Location) -> Iterator[tuple[Location, Any, Any]]:
    if is_opaque(wanted):
        if given is ABSENT or value_at(by_pulumi, location) not in (given, ABSENT):
            yield location, wanted, given
    elif any(isinstance(side, Mapping) for side in (wanted, given)) and all(map(_is_map_or_nothing, (wanted, given))):
        ours, theirs = (side if isinstance(side, Mapping) else {} for side in (wanted, given))
        for key in dict.fromkeys([*ours, *theirs]):
            yield from unequal_values(ours.get(key, ABSENT), theirs.get(key, ABSENT), by_pulumi, (*location, key))
    elif isinstance(wanted, list) and isinstance(given, list) and len(wanted) == len(given):
        inside = (
            unequal_values(*pair, by_pulumi, (*location, at)) for at, pair in enumerate(zip(wanted, given, strict=True))
        )
        if any(next(found, None) for found in inside):
            yield location, wanted, given
    elif wanted != given and not (given is ABSENT and wanted in (None, [])):  # Providers before 4.30 drop these.
        yield location, wanted, given


def _is_map_or_nothing(value: Any) -> bool:
    return value is ABSENT or isinstance(value, Mapping)


def _given(record: Record) -> Object:
    return record.content.get("config") or {}


def _maker(secret: Object) -> Object:
    """Whoever supersedes a record writes it too, but only its maker sets its type."""
    return next(iter(owners(secret, ("type",))), {}) if "type" in secret else {}


def made_by_pulumi(secret: Object) -> bool:
    return is_pulumi(str(_maker(secret).get("manager")))


def earlier_records(client: Client, step: Release) -> Iterator[Record]:
    """Those that Pulumi made and Helm finished, the newest first."""
    history = records.helm_histories(records.listed(client, step.namespace, step.name))
    finished = [
        each for each in history.get((step.namespace, step.name), ()) if each.status in ("deployed", "superseded")
    ]
    fetched = (records.fetch(client, each) for each in reversed(finished))
    return (record for record in fetched if record and made_by_pulumi(record.secret))


def _last_by_pulumi(client: Client, step: Release) -> Record | None:
    return next(earlier_records(client, step), None)


def generated_names(step: Release, record: Record) -> dict[Any, Any]:
    """What the release was given in place of each leaf that only Pulumi knows."""
    leaves = (
        (leaf, value_at(_given(record), place)) for place, leaf in walk(step.values) if isinstance(leaf, Generated)
    )
    return {leaf.step: given for leaf, given in leaves if isinstance(given, str)}


def _objects(comparison: Comparison, record: Record) -> Iterator[Drift | None]:
    """A CRD is large, and other charts upgrade it too, so it only has to exist."""
    documents = re.split(r"(?m)^---\s*$", record.manifest)
    crds = [text for text in documents if re.search(rf"(?m)^kind: \W?{_CRD}", text)]
    manifests = (item for text in documents if text not in crds for item in _parsed(text, record))
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        yield from pool.map(comparison.of, (item for item in manifests if item["kind"] not in _RUN_TO_AN_END))
    served = set(map(name_of, comparison.client.list(_CRD, metadata_only=True))) if crds else set()
    for text in crds:
        if not ((name := _CRD_NAME.search(text)) and name[1] in served):
            yield from (comparison.missing(item) for item in _parsed(text, record) if name_of(item) not in served)


class _Loader(yaml.CSafeLoader):
    """To Helm, a date and a lone `=` are text."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def _parsed(text: str, record: Record) -> list[Object]:
    """A document's objects, with what Helm adds as it installs them."""
    document = json.loads(json.dumps(yaml.load(text, _Loader)))
    if not isinstance(document, dict):
        return []
    owner = {"meta.helm.sh/release-name": record.name, "meta.helm.sh/release-namespace": record.namespace}
    added = {"metadata": {"annotations": owner, "labels": {"app.kubernetes.io/managed-by": "Helm"}}}
    items = (document.get("items") or ()) if str(document.get("kind")).endswith("List") else [document]
    named = [merge(item, added) for item in items if at(item, "metadata", "name")]
    for item in named:
        item["metadata"]["namespace"] = item["metadata"].get("namespace") or record.namespace
    return named
