"""The ClusterPolicy in force, and the node labels by which the operator places and pauses its operands."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from gpu_sandbox.cluster.api import Obj
from gpu_sandbox.simulators.host import Host
from gpu_sandbox.simulators.objects import labels_of, namespace_of, owner_kind
from gpu_sandbox.simulators.store import Cluster

DEPLOY = "nvidia.com/gpu.deploy."
GPU_CLIENTS = tuple(DEPLOY + n for n in ("device-plugin", "gpu-feature-discovery", "dcgm-exporter", "dcgm", "client"))


@dataclass(frozen=True)
class Policy:
    """A ClusterPolicy, with the operator pod that acts on it."""

    obj: Obj
    operator: Obj

    @classmethod
    def find(cls, cluster: Cluster) -> "Policy | None":
        operator, policies = cluster.running("gpu-operator"), cluster.all("ClusterPolicy")
        return cls(policies[0], operator) if operator and policies else None

    @property
    def namespace(self) -> str:
        return namespace_of(self.operator)

    def get(self, path: str, default: Any = None) -> Any:
        """A field of the spec, by its dotted path."""
        value = self.obj["spec"]
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return default if value is None else value

    def at_least(self, major: int, minor: int) -> bool:
        """Whether the operator is this version or newer."""
        found = re.match(r"v?(\d+)\.(\d+)", labels_of(self.operator).get("app.kubernetes.io/version", ""))
        return not found or (int(found[1]), int(found[2])) >= (major, minor)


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
