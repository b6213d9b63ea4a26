"""The ingress controller, tuned for long streams and large bodies."""

from collections.abc import Iterator

from gpu_platform.charts.ingress.settings import IngressSettings
from gpu_platform.core import charts, scraping
from gpu_platform.core.fields import seconds
from gpu_platform.core.findings import Finding, error, warning
from gpu_platform.core.leaves import derive
from gpu_platform.core.parts import Part
from gpu_platform.core.release import release, unused_when_existing
from gpu_platform.core.steps import Namespace, Step
from gpu_platform.core.validation import required
from gpu_platform.core.values import Values
from gpu_platform.plan.settings import PlatformSettings

_STOP_MARGIN = 30
"""Seconds that a pod gets beyond its streams, to leave the load balancer and to exit."""


def _service(values: Values, settings: PlatformSettings, type_path: str, annotations_path: str) -> None:
    ingress: IngressSettings = settings.section("ingress")
    usual = "ClusterIP" if ingress.host_ports else "LoadBalancer" if settings.cluster.load_balancer else "NodePort"
    values.set(type_path, ingress.service_type or usual, by="ingress.serviceType" if ingress.service_type else None)
    annotations = {key: derive(_literal, text) for key, text in ingress.annotations.items()}
    values.set(annotations_path, annotations, by="ingress.annotations")


def _literal(text: str) -> str:
    """Both charts run annotations as templates."""
    return text.replace("{{", "{{`{{`}}")


def _traefik(settings: PlatformSettings, ingress: IngressSettings) -> Values:
    values, drain = Values(), seconds(ingress.drain_timeout)
    values.set("ingressClass.name", ingress.ingress_class, by="ingress.className")
    values.set("ingressClass.isDefaultClass", ingress.default_class, by="ingress.defaultClass")
    _service(values, settings, "service.spec.type", "service.annotations")
    values.set("deployment.replicas", ingress.replicas, by="ingress.replicas")
    values.set("deployment.terminationGracePeriodSeconds", drain + _STOP_MARGIN)
    for port, host_port in {"web": 80, "websecure": 443}.items():
        transport = f"ports.{port}.transport"
        values.set(f"{transport}.respondingTimeouts.readTimeout", f"{seconds(ingress.request_timeout)}s")
        values.set(f"{transport}.lifeCycle.graceTimeOut", f"{drain}s")
        values.set(f"ports.{port}.hostPort", host_port if ingress.host_ports else None, by="ingress.hostPorts")
    if ingress.host_ports:
        values.set("updateStrategy.rollingUpdate", {"maxUnavailable": 1, "maxSurge": 0})  # The old pod holds the ports.
    if settings.monitoring:
        scraping.service_monitor(values, settings, "metrics.prometheus.serviceMonitor")
        values.set("metrics.prometheus.disableAPICheck", True)
    return values


def _nginx(settings: PlatformSettings, ingress: IngressSettings) -> Values:
    values, drain, request = Values(), seconds(ingress.drain_timeout), str(seconds(ingress.request_timeout))
    values.set("controller.ingressClassResource.name", ingress.ingress_class, by="ingress.className")
    values.set("controller.ingressClass", ingress.ingress_class, by="ingress.className")
    values.set("controller.ingressClassResource.default", ingress.default_class, by="ingress.defaultClass")
    _service(values, settings, "controller.service.type", "controller.service.annotations")
    values.set("controller.replicaCount", ingress.replicas, by="ingress.replicas")
    values.set("controller.terminationGracePeriodSeconds", drain + _STOP_MARGIN)
    config = {"proxy-read-timeout": request, "proxy-send-timeout": request, "worker-shutdown-timeout": f"{drain}s"}
    values.set("controller.config", {**config, "proxy-body-size": "1g"})
    if ingress.host_ports:
        values.set("controller.hostPort.enabled", True, by="ingress.hostPorts")
        values.set("controller.updateStrategy.rollingUpdate", {"maxUnavailable": 1, "maxSurge": 0})
    if settings.monitoring:
        values.set("controller.metrics.enabled", True)
        scraping.service_monitor(values, settings, "controller.metrics.serviceMonitor")
    return values


def _steps(settings: PlatformSettings) -> Iterator[Step]:
    ingress: IngressSettings = settings.section("ingress")
    if ingress.controller == "existing":
        return
    chart, values = (charts.TRAEFIK, _traefik) if ingress.controller == "traefik" else (charts.INGRESS_NGINX, _nginx)
    after = ("ingress-namespace", *scraping.crds(settings))
    controller = release("ingress", chart, values(settings, ingress), settings, "ingress", after=after)
    yield Namespace("ingress-namespace", controller.namespace, privileged=ingress.host_ports)
    yield controller


def _check(settings: PlatformSettings) -> Iterator[Finding]:
    ingress: IngressSettings = settings.section("ingress")
    key = "ingress.controller"
    if ingress.controller == "existing":
        if not ingress.class_name:
            yield required("ingress.className", "It names the class to use; `kubectl get ingressclass` lists them.")
        yield from unused_when_existing(
            "ingress", ingress, set(IngressSettings.model_fields) - {"controller", "class_name"}
        )
        return
    if ingress.controller == "nginx":
        cause = "ingress-nginx was retired in March 2026, and gets no security fixes."
        yield warning("ingress-nginx-retired", key, cause, "Move to `traefik`, or to a controller you already run.")
        if not seconds(ingress.request_timeout):
            cause = "to nginx, 0 is no time at all."
            yield error("setting-invalid", "ingress.requestTimeout", cause, "Write a long time, like `24h`.", key)
    if switch := settings.cluster.bundled_ingress:
        cause = f"{settings.distribution} ships an ingress controller, whose class or ports may clash with this one's."
        fix = f"Use `controller: existing` with its `className`, or turn it off with {switch} and waive this code."
        yield warning("ingress-bundled", key, cause, fix, "distribution")


PART = Part(
    "ingress",
    lambda settings: bool(settings.ingress),
    {"ingress": {}},
    _steps,
    _check,
    lambda settings: {"ingressClass": settings.section("ingress").ingress_class},
)
