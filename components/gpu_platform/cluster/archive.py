"""Saving a snapshot, and opening one: ours, or any folder of what kubectl prints."""

import gc
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Any

from gpu_platform.cluster import files
from gpu_platform.cluster.documents import BrokenError, Parser, as_utf8, collector_paused, parse_json
from gpu_platform.cluster.kinds import KINDS
from gpu_platform.cluster.redact_text import redact_log, redact_text
from gpu_platform.cluster.snapshot import LogKey, Object, Snapshot
from gpu_platform.core.findings import CannotRunError

_INFO = {"apiVersion": "gpu-platform/v1", "kind": "SnapshotInfo", "metadata": {"name": "snapshot"}}
_DOCUMENT_SUFFIXES = (".json", ".yaml", ".yml")
_LOG_TAIL_BYTES = 2**20
_NEW_EVENT_FIELDS = {"regarding": "involvedObject", "note": "message", "deprecatedLastTimestamp": "lastTimestamp"}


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
        yield f"logs/{key.namespace}/{key.pod}/{key.container}{'.previous' * key.previous}.log", text.encode()


def load(path: str | Path) -> Snapshot:
    """Open a folder, a .tar.gz or a single file. Raises CannotRunError if it is broken or past a limit."""
    path, loader = Path(path), _Loader()
    try:
        with blamed(path), collector_paused():
            for name, read in files.read(path):
                loader.add(name, read, alone=name == PurePosixPath(path.name))
            gc.freeze()  # A command keeps its snapshot to the end.
            return loader.snapshot()
    except (BrokenError, OSError) as problem:
        cause = problem.strerror if isinstance(problem, OSError) else problem
        raise CannotRunError(f"Cannot read the snapshot {path}: {cause}.") from None


@contextmanager
def blamed(path: Path | None) -> Iterator[None]:
    """Takes an error over an object's shape for a fault in the snapshot at `path`, which anyone may have edited."""
    try:
        yield
    except (AttributeError, TypeError, KeyError, ValueError) as problem:
        if path is None:  # An API server checks its objects, so the fault would be ours.
            raise
        cause = f"an object in it has a field of the wrong type, or lacks one ({type(problem).__name__})"
        raise CannotRunError(f"Cannot read the snapshot {path}: {cause}.") from None


class _Tails(Mapping[LogKey, str]):
    """Logs that may have been saved by hand, each redacted when it is asked for. Most never are."""

    def __init__(self) -> None:
        self.raw: dict[LogKey, bytes] = {}
        self._read: dict[LogKey, str] = {}

    def __getitem__(self, key: LogKey) -> str:
        if key not in self._read:
            self._read[key] = redact_log(self.raw[key].decode(errors="replace"))
        return self._read[key]

    def __iter__(self) -> Iterator[LogKey]:
        return iter(self.raw)

    def __len__(self) -> int:
        return len(self.raw)


