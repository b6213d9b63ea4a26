"""Who wrote a field of an object, going by its `managedFields`."""

import json
import re
from typing import Any

from gpu_platform.cluster.objects import Object, at, is_pulumi
from gpu_platform.core.values import Location

_CONTROLLER = re.compile(
    r"controller|operator|cainjector|certgen|autoscaler|webhook|^(kube-|kubelet|k3s|rke2|nfd|kueue$)|manager$"
)
_DEPLOYER = re.compile(r"argocd|kustomize|helm")
"""These are called controllers too, and write what a person told them to."""


def is_installer(entry: Object) -> bool:
    manager = str(entry.get("manager"))
    return manager.lower() == "helm" or is_pulumi(manager)


def as_if_by_helm(live: Object) -> Object:
    """A copy in which what a GitOps tool wrote counts as the installer's."""
    entries = at(live, "metadata", "managedFields") or ()
    renamed = [each | {"manager": "helm"} if _DEPLOYER.search(str(each.get("manager"))) else each for each in entries]
    return live | {"metadata": live["metadata"] | {"managedFields": renamed}}


def is_controller(entry: Object) -> bool:
    manager = str(entry.get("manager"))
    return bool(_CONTROLLER.search(manager)) and not _DEPLOYER.search(manager)


def owners(live: Object, location: Location) -> list[Object]:
    """The entries that own the field, something under it, or the whole list that it is in. The newest comes first."""
    entries = at(live, "metadata", "managedFields") or ()
    found = [entry for entry in entries if _owns(entry.get("fieldsV1") or {}, live, location)]
    return sorted(found, key=lambda entry: str(entry.get("time")), reverse=True)


def _owns(fields: Object, value: Any, location: Location) -> bool:
    for depth, key in enumerate(location):
        if not fields:
            return depth > 0  # A list or map that is owned as a whole.
        value = value[key]
        name = f"f:{key}" if isinstance(key, str) else next((name for name in fields if _names(name, value)), "")
        if name not in fields:
            return False
        fields = fields[name]
    return True


def _names(name: str, item: Any) -> bool:
    """Whether an entry like `k:{"name":"main"}` or `v:"text"` stands for this item of a list."""
    if name.startswith("k:") and isinstance(item, dict):
        return all(item.get(key) == value for key, value in json.loads(name[2:]).items())
    return name.startswith("v:") and json.loads(name[2:]) == item
