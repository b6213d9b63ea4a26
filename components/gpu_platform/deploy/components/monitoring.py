from functools import cached_property
from typing import TYPE_CHECKING, Annotated

import pulumi
from pulumi_kubernetes.helm.v3 import Release
from pydantic import Field

from gpu_platform.charts.gpu_operator.settings import Operands
from gpu_platform.charts.monitoring.part import PART
from gpu_platform.charts.monitoring.settings import MonitoringSettings
from gpu_platform.core.fields import DottedName, Toleration
from gpu_platform.core.settings import ReleaseSettings
from gpu_platform.deploy.args import At, ChartArgs
from gpu_platform.deploy.component import Component

if TYPE_CHECKING:
    from gpu_platform import MonitoringArgsDict


class MonitoringArgs(ChartArgs, MonitoringSettings):
    """The arguments of Monitoring. It comes before the other components, so it is told about them in plain values."""

    section = "monitoring"

    ingress_class_name: Annotated[DottedName | None, At("ingress.className")] = None
    """The IngressClass that serves `grafana.host`."""
    issuer_name: Annotated[DottedName | None, At("certificates.name")] = None
    """The ClusterIssuer that gives `grafana.host` its certificate."""
    operator: ReleaseSettings = Field(default_factory=ReleaseSettings)
    """The GPU Operator's `version` and `values`. Alerts that its exporter has no metrics for are left out."""
    operands: Operands = Field(default_factory=Operands)
    """The GPU Operator's. With no `dcgmExporter`, its alerts are left out."""
    tolerations: tuple[Toleration, ...] = ()


class Monitoring(Component["MonitoringArgs | MonitoringArgsDict"]):
    """Prometheus and Grafana, or rules and a dashboard for existing ones. Give it to the others as `monitoring`."""

    _part = PART
    _args_type = MonitoringArgs
    _facts = ("monitoring",)

    @cached_property
    def release(self) -> Release | None:
        """kube-prometheus-stack. None with an existing Prometheus."""
        return self.releases.get("prometheus")

    @property
    def grafana_password(self) -> pulumi.Output[str] | None:
        """The secret password of Grafana's `admin`. None with an existing Prometheus."""
        return self.outputs.get("grafanaPassword")
