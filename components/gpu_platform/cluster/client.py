"""A small synchronous client that speaks in plain dicts, and names kinds as `kinds.KINDS` does."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import quote

from pydantic_core import from_json

from gpu_platform.cluster.following import Followed
from gpu_platform.cluster.kinds import KINDS, Kind
from gpu_platform.cluster.kubeconfig import Access, resolve
from gpu_platform.cluster.objects import Object
from gpu_platform.cluster.snapshot import LogKey
from gpu_platform.cluster.transport import JSON, ApiError, RetryPolicy, Transport
from gpu_platform.core.findings import CannotRunError
from gpu_platform.core.parsing import decode

PAGE = 500
_WORTH_FOLLOWING = 200
"""Objects. Asking what has changed takes a second, and a shorter list is read in less."""
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_WATCH = {"watch": "true", "allowWatchBookmarks": "true"}
_T = TypeVar("_T")
_Objects = list[Object]


class Client:
    """Safe to share between threads. Methods raise ApiError, UnreachableError or another CannotRunError."""

    def __init__(self, access: Access, retries: RetryPolicy) -> None:
        self._transport = Transport(access, retries)
        self._served: dict[str, str] = {}
        self._discovered: dict[tuple[str, str], Kind] = {}
        self._followed: dict[tuple[object, ...], Followed] | None = None
        self.server, self.context, self.kubeconfig = self._transport.server, access.context, access.file

    @classmethod
    def from_kubeconfig(
        cls, kubeconfig: str | Path | None = None, context: str | None = None, cluster: str | None = None
    ) -> Self:
        """From a path, from YAML or JSON text, or from where kubectl would look. It does not connect yet."""
        return cls(resolve(kubeconfig, context, cluster), RetryPolicy())

    def following(self) -> Self:
        """A client for looking again and again. It keeps each long list, and then only asks what has changed."""
        twin = copy(self)
        twin._followed = {}
        return twin

    def server_version(self) -> str:
        return str(self._json("GET", "/version", expect="gitVersion")["gitVersion"])

    def api_versions(self) -> frozenset[str]:
        groups = self._json("GET", "/apis", expect="groups")["groups"] or ()
        return frozenset({"v1", *(version["groupVersion"] for group in groups for version in group["versions"])})

    def list(
        self,
        kind: str,
        namespace: str | None = None,
        label_selector: str | None = None,
        field_selector: str | None = None,
        *,
        metadata_only: bool = False,
        each: Callable[[Object], Object] = lambda item: item,
    ) -> _Objects:
        """Every match, read in pages; none if the kind is not served. `each` can shrink objects as they arrive."""
        query = {"limit": PAGE, "labelSelector": label_selector, "fieldSelector": field_selector}
        accept = _METADATA_ONLY if metadata_only else JSON

        def read(api_version: str) -> _Objects:
            head = {"apiVersion": api_version, "kind": kind}
            path = KINDS[kind].path(api_version, namespace)
            return self._current(path, query, accept, lambda item: each(head | item | head))

        return self._if_served(kind, read) or []

    def get(self, kind: str, name: str, namespace: str | None = None) -> Object | None:
        """None if there is no such object."""
        return self._if_served(kind, lambda version: self._json("GET", KINDS[kind].path(version, namespace, name)))

    def find(self, body: Mapping[str, Any]) -> Object | None:
        """The live object that a manifest names, of any kind. None if there is none."""
        try:
            return self._json("GET", self._path_of(body, body["metadata"]["name"]))
        except ApiError as refusal:
            if refusal.status != 404:
                raise
            return None

    def namespace_for(self, body: Mapping[str, Any]) -> str:
        """Where a manifest's object would be. Empty for a kind that has no namespaces, or is not served."""
        with suppress(ApiError):
            if self._kind(body["apiVersion"], body["kind"]).namespaced:
                return str(body["metadata"].get("namespace") or "")
        return ""

    def create(self, body: Mapping[str, Any], dry_run: bool = False) -> Object:
        """With `dry_run`, the server runs admission and validation, and stores nothing."""
        return self._json("POST", self._path_of(body), body, dryRun="All" if dry_run else None)

    def replace(self, body: Mapping[str, Any], dry_run: bool = False) -> Object:
        """Store a changed copy of an object. It is refused if the object has changed since it was read."""
        return self._json("PUT", self._path_of(body, body["metadata"]["name"]), body, dryRun="All" if dry_run else None)

    def patch(self, kind: str, name: str, changes: Mapping[str, Any]) -> None:
        """Merge changes into an object that has no namespace. None removes a field, and a missing object is fine."""
        self._if_served(kind, lambda version: self._json("PATCH", KINDS[kind].path(version, None, name), changes))

    def evict(self, namespace: str, name: str) -> None:
        """Ask for a pod to be deleted. Nothing happens if a disruption budget forbids it."""
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name, "namespace": namespace}}
        path = f"{KINDS['Pod'].path('v1', namespace, name)}/eviction"
        try:
            self._transport.request("POST", path, {}, eviction, best_effort=True)
        except ApiError as refusal:
            if refusal.status not in (404, 429):
                raise

    def delete(self, kind: str, name: str, namespace: str | None = None, *, grace_seconds: int | None = None) -> None:
        """An object that is already gone is fine."""
        delete = partial(self._json, "DELETE", gracePeriodSeconds=grace_seconds)
        self._if_served(kind, lambda version: delete(KINDS[kind].path(version, namespace, name)))

    def logs(self, key: LogKey, *, best_effort: bool = False, lines: int = 200) -> str:
        """The last lines of a container's log."""
        namespace, pod, container, previous = key
        limits = {"tailLines": lines, "limitBytes": max(2**20, 2**10 * lines)}
        query = {"container": container, "previous": str(previous).lower(), **limits}
        path = f"{KINDS['Pod'].path('v1', namespace, pod)}/log"
        return decode(self._transport.request("GET", path, query, accept="*/*", best_effort=best_effort))

    def through_service(self, namespace: str, service: str, path: str, query: Object) -> bytes:
        """What a Service answers to a GET. `service` is its name and port, as `name:port`."""
        services = KINDS["Service"].path("v1", namespace)
        return self._transport.request("GET", f"{services}/{service}/proxy{path}", query)

    def _path_of(self, body: Mapping[str, Any], name: str | None = None) -> str:
        api_version = body["apiVersion"]
        return self._kind(api_version, body["kind"]).path(api_version, body["metadata"].get("namespace"), name)

    def _kind(self, api_version: str, name: str) -> Kind:
        if name in KINDS and api_version in KINDS[name].api_versions:
            return KINDS[name]
        if (api_version, name) not in self._discovered:
            group = api_version.rpartition("/")[0]
            served = self._json("GET", f"/{'apis' if group else 'api'}/{quote(api_version)}", expect="resources")
            for entry in (entry for entry in served["resources"] if "/" not in entry["name"]):
                kind = Kind(entry["kind"], group, entry["name"], entry["namespaced"])
                self._discovered[api_version, kind.name] = kind
        if (api_version, name) not in self._discovered:
            raise ApiError(404, f"{api_version} has no kind {name}")
        return self._discovered[api_version, name]

    def _if_served(self, kind: str, call: Callable[[str], _T]) -> _T | None:
        """Absence is never remembered: a CRD may arrive while a gate waits."""
        for api_version in [self._served[kind]] if kind in self._served else KINDS[kind].api_versions:
            try:
                result = call(api_version)
                self._served[kind] = api_version
                return result
            except ApiError as refusal:
                if refusal.status != 404:
                    raise
        return None

    def _current(self, path: str, query: Object, accept: str, each: Callable[[Object], Object]) -> _Objects:
        if self._followed is None or accept != JSON:
            return self._pages(path, query, accept, each)[0]
        key = (path, *query.values())
        if kept := self._followed.pop(key, None):
            since = {"limit": None, "resourceVersion": kept.version, "timeoutSeconds": 1}
            with suppress(ApiError):  # The login may not watch.
                events = self._transport.request("GET", path, query | since | _WATCH)
                if kept.catch_up(events, each):
                    self._followed[key] = kept
                    return kept.objects()
        items, version = self._pages(path, query, accept, each)
        if version and len(items) >= _WORTH_FOLLOWING:
            self._followed[key] = Followed(items, version)
        return items

    def _pages(self, path: str, query: Object, accept: str, each: Callable[[Object], Object]) -> tuple[_Objects, str]:
        """The objects, and the resource version of the list."""
        items: _Objects = []
        token, expiries = None, 0
        while True:
            try:
                page = self._json("GET", path, accept=accept, expect="items", **query | {"continue": token})
            except ApiError as refusal:
                expiries += 1
                if refusal.status != 410 or expiries > 3:
                    raise
                token, items = (refusal.resume, items) if refusal.resume else (None, [])
                continue
            items.extend(map(each, page["items"] or ()))
            metadata = page.get("metadata", {})
            if not (token := metadata.get("continue")):
                return items, metadata.get("resourceVersion", "")

    def _json(
        self, method: str, path: str, body: Any = None, *, accept: str = JSON, expect: str = "kind", **query: Any
    ) -> Object:
        answer = self._transport.request(method, path, query, body, accept)
        with suppress(ValueError):
            document = from_json(answer)  # It shares repeated strings, and a fleet's pods are much alike.
            if isinstance(document, dict) and expect in document:
                return document
        raise CannotRunError(f"{self.server} does not answer like a Kubernetes API server. Check the kubeconfig.")
