"""The GPUs' metrics: how they are scraped, and what the DCGM exporter is set to emit."""

from collections.abc import Iterator, Mapping
from typing import Any

from gpu_platform.charts.gpu_operator.settings import WithGpuOperator
from gpu_platform.charts.gpu_operator.versions import Feature
from gpu_platform.core.steps import MONITORING_API, Manifest, Step, manifest
from gpu_platform.core.values import Values, dig, env_of, hashed_name

# Lines of the exporter's CSV. It exits on a field that it does not know, or on a comma in the help.
_DEFAULTS = """\
DCGM_FI_DEV_SM_CLOCK, gauge, Speed of the multiprocessors in MHz.
DCGM_FI_DEV_MEM_CLOCK, gauge, Speed of the memory in MHz.
DCGM_FI_DEV_MEMORY_TEMP, gauge, Degrees Celsius at the memory.
DCGM_FI_DEV_GPU_TEMP, gauge, Degrees Celsius at the core.
DCGM_FI_DEV_POWER_USAGE, gauge, Watts drawn now.
DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION, counter, Millijoules used since the driver loaded.
DCGM_FI_DEV_PCIE_REPLAY_COUNTER, counter, PCIe packets that had to be sent again.
DCGM_FI_DEV_GPU_UTIL, gauge, Percent of the time that a kernel ran.
DCGM_FI_DEV_MEM_COPY_UTIL, gauge, Percent of the time that memory was read or written.
DCGM_FI_DEV_ENC_UTIL, gauge, Percent of the time that video was encoded.
DCGM_FI_DEV_DEC_UTIL, gauge, Percent of the time that video was decoded.
DCGM_FI_DEV_XID_ERRORS, gauge, The latest XID code. It is not a count.
DCGM_FI_DEV_FB_FREE, gauge, MiB of GPU memory left.
DCGM_FI_DEV_FB_USED, gauge, MiB of GPU memory that processes hold.
DCGM_FI_DEV_FB_RESERVED, gauge, MiB of GPU memory that the driver keeps.
DCGM_FI_DEV_NVLINK_BANDWIDTH_TOTAL, counter, Traffic summed over the NVLinks.
DCGM_FI_DEV_VGPU_LICENSE_STATUS, gauge, Whether a virtual GPU is licensed.
DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS, counter, Memory rows swapped for spares after uncorrectable errors.
DCGM_FI_DEV_CORRECTABLE_REMAPPED_ROWS, counter, Memory rows swapped for spares after correctable errors.
DCGM_FI_DEV_ROW_REMAP_FAILURE, gauge, 1 once a bad memory row could not be swapped.
DCGM_FI_DRIVER_VERSION, label, The driver that is loaded.
DCGM_FI_PROF_GR_ENGINE_ACTIVE, gauge, Share of the time that the compute engine worked.
DCGM_FI_PROF_PIPE_TENSOR_ACTIVE, gauge, Share of the time that the tensor cores worked.
DCGM_FI_PROF_DRAM_ACTIVE, gauge, Share of the time that memory moved data.
DCGM_FI_PROF_PCIE_TX_BYTES, gauge, Bytes a second sent over PCIe.
DCGM_FI_PROF_PCIE_RX_BYTES, gauge, Bytes a second received over PCIe.
"""
_ADDED = """\
DCGM_FI_DEV_ECC_SBE_VOL_TOTAL, counter, Memory errors corrected since the driver loaded.
DCGM_FI_DEV_ECC_DBE_VOL_TOTAL, counter, Memory errors not corrected since the driver loaded.
DCGM_FI_DEV_THERMAL_VIOLATION, counter, Nanoseconds spent slowed down by heat.
"""
# The exporter's own `Hostname` is not on `up`, and is spelt `hostname` on some series.
_NODE_LABEL = {"action": "replace", "sourceLabels": ["__meta_kubernetes_pod_node_name"], "targetLabel": "node"}
_RBAC, _SLICE_READER = "rbac.authorization.k8s.io", "gpu-platform-dcgm-exporter"
_OTHER_SOURCES = {"DCGM_EXPORTER_COLLECTORS", "DCGM_EXPORTER_CONFIGMAP_DATA"}


