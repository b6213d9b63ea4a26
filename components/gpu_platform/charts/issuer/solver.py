"""ACME's HTTP-01 solver runs in each certificate's namespace, and needs pull Secrets there."""

from collections.abc import Iterator
from typing import Any

from gpu_platform.charts.cert_manager.part import namespace_of
from gpu_platform.charts.issuer.settings import WithIssuer
from gpu_platform.core.registry import secret_copy, secret_names
from gpu_platform.core.settings import present
from gpu_platform.core.steps import Step

_RELEASE = "cert-manager"


def pod_fields(settings: WithIssuer) -> dict[str, Any]:
    """For the issuer's `http01.ingress`. An existing cert-manager chooses its own solver image."""
    names = [] if present(settings.certificates).existing else secret_names(settings.images, _RELEASE)
    return {"podTemplate": {"spec": {"imagePullSecrets": [{"name": name} for name in names]}}} if names else {}


def secret_copies(settings: WithIssuer) -> Iterator[Step]:
    """For the namespaces in which these settings ask for a certificate."""
    if not pod_fields(settings):
        return
    certificates = present(settings.certificates)
    requested = [request.namespace for request in certificates.issue.values()]
    made_by = {namespace: f"certificates-namespace-{namespace}" for namespace in requested} | settings.tls_namespaces
    for namespace in sorted(made_by.keys() - {namespace_of(certificates)}):
        yield from secret_copy(settings.images, _RELEASE, namespace, after=(made_by[namespace],))
