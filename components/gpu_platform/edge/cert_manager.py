"""cert-manager."""

from collections.abc import Iterator

from gpu_platform.edge.settings import CertificatesSettings
from gpu_platform.helm import charts
from gpu_platform.helm.release import release
from gpu_platform.helm.values import Values
from gpu_platform.monitoring import scraping
from gpu_platform.parts import Part
from gpu_platform.settings import PlatformSettings
from gpu_platform.steps import Namespace, Step


def namespace_of(certificates: CertificatesSettings) -> str:
    """Where cert-manager runs, and so where a ClusterIssuer's Secrets must be."""
    return certificates.namespace or charts.CERT_MANAGER.namespace


def _steps(settings: PlatformSettings) -> Iterator[Step]:
    certificates: CertificatesSettings = settings.section("certificates")
    values = Values()
    values.set("crds.enabled", True)  # The chart keeps them on uninstall, and every team's certificates with them.
    scraping.service_monitor(values, settings, "prometheus.servicemonitor", "labels")
    route53 = certificates.dns01 and certificates.dns01.route53
    if route53 and route53.service_account_role is not None:
        role = {"eks.amazonaws.com/role-arn": route53.service_account_role}
        values.set("serviceAccount.annotations", role, by="certificates.dns01.route53.serviceAccountRole")
    yield Namespace("cert-manager-namespace", namespace_of(certificates))
    after = ("cert-manager-namespace", *scraping.crds(settings))
    yield release("cert-manager", charts.CERT_MANAGER, values, settings, "certificates", after=after)


PART = Part(
    "cert-manager",
    lambda settings: bool(settings.certificates and not settings.certificates.existing),
    {"certificates": {}},
    _steps,
)