def scrape_gpus(values: Values, settings: WithGpuOperator) -> None:
    """The GPU Operator's values for scraping DCGM."""
    if not settings.scraping or settings.operands.dcgm_exporter is False:
        return
    settings.add_service_monitor(values, "dcgmExporter.serviceMonitor")
    values.set("dcgmExporter.serviceMonitor.relabelings", [_NODE_LABEL], by="monitoring")
    if any(pool.replicas for pool in settings.pools.values()) and settings.operator_version.has(
        Feature.SHARED_GPU_MAPPING
    ):
        values.env("dcgmExporter", KUBERNETES_VIRTUAL_GPUS="true")
    if _maps_claims(settings):
        values.set("dcgmExporter.enablePodUID", True)
        values.env("dcgmExporter", KUBERNETES_ENABLE_DRA="true")
    # Our list of counters replaces the default one, unless raw values name another.
    raw = settings.operator.values
    is_named = dig(raw, "dcgmExporter.config.name") or _reads_elsewhere(raw)
    if not is_named and settings.operator_version.has(Feature.COUNTER_LIST):
        data = dig(raw, "dcgmExporter.config.data") or _DEFAULTS + _ADDED
        values.set("dcgmExporter.config", {"create": True, "name": hashed_name("dcgm-counters", data), "data": data})


def _maps_claims(settings: WithGpuOperator) -> bool:
    is_scraped = bool(settings.scraping) and settings.operands.dcgm_exporter is not False
    return is_scraped and "dra" in settings.allocations and settings.operator_version.has(Feature.EXPORTER_API_ACCESS)


def exporter_access(settings: WithGpuOperator, namespace: str) -> Iterator[Step]:
    """To name the pod behind a claim the exporter reads ResourceSlices, which the operator does not let it."""
    if _maps_claims(settings):
        rules = [{"apiGroups": ["resource.k8s.io"], "resources": ["resourceslices"], "verbs": ["get", "list", "watch"]}]
        role = {"apiVersion": f"{_RBAC}/v1", "kind": "ClusterRole", "metadata": {"name": _SLICE_READER}}
        binding = {
            "kind": "ClusterRoleBinding",
            "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": _SLICE_READER},
            "subjects": [{"kind": "ServiceAccount", "name": "nvidia-dcgm-exporter", "namespace": namespace}],
        }
        yield Manifest("exporter-role", role | {"rules": rules})
        yield Manifest("exporter-binding", role | binding, after=("exporter-role",))


def label_prefix(values: Mapping[str, Any]) -> str:
    """What Prometheus puts before the exporter's `pod` and `namespace`, which clash with its own."""
    return "" if dig(values, "dcgmExporter.serviceMonitor.honorLabels") is True else "exported_"


def operator_monitor(settings: WithGpuOperator, namespace: str) -> Iterator[Step]:
    """The operator makes a monitor for itself, but that takes no labels, so a choosy Prometheus needs ours."""
    if labels := settings.scraping and settings.scraping.labels:
        spec = {"selector": {"matchLabels": {"app": "gpu-operator"}}, "endpoints": [{"port": "gpu-operator-metrics"}]}
        body = manifest(MONITORING_API, "ServiceMonitor", "gpu-platform", namespace, labels=labels, spec=spec)
        yield Manifest("operator-monitor", body, after=("operator-namespace", *settings.monitor_crds))


def emitted(values: Mapping[str, Any]) -> set[str]:
    """The fields that the exporter surely emits, given the operator's merged values."""
    if not scraped(values) or _reads_elsewhere(values):
        return set()
    if not dig(values, "dcgmExporter.config.name"):
        return _fields(_DEFAULTS)
    data = dig(values, "dcgmExporter.config.data")
    return _fields(data) if dig(values, "dcgmExporter.config.create") and isinstance(data, str) else set()


def scraped(values: Mapping[str, Any]) -> bool:
    return all(dig(values, f"dcgmExporter.{path}") is not False for path in ("enabled", "serviceMonitor.enabled"))


def _reads_elsewhere(values: Mapping[str, Any]) -> bool:
    return not _OTHER_SOURCES.isdisjoint(env_of(values, "dcgmExporter"))


def _fields(csv: str) -> set[str]:
    names = (line.partition(",")[0].strip() for line in csv.splitlines())
    return {name for name in names if name.startswith("DCGM_")}
