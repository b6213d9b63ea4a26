"""What GPUs a node offers and a pod holds, through the device plugin or through DRA."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from gpu_platform.charts.gpu_operator.versions import Feature, OperatorVersion
from gpu_platform.cluster.objects import Object, at, grouped, labels_of, namespace_of
from gpu_platform.core.labels import selects

DRA_DRIVER = "gpu.nvidia.com"
PRESENT = "nvidia.com/gpu.present"
PCI_LABELS = tuple(f"feature.node.kubernetes.io/pci-{device}10de.present" for device in ("", "0302_", "0300_"))
"""NFD's labels for an NVIDIA card."""
MIG_STATE = "nvidia.com/mig.config.state"
SKIP_UPGRADE = "nvidia.com/gpu-driver-upgrade.skip"
FINISHED = ("Succeeded", "Failed")
"""The phases in which a pod holds no GPU."""
_OF_A_FABRIC = re.compile("rdma|/efa$|mlnx|roce|hostdev|mellanox")
_RESOURCE = re.compile(r"nvidia\.com/(gpu|mig-[\w.+-]+?)(\.shared)?")


@lru_cache(maxsize=1024)
def is_gpu_resource(name: str) -> bool:
    """A whole GPU, a MIG slice, or a share of either."""
    return bool(_RESOURCE.fullmatch(name))


def gpu_counts(
    resources: Mapping[str, Any] | None, is_wanted: Callable[[str], bool] = is_gpu_resource
) -> dict[str, int]:
    """The GPUs in a node's `allocatable` or a container's `limits`, leaving out zeros."""
    counts = {}
    for name, amount in resources.items() if resources else ():
        if is_wanted(name) and (count := _count(str(amount))):
            counts[name] = count
    return counts


@lru_cache(maxsize=1024)
def _count(amount: str) -> int:
    """The API server writes 1000 as `1k`."""
    digits = re.sub("k$", "000", amount)
    return int(digits) if digits.isdecimal() else 0


def is_finished(pod: Object) -> bool:
    return pod.get("status", {}).get("phase") in FINISHED


def holds_gpus(pod: Object) -> bool:
    """Any claim counts, as only the claim itself says what it is for."""
    spec = pod.get("spec") or {}
    return bool(spec.get("nodeName") and not is_finished(pod) and (requests_of(spec) or spec.get("resourceClaims")))


def gpus_of(pod: Object) -> Counter[str]:
    return Counter(requests_of(pod["spec"]))


def requests_of(pod_spec: Mapping[str, Any], is_wanted: Callable[[str], bool] = is_gpu_resource) -> dict[str, int]:
    """As the scheduler counts: init containers take turns, except sidecars, which keep running."""
    running: dict[str, int] = {}
    starting: dict[str, int] = {}
    for key in ("containers", "initContainers"):
        for container in pod_spec.get(key) or ():
            if resources := container.get("resources"):
                amounts = (resources.get("requests") or {}) | (resources.get("limits") or {})
                for name, count in gpu_counts(amounts, is_wanted).items():
                    if key == "containers" or container.get("restartPolicy") == "Always":
                        running[name] = running.get(name, 0) + count
                    else:
                        starting[name] = max(starting.get(name, 0), count)
    for name, count in starting.items():
        running[name] = max(running.get(name, 0), count)
    return running


def fabric_counts(pod_spec: Object) -> dict[str, int]:
    """The RDMA and EFA devices that a pod asks for."""
    return requests_of(pod_spec, is_fabric_resource)


def is_fabric_resource(name: str) -> bool:
    return bool(_OF_A_FABRIC.search(name))


def claim_names(pod: Object) -> list[str]:
    """A claim made from a template is named in the pod's status."""
    claims, statuses = at(pod, "spec", "resourceClaims") or (), at(pod, "status", "resourceClaimStatuses") or ()
    made = {entry.get("name"): entry.get("resourceClaimName") for entry in statuses}
    return [claim.get("resourceClaimName") or made.get(claim.get("name")) or claim.get("name", "") for claim in claims]


def controller_of(pod: Object) -> Object:
    """Its owner reference, or an empty one. Trimmed output may leave out which owner is the controller."""
    owners: list[Object] = at(pod, "metadata", "ownerReferences") or []
    return next((owner for owner in owners if owner.get("controller", len(owners) == 1)), {})


def budgets_over(budgets: Iterable[Object], pod: Object) -> Iterator[Object]:
    """The PodDisruptionBudgets that allow no eviction of a pod now. One with no selector at all selects nothing."""
    for budget in budgets:
        selector = at(budget, "spec", "selector")
        is_spent = namespace_of(budget) == namespace_of(pod) and not at(budget, "status", "disruptionsAllowed")
        if is_spent and selector is not None and selects(selector, labels_of(pod)):
            yield budget


def attribute(device: Object, name: str) -> str | None:
    """Of a DRA device. Before resource.k8s.io/v1beta2, attributes lie under `basic`."""
    found: str | None = at(device.get("basic") or device, "attributes", name, "string")
    return found


def bars_claims(device: Object) -> bool:
    return any(taint.get("effect") != "None" for taint in (device.get("basic") or device).get("taints") or ())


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
