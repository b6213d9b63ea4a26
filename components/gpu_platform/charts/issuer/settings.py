"""The issuer has no key of its own. It reads `certificates`, and `ingress` for HTTP-01."""

from gpu_platform.charts.cert_manager.settings import WithCertificates
from gpu_platform.charts.ingress.settings import WithIngress


class WithIssuer(WithCertificates, WithIngress):
    @property
    def tls_namespaces(self) -> dict[str, str]:
        """Where other parts ask for a certificate, each with the step that makes that namespace."""
        return {}
