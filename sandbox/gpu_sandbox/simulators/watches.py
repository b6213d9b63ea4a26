"""Threads that follow the API server and report every change to one queue."""

import threading
import time
from collections.abc import Callable
from queue import SimpleQueue

from gpu_sandbox.cluster.api import KINDS, Api, ApiError, Obj, api_version, url

Change = tuple[str, str, Obj]
"""A kind, what happened (`LISTED`, `ADDED`, `MODIFIED` or `DELETED`), and the list or object."""

_CRD = "CustomResourceDefinition"
_UNWATCHED = (
    "Event",
    "Job",
    "Lease",
    "PersistentVolume",
    "ResourceClaimTemplate",
    "ServiceAccount",
    "ValidatingAdmissionPolicy",
)
_SELECTORS = {"Secret": "type!=helm.sh/release.v1"}


def crd_name(kind: str) -> str:
    group, _, plural = KINDS[kind].split("/") if KINDS[kind].count("/") == 2 else ("", "", "")
    return f"{plural}.{group}"


class Watches:
    def __init__(self, connect: Callable[[], Api]) -> None:
        self.changes: SimpleQueue[Change] = SimpleQueue()
        self._connect = connect
        self._crds: set[str] = set()
        self._crds_changed = threading.Condition()
        for kind in KINDS.keys() - _UNWATCHED:
            threading.Thread(target=self._follow, args=[kind], daemon=True).start()

    def _follow(self, kind: str) -> None:
        api = self._connect()
        while True:
            try:
                self._list_and_watch(api, kind)
            except ApiError as error:
                if error.status == 404:
                    self.changes.put((kind, "LISTED", {"items": []}))
                    with self._crds_changed:
                        self._crds_changed.wait_for(lambda: crd_name(kind) in self._crds)
            except Exception:  # However a connection breaks, the cure is to list again.
                api.close()
            time.sleep(0.1)

    def _list_and_watch(self, api: Api, kind: str) -> None:
        # CRDs are megabytes long, and only their names matter.
        accept = (
            "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1" if kind == _CRD else "application/json"
        )
        path = f"{url(kind)}?fieldSelector={_SELECTORS.get(kind, '')}"
        listed = api.get(path, accept.format("List"))
        for item in listed["items"]:
            self._note(kind, "ADDED", item)
        self.changes.put((kind, "LISTED", listed))
        since = listed["metadata"]["resourceVersion"]
        for event in api.watch(f"{path}&watch=true&resourceVersion={since}", accept.format("")):
            if event["type"] == "ERROR":
                return
            self._note(kind, event["type"], event["object"])
            self.changes.put((kind, event["type"], event["object"]))

    def _note(self, kind: str, what: str, obj: Obj) -> None:
        obj.update(kind=kind, apiVersion=api_version(kind))
        obj["metadata"].pop("managedFields", None)
        if kind == _CRD:
            with self._crds_changed:
                (self._crds.discard if what == "DELETED" else self._crds.add)(obj["metadata"]["name"])
                self._crds_changed.notify_all()
