"""Saving a snapshot, and opening one: ours, or any folder of what kubectl prints."""

import json
import re
from collections import UserDict, defaultdict
from collections.abc import Callable, Iterable, Iterator, MutableSequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar, TypeVar

import yaml

from gpu_platform.cluster import files, outlines, shapes
from gpu_platform.cluster.kinds import KINDS
from gpu_platform.cluster.objects import LONG_AGO, Object, at, container_statuses, moment
from gpu_platform.cluster.outlines import Outline, SavedPods
from gpu_platform.cluster.redact_text import redact_log, redact_text
from gpu_platform.cluster.snapshot import LogKey, Snapshot
from gpu_platform.core.findings import CannotRunError
from gpu_platform.core.parsing import Parser, UnreadableError, decode, line_of

_INFO = {"apiVersion": "gpu-platform/v1", "kind": "SnapshotInfo", "metadata": {"name": "snapshot"}}
_DOCUMENT_SUFFIXES = (".json", ".yaml", ".yml")
_T = TypeVar("_T")
_LOG_TAIL = 2**20
_SHAPE_ERRORS = (AttributeError, LookupError, TypeError, ValueError)
_YAML_SCALARS = {
    "null": "null|~|",
    "bool": "[Tt]rue|[Ff]alse",
    "int": "-?(0|[1-9][0-9]{0,30})",
    "float": r"-?(0|[1-9][0-9]{0,30})\.[0-9]+",
    "merge": "<<",
}
_NEW_EVENT_FIELDS = {"regarding": "involvedObject", "note": "message", "deprecatedLastTimestamp": "lastTimestamp"}
_redact_once = lru_cache(maxsize=4096)(redact_log)


def save(snapshot: Snapshot, path: Path) -> None:
    try:
        files.write(path, _contents(snapshot))
    except OSError as problem:
        raise CannotRunError(f"Cannot write {path}: {problem.strerror}.") from None


def _contents(snapshot: Snapshot) -> Iterator[tuple[str, bytes]]:
    info = {
        "takenAt": snapshot.now.isoformat(),
        "serverVersion": {"gitVersion": snapshot.server_version},
        "apiVersions": None if snapshot.api_versions is None else sorted(snapshot.api_versions),
        "unseen": snapshot.unseen,
    }
    yield "snapshot.json", json.dumps(_INFO | info, indent=2).encode()
    for kind, items in snapshot.by_kind.items():
        # A typed list says what it is even when empty. One object a line keeps it small, and good for grep.
        lines = ",\n".join(json.dumps(item, separators=(",", ":")) for item in items)
        head = f'"apiVersion":"{KINDS[kind].api_versions[0]}","kind":"{kind}List"'
        yield f"{KINDS[kind].plural}.json", f'{{{head},"items":[\n{lines}\n]}}\n'.encode()
    for key, text in snapshot.logs.items():
        suffix = ".previous.log" if key.previous else ".log"
        yield f"logs/{key.namespace}/{key.pod}/{key.container}{suffix}", text.encode()


def load(path: str | Path) -> Snapshot:
    """Open a folder, a .tar.gz or a single file. Raises CannotRunError if it is broken or past a limit."""
    path, assembly = Path(path), _Assembly()
    try:
        for name, content in files.read(path, _is_wanted):
            assembly.add(name, content)
        return assembly.snapshot(path)
    except (UnreadableError, OSError) as problem:
        cause = problem.strerror if isinstance(problem, OSError) else problem
        raise CannotRunError(f"Cannot read the snapshot {path}: {cause}.") from None


def examine(snapshot: Snapshot, path: Path | None, read: Callable[[Snapshot], _T]) -> _T:
    """`read(snapshot)`. A saved snapshot is blamed for a crash only if `read` works without its malformed fields.

    Shapes are checked only then, as that is slow, and most typos in a file that was edited by hand do no harm.
    """
    try:
        return read(snapshot)
    except _SHAPE_ERRORS:
        if not path or not (faults := shapes.remove_malformed(snapshot)):
            raise
    read(snapshot)  # If this fails too, the bug is ours, and its traceback shows.
    cause = f"an object in it has a field of the wrong type, or lacks one: {faults[0]}"
    raise CannotRunError(f"Cannot read the snapshot {path}: {cause}.")


