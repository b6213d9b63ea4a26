"""Prometheus and Grafana: ours, or the cluster's own."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gpu_platform.charts.monitoring import alerts, dashboard
from gpu_platform.charts.monitoring.chart import PROMETHEUS_CRDS, PROMETHEUS_STACK
from gpu_platform.charts.monitoring.settings import MonitoringSettings, WithMonitoring
from gpu_platform.charts.monitoring.values import destinations, grafana_url, stack_values
from gpu_platform.core.findings import Finding, conflict, error, warning
from gpu_platform.core.impact import harmless
from gpu_platform.core.leaves import Generated, Secret
from gpu_platform.core.parts import Declared, Live, Part, Releases, release
from gpu_platform.core.settings import present
from gpu_platform.core.steps import Manifest, Namespace, Password, Step, is_held_back, secret
from gpu_platform.core.validation import required
from gpu_platform.core.values import Values, dig


def _password(monitoring: MonitoringSettings) -> Secret:
    return Secret(monitoring.grafana.admin_password or Generated("grafana-password"))


def _owns_login(monitoring: MonitoringSettings) -> bool:
    """An adopted Grafana keeps the login that it has."""
    return not is_held_back(("grafana", "admin", "existingSecret"), monitoring.hold_back)


def _steps(settings: WithMonitoring) -> Iterator[Step]:
    monitoring = present(settings.monitoring)
    namespace = monitoring.namespace or PROMETHEUS_STACK.namespace
    # node-exporter uses the host's network, processes and files.
    yield Namespace("monitoring-namespace", namespace, privileged=not monitoring.existing)
    if not monitoring.existing:
        yield from _stack(settings, monitoring, namespace)
    yield from alerts.rule_step(settings, "gpu-alerts", alerts.gpu_alerts(settings))
    if monitoring.dashboard:
        yield from dashboard.steps(settings, namespace, monitoring.labels)


def _stack(settings: WithMonitoring, monitoring: MonitoringSettings, namespace: str) -> Iterator[Step]:
    in_namespace = ("monitoring-namespace",)
    if monitoring.crds.enabled:
        values = Values()
        # Deleting a CRD would delete every team's monitors and rules with it.
        values.set("crds.annotations", {"helm.sh/resource-policy": "keep"})
        yield release(replace(PROMETHEUS_CRDS, namespace=namespace), values, monitoring.crds, after=in_namespace)
    if _owns_login(monitoring):
        if monitoring.grafana.admin_password is None:
            yield Password("grafana-password")
        login = secret(namespace, {"admin-user": "admin", "admin-password": _password(monitoring)})
        yield Manifest("grafana-admin", login, after=in_namespace)
    # ingress-nginx's webhook refuses Grafana's Ingress until its controller is up.
    behind_nginx = monitoring.grafana.host is not None and settings.ingress and settings.ingress.controller == "nginx"
    after: tuple[str, ...] = (*in_namespace, "prometheus-crds", "grafana-admin")
    if behind_nginx and monitoring.crds.enabled:
        after += ("ingress",)
    yield release(PROMETHEUS_STACK, stack_values(settings, monitoring), monitoring, after=after)


def _check(settings: WithMonitoring, _: Releases) -> Iterator[Finding]:
    monitoring = present(settings.monitoring)
    if monitoring.alerts:
        yield from alerts.check(settings)
    if monitoring.existing:
        used = {"existing", "labels", "namespace", "alerts", "dashboard"}
        yield from monitoring.unused_when_existing("monitoring", monitoring.model_fields_set - used)
        return
    host = monitoring.grafana.host
    if host is not None and not settings.ingress:
        fix = "Add `ingress: {}`, or name the class you have with `ingress: {controller: existing, className: ...}`."
        yield conflict("monitoring.grafana.host", "no ingress would serve it.", fix, "ingress")
    elif host is not None and not settings.certificates:
        cause = "Grafana's login would travel over plain HTTP."
        yield warning("grafana-without-tls", "monitoring.grafana.host", cause, "Add `certificates`.", "certificates")
    if isinstance(host, str) and host.startswith("*"):
        yield error("setting-invalid", "monitoring.grafana.host", "Grafana needs one name.", "Replace the `*`.")
    for part, key, given in (("grafana", "grafana.host", host), ("alertmanager", "receivers", monitoring.receivers)):
        if given and dig(monitoring.values, f"{part}.enabled") is False:
            switch, setting = f"monitoring.values.{part}.enabled", f"monitoring.{key}"
            yield error("values-clash", switch, f"this turns off what `{setting}` is for.", "Keep one.", setting)
    yield from _check_receivers(monitoring)


def _check_receivers(monitoring: MonitoringSettings) -> Iterator[Finding]:
    for name, receiver in monitoring.receivers.items():
        key = f"monitoring.receivers.{name}"
        if receiver.slack_channel is not None and not receiver.slack_url:
            yield required(f"{key}.slackUrl", "It goes with `slackChannel`.", secret=True)
        elif name == "null" or not (destinations(receiver) or receiver.config):
            cause = "this receiver would drop its alerts."
            fix = "Give it `slackUrl`, `pagerdutyKey`, `webhookUrl` or `config`, and any name but `null`."
            yield error("setting-invalid", key, cause, fix)


def _outputs(settings: WithMonitoring, _: Releases) -> dict[str, Any]:
    monitoring = present(settings.monitoring)
    if monitoring.existing:
        return {}
    host = monitoring.grafana.host
    url = {} if host is None else {"grafanaUrl": grafana_url(settings, host)}
    return {"grafanaPassword": _password(monitoring), **url} if _owns_login(monitoring) else url


def _adopt(live: Live) -> dict[str, Any]:
    if "prometheus" not in live.releases:
        return {}
    return {"monitoring": {} if "prometheus-crds" in live.releases else {"crds": {"enabled": False}}}


def _unadoptable(live: Live) -> dict[str, str]:
    is_alone = "prometheus-crds" in live.releases and "prometheus" not in live.releases
    return {"prometheus-crds": "it is only managed along with kube-prometheus-stack"} if is_alone else {}


PART = Part(
    name="monitoring",
    settings=WithMonitoring,
    charts=(PROMETHEUS_CRDS, PROMETHEUS_STACK),
    wanted=lambda settings: bool(settings.monitoring),
    implies={"monitoring": {}},
    steps=_steps,
    step_ids="monitoring-namespace prometheus-crds prometheus grafana-password grafana-admin gpu-alerts "
    "gpu-dashboard gpu-dashboard-content",
    check=_check,
    outputs=_outputs,
    declares=(
        Declared("grafanaPassword", "secret", "The password of Grafana's `admin`."),
        Declared("grafanaUrl", "text", "Where Grafana is served, if it has a host."),
    ),
    preflight_kinds=("CustomResourceDefinition", "Prometheus"),
    object_impact={
        "PrometheusRule": (harmless("*", "Prometheus reloads its rules."),),
        **dict.fromkeys(("ConfigMap", "ConfigMapPatch"), (harmless("*", "Grafana reloads the dashboard."),)),
    },
    adopt=_adopt,
    unadoptable=_unadoptable,
)
