"""ACME's HTTP-01 solver runs in each certificate's namespace, and needs pull Secrets there."""

from collections.abc import Iterator
from typing import Any

from gpu_platform.charts.cert_manager.part import namespace_of
from gpu_platform.core import charts
from gpu_platform.core.registry import secret_copy, secret_names
from gpu_platform.core.steps import Step
from gpu_platform.plan.settings import PlatformSettings

_RELEASE = "cert-manager"


def pod_fields(settings: PlatformSettings) -> dict[str, Any]:
    """For the issuer's `http01.ingress`. An existing cert-manager chooses its own solver image."""
    names = [] if settings.section("certificates").existing else secret_names(settings.images, _RELEASE)
    return {"podTemplate": {"spec": {"imagePullSecrets": [{"name": name} for name in names]}}} if names else {}


def secret_copies(settings: PlatformSettings) -> Iterator[Step]:
    """For the namespaces in which these settings ask for a certificate."""
    certificates, monitoring = settings.section("certificates"), settings.monitoring
    if not pod_fields(settings):
        return
    homes = {
        request.namespace: f"certificates-namespace-{request.namespace}" for request in certificates.issue.values()
    }
    if monitoring and monitoring.grafana.host is not None:
        homes[monitoring.namespace or charts.PROMETHEUS_STACK.namespace] = "monitoring-namespace"
    for namespace in sorted(homes.keys() - {namespace_of(certificates)}):
        yield from secret_copy(settings.images, _RELEASE, namespace, after=(homes[namespace],))
