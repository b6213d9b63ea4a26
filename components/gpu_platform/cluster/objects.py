"""Reading Kubernetes objects, in which any field may be absent or null."""

import re
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any, TypeVar

from gpu_platform.core.labels import selects

Object = dict[str, Any]
"""A Kubernetes object, as kubectl prints it."""
LONG_AGO = datetime.min.replace(tzinfo=UTC)
_GOOD_IF_TRUE = re.compile(
    r"(?<!Not)(Ready|Healthy|Available|Valid|Exists|Succeeded|Registered|Initialized|OK)$|^Sufficient"
)
_NEITHER_GOOD_NOR_BAD = re.compile(r"Progressing|EtcdIsVoter|SysctlChanged|^Deprecated|^Swap|^CgroupV")
_K = TypeVar("_K")
_T = TypeVar("_T")


def at(tree: Any, *keys: str) -> Any:
    """The value under some keys, or None. It runs for every pod, so it does no more than that."""
    for key in keys:
        if not tree:
            return None
        tree = tree.get(key)
    return tree


def grouped(items: Iterable[_T], key: Callable[[_T], _K]) -> dict[_K, list[_T]]:
    groups: dict[_K, list[_T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def name_of(item: Object) -> str:
    return str(at(item, "metadata", "name"))


def namespace_of(item: Object) -> str:
    return at(item, "metadata", "namespace") or ""


def labels_of(item: Object) -> dict[str, str]:
    return at(item, "metadata", "labels") or {}


class Item:
    """An object, with what all kinds have."""

    def __init__(self, raw: Object) -> None:
        metadata = raw.get("metadata") or {}
        self.raw, self.name = raw, str(metadata.get("name"))
        self.namespace: str = metadata.get("namespace") or ""
        self.labels: dict[str, str] = metadata.get("labels") or {}


class Title(str):
    """A subject that is an object, such as `DaemonSet gpu-operator/nvidia-dcgm`, and not a node or a setting."""


def title(item: Object) -> Title:
    return Title(f"{item['kind']} {namespace_of(item)}/{name_of(item)}".replace(" /", " "))


def helm_owner(item: Object) -> tuple[str, str] | None:
    """The namespace and name of the release that an object belongs to."""
    annotations = at(item, "metadata", "annotations") or {}
    name = annotations.get("meta.helm.sh/release-name")
    return (annotations.get("meta.helm.sh/release-namespace") or "", name) if name else None


def condition(item: Object, type: str) -> Object:
    entries: list[Object] = (item.get("status") or {}).get("conditions") or []
    for entry in entries:
        if entry.get("type") == type:
            return entry
    return {}


def is_true(entry: Object) -> bool:
    return str(entry.get("status")) == "True"


def is_bad(entry: Object) -> bool:
    """Whether a condition of any type reports trouble. One that is not named for health names a fault."""
    return is_true(entry) == _bad_status(str(entry.get("type")))


@cache
def _bad_status(type: str) -> bool | None:
    return None if _NEITHER_GOOD_NOR_BAD.search(type) else not _GOOD_IF_TRUE.search(type)


def is_ready(item: Object) -> bool:
    return is_true(condition(item, "Ready"))


def explanation(entry: Object) -> str:
    """A condition or an event, in its own words."""
    return ": ".join(str(entry[key]) for key in ("reason", "message") if entry.get(key))


def moment(stamp: Any) -> datetime:
    """A timestamp. One that is missing lies long ago, so that it never excuses a fault as a slow start."""
    try:
        parsed = datetime.fromisoformat(str(stamp))
    except ValueError:
        return LONG_AGO
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def created(item: Object) -> datetime:
    return moment(at(item, "metadata", "creationTimestamp"))


def containers(pod_spec: Object) -> list[Object]:
    return [*(pod_spec.get("initContainers") or ()), *(pod_spec.get("containers") or ())]


def container_statuses(pod: Object) -> list[Object]:
    status = pod.get("status") or {}
    return [*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ())]


def env(*holders: Object) -> dict[str, Any]:
    """The variables of containers, or of ClusterPolicy sections, by name."""
    return {entry.get("name"): entry.get("value") for holder in holders for entry in holder.get("env") or ()}


def quantity(amount: object) -> float:
    """Such as `500m` or `16Gi`. What is no quantity counts as 0."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?(?:e\d+)?)(m|[kKMGTPE]i?)?", str(amount))
    if not found or not (unit := found[2]):
        return float(found[1]) if found else 0
    base: float = 1024 if unit.endswith("i") else 1000
    return float(found[1]) * base ** (-1 if unit == "m" else "KMGTPE".index(unit[0].upper()) + 1)


def tag(image: str) -> str:
    return image.rpartition("/")[2].partition(":")[2]


def attracts(pod_spec: Object, labels: Mapping[str, str]) -> bool:
    """Whether a pod's node selector and required affinity allow a node."""
    if not (pod_spec.get("nodeSelector") or {}).items() <= labels.items():
        return False
    required = at(pod_spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    terms = at(required, "nodeSelectorTerms")
    return not terms or any(selects(term, labels) for term in terms)


def tolerates(tolerations: Iterable[Object], taint: Object) -> bool:
    return any(
        toleration.get("key") in (None, "", taint.get("key"))
        and toleration.get("effect") in (None, "", taint.get("effect"))
        and (toleration.get("operator") == "Exists" or (toleration.get("value") or "") == (taint.get("value") or ""))
        for toleration in tolerations
    )


def writers_of(item: Object) -> set[str]:
    """The programs that own some of an object's fields."""
    return {str(entry.get("manager")) for entry in at(item, "metadata", "managedFields") or ()}


def is_pulumi(writer: str) -> bool:
    return writer.startswith(("pulumi-kubernetes", "pulumi-resource-kubernetes"))
