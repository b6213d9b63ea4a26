"""kube-prometheus-stack's values."""

from functools import partial
from typing import Any

from gpu_platform.charts.gpu_operator.common import tolerate
from gpu_platform.charts.gpu_operator.pools.labels import WHOLE_GPUS
from gpu_platform.charts.monitoring.chart import SELECTED_KINDS
from gpu_platform.charts.monitoring.settings import MonitoringSettings, Receiver, WithMonitoring
from gpu_platform.charts.monitoring.usage import selectors
from gpu_platform.core.leaves import Generated, Secret, derive, without_unset
from gpu_platform.core.values import Values, dig, merge

_CONTROL_PLANE = ("kubeControllerManager", "kubeScheduler", "kubeEtcd", "kubeProxy")
_NVIDIA_DASHBOARD = {"gnetId": 12239, "revision": 2, "datasource": "Prometheus"}


def stack_values(settings: WithMonitoring, monitoring: MonitoringSettings) -> Values:
    values = Values()
    values.set("crds.enabled", not monitoring.crds.enabled, by="monitoring.crds.enabled")
    for component in _CONTROL_PLANE:
        values.set(f"{component}.enabled", monitoring.scrape_control_plane)
    if settings.all_tolerations:
        every_taint = {"effect": "NoSchedule", "operator": "Exists"}
        tolerate(values, "prometheus-node-exporter.tolerations", settings, every_taint)
    if monitoring.dashboard and settings.pools:  # The dashboard tells a node's pool by these.
        keys = dict.fromkeys([*WHOLE_GPUS, *(key for selector in selectors(settings).values() for key in selector)])
        values.set("kube-state-metrics.metricLabelsAllowlist", [f"nodes=[{','.join(keys)}]"])
    _prometheus(values, monitoring)
    _alertmanager(values, monitoring)
    _grafana(values, monitoring)
    _grafana_ingress(values, settings, monitoring)
    return values


def grafana_url(settings: WithMonitoring, host: Any) -> Any:
    return derive(lambda name: f"{'https' if settings.certificates else 'http'}://{name}", host)


def _prometheus(values: Values, monitoring: MonitoringSettings) -> None:
    spec = "prometheus.prometheusSpec"
    # Otherwise Prometheus ignores whatever lacks its own release label, which is all that other charts make.
    for kind in SELECTED_KINDS:
        values.set(f"{spec}.{kind}SelectorNilUsesHelmValues", False)
    is_given = "retention" in monitoring.model_fields_set
    values.link(f"{spec}.retention", monitoring.retention, to="monitoring.retention", pin=is_given)
    storage = monitoring.storage
    claim = storage and without_unset(
        accessModes=["ReadWriteOnce"],
        storageClassName=storage.storage_class,
        resources={"requests": {"storage": storage.size}},
    )
    read = partial(_storage_of, "resources.requests.storage")
    values.link(f"{spec}.storageSpec.volumeClaimTemplate.spec", claim, to="monitoring.storage", read=read)


def _storage_of(size_path: str, volume: Any) -> dict[str, Any] | None:
    size = dig(volume, size_path)
    return {"size": size, "storageClass": dig(volume, "storageClassName")} if size else None


def _alertmanager(values: Values, monitoring: MonitoringSettings) -> None:
    if not monitoring.receivers:
        return
    # These lists replace the chart's, whose `null` receiver and Watchdog route must stay.
    routes: list[dict[str, Any]] = [{"receiver": "null", "matchers": ['alertname = "Watchdog"']}]
    receivers: list[dict[str, Any]] = [{"name": "null"}]
    for name, receiver in monitoring.receivers.items():
        matcher = f'severity =~ "{"|".join(receiver.severities)}"'
        routes.append({"receiver": name, "matchers": [matcher], "continue": True})
        receivers.append({"name": name, **merge(destinations(receiver), receiver.config)})
    values.set("alertmanager.config.route.routes", routes, by="monitoring.receivers")
    values.set("alertmanager.config.receivers", Secret(receivers), by="monitoring.receivers")


def destinations(receiver: Receiver) -> dict[str, Any]:
    """A receiver's typed destinations, as Alertmanager spells them."""
    slack = without_unset(api_url=receiver.slack_url, channel=receiver.slack_channel, send_resolved=True)
    return without_unset(
        slack_configs=[slack] if receiver.slack_url else None,
        pagerduty_configs=[{"routing_key": receiver.pagerduty_key}] if receiver.pagerduty_key else None,
        webhook_configs=[{"url": receiver.webhook_url}] if receiver.webhook_url else None,
    )


def _grafana(values: Values, monitoring: MonitoringSettings) -> None:
    values.set("grafana.admin.existingSecret", Generated("grafana-admin"), by="monitoring.grafana.adminPassword")
    storage = monitoring.grafana.storage
    volume = storage and without_unset(enabled=True, size=storage.size, storageClassName=storage.storage_class)
    values.link("grafana.persistence", volume, to="monitoring.grafana.storage", read=partial(_storage_of, "size"))
    if storage:
        values.set("grafana.persistence.annotations", {"helm.sh/resource-policy": "keep"})
        values.set("grafana.deploymentStrategy.type", "Recreate")  # Two pods cannot share the volume.
    if monitoring.grafana.nvidia_dashboard:
        provider = {"name": "nvidia", "type": "file", "options": {"path": "/var/lib/grafana/dashboards/nvidia"}}
        files = {"dashboardproviders.yaml": {"apiVersion": 1, "providers": [provider]}}
        values.set("grafana.dashboardProviders", files)
        values.set("grafana.dashboards.nvidia.dcgm-exporter", _NVIDIA_DASHBOARD)


def _grafana_ingress(values: Values, settings: WithMonitoring, monitoring: MonitoringSettings) -> None:
    host, by = monitoring.grafana.host, "monitoring.grafana.host"
    if host is None or not settings.ingress:
        return
    values.set("grafana.ingress", {"enabled": True, "hosts": [host]}, by=by)
    values.set("grafana.ingress.ingressClassName", settings.ingress.ingress_class, by="ingress.className")
    values.set("grafana", {"grafana.ini": {"server": {"root_url": grafana_url(settings, host)}}})
    if settings.certificates:
        values.set("grafana.ingress.annotations", {"cert-manager.io/cluster-issuer": settings.certificates.issuer_name})
        values.set("grafana.ingress.tls", [{"secretName": "grafana-tls", "hosts": [host]}])
