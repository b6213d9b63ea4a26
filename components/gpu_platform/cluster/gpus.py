"""What GPUs a node offers and a pod holds, through the device plugin or through DRA."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from gpu_platform.charts.gpu_operator.versions import Feature, OperatorVersion
from gpu_platform.cluster.objects import Object, at, grouped, labels_of

DRA_DRIVER = "gpu.nvidia.com"
PRESENT = "nvidia.com/gpu.present"
PCI_LABELS = tuple(f"feature.node.kubernetes.io/pci-{device}10de.present" for device in ("", "0302_", "0300_"))
"""NFD's labels for an NVIDIA card."""
MIG_STATE = "nvidia.com/mig.config.state"
SKIP_UPGRADE = "nvidia.com/gpu-driver-upgrade.skip"
_RESOURCE = re.compile(r"nvidia\.com/(gpu|mig-[\w.+-]+?)(\.shared)?")


def gpu_counts(resources: Mapping[str, Any] | None) -> dict[str, int]:
    """The whole GPUs, MIG slices and shares in a node's `allocatable` or a container's `limits`, leaving out zeros."""
    counts = {name: _count(amount) for name, amount in (resources or {}).items() if _RESOURCE.fullmatch(name)}
    return {name: count for name, count in counts.items() if count}


def _count(amount: object) -> int:
    """The API server writes 1000 as `1k`."""
    digits = re.sub("k$", "000", str(amount))
    return int(digits) if digits.isdecimal() else 0


def is_finished(pod: Object) -> bool:
    """A finished pod holds no GPU."""
    return pod.get("status", {}).get("phase") in ("Succeeded", "Failed")


def gpus_of(pod: Object) -> Counter[str]:
    """As the scheduler counts: init containers take turns, except sidecars, which keep running."""
    running: Counter[str] = Counter()
    starting: Counter[str] = Counter()
    for key in ("containers", "initContainers"):
        for container in pod["spec"].get(key) or ():
            resources = container.get("resources") or {}
            wanted = Counter(gpu_counts(resources.get("requests")) | gpu_counts(resources.get("limits")))
            if key == "containers" or container.get("restartPolicy") == "Always":
                running += wanted
            else:
                starting |= wanted
    return running | starting


def slices_by_node(slices: Iterable[Object]) -> dict[str, list[Object]]:
    """The `spec` of each ResourceSlice in which NVIDIA's driver offers GPUs."""
    specs = (item.get("spec", {}) for item in slices)
    ours = (spec for spec in specs if spec.get("driver") == DRA_DRIVER and spec.get("devices") and spec.get("nodeName"))
    return grouped(ours, lambda spec: spec["nodeName"])


def operator_of(policy: Object) -> OperatorVersion:
    """The version of the chart that made a ClusterPolicy."""
    return OperatorVersion(labels_of(policy).get("helm.sh/chart", "").removeprefix("gpu-operator-"))


def has_native_cdi(policy: Object) -> bool:
    """Whether pods get their GPUs from the container runtime itself, with no runtime class."""
    return operator_of(policy).has(Feature.CDI_BY_DEFAULT) and at(policy, "spec", "cdi", "enabled") is not False
