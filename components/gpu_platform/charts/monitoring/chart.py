"""The charts of kube-prometheus-stack, and of its CRDs."""

from gpu_platform.core.chart import Chart, DeadKey, Fields, Images, Pods, Role, joined_name, on_while_off
from gpu_platform.core.impact import EXTRA_OBJECTS, RENAMES, destroys, harmless, restarts, turned_off, unknown
from gpu_platform.core.values import dig

SELECTED_KINDS = ("serviceMonitor", "podMonitor", "rule", "probe", "scrapeConfig")
_REPOSITORY = "https://prometheus-community.github.io/helm-charts"
_ROLE = Role("Prometheus", "services", app="prometheus|(kube-prometheus-stack-)?prometheus-operator")


def _image_name(fields: Fields, values: Fields) -> str:
    return joined_name({**fields, "registry": dig(values, "global.imageRegistry") or fields.get("registry")}, values)


def _empty_selector(kind: str) -> DeadKey:
    path = f"prometheus.prometheusSpec.{kind}Selector"
    return DeadKey(
        path,
        "an empty selector selects by the release's label, not everything.",
        f"Remove `{kind}SelectorNilUsesHelmValues: true`.",
        when=lambda value, values: value == {} and dig(values, f"{path}NilUsesHelmValues") is True,
    )


PROMETHEUS_CRDS = Chart(
    name="prometheus-operator-crds",
    repository=_REPOSITORY,
    version="31.0.1",
    namespace="monitoring",
    step="prometheus-crds",
    section="monitoring.crds",
    crd_group="monitoring.coreos.com",
    keep_theirs="monitoring.crds.enabled: false",
    impact=(
        unknown("crds.*.enabled", "If Helm deletes a CRD, every team's objects of that kind go too.", turned_off),
        harmless("(version) crds", "The CRDs are updated in place, and no pod changes."),
    ),
)

PROMETHEUS_STACK = Chart(
    name="kube-prometheus-stack",
    repository=_REPOSITORY,
    version="88.5.3",
    release="kube-prom",
    namespace="monitoring",
    step="prometheus",
    section="monitoring",
    lowest_kubernetes=25,
    images=Images(
        pull_secrets="global.imagePullSecrets",
        registry_key="global.imageRegistry",
        name=_image_name,
        implied={f"{name}.image": {"tag": "v{app}"} for name in ("kube-state-metrics", "prometheus-node-exporter")},
        untraceable=("crds.upgradeJob.enabled",),
    ),
    pods=Pods("prometheus-operator$|^prometheus$", "prometheus-operator", _ROLE),
    impact=(
        RENAMES,
        EXTRA_OBJECTS,
        destroys(
            "prometheus.enabled alertmanager.enabled grafana.enabled", "This part of monitoring is deleted.", turned_off
        ),
        unknown(
            "prometheus.prometheusSpec.storageSpec alertmanager.alertmanagerSpec.storage grafana.persistence",
            "The pod may come back on another volume, without the data that it has now.",
        ),
        harmless(
            "defaultRules additionalPrometheusRulesMap alertmanager.config grafana.ingress",
            "This is picked up without a restart.",
        ),
        harmless("grafana.dashboards", "Only Grafana restarts, to load the dashboard."),
        restarts("*", "Monitoring pods may restart, and those with no volume lose their data; GPU pods carry on."),
    ),
    dead_keys=(
        *map(_empty_selector, SELECTED_KINDS),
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
            when=on_while_off("crds.enabled", True),
        ),
        DeadKey(
            "prometheusOperator.admissionWebhooks.enabled",
            "without the webhooks nothing makes the Secret that the operator mounts for TLS.",
            "Also set `prometheusOperator.tls.enabled: false`, or make that Secret yourself.",
            when=lambda value, values: value is False and dig(values, "prometheusOperator.tls.enabled") is not False,
        ),
    ),
)
