"""cert-manager."""

from collections.abc import Iterator

from gpu_platform.charts.cert_manager.settings import CertificatesSettings, WithCertificates
from gpu_platform.core.chart import POD_HASH, Chart, DeadKey, Images, Pods, Role, on_while_on
from gpu_platform.core.impact import CHANGES_SCRAPING, EXTRA_OBJECTS, RENAMES, harmless, restarts, turned_off, unknown
from gpu_platform.core.parts import Part, release
from gpu_platform.core.settings import present
from gpu_platform.core.steps import Namespace, Step
from gpu_platform.core.values import Values

_ROLE = Role(
    "cert-manager",
    "services",
    name=f"cert-manager(-webhook|-cainjector)?{POD_HASH}",
    app="cert-manager",
    container="cert-manager-(controller|webhook|cainjector)",
    kinds=("ClusterIssuer", "IngressClass"),
)

CERT_MANAGER = Chart(
    name="cert-manager",
    repository="https://charts.jetstack.io",
    version="v1.21.1",
    step="cert-manager",
    section="certificates",
    component="CertManager",
    only_one=True,
    crd_group="cert-manager.io",
    keep_theirs="certificates.existing: true",
    images=Images(
        pull_secrets="global.imagePullSecrets",
        implied={"*": {"repository": "quay.io/jetstack/{name}"}},
        untraceable=("imageRegistry", "imageNamespace"),
    ),
    pods=Pods("cert-manager(-controller|-webhook|-cainjector)?$", "cert-manager-[a-z]+", _ROLE),
    impact=(
        RENAMES,
        EXTRA_OBJECTS,
        unknown("crds installCRDs", "If Helm deletes the CRDs, every certificate goes with them.", turned_off),
        harmless("prometheus.servicemonitor prometheus.podmonitor", CHANGES_SCRAPING),
        restarts("*", "cert-manager restarts; certificates that it has issued stay valid."),
    ),
    dead_keys=(
        DeadKey(
            "installCRDs",
            "the chart refuses this beside `crds.enabled`, which is on.",
            when=on_while_on("crds.enabled", False),
            severity="error",
        ),
        DeadKey(
            "prometheus.podmonitor.enabled",
            "the chart refuses a PodMonitor beside its ServiceMonitor.",
            "Remove it, or set `prometheus.servicemonitor.enabled: false`.",
            when=on_while_on("prometheus.servicemonitor.enabled", False),
            severity="error",
        ),
    ),
)


def namespace_of(certificates: CertificatesSettings) -> str:
    """Where cert-manager runs, and so where a ClusterIssuer's Secrets must be."""
    return certificates.namespace or CERT_MANAGER.namespace


def _steps(settings: WithCertificates) -> Iterator[Step]:
    certificates = present(settings.certificates)
    values = Values()
    values.set("crds.enabled", True)  # The chart keeps them on uninstall, and every team's certificates with them.
    settings.add_service_monitor(values, "prometheus.servicemonitor", "labels")
    route53 = certificates.dns01 and certificates.dns01.route53
    if route53 and route53.service_account_role is not None:
        role = {"eks.amazonaws.com/role-arn": route53.service_account_role}
        values.set("serviceAccount.annotations", role, by="certificates.dns01.route53.serviceAccountRole")
    yield Namespace("cert-manager-namespace", namespace_of(certificates))
    after = ("cert-manager-namespace", *settings.monitor_crds)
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
