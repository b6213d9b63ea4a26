"""What the values of each chart disturb. The GPU Operator's table has a module of its own."""

from gpu_platform.commands.impact.changes import Scope
from gpu_platform.commands.impact.rules import operator
from gpu_platform.commands.impact.rules.table import Rule, turned_off
from gpu_platform.core import charts

_NAMES = Rule(
    "nameOverride fullnameOverride namespaceOverride selectorLabelsOverride",
    "unknown",
    "This can rename the chart's objects, and Helm deletes those under the old names.",
)
_EXTRAS = Rule("extraObjects extraManifests", "unknown", "These objects are yours, and no rule knows what they do.")
_SCRAPING = "This changes what Prometheus scrapes."

_DRA = (
    _NAMES,
    Rule(
        "resources.gpus gpuResourcesEnabledOverride",
        "evicts",
        "GPUs get another allocator, which knows nothing of the pods that hold them, so those must be recreated.",
        scope=Scope(),
    ),
    Rule("resources.computeDomains", "unknown", "Jobs that span nodes in a compute domain lose it.", turned_off),
    Rule(
        "kubeletPlugin.nodeSelector kubeletPlugin.affinity",
        "restarts",
        "The kubelet plugin restarts, and on a node that it no longer selects no new claim can be prepared.",
    ),
    Rule(
        "(version) kubeletPlugin controller webhook resources image imagePullSecrets featureGates logVerbosity "
        "nvidiaDriverRoot nvidiaCDIHookPath resourceApiVersion serviceAccount",
        "restarts",
        "The DRA driver restarts; running pods keep their claims, and new ones wait for it.",
    ),
)

_MOKKA = (_NAMES, Rule("*", "restarts", "Mokka restarts and stages its mock GPUs again; no pod is evicted."))

_INGRESS = (
    _NAMES,
    _EXTRAS,
    Rule(
        "service.type service.spec.type service.enabled controller.service.type controller.service.enabled",
        "destroys",
        "A load balancer that the Service had is released, and its address with it.",
        lambda edit: edit.old in (None, "LoadBalancer", True) and edit.new not in (None, "LoadBalancer", True),
    ),
    Rule(
        "ingressClass.name controller.ingressClass controller.ingressClassResource.name",
        "unknown",
        "Ingresses that name the old class are no longer served.",
    ),
    Rule("metrics.prometheus.serviceMonitor controller.metrics.serviceMonitor", "harmless", _SCRAPING),
    Rule("*", "restarts", "The ingress controller reloads or restarts, which can cut long streams; GPU pods carry on."),
)

_CERT_MANAGER = (
    _NAMES,
    _EXTRAS,
    Rule("crds installCRDs", "unknown", "If Helm deletes the CRDs, every certificate goes with them.", turned_off),
    Rule("prometheus.servicemonitor prometheus.podmonitor", "harmless", _SCRAPING),
    Rule("*", "restarts", "cert-manager restarts; certificates that it has issued stay valid."),
)

_PROMETHEUS_CRDS = (
    Rule("crds.*.enabled", "unknown", "If Helm deletes a CRD, every team's objects of that kind go too.", turned_off),
    Rule("(version) crds", "harmless", "The CRDs are updated in place, and no pod changes."),
)

_PROMETHEUS = (
    _NAMES,
    _EXTRAS,
    Rule(
        "prometheus.enabled alertmanager.enabled grafana.enabled",
        "destroys",
        "This part of monitoring is deleted.",
        turned_off,
    ),
    Rule(
        "prometheus.prometheusSpec.storageSpec alertmanager.alertmanagerSpec.storage grafana.persistence",
        "unknown",
        "The pod may come back on another volume, without the data that it has now.",
    ),
    Rule(
        "defaultRules additionalPrometheusRulesMap alertmanager.config grafana.ingress",
        "harmless",
        "This is picked up without a restart.",
    ),
    Rule("grafana.dashboards", "harmless", "Only Grafana restarts, to load the dashboard."),
    Rule("*", "restarts", "Monitoring pods may restart, and those with no volume lose their data; GPU pods carry on."),
)

_GREENTHREAD = (
    Rule("serviceMonitor", "harmless", _SCRAPING),
    Rule(
        "licence.token controller.huggingFaceToken global.imagePullSecrets",
        "restarts",
        "GreenThread's own pods may restart to take the new credential.",
    ),
    Rule("*", "unknown", "GreenThread does not document what this does to running models."),
)

_LILAC = (
    Rule("(version) apiKey image resources disconnectTimeout", "restarts", "Lilac's operator restarts."),
    Rule("*", "unknown", "Lilac does not document what this does to its inference pods."),
)

RULES = {
    charts.GPU_OPERATOR.name: operator.RULES,
    charts.DRA_DRIVER.name: _DRA,
    charts.MOKKA.name: _MOKKA,
    charts.TRAEFIK.name: _INGRESS,
    charts.INGRESS_NGINX.name: _INGRESS,
    charts.CERT_MANAGER.name: _CERT_MANAGER,
    charts.PROMETHEUS_CRDS.name: _PROMETHEUS_CRDS,
    charts.PROMETHEUS_STACK.name: _PROMETHEUS,
    charts.GREENTHREAD.name: _GREENTHREAD,
    charts.LILAC.name: _LILAC,
}
