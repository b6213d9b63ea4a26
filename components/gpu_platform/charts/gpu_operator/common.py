"""What the operator, the DRA driver and Mokka must agree on."""

from collections.abc import Iterator
from typing import Any

from gpu_platform.charts.gpu_operator.chart import GPU_OPERATOR
from gpu_platform.charts.gpu_operator.driver_settings import DriverSettings
from gpu_platform.charts.gpu_operator.pool_settings import Pool
from gpu_platform.charts.gpu_operator.pools.configs import node_labels
from gpu_platform.charts.gpu_operator.settings import WithGpuOperator
from gpu_platform.core.fields import Model, seconds
from gpu_platform.core.findings import Finding, conflict, did_you_mean, warning
from gpu_platform.core.phrases import some
from gpu_platform.core.steps import GpusReady, Manifest, Namespace, NodesLabelled, NodesPrepared, Step, manifest
from gpu_platform.core.values import Values

MOCK_DRIVER_ROOT = "/var/lib/nvml-mock/driver"
CONTAINER_DRIVER_ROOT = "/run/nvidia/driver"
GPU_TOLERATION = {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}
LOWEST_DRA_DRIVER = (580,)
"""The oldest NVIDIA driver that DRA works with."""
GPU_KINDS = (
    "Node",
    "DaemonSet",
    "Deployment",
    "ClusterPolicy",
    "Namespace",
    "ResourceQuota",
    "ResourceSlice",
    "NVIDIADriver",
)
"""What preflight reads before a GPU release changes."""
_LABELLING_SECONDS = 300
GPUS_READY = ("gpus-ready", "operator", "dra")
"""What to come after for working GPUs. With the gate off, only the releases remain."""


def operator_namespace(settings: WithGpuOperator) -> str:
    return settings.operator.namespace or GPU_OPERATOR.namespace


def driver_root(settings: WithGpuOperator, driver: DriverSettings | None = None) -> str:
    """Where the files of a pool's driver, or else of the cluster's, lie on a node."""
    driver, roots = driver or settings.driver, {"container": CONTAINER_DRIVER_ROOT, "mock": MOCK_DRIVER_ROOT}
    return roots.get(driver.mode) or driver.root or settings.traits.host_driver_root


def tolerate(values: Values, path: str, settings: WithGpuOperator, *built_in: dict[str, Any]) -> None:
    """A list in values replaces the chart's, so `built_in` repeats the chart's own tolerations."""
    wanted = [*built_in, *(toleration.as_fields() for toleration in settings.all_tolerations)]
    unique = [toleration for index, toleration in enumerate(wanted) if toleration not in wanted[:index]]
    # Raw values are free to replace our tolerations, until the user has set some.
    values.set(path, unique, by="tolerations" if settings.all_tolerations else None)


def tolerations_for(settings: WithGpuOperator, *pools: Pool) -> list[dict[str, Any]]:
    """What a pod needs to run on these pools' nodes."""
    given = [*settings.tolerations, *(each for pool in pools for each in pool.tolerations)]
    wanted = [GPU_TOLERATION, *(toleration.as_fields() for toleration in given)]
    return [toleration for index, toleration in enumerate(wanted) if toleration not in wanted[:index]]


def unknown_pool(key: str, name: str, settings: WithGpuOperator) -> Finding:
    otherwise = f"Use one of: {some(settings.pools, 9)}." if settings.pools else "Describe it in `pools`."
    return conflict(key, f"there is no pool `{name}`.", did_you_mean(name, settings.pools, otherwise), "pools")


def namespace_steps(id: str, namespace: str, settings: WithGpuOperator) -> Iterator[Step]:
    """A namespace in which privileged pods of a critical priority class may run."""
    yield Namespace(f"{id}-namespace", namespace, privileged=True)
    if settings.traits.critical_pod_quota:
        classes = ["system-node-critical", "system-cluster-critical"]
        critical = {"matchExpressions": [{"operator": "In", "scopeName": "PriorityClass", "values": classes}]}
        # The quota only has to exist. A low one would cap the size of the fleet.
        spec = {"hard": {"pods": "100k"}, "scopeSelector": critical}
        body = manifest("v1", "ResourceQuota", f"gpu-platform-{id}", namespace, spec=spec)
        yield Manifest(f"{id}-quota", body, after=(f"{id}-namespace",))


def gpu_gate(settings: WithGpuOperator, *after: str) -> Iterator[Step]:
    if settings.readiness.enabled:
        labelled = [step.id for step in node_labels(settings)]
        yield GpusReady("gpus-ready", timeout=seconds(settings.readiness.timeout), after=(*after, *labelled))
    elif settings.pools:
        yield NodesLabelled("nodes-labelled", timeout=_LABELLING_SECONDS, after=after)


def preparation(settings: WithGpuOperator) -> Iterator[Step]:
    if settings.pools or settings.rollout:
        yield NodesPrepared("nodes-prepared", timeout=_LABELLING_SECONDS)


def unused_section(key: str, section: Model, setting: str, value: str) -> Iterator[Finding]:
    """For a release that another setting turns on. Its version may stay pinned while it is off."""
    if section.model_fields_set - {"version"}:
        cause = f"this has no effect without `{setting}: {value}`."
        yield warning("setting-unused", key, cause, "Set that, or remove the section.", setting)
