"""Plays Node Feature Discovery. A node gets its labels only while a worker runs on it."""

from gpu_sandbox.cluster.api import Obj
from gpu_sandbox.simulators.host import Host, Outcome, Program
from gpu_sandbox.simulators.objects import annotations_of, labels_of, owner_kind, uid_of

PREFIX = "feature.node.kubernetes.io/"
NVIDIA_DEVICE = f"{PREFIX}pci-10de.present"
NVIDIA_NIC = f"{PREFIX}pci-15b3.present"
OS_NAME, OS_VERSION = f"{PREFIX}system-os_release.ID", f"{PREFIX}system-os_release.VERSION_ID"
KERNEL = f"{PREFIX}kernel-version.full"
_OWNED = "nfd.node.kubernetes.io/feature-labels"
# Long enough for the operator to say `ready` first, as it does on real clusters.
_FIRST_SCAN = 0.5


def has_labels(node: Obj) -> bool:
    return any(key.startswith(PREFIX) for key in labels_of(node))


def sync(host: Host) -> None:
    worker = host.running("nfd-worker")
    if not (worker and host.elapsed(f"scan/{uid_of(worker)}", _FIRST_SCAN) and host.cluster.running("nfd-master")):
        return
    system = host.hardware.system
    labels = {
        OS_NAME: system.id,
        OS_VERSION: system.version,
        f"{OS_VERSION}.major": system.version.partition(".")[0],
        KERNEL: system.kernel.rstrip("+"),
        f"{PREFIX}cpu-model.vendor_id": "Intel",
    }
    if host.hardware.gpu:
        labels[NVIDIA_DEVICE] = "true"
    if host.hardware.fabric in ("infiniband", "roce"):
        labels[NVIDIA_NIC] = "true"
    for features in host.features.values():
        labels.update(features)
    owned = ",".join(sorted(key.removeprefix(PREFIX) for key in labels))
    host.label(_removal(host.node) | labels, {_OWNED: owned})


def _removal(node: Obj) -> dict[str, str | None]:
    owned = filter(None, annotations_of(node).get(_OWNED, "").split(","))
    return dict.fromkeys(key if "/" in key else PREFIX + key for key in owned)


def _prune(host: Host, pod: Obj, container: Obj) -> Outcome:
    """The chart's post-delete hook."""
    if owner_kind(pod) == "Job":
        for node in host.cluster.all("Node"):
            host.cluster.set_labels(node, _removal(node), {_OWNED: None})
    return Outcome()


PROGRAMS: dict[str, Program] = {"nfd-master": _prune}
