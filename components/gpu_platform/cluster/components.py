"""Telling the platform's own workloads, whoever installed them, from the workloads of its users.

This decides whose logs and settings a snapshot may hold, so it is apart from doctor's roles: those say what a pod
does, and go by any of its containers. A pod that has a role must pass here, or doctor would get it stripped.
"""

import re
from functools import lru_cache

from gpu_platform.cluster.gpus import requests_of
from gpu_platform.cluster.objects import Object, labels_of
from gpu_platform.plan.parts import CHARTS

_PODS = [chart.pods for chart in CHARTS.values() if chart.pods]
_NAME = re.compile("(^|-)(" + "|".join(pods.names for pods in _PODS) + ")", re.VERBOSE)
_IMAGE = re.compile("(^|/)(" + "|".join(pods.images for pods in _PODS) + ")([:@][^/]*)?$", re.VERBOSE)
FABRIC_PLUGIN = re.compile(r"efa-.*plugin|rdma-shared|sriov-(network-)?device-plugin")
_FABRIC = re.compile(
    rf"{FABRIC_PLUGIN.pattern}|(^|-)(m|doca-)?ofed($|-)|network-operator|nv-ipam"
    r"|ib-kubernetes|nccl-(tcpxo?|rdma|fastsocket)-installer|kubevirt-gpu"
)
_NVIDIAS_IMAGE = re.compile(
    r"nvidia/(cloud-native|k8s|mellanox|doca|vgpu)/(?!cuda-sample)|nvidia/(k8s-|kubevirt-)|mellanox/"
)
_NAME_LABELS = ("app", "app.kubernetes.io/name", "k8s-app", "name")


def is_platform(pod: Object) -> bool:
    """For a pod or a pod template. A sidecar's image says nothing about whose pod it is."""
    labels = labels_of(pod)
    first: Object = next(iter((pod.get("spec") or {}).get("containers") or ()), {})
    names = (workload_of(pod), first.get("name", ""), *(labels.get(key, "") for key in _NAME_LABELS))
    return _matches(names, first.get("image", ""))


def names_platform(name: str) -> bool:
    """For when only a name is known."""
    return _matches((name, name.rsplit("-", 1)[0], name.rsplit("-", 2)[0]), "")


def serves_gpus(pod: Object) -> bool:
    """A pod of NVIDIA's or of a fabric plugin, known to us or not. Those ask for no GPU themselves."""
    spec, workload = pod.get("spec") or {}, workload_of(pod)
    owner: Object = (pod["metadata"].get("ownerReferences") or ({},))[0]
    image = next((container.get("image") or "" for container in spec.get("containers") or ()), "")
    is_operand = labels_of(pod).get("app.kubernetes.io/managed-by") == "gpu-operator"
    is_daemon = owner.get("kind") == "DaemonSet" and "nvidia" in workload
    is_known = _FABRIC.search(f"{workload} {image}") or _NVIDIAS_IMAGE.search(image)
    return bool(is_operand or is_daemon or is_known) and not (requests_of(spec) or spec.get("resourceClaims"))


def is_ours(pod: Object) -> bool:
    """Whether `doctor` answers for a pod, and may read its logs unasked."""
    return is_platform(pod) or serves_gpus(pod)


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
