"""Values that a chart accepts, but that do not do what they seem to. No index can show these."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gpu_platform.core import charts
from gpu_platform.core.findings import Severity
from gpu_platform.core.values import dig


@dataclass(frozen=True)
class DeadKey:
    path: str
    cause: str
    fix: str = "Remove it."
    variable: str | None = None
    """A name in the `env` list at `path`."""
    when: Callable[[Any, dict[str, Any]], bool] = lambda value, values: value is not None
    """Given the raw value, and all of the release's values."""
    since: tuple[int, ...] = ()
    severity: Severity = "warning"
    """An error if the author wanted something that will not happen."""


def _unless(path: str, default: bool) -> Callable[[Any, dict[str, Any]], bool]:
    return lambda value, values: value is True and dig(values, path, default) is False


def _beside(path: str, default: bool) -> Callable[[Any, dict[str, Any]], bool]:
    return lambda value, values: value is True and dig(values, path, default) is True


def _empty_selector(kind: str) -> DeadKey:
    path = f"prometheus.prometheusSpec.{kind}Selector"
    return DeadKey(
        path,
        "an empty selector selects by the release's label, not everything.",
        f"Remove `{kind}SelectorNilUsesHelmValues: true`.",
        when=lambda value, values: value == {} and dig(values, f"{path}NilUsesHelmValues") is True,
    )


_SET_AS_DEFAULT = "with CDI on, the operator sets NVIDIA_RUNTIME_SET_AS_DEFAULT=false, which wins over it."
_REDIRECT = "the chart no longer reads this path.", "Move it under `ports.web.http.redirections`."

DEAD_KEYS: dict[str, tuple[DeadKey, ...]] = {
    charts.GPU_OPERATOR.name: (
        DeadKey("operator.defaultRuntime", "the operator detects the container runtime, and ignores this."),
        DeadKey("cdi.default", "the operator ignores this from v25.10, where `cdi.enabled` is enough.", since=(25, 10)),
        DeadKey(
            "toolkit.env",
            "the toolkit overwrites NVIDIA_DRIVER_ROOT with the place that the validator found.",
            "Remove it. If a preinstalled driver lies in an unusual place, set `driver.root`.",
            variable="NVIDIA_DRIVER_ROOT",
        ),
        DeadKey(
            "toolkit.env",
            f"CONTAINERD_SET_AS_DEFAULT has no effect: {_SET_AS_DEFAULT}",
            variable="CONTAINERD_SET_AS_DEFAULT",
            when=lambda _, values: dig(values, "cdi.enabled") is not False,
            since=(25, 10),
        ),
        DeadKey(
            "toolkit.env",
            "the operator sets CONTAINERD_RUNTIME_CLASS itself.",
            "Remove it. For a class other than `nvidia`, set `operator.values.operator.runtimeClass`.",
            variable="CONTAINERD_RUNTIME_CLASS",
        ),
        DeadKey(
            "dcgmExporter.env",
            "the exporter does not read DCGM_EXPORTER_COLLECT_INTERVAL.",
            "Rename it DCGM_EXPORTER_INTERVAL, in milliseconds.",
            variable="DCGM_EXPORTER_COLLECT_INTERVAL",
        ),
        DeadKey(
            "devicePlugin.config.name",
            "an empty name is the default, and changes nothing.",
            when=lambda _, values: dig(values, "devicePlugin.config") == {"name": ""},
        ),
    ),
    charts.DRA_DRIVER.name: (
        DeadKey(
            "controller.nodeSelector", "the chart has no selector here to clear.", when=lambda value, _: value is None
        ),
        DeadKey(
            "controller.affinity",
            "`{}` merges with the affinity that is there, and clears nothing.",
            "Remove it: the controller may already run on any Linux node.",
            when=lambda value, _: value == {},
        ),
    ),
    charts.TRAEFIK.name: (
        DeadKey(
            "service.type",
            "the chart ignores this, and reads `service.spec.type`.",
            "Set `ingress.serviceType` instead.",
            since=(41,),
            severity="error",
        ),
        DeadKey("ports.web.redirections", *_REDIRECT, since=(41,), severity="error"),
        DeadKey("ports.web.redirectTo", *_REDIRECT, since=(41,), severity="error"),
        DeadKey("logs", "the chart no longer reads this.", "Use `log` and `accessLog`.", since=(41,), severity="error"),
    ),
    charts.INGRESS_NGINX.name: (
        DeadKey(
            "controller.metrics.serviceMonitor.enabled",
            "the chart makes no ServiceMonitor while `controller.metrics.enabled` is off.",
            "Turn that on too, or add the `monitoring` section.",
            when=_unless("controller.metrics.enabled", False),
        ),
    ),
    charts.CERT_MANAGER.name: (
        DeadKey(
            "installCRDs",
            "the chart refuses this beside `crds.enabled`, which is on.",
            when=_beside("crds.enabled", False),
            severity="error",
        ),
        DeadKey(
            "prometheus.podmonitor.enabled",
            "the chart refuses a PodMonitor beside its ServiceMonitor.",
            "Remove it, or set `prometheus.servicemonitor.enabled: false`.",
            when=_beside("prometheus.servicemonitor.enabled", False),
            severity="error",
        ),
    ),
    charts.PROMETHEUS_STACK.name: (
        *map(_empty_selector, ("serviceMonitor", "podMonitor", "rule", "probe", "scrapeConfig")),
        DeadKey(
            "grafana.adminPassword",
            "the chart ignores this, as Grafana's login comes from a Secret.",
            "Set `monitoring.grafana.adminPassword` instead.",
            when=lambda value, values: bool(value and dig(values, "grafana.admin.existingSecret")),
            severity="error",
        ),
        DeadKey(
            "crds.upgradeJob.enabled",
            "the chart has no such Job while the CRDs are a release of their own, which upgrades them.",
            when=_unless("crds.enabled", True),
        ),
        DeadKey(
            "prometheusOperator.admissionWebhooks.enabled",
            "without the webhooks nothing makes the Secret that the operator mounts for TLS.",
            "Also set `prometheusOperator.tls.enabled: false`, or make that Secret yourself.",
            when=lambda value, values: value is False and dig(values, "prometheusOperator.tls.enabled") is not False,
        ),
    ),
    charts.GREENTHREAD.name: tuple(
        DeadKey(old, "only GreenThread's earlier charts are known to read this.", f"Use `{new}`.")
        for old, new in {
            "licenceToken": "greenthread.licenceToken",
            "huggingfaceToken": "greenthread.huggingFaceToken",
            "monitoring.enabled": "monitoring",
        }.items()
    ),
}
