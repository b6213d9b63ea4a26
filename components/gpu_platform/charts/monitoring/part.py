"""Prometheus and Grafana: ours, or the cluster's own."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gpu_platform.charts.monitoring import alerts, dashboard
from gpu_platform.charts.monitoring.settings import MonitoringSettings
from gpu_platform.charts.monitoring.values import destinations, grafana_url, stack_values
from gpu_platform.core import charts
from gpu_platform.core.findings import Finding, error, warning
from gpu_platform.core.hold_back import is_held_back
from gpu_platform.core.leaves import Generated, Secret
from gpu_platform.core.parts import Part
from gpu_platform.core.release import release, unused_when_existing
from gpu_platform.core.steps import Manifest, Namespace, Password, Step, secret
from gpu_platform.core.validation import required
from gpu_platform.core.values import Values, dig
from gpu_platform.plan.settings import PlatformSettings


def _password(monitoring: MonitoringSettings) -> Secret:
    return Secret(monitoring.grafana.admin_password or Generated("grafana-password"))


def _owns_login(monitoring: MonitoringSettings) -> bool:
    """An adopted Grafana keeps the login that it has."""
    return not is_held_back(("grafana", "admin", "existingSecret"), monitoring.hold_back)


def _steps(settings: PlatformSettings) -> Iterator[Step]:
    monitoring: MonitoringSettings = settings.section("monitoring")
    namespace = monitoring.namespace or charts.PROMETHEUS_STACK.namespace
    # node-exporter uses the host's network, processes and files.
    yield Namespace("monitoring-namespace", namespace, privileged=not monitoring.existing)
    if not monitoring.existing:
        yield from _stack(settings, monitoring, namespace)
    if monitoring.alerts:
        yield alerts.step(settings, namespace, monitoring.labels)
    if monitoring.dashboard:
        yield dashboard.step(namespace, monitoring.labels)


def _stack(settings: PlatformSettings, monitoring: MonitoringSettings, namespace: str) -> Iterator[Step]:
    home = ("monitoring-namespace",)
    if monitoring.crds.enabled:
        values = Values()
        # Deleting a CRD would delete every team's monitors and rules with it.
        values.set("crds.annotations", {"helm.sh/resource-policy": "keep"})
        chart = replace(charts.PROMETHEUS_CRDS, namespace=namespace)
        yield release("prometheus-crds", chart, values, settings, "monitoring.crds", after=home)
    if _owns_login(monitoring):
        if monitoring.grafana.admin_password is None:
            yield Password("grafana-password")
        login = secret(namespace, {"admin-user": "admin", "admin-password": _password(monitoring)})
        yield Manifest("grafana-admin", login, after=home)
    # ingress-nginx's webhook refuses Grafana's Ingress until its controller is up.
    behind_nginx = monitoring.grafana.host is not None and settings.ingress and settings.ingress.controller == "nginx"
    after = (
        *home,
        "prometheus-crds",
        "grafana-admin",
        *(["ingress"] if behind_nginx and monitoring.crds.enabled else []),
    )
    values = stack_values(settings, monitoring)
    yield release("prometheus", charts.PROMETHEUS_STACK, values, settings, "monitoring", after=after)


def _check(settings: PlatformSettings) -> Iterator[Finding]:
    monitoring: MonitoringSettings = settings.section("monitoring")
    if monitoring.alerts:
        yield from alerts.check(settings)
    if monitoring.existing:
        used = ("existing", "labels", "namespace", "alerts", "dashboard")
        yield from unused_when_existing("monitoring", monitoring, set(type(monitoring).model_fields) - set(used))
        return
    host = monitoring.grafana.host
    if host is not None and not settings.ingress:
        fix = "Add `ingress: {}`, or name the class you have with `ingress: {controller: existing, className: ...}`."
        yield error("setting-conflict", "monitoring.grafana.host", "no ingress would serve it.", fix, "ingress")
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


def _outputs(settings: PlatformSettings) -> dict[str, Any]:
    monitoring: MonitoringSettings = settings.section("monitoring")
    if monitoring.existing:
        return {}
    host = monitoring.grafana.host
    url = {} if host is None else {"grafanaUrl": grafana_url(settings, host)}
    return {"grafanaPassword": _password(monitoring), **url} if _owns_login(monitoring) else url


PART = Part("monitoring", lambda settings: bool(settings.monitoring), {"monitoring": {}}, _steps, _check, _outputs)
