"""Comparing a live object with its manifest, field by field. Defaults and controllers' fields are no difference."""

from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from gpu_platform.cluster.objects import Object, at
from gpu_platform.core.leaves import is_opaque
from gpu_platform.core.values import ABSENT, Location, flatten
from gpu_platform.drift.writers import is_controller, is_installer, owners

_OF_A_RESTART = "kubectl.kubernetes.io/restartedAt"


@dataclass(frozen=True)
class Mismatch:
    location: Location
    wanted: Any
    found: Any
    """Either may be ABSENT."""
    writer: Object | None = None
    """An entry of `managedFields`."""


def mismatches(wanted: Object, live: Object) -> Iterator[Mismatch]:
    """All that was changed or removed, and what someone added outside the metadata."""
    keeps_zeros = "." in (group := live["apiVersion"].rpartition("/")[0]) and not group.endswith("k8s.io")
    for location, ours, theirs in _unequal(_compared(wanted, wanted), _compared(live, wanted), ()):
        if theirs is ABSENT:
            if not is_opaque(ours) and (not _is_empty(ours) or (keeps_zeros and ours in (False, 0))):
                yield Mismatch(location, ours, theirs)
            continue
        if ours is ABSENT and live["kind"] == "Secret" and location[0] == "data":
            continue  # Programs keep tokens and certificates in their Secrets, under any name.
        writers = owners(live, location)
        others = [entry for entry in writers if not is_installer(entry) and not is_controller(entry)]
        if ours is ABSENT or ours is None or is_opaque(ours):
            # Only the writer shows that these are no default, or that a secret has changed.
            if others and len(others) == len(writers) and location[-1] != _OF_A_RESTART and not _is_empty_map(theirs):
                yield Mismatch(location, ABSENT if ours is None else ours, theirs, others[0])
        elif others or (not any(map(is_controller, writers)) and (writers or not _is_empty(ours))):
            yield Mismatch(location, ours, theirs, next(iter(others or writers), None))


def _compared(item: Object, wanted: Object) -> Object:
    """Of its metadata, only the labels and annotations that we set."""
    metadata = {
        part: {key: text for key, text in (at(item, "metadata", part) or {}).items() if key in ours}
        for part in ("labels", "annotations")
        if (ours := at(wanted, "metadata", part))
    }
    is_patch = wanted["kind"] in ("Node", "Namespace")
    body = {} if is_patch else {key: value for key, value in item.items() if key not in ("apiVersion", "status")}
    return body | {"metadata": metadata}


def _unequal(wanted: Any, live: Any, location: Location) -> Iterator[tuple[Location, Any, Any]]:
    if isinstance(live, Mapping) and (isinstance(wanted, Mapping) or wanted is ABSENT or wanted is None) and live:
        ours = wanted if isinstance(wanted, Mapping) else {}
        for key in dict.fromkeys([*ours, *live]):
            yield from _unequal(ours.get(key, ABSENT), live.get(key, ABSENT), (*location, key))
    elif isinstance(wanted, Mapping) and wanted and (live is ABSENT or live == {}):
        for key, value in wanted.items():
            yield from _unequal(value, ABSENT, (*location, key))
    elif isinstance(wanted, list) and isinstance(live, list) and _names(wanted) == _names(live):
        for place, (mine, theirs) in enumerate(zip(wanted, live, strict=True)):
            yield from _unequal(mine, theirs, (*location, place))
    elif is_opaque(wanted) or wanted != live:
        yield location, wanted, live


def _names(items: list[Any]) -> list[Any]:
    """Lists with the same names in the same order are compared item by item, and others as a whole."""
    names = (item.get("name") if isinstance(item, Mapping) else None for item in items)
    return [name if isinstance(name, str) and name else None for name in names]


def _is_empty(value: Any) -> bool:
    """Kubernetes drops these from its own kinds."""
    return value in (None, "", False, [], {})


def _is_empty_map(value: Any) -> bool:
    return bool(value == {})


def value_at(tree: Any, location: Location) -> Any:
    for key in location:
        if not (isinstance(tree, dict) and key in tree) and not (isinstance(tree, list) and key in range(len(tree))):
            return ABSENT
        tree = tree[key]  # type: ignore[index]
    return tree


def restored(live: Object, found: Iterable[Mismatch]) -> Object:
    """A copy with the manifest's values in those places."""
    copy = deepcopy(live)
    for mismatch in found:
        holder: Any = copy
        *parents, last = mismatch.location
        for key in parents:
            holder = holder.setdefault(key, {}) if isinstance(key, str) else holder[key]
        if mismatch.wanted is ABSENT:
            _remove(copy, mismatch.location)
        else:
            holder[last] = mismatch.wanted
    return copy


def rebased(live: Object, repaired: Object, fresh: Object) -> Object | None:
    """`fresh` with the edits that made `repaired` of `live`. None if one of those fields has changed meanwhile."""
    paths = dict.fromkeys(path for side in (live, repaired) for path, _ in flatten(side))
    fields = (Mismatch(path, value_at(repaired, path), value_at(live, path)) for path in paths)
    edits = [each for each in fields if each.wanted != each.found]
    return restored(fresh, edits) if all(value_at(fresh, each.location) == each.found for each in edits) else None


def _remove(tree: Any, location: Location) -> None:
    """With the maps that this leaves empty. An empty `rdma:` or probe may be invalid, or mean something."""
    key, *rest = location
    if rest:
        _remove(tree[key], rest)
    if not rest or (tree[key] == {} and isinstance(key, str)):
        del tree[key]
