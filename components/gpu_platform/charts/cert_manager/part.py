"""cert-manager."""

from collections.abc import Iterator

from gpu_platform.charts.cert_manager.chart import CERT_MANAGER
from gpu_platform.charts.cert_manager.settings import CertificatesSettings, WithCertificates
from gpu_platform.core import scraping
from gpu_platform.core.parts import Part
from gpu_platform.core.release import release
from gpu_platform.core.settings import present
from gpu_platform.core.steps import Namespace, Step
from gpu_platform.core.values import Values


def namespace_of(certificates: CertificatesSettings) -> str:
    """Where cert-manager runs, and so where a ClusterIssuer's Secrets must be."""
    return certificates.namespace or CERT_MANAGER.namespace


def _steps(settings: WithCertificates) -> Iterator[Step]:
    certificates = present(settings.certificates)
    values = Values()
    values.set("crds.enabled", True)  # The chart keeps them on uninstall, and every team's certificates with them.
    scraping.service_monitor(values, settings, "prometheus.servicemonitor", "labels")
    route53 = certificates.dns01 and certificates.dns01.route53
    if route53 and route53.service_account_role is not None:
        role = {"eks.amazonaws.com/role-arn": route53.service_account_role}
        values.set("serviceAccount.annotations", role, by="certificates.dns01.route53.serviceAccountRole")
    yield Namespace("cert-manager-namespace", namespace_of(certificates))
    after = ("cert-manager-namespace", *scraping.crds_step(settings))
    yield release(CERT_MANAGER, values, certificates, after=after)


PART = Part(
    name="cert-manager",
    settings=WithCertificates,
    charts=(CERT_MANAGER,),
    wanted=lambda settings: bool(settings.certificates and not settings.certificates.existing),
    implies={"certificates": {}},
    steps=_steps,
    step_ids="cert-manager cert-manager-namespace",
    preflight_kinds=("Deployment", "CustomResourceDefinition"),
)
