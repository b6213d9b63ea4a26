"""The ClusterPolicy in force, what its operator's version can do, and the node labels that place and pause operands."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from gpu_sandbox.cluster.api import Obj
from gpu_sandbox.simulators.host import Host
from gpu_sandbox.simulators.objects import dig, labels_of, namespace_of, owner_kind
from gpu_sandbox.simulators.store import Cluster

PRESENT = "nvidia.com/gpu.present"
DEPLOY = "nvidia.com/gpu.deploy."
GPU_CLIENTS = tuple(DEPLOY + n for n in ("device-plugin", "gpu-feature-discovery", "dcgm-exporter", "dcgm", "client"))
UPGRADE_STATE = "nvidia.com/gpu-driver-upgrade-state"
AUTO_UPGRADE = "nvidia.com/gpu-driver-upgrade-enabled"
DRIVER_OWNER = "nvidia.com/gpu-operator.driver.owner"
COMPONENT = "app.kubernetes.io/component"


class Feature(Enum):
    """What only newer operators do."""

    CONFIG_DIGEST = auto()
    """A driver pod carries a digest of its config, so that the driver manager can keep a loaded module."""
    OWN_PULL_SECRETS = auto()
    """The driver pod does not get the validator's pull secrets."""
    DRIVER_SWITCH = auto()
    """An NVIDIADriver does nothing until ClusterPolicy says to use them."""
    RESTART_ONLY = auto()
    """An upgrade with an unchanged digest evicts nothing."""
    EVICTS_CLAIMS = auto()
    CLIENT_LABEL = auto()
    RESETS_LABELS = auto()
    """A node loses its `gpu.deploy` labels while it is not yet known to have a GPU."""
    DRIVER_OWNERS = auto()
    """Each node belongs to one NVIDIADriver, which has its own upgrade policy. Switching to them is paced."""
    OPTIONAL_MONITOR = auto()
    """A missing ServiceMonitor CRD is no error."""
    MAJOR_RHEL_TAG = auto()


_SINCE = dict.fromkeys(Feature, (26, 7)) | dict.fromkeys(
    (Feature.CONFIG_DIGEST, Feature.OWN_PULL_SECRETS, Feature.DRIVER_SWITCH), (26, 3)
)


@dataclass(frozen=True)
class Policy:
    """A ClusterPolicy, with the operator pod that acts on it."""

    obj: Obj
    operator: Obj

    @classmethod
    def find(cls, cluster: Cluster) -> "Policy | None":
        policies = cluster.all("ClusterPolicy")
        return cls(policies[0], cluster.operator) if cluster.operator and policies else None

    @property
    def namespace(self) -> str:
        return namespace_of(self.operator)

    @property
    def release(self) -> tuple[int, ...]:
        """The operator's year and month. A version that cannot be read counts as the newest."""
        found = re.match(r"v?(\d+)\.(\d+)", operator_version(self.operator))
        return (int(found[1]), int(found[2])) if found else max(_SINCE.values())

    @property
    def uses_driver_objects(self) -> bool:
        return bool(self.get("driver.useNvidiaDriverCRD"))

    def get(self, path: str, default: Any = None) -> Any:
        """A field of the spec, by its dotted path."""
        return dig(self.obj["spec"], path, default)

    def has(self, feature: Feature) -> bool:
        return self.release >= _SINCE[feature]


def operator_version(pod: Obj) -> str:
    """From its image's tag, or else from its chart's label."""
    tag = re.search(r":(v\d+\.\d+\.\d+)", pod["spec"]["containers"][0]["image"])
    return tag[1] if tag else labels_of(pod).get("app.kubernetes.io/version", "")


def is_driver(obj: Obj) -> bool:
    return labels_of(obj).get(COMPONENT) == "nvidia-driver"


def gpu_nodes(cluster: Cluster) -> list[Obj]:
    return [node for node in cluster.all("Node") if labels_of(node).get(PRESENT) == "true"]


def pause(host: Host, labels: Iterable[str], reason: str) -> bool:
    """Send away the DaemonSet pods that select these labels; say whether they have gone."""
    paused = f"paused-for-{reason}"
    host.label({label: paused for label in labels if host.labels.get(label) == "true"})
    return not any(
        host.labels.get(label) == paused
        for pod in host.cluster.pods_on(host.name)
        if owner_kind(pod) == "DaemonSet"
        for label in pod["spec"].get("nodeSelector", {})
    )


def resume(host: Host, reason: str) -> None:
    host.label({label: "true" for label, value in host.labels.items() if value == f"paused-for-{reason}"})
