"""How the other parts get scraped when monitoring is on."""

from collections.abc import Iterator

from gpu_platform.charts.gpu_operator import counters
from gpu_platform.core.steps import Manifest, Step, manifest
from gpu_platform.core.values import Values
from gpu_platform.plan.settings import PlatformSettings

API = "monitoring.coreos.com/v1"
# The exporter's own `Hostname` is not on `up`, and is spelt `hostname` on some series.
_NODE_LABEL = {"action": "replace", "sourceLabels": ["__meta_kubernetes_pod_node_name"], "targetLabel": "node"}


def crds(settings: PlatformSettings) -> tuple[str, ...]:
    """The step that brings the ServiceMonitor CRD. Charts that make a monitor fail without it."""
    return ("prometheus",) if settings.monitoring and not settings.monitoring.crds.enabled else ("prometheus-crds",)


def service_monitor(
    values: Values, settings: PlatformSettings, path: str, labels_key: str = "additionalLabels"
) -> None:
    """Turn on the ServiceMonitor that a chart configures under `path`."""
    if settings.monitoring:
        values.set(f"{path}.enabled", True)
        values.set(f"{path}.{labels_key}", settings.monitoring.labels, by="monitoring.labels")


def scrape_gpus(values: Values, settings: PlatformSettings) -> None:
    """The GPU Operator's values for scraping DCGM."""
    if not settings.monitoring or settings.operands.dcgm_exporter is False:
        return
    service_monitor(values, settings, "dcgmExporter.serviceMonitor")
    values.set("dcgmExporter.serviceMonitor.relabelings", [_NODE_LABEL], by="monitoring")
    counters.configure(values, settings)


def operator_monitor(settings: PlatformSettings, namespace: str) -> Iterator[Step]:
    """The operator makes a monitor for itself, but that takes no labels, so a choosy Prometheus needs ours."""
    if settings.monitoring and settings.monitoring.labels:
        spec = {"selector": {"matchLabels": {"app": "gpu-operator"}}, "endpoints": [{"port": "gpu-operator-metrics"}]}
        body = manifest(API, "ServiceMonitor", "gpu-platform", namespace, labels=settings.monitoring.labels, spec=spec)
        yield Manifest("operator-monitor", body, after=("operator-namespace", *crds(settings)))