class _Loader:
    def __init__(self) -> None:
        self._parser, self._logs = Parser(), _Tails()
        self._by_kind: dict[str, dict[tuple[str, str], Object]] = {}
        self._info: Object = {}

    def add(self, name: PurePosixPath, read: Callable[[], bytes], *, alone: bool) -> None:
        if name.name.startswith(".") and not alone:  # Such as the `._nodes.json` that macOS adds to an archive.
            return
        if name.suffix == ".log" and name.parts[-4:-3] == ("logs",):
            container = name.stem.removesuffix(".previous")
            key = LogKey(name.parts[-3], name.parts[-2], container, container != name.stem)
            self._logs.raw[key] = as_utf8(read())[-_LOG_TAIL_BYTES:]
        elif alone or name.suffix.lower() in _DOCUMENT_SUFFIXES:
            try:
                for document in self._parse(name, read):
                    self._take(document)
            except BrokenError as problem:
                raise BrokenError(f"in {str(name)[:200]!r}, {problem}") from None

    def _parse(self, name: PurePosixPath, read: Callable[[], bytes]) -> list[Any]:
        content = as_utf8(read())
        if name.suffix.lower() != ".json" and not content[:99].translate(None, b" \r\n").startswith(b'{"'):
            return self._parser.parse_yaml(content)
        text = self._parser.checked_json(content)
        del content  # It can be a third of the peak memory.
        return parse_json(text)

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
            if kind and _is_the_kind_we_mean(head):
                self._by_kind.setdefault(kind, {})
            self._take_all(document["items"] or (), head)
        elif "kind" in document and "metadata" in document:
            self._take_all([document], {})

    def _take_all(self, items: Iterable[Any], head: Object) -> None:
        for given in items:
            if head and not isinstance(given, dict):
                raise BrokenError(f"a {head['kind']}List has an item that is no object")
            item = head | given if head and "kind" not in given else given
            if isinstance(item, dict) and "kind" in item and _is_the_kind_we_mean(item):
                found = self._by_kind.setdefault(item["kind"], {})
                name = _tidy(item).get("name") or str(len(found))
                found[item["metadata"].get("namespace", ""), name] = item

    def snapshot(self) -> Snapshot:
        if not self._by_kind and "takenAt" not in self._info:
            raise BrokenError("it has no Kubernetes objects. Make one with `gpu-platform snapshot -o PATH`")
        by_kind = {kind: list(found.values()) for kind, found in self._by_kind.items()}
        taken = _newest([self._info.get("takenAt")]) or _newest(set(_timestamps(by_kind))) or datetime.now(UTC)
        version, served = (self._info.get("serverVersion") or {}).get("gitVersion"), self._info.get("apiVersions")
        unseen = {kind: str(why) for kind, why in (self._info.get("unseen") or {}).items()}
        api_versions = None if served is None else frozenset(map(str, served))
        return Snapshot(by_kind, taken, unseen, self._logs, version and str(version), api_versions)


def _is_the_kind_we_mean(item: Object) -> bool:
    """Kyverno has a ClusterPolicy too, and Knative a Service."""
    kind, api_version = KINDS.get(item["kind"]), item.get("apiVersion")
    return not kind or not api_version or kind.name == "Event" or api_version.rpartition("/")[0] == kind.group


def _tidy(item: Object) -> Object:
    """Give an object the shape that readers count on, and return its metadata."""
    if item["kind"] == "Event":
        item.setdefault("metadata", {})
        item |= {old: item[new] for new, old in _NEW_EVENT_FIELDS.items() if new in item}
        item["message"] = redact_text(item.get("message") or "")
    elif not isinstance(item.get("metadata"), dict) or not isinstance(item["metadata"].get("name"), str):
        raise BrokenError(f"a {str(item['kind'])[:60]!r} has no name")
    metadata: Object = item["metadata"]
    for parent, key in ((item, "spec"), (item, "status"), (metadata, "labels"), (metadata, "annotations")):
        if key in parent and not isinstance(parent[key], dict) and parent.pop(key) and item["kind"] in KINDS:
            raise BrokenError(f"the `{key}` of a {item['kind']} is not a map")
    return metadata


def _timestamps(by_kind: Mapping[str, list[Object]]) -> Iterator[Any]:
    """Times of things that have happened. Others, such as a certificate's end or a deletion's, lie ahead."""
    for item in (item for items in by_kind.values() for item in items):
        status = item.get("status", {})
        yield from (item["metadata"].get("creationTimestamp"), item.get("lastTimestamp"), item.get("eventTime"))
        yield (item.get("series") or {}).get("lastObservedTime")
        for condition in status.get("conditions") or ():
            yield condition.get("lastHeartbeatTime") or condition.get("lastUpdateTime")
            yield condition.get("lastTransitionTime")
        for container in (*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ())):
            for run in (*(container.get("state") or {}).values(), *(container.get("lastState") or {}).values()):
                yield (run.get("finishedAt") or run.get("startedAt")) if run else None


def _newest(stamps: Iterable[Any]) -> datetime | None:
    moments = []
    for stamp in filter(None, stamps):
        with suppress(ValueError):
            moment = datetime.fromisoformat(stamp)
            moments.append(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    return max(moments, default=None)
