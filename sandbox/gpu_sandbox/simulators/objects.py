"""Small questions about Kubernetes objects."""

from typing import Any

from gpu_sandbox.cluster.api import Obj, timestamp


def dig(tree: Any, path: str, default: Any = None) -> Any:
    """A field by its dotted path."""
    for key in path.split("."):
        tree = tree.get(key) if isinstance(tree, dict) else None
    return default if tree is None else tree


def name_of(obj: Obj) -> str:
    return str(obj["metadata"]["name"])


def namespace_of(obj: Obj) -> str:
    return str(obj["metadata"].get("namespace", ""))


def uid_of(obj: Obj) -> str:
    return str(obj["metadata"]["uid"])


def labels_of(obj: Obj) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations_of(obj: Obj) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def env_of(container: Obj) -> dict[str, str]:
    return {entry["name"]: entry.get("value", "") for entry in container.get("env") or []}


def volume_of(pod: Obj, name: str) -> Obj:
    return next((volume for volume in pod["spec"].get("volumes", []) if volume["name"] == name), {})


def host_path(pod: Obj, volume: str) -> str:
    return str(volume_of(pod, volume).get("hostPath", {}).get("path", ""))


def owner_kind(obj: Obj) -> str:
    return str(next((owner["kind"] for owner in obj["metadata"].get("ownerReferences", [])), ""))


def owner_uid(obj: Obj) -> str:
    return str(next((owner["uid"] for owner in obj["metadata"].get("ownerReferences", [])), ""))


def owned_by(owner: Obj) -> Obj:
    """The metadata that makes an object go when `owner` does."""
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name_of(owner), "uid": uid_of(owner)}
    return {"ownerReferences": [reference | {"controller": True}]}


def is_ready(obj: Obj) -> bool:
    conditions = obj.get("status", {}).get("conditions", [])
    return "deletionTimestamp" not in obj["metadata"] and any(
        entry["type"] == "Ready" and entry["status"] == "True" for entry in conditions
    )


def is_active(pod: Obj) -> bool:
    return pod["status"].get("phase") not in ("Succeeded", "Failed")


def condition(obj: Obj, kind: str, holds: bool, reason: str = "", message: str = "") -> Obj:
    """A condition for `obj` that keeps its transition time unless it flips."""
    status = str(holds)
    same = (c for c in obj.get("status", {}).get("conditions", []) if (c["type"], c["status"]) == (kind, status))
    since = next((entry.get("lastTransitionTime") for entry in same), None) or timestamp()
    return {"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": since}


def program_names(pod: Obj) -> set[str]:
    """What a pod runs, by names that neither a release name nor an image mirror changes."""
    if owner_kind(pod) == "Job":  # A chart's hooks carry its labels, but are not its controller.
        return set()
    containers = pod["spec"]["containers"]
    names = {c["name"] for c in containers} | {c["command"][0] for c in containers if c.get("command")}
    return names | {labels_of(pod).get("app.kubernetes.io/name", "")}
