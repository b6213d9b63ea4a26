"""cert-manager's chart."""

from gpu_platform.core.chart import POD_HASH, Chart, DeadKey, Images, Pods, Role, on_while_on
from gpu_platform.core.impact import CHANGES_SCRAPING, EXTRA_OBJECTS, RENAMES, Rule, turned_off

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
    release="cert-manager",
    namespace="cert-manager",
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
        Rule("crds installCRDs", "unknown", "If Helm deletes the CRDs, every certificate goes with them.", turned_off),
        Rule("prometheus.servicemonitor prometheus.podmonitor", "harmless", CHANGES_SCRAPING),
        Rule("*", "restarts", "cert-manager restarts; certificates that it has issued stay valid."),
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
