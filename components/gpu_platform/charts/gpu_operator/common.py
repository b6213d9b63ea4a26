"""What the operator, the DRA driver and Mokka must agree on."""

from collections.abc import Iterator
from typing import Any

from gpu_platform.charts.gpu_operator.pools.configs import node_labels
from gpu_platform.core import charts
from gpu_platform.core.fields import seconds
from gpu_platform.core.steps import GpusReady, Manifest, Namespace, Step, manifest
from gpu_platform.plan.settings import PlatformSettings

MOCK_DRIVER_ROOT = "/var/lib/nvml-mock/driver"
CONTAINER_DRIVER_ROOT = "/run/nvidia/driver"
GUIDE_DRA_LABEL = "nvidia.com/dra-kubelet-plugin"
GPU_TOLERATION = {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}
GPUS_READY = ("gpus-ready", "operator", "dra")
"""What to come after for working GPUs. With the gate off, only the releases remain."""


def operator_version(settings: PlatformSettings) -> str:
    default = charts.MOCK_OPERATOR_VERSION if settings.driver.mode == "mock" else charts.GPU_OPERATOR.version
    return charts.GPU_OPERATOR.spelling_of(settings.operator.version or str(default))


def operator_is_at_least(settings: PlatformSettings, *version: int) -> bool:
    return charts.version_numbers(operator_version(settings)) >= version


def operator_namespace(settings: PlatformSettings) -> str:
    return settings.operator.namespace or charts.GPU_OPERATOR.namespace


def driver_root(settings: PlatformSettings) -> str:
    """Where the driver's files lie on a node."""
    roots = {"container": CONTAINER_DRIVER_ROOT, "mock": MOCK_DRIVER_ROOT}
    return roots.get(settings.driver.mode) or settings.driver.root or settings.cluster.host_driver_root


def tolerations(settings: PlatformSettings, *built_in: dict[str, Any]) -> list[dict[str, Any]]:
    """A list in values replaces the chart's, so `built_in` repeats the chart's own tolerations."""
    wanted = [*built_in, *(toleration.as_fields() for toleration in settings.tolerations)]
    return [toleration for index, toleration in enumerate(wanted) if toleration not in wanted[:index]]


def tolerations_setting(settings: PlatformSettings) -> str | None:
    """Raw values are free to replace our tolerations, until the user has set some."""
    return "tolerations" if settings.tolerations else None


def home(id: str, namespace: str, settings: PlatformSettings) -> Iterator[Step]:
    """A namespace in which privileged pods of a critical priority class may run."""
    yield Namespace(f"{id}-namespace", namespace, privileged=True)
    if settings.cluster.critical_pod_quota:
        classes = ["system-node-critical", "system-cluster-critical"]
        spec = {
            "hard": {"pods": "100k"},  # The quota only has to exist. A low one would cap the size of the fleet.
            "scopeSelector": {
                "matchExpressions": [{"operator": "In", "scopeName": "PriorityClass", "values": classes}]
            },
        }
        body = manifest("v1", "ResourceQuota", f"gpu-platform-{id}", namespace, spec=spec)
        yield Manifest(f"{id}-quota", body, after=(f"{id}-namespace",))


def gpu_gate(settings: PlatformSettings, *after: str) -> Iterator[Step]:
    if settings.readiness.enabled:
        labelled = [step.id for step in node_labels(settings)]
        yield GpusReady("gpus-ready", timeout=seconds(settings.readiness.timeout), after=(*after, *labelled))