def _is_log(name: PurePosixPath) -> bool:
    return name.suffix == ".log" and name.parts[-4:-3] == ("logs",)


def _is_wanted(name: PurePosixPath) -> bool:
    """Not the `._nodes.json` that macOS adds to an archive."""
    return not name.name.startswith(".") and (_is_log(name) or name.suffix.lower() in _DOCUMENT_SUFFIXES)


class _Yaml(yaml.CSafeLoader):
    """Gives what the same objects would be in JSON: timestamps, keys and words like `no` stay text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        self.flatten_mapping(node)
        if not all(isinstance(key, yaml.ScalarNode) for key, _ in node.value):
            raise UnreadableError("it has a YAML key that is not text")
        return {key.value: self.construct_object(value) for key, value in node.value}


_Yaml.add_constructor(None, lambda _, node: node.value if isinstance(node, yaml.ScalarNode) else None)  # Unknown tags.
for _tag, _pattern in _YAML_SCALARS.items():
    _Yaml.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"({_pattern})\Z"), None)


class _Tails(UserDict[LogKey, str]):
    """Logs that may have been saved by hand, each redacted when it is asked for. Most never are."""

    def __getitem__(self, key: LogKey) -> str:
        return _redact_once(self.data[key])

    __repr__ = object.__repr__


class _Assembly:
    def __init__(self) -> None:
        self._parser, self._logs = Parser(files.MAX_VALUES, files.MAX_ALIASED_VALUES), _Tails()
        self._by_kind: dict[str, dict[tuple[str, str], Any]] = defaultdict(dict)
        self._info: Object = {}

    def add(self, name: PurePosixPath, content: bytes) -> None:
        if _is_log(name):
            container = name.stem.removesuffix(".previous")
            key = LogKey(name.parts[-3], name.parts[-2], container, container != name.stem)
            self._logs[key] = decode(content)[-_LOG_TAIL:]
            return
        try:
            for document in self._parse(name, content):
                self._take(document)
        except UnreadableError as problem:
            raise UnreadableError(f"in {str(name)[:200]!r}, {problem}") from None
        except _SHAPE_ERRORS:
            raise UnreadableError(f"in {str(name)[:200]!r}, a list or an event has a field of the wrong type") from None

    def _parse(self, name: PurePosixPath, content: bytes) -> list[Any]:
        try:
            if name.suffix.lower() == ".json" or re.match(r'\s*\{\s*"', text := decode(content)):
                return self._parser.json_documents(content, outlines.read)
            return self._parser.yaml_documents(text, _Yaml)
        except json.JSONDecodeError as problem:
            raise UnreadableError(f"it is not valid JSON (line {problem.lineno})") from None
        except (yaml.YAMLError, ValueError) as problem:
            raise UnreadableError(f"it is not valid YAML{line_of(problem)}") from None

    def _take(self, document: Any) -> None:
        if isinstance(document, list):
            self._take_all(document, {})
        elif not isinstance(document, dict):
            return
        elif document.get("kind") == _INFO["kind"] or "serverVersion" in document:
            self._info |= document
        elif "gitVersion" in document:
            self._info["serverVersion"] = document
        elif str(document.get("kind", "List")).endswith("List") and "items" in document:
            kind = document.get("kind", "").removesuffix("List")
            head = {"apiVersion": document.get("apiVersion", ""), "kind": kind} if kind else {}
            # An empty `List` proves nothing: kubectl also prints one when it is forbidden.
            if kind and _is_the_kind_we_mean(kind, head["apiVersion"]):
                self._by_kind.setdefault(kind, {})
            self._take_all(document["items"] or (), head)
        elif "kind" in document and "metadata" in document:
            self._take_all([document], {})

    def _take_all(self, items: Iterable[Any], head: Object) -> None:
        for given in items:
            if isinstance(given, Outline):
                self._by_kind["Pod"][given.namespace, given.name] = given
                continue
            if not isinstance(given, dict):
                if head:
                    raise UnreadableError(f"a {head['kind']}List has an item that is no object")
                continue
            item = head | given if head and "kind" not in given else given
            if "kind" in item and _is_the_kind_we_mean(item["kind"], item.get("apiVersion")):
                found, metadata = self._by_kind[item["kind"]], _tidy(item)
                found[metadata.get("namespace") or "", metadata.get("name") or str(len(found))] = item

    def snapshot(self, path: Path) -> Snapshot:
        if not self._by_kind and "takenAt" not in self._info:
            raise UnreadableError("it has no Kubernetes objects. Make one with `gpu-platform snapshot -o PATH`")
        by_kind: dict[str, MutableSequence[Object]] = {
            kind: (SavedPods if kind == "Pod" else list)(list(items.values())) for kind, items in self._by_kind.items()
        }
        try:
            version = (self._info.get("serverVersion") or {}).get("gitVersion")
            unseen = {kind: str(why) for kind, why in (self._info.get("unseen") or {}).items()}
            served = self._info.get("apiVersions")
            api_versions = None if served is None else frozenset(map(str, served))
            taken = _newest([self._info.get("takenAt")])
        except _SHAPE_ERRORS:
            raise UnreadableError("its version or its snapshot.json has a field of the wrong type") from None
        found = Snapshot(by_kind, datetime.now(UTC), unseen, self._logs, version and str(version), api_versions)
        taken = taken or examine(found, path, lambda saved: _newest(_timestamps(saved)))
        return replace(found, now=taken or found.now)


@lru_cache(maxsize=256)
def _is_the_kind_we_mean(name: str, api_version: str | None) -> bool:
    """Kyverno has a ClusterPolicy too, and Knative a Service."""
    kind = KINDS.get(name)
    return not kind or not api_version or kind.name == "Event" or api_version.rpartition("/")[0] == kind.group


def _tidy(item: Object) -> Object:
    """Give an object the shape that readers count on, and return its metadata."""
    if item["kind"] == "Event":
        item.setdefault("metadata", {})
        item |= {old: item[new] for new, old in _NEW_EVENT_FIELDS.items() if new in item}
        item["message"] = redact_text(item.get("message") or "")
    elif not isinstance(item.get("metadata"), dict) or not isinstance(item["metadata"].get("name"), str):
        raise UnreadableError(f"a {str(item['kind'])[:60]!r} has no name")
    metadata: Object = item["metadata"]
    for parent, key in ((item, "spec"), (item, "status"), (metadata, "labels"), (metadata, "annotations")):
        if key in parent and not isinstance(parent[key], dict) and parent.pop(key) and item["kind"] in KINDS:
            raise UnreadableError(f"the `{key}` of a {item['kind']} is not a map")
    return metadata


def _timestamps(snapshot: Snapshot) -> set[Any]:
    """Times of things that have happened. Others, such as a certificate's end or a deletion's, lie ahead."""
    found = set()
    for event in snapshot.objects("Event"):
        found |= {event.get("lastTimestamp"), event.get("eventTime"), at(event, "series", "lastObservedTime")}
    for kind in snapshot.by_kind.keys() - {"Pod"}:
        for item in snapshot.objects(kind):
            found.add(item["metadata"].get("creationTimestamp"))
            for condition in item.get("status", {}).get("conditions") or ():
                found.add(condition.get("lastTransitionTime"))
                found.add(condition.get("lastHeartbeatTime") or condition.get("lastUpdateTime"))
    pods = snapshot.pod_outlines()
    found |= {pod.changed for pod in pods}
    # A Ready pod's containers last changed when its conditions did.
    unready = (pod for pod in pods if not pod.ready and (pod.node or pod.has_containers))
    return found.union(*(_times_of_runs(pod.raw) for pod in unready))


def _times_of_runs(pod: Object) -> Iterator[Any]:
    for container in container_statuses(pod):
        for run in (*(container.get("state") or {}).values(), *(container.get("lastState") or {}).values()):
            yield run and (run.get("finishedAt") or run.get("startedAt"))


def _newest(stamps: Iterable[Any]) -> datetime | None:
    newest = max(map(moment, stamps), default=LONG_AGO)
    return None if newest == LONG_AGO else newest
