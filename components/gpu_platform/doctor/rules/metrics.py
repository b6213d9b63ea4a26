"""Whether a Prometheus is set up to scrape the DCGM exporter."""

import re

from gpu_platform.charts.gpu_operator.versions import Feature
from gpu_platform.cluster.objects import Item, Object, at, condition, explanation, namespace_of, title
from gpu_platform.core.labels import selects
from gpu_platform.doctor.hits import Cause, Hits, warning
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case, PlannedCase

_NO_KIND = re.compile(r"find ServiceMonitor CRD|no matches for kind .{1,2}ServiceMonitor")

NO_CRD = Cause(
    "monitor-crd-missing",
    "operands",
    "the DCGM exporter's ServiceMonitor is on, but the ServiceMonitor CRD is not installed, "
    "so ClusterPolicy stays notReady.",
    "Add the `monitoring` section, which installs the CRDs first, or remove `dcgmExporter.serviceMonitor` "
    "from `operator.values`.",
    "install prometheus-operator-crds first, or set `dcgmExporter.serviceMonitor.enabled=false`.",
)
NO_MONITOR = warning(
    "metrics-not-scraped",
    "services",
    "the DCGM exporter runs, but no ServiceMonitor points Prometheus at it, so there are no GPU metrics.",
    "Add `monitoring: {{existing: true}}`.",
    "`dcgmExporter.serviceMonitor.enabled=true`.",
)
IGNORED = warning(
    "monitor-not-selected",
    "services",
    "no Prometheus selects this ServiceMonitor, so there are no GPU metrics.",
    "Put the labels that Prometheus asks for in `monitoring.labels`, or widen its selectors.",
    "`dcgmExporter.serviceMonitor.additionalLabels`, or on kube-prometheus-stack "
    "`prometheus.prometheusSpec.serviceMonitorSelectorNilUsesHelmValues=false`.",
)


def _wants_monitor(case: Case) -> bool:
    return case.setup.has(roles.EXPORTER) and bool(case.setup.get("dcgmExporter.serviceMonitor.enabled"))


def planned_monitor_crd(case: PlannedCase) -> Hits:
    settings = case.plan.settings
    will_lack_crd = case.serves("ServiceMonitor") is False and not settings.monitoring
    if _wants_monitor(case) and will_lack_crd and not settings.operator_version.has(Feature.OPTIONAL_MONITOR_CRD):
        yield NO_CRD.hit(["ClusterPolicy"])


def monitor_crd(case: Case) -> Hits:
    served = case.serves("ServiceMonitor")
    if served or at(case.policy, "status", "state") == "ready":
        return
    logs = (case.log(pod.main) or "" for pod in case.pods.get(roles.OPERATOR, ()))
    logged = [line[:300] for log in logs for line in log.splitlines() if _NO_KIND.search(line)]
    said = explanation(condition(case.policy or {}, "Error"))
    # From v26.7 the operator skips the monitor, so nothing else may be holding that state back.
    nodes_fine = all(report.stage == "layout" for report in case.stuck)
    exporter_held_up = "state-dcgm-exporter" in said or (served is False and not said)
    inferred = _wants_monitor(case) and exporter_held_up and nodes_fine and at(case.policy, "status", "state")
    if logged or _NO_KIND.search(said) or inferred:
        yield NO_CRD.hit(["ClusterPolicy"], said, *logged[-1:])


def scraping(case: Case) -> Hits:
    snapshot = case.snapshot
    exporters = case.workloads.get(roles.EXPORTER) or case.pods.get(roles.EXPORTER)
    servers = snapshot.objects("Prometheus")
    if not exporters or not (servers or (case.running.has(roles.PROMETHEUS) and snapshot.objects("ServiceMonitor"))):
        return
    if any(at(server, "spec", "additionalScrapeConfigs") for server in servers):
        return  # They are in a Secret, and NVIDIA's guide scrapes the exporter that way.
    if any("dcgm" in str(monitor.get("spec")) for monitor in snapshot.objects("PodMonitor")):
        return
    monitors = [monitor for monitor in map(Item, snapshot.objects("ServiceMonitor")) if _finds_exporter(case, monitor)]
    if not monitors:
        switched_off = case.policy and not case.running.get("dcgmExporter.serviceMonitor.enabled")
        if snapshot.knows("ServiceMonitor") or (switched_off and "ServiceMonitor" not in snapshot.unseen):
            yield NO_MONITOR.hit([title(exporters[0].raw)])
        return
    refusals = [_refusal(case, server, monitor) for server in servers for monitor in monitors]
    if refusals and all(refusals):
        yield IGNORED.hit((title(monitor.raw) for monitor in monitors), *map(str, refusals))


def _finds_exporter(case: Case, monitor: Item) -> bool:
    spec = monitor.raw.get("spec") or {}
    services = [item for item in map(Item, case.snapshot.objects("Service")) if "dcgm-exporter" in item.name]
    if not services or spec.get("endpoints") is None:
        return "dcgm" in f"{monitor.name} {spec.get('selector')}"
    namespaces = at(spec, "namespaceSelector", "matchNames") or [monitor.namespace]
    ports = {endpoint.get("port") for endpoint in spec["endpoints"]}
    return any(
        selects(spec.get("selector"), service.labels)
        and (at(spec, "namespaceSelector", "any") or service.namespace in namespaces)
        and (None in ports or any(port.get("name") in ports for port in at(service.raw, "spec", "ports") or ()))
        for service in services
    )


def _refusal(case: Case, server: Object, monitor: Item) -> str | None:
    """Why a Prometheus ignores a monitor. An absent selector matches nothing, or only its own namespace."""
    by_label = at(server, "spec", "serviceMonitorSelector")
    by_namespace = at(server, "spec", "serviceMonitorNamespaceSelector")
    if by_label is None or not selects(by_label, monitor.labels):
        return f"{title(server)} has serviceMonitorSelector {by_label}; the monitor has labels {monitor.labels}"
    own = monitor.namespace
    if by_namespace is None:
        return None if own == namespace_of(server) else f"{title(server)} has no serviceMonitorNamespaceSelector"
    namespace = case.named("Namespace", own)
    if namespace.raw and not selects(by_namespace, namespace.labels | {"kubernetes.io/metadata.name": own}):
        return f"{title(server)} has serviceMonitorNamespaceSelector {by_namespace}, which leaves out {own}"
    return None
