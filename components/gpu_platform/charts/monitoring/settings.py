"""Settings of monitoring."""

from typing import Annotated, Literal

from pydantic import Field

from gpu_platform.charts.gpu_operator.settings import WithGpuOperator
from gpu_platform.charts.issuer.settings import WithIssuer
from gpu_platform.charts.monitoring.chart import PROMETHEUS_STACK
from gpu_platform.core.fields import (
    ANY_CASE,
    AS_TEXT,
    DiskSize,
    Host,
    Labels,
    Model,
    Name,
    Plain,
    RawMap,
    Reference,
    SecretText,
    Text,
    matching,
)
from gpu_platform.core.settings import ReleaseSettings, Scraping

Retention = Annotated[
    str, AS_TEXT, matching(r"(?=.)(\d+y)?(\d+w)?(\d+d)?(\d+h)?(\d+m)?", "a Prometheus duration", "`15d` or `4w`")
]
AlertSeverity = Annotated[Literal["critical", "warning", "info"], ANY_CASE]


class Storage(Model):
    """A persistent volume."""

    size: DiskSize
    """Such as `100Gi`."""
    storage_class: Reference | None = None
    """By default, the cluster's default class."""


class GrafanaSettings(Model):
    """Grafana."""

    host: Host | None = None
    """Serve it at this name through the ingress, with TLS if `certificates` is on."""
    admin_password: SecretText | None = None
    """By default a random one. Either way it is the secret output `grafanaPassword`."""
    storage: Storage | None = None
    nvidia_dashboard: bool = False
    """Also have Grafana download NVIDIA's dashboard 12239, which needs the internet."""


class Receiver(Model):
    """Where alerts go. Give at least one destination."""

    severities: Annotated[tuple[AlertSeverity, ...], Field(min_length=1)] = ("critical", "warning")
    """The alerts it gets."""
    slack_url: SecretText | None = None
    """A Slack incoming webhook."""
    slack_channel: Text | None = None
    """Another channel than the webhook's own."""
    pagerduty_key: SecretText | None = None
    """A PagerDuty Events API v2 routing key."""
    webhook_url: SecretText | None = None
    """Any service that takes Alertmanager's webhooks."""
    config: RawMap = Field(default_factory=dict)
    """Further fields of an Alertmanager receiver, such as `email_configs`."""


class CrdSettings(ReleaseSettings):
    """The Prometheus Operator's CRDs, a release of their own so that they come first and get upgraded."""

    enabled: Plain[bool] = True
    """If false they are left to the stack's chart, which never upgrades them, and other releases wait for all of it."""


class MonitoringSettings(ReleaseSettings):
    """kube-prometheus-stack, and scraping, a dashboard and alerts for all that we install."""

    existing: Plain[bool] = False
    """Use the Prometheus Operator that already runs. Rules and the dashboard go in `namespace`."""
    labels: Labels = Field(default_factory=dict)
    """The labels by which that Prometheus selects monitors and rules, such as `release: kube-prom`."""
    retention: Retention = "15d"
    """How long Prometheus keeps samples."""
    storage: Storage | None = None
    """Prometheus's volume. Without one, a restart loses its history."""
    scrape_control_plane: bool = False
    """Scrape the scheduler, controller manager, etcd and kube-proxy. Most clusters hide them, which raises alerts."""
    receivers: dict[Name, Receiver] = Field(default_factory=dict)
    """Alertmanager receivers, by name."""
    alerts: Plain[bool] = True
    """Install the GPU alerts."""
    dashboard: Plain[bool] = True
    """Install the GPU fleet dashboard."""
    grafana: GrafanaSettings = Field(default_factory=GrafanaSettings)
    crds: CrdSettings = Field(default_factory=CrdSettings)


class WithMonitoring(WithIssuer, WithGpuOperator):
    monitoring: MonitoringSettings | None = None

    @property
    def scraping(self) -> Scraping | None:
        if not self.monitoring:
            return None
        return Scraping(self.monitoring.labels, "prometheus-crds" if self.monitoring.crds.enabled else "prometheus")

    @property
    def tls_namespaces(self) -> dict[str, str]:
        if not self.monitoring or self.monitoring.grafana.host is None:
            return {}
        return {self.monitoring.namespace or PROMETHEUS_STACK.namespace: "monitoring-namespace"}
