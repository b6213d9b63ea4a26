"""Telling the platform's own workloads, whoever installed them, from the workloads of its users.

This decides whose logs and settings a snapshot may hold, so it is apart from doctor's roles: those say what a pod
does, and go by any of its containers. A pod that has a role must pass here, or doctor would get it stripped.
"""

import re
from functools import lru_cache

from gpu_platform.cluster.objects import Object, labels_of
from gpu_platform.plan.parts import CHARTS

_PODS = [chart.pods for chart in CHARTS.values() if chart.pods]
_NAME = re.compile("(^|-)(" + "|".join(pods.names for pods in _PODS) + ")", re.VERBOSE)
_IMAGE = re.compile("(^|/)(" + "|".join(pods.images for pods in _PODS) + ")([:@][^/]*)?$", re.VERBOSE)
_NAME_LABELS = ("app", "app.kubernetes.io/name", "k8s-app", "name")


def is_platform(pod: Object) -> bool:
    """For a pod or a pod template. A sidecar's image says nothing about whose pod it is."""
    labels = labels_of(pod)
    first: Object = next(iter((pod.get("spec") or {}).get("containers") or ()), {})
    names = (workload_of(pod), first.get("name", ""), *(labels.get(key, "") for key in _NAME_LABELS))
    return _matches(names, first.get("image", ""))


@lru_cache(maxsize=4096)
def _matches(names: tuple[str, ...], image: str) -> bool:
    return bool(_IMAGE.search(image)) or any(map(_NAME.search, names))


def workload_of(pod: Object) -> str:
    """The name of the DaemonSet or Deployment that a pod belongs to, or else the pod's own."""
    metadata = pod.get("metadata") or {}
    for owner in metadata.get("ownerReferences") or ():
        if owner.get("kind") in ("DaemonSet", "StatefulSet"):
            return str(owner["name"])
        if owner.get("kind") == "ReplicaSet":
            return str(owner["name"]).rsplit("-", 1)[0]
    return str(metadata.get("generateName") or metadata.get("name", "")).rstrip("-")
