"""The ingress controller, tuned for long streams and large bodies."""

from collections.abc import Iterator
from typing import Any

from gpu_platform.charts.ingress.chart import INGRESS_NGINX, TRAEFIK
from gpu_platform.charts.ingress.settings import IngressSettings, WithIngress
from gpu_platform.core.fields import seconds
from gpu_platform.core.findings import Finding, error, warning
from gpu_platform.core.leaves import derive, without_unset
from gpu_platform.core.parts import Live, Part, Releases, release
from gpu_platform.core.settings import present
from gpu_platform.core.steps import Namespace, Step
from gpu_platform.core.validation import required
from gpu_platform.core.values import Values

_STOP_MARGIN = 30
"""Seconds that a pod gets beyond its streams, to leave the load balancer and to exit."""


def _service(values: Values, settings: WithIngress, type_path: str, annotations_path: str) -> None:
    ingress = present(settings.ingress)
    reachable = "LoadBalancer" if settings.traits.load_balancer else "NodePort"
    usual = "ClusterIP" if ingress.host_ports else reachable
    values.link(type_path, ingress.service_type or usual, to="ingress.serviceType", pin=bool(ingress.service_type))
    annotations = {key: derive(_literal, text) for key, text in ingress.annotations.items()}
    values.link(annotations_path, annotations, to="ingress.annotations")


def _literal(text: str) -> str:
    """Both charts run annotations as templates."""
    return text.replace("{{", "{{`{{`}}")


def _traefik(settings: WithIngress, ingress: IngressSettings) -> Values:
    values, drain = Values(), seconds(ingress.drain_timeout)
    values.set("ingressClass.name", ingress.ingress_class, by="ingress.className")
    values.link("ingressClass.isDefaultClass", ingress.default_class, to="ingress.defaultClass")
    _service(values, settings, "service.spec.type", "service.annotations")
    values.link("deployment.replicas", ingress.replicas, to="ingress.replicas")
    values.set("deployment.terminationGracePeriodSeconds", drain + _STOP_MARGIN)
    for port, host_port in {"web": 80, "websecure": 443}.items():
        transport = f"ports.{port}.transport"
        values.set(f"{transport}.respondingTimeouts.readTimeout", f"{seconds(ingress.request_timeout)}s")
        values.set(f"{transport}.lifeCycle.graceTimeOut", f"{drain}s")
        wanted = host_port if ingress.host_ports else None
        values.link(f"ports.{port}.hostPort", wanted, to="ingress.hostPorts", read=bool)
    if ingress.host_ports:
        values.set("updateStrategy.rollingUpdate", {"maxUnavailable": 1, "maxSurge": 0})  # The old pod holds the ports.
    if settings.scraping:
        settings.add_service_monitor(values, "metrics.prometheus.serviceMonitor")
        values.set("metrics.prometheus.disableAPICheck", True)
    return values


def _nginx(settings: WithIngress, ingress: IngressSettings) -> Values:
    values, drain, request = Values(), seconds(ingress.drain_timeout), str(seconds(ingress.request_timeout))
    values.set("controller.ingressClassResource.name", ingress.ingress_class, by="ingress.className")
    values.set("controller.ingressClass", ingress.ingress_class, by="ingress.className")
    values.link("controller.ingressClassResource.default", ingress.default_class, to="ingress.defaultClass")
    _service(values, settings, "controller.service.type", "controller.service.annotations")
    values.link("controller.replicaCount", ingress.replicas, to="ingress.replicas")
    values.set("controller.terminationGracePeriodSeconds", drain + _STOP_MARGIN)
    config = {"proxy-read-timeout": request, "proxy-send-timeout": request, "worker-shutdown-timeout": f"{drain}s"}
    values.set("controller.config", {**config, "proxy-body-size": "1g"})
    values.link("controller.hostPort.enabled", ingress.host_ports or None, to="ingress.hostPorts")
    if ingress.host_ports:
        values.set("controller.updateStrategy.rollingUpdate", {"maxUnavailable": 1, "maxSurge": 0})
    if settings.scraping:
        values.set("controller.metrics.enabled", True)
        settings.add_service_monitor(values, "controller.metrics.serviceMonitor")
    return values


def _steps(settings: WithIngress) -> Iterator[Step]:
    ingress = present(settings.ingress)
    if ingress.controller == "existing":
        return
    chart, values = (TRAEFIK, _traefik) if ingress.controller == "traefik" else (INGRESS_NGINX, _nginx)
    after = ("ingress-namespace", *settings.monitor_crds)
    controller = release(chart, values(settings, ingress), ingress, after=after)
    yield Namespace("ingress-namespace", controller.namespace, privileged=ingress.host_ports)
    yield controller


def _check(settings: WithIngress, _: Releases) -> Iterator[Finding]:
    ingress = present(settings.ingress)
    key = "ingress.controller"
    if ingress.controller == "existing":
        if not ingress.class_name:
            yield required("ingress.className", "It names the class to use; `kubectl get ingressclass` lists them.")
        yield from ingress.unused_when_existing("ingress", ingress.model_fields_set - {"controller", "class_name"})
        return
    if ingress.controller == "nginx":
        cause = "ingress-nginx was retired in March 2026, and gets no security fixes."
        yield warning("ingress-nginx-retired", key, cause, "Move to `traefik`, or to a controller you already run.")
        if not seconds(ingress.request_timeout):
            cause = "to nginx, 0 is no time at all."
            yield error("setting-invalid", "ingress.requestTimeout", cause, "Write a long time, like `24h`.", key)
    if switch := settings.traits.bundled_ingress:
        cause = f"{settings.distribution} ships an ingress controller, whose class or ports may clash with this one's."
        fix = f"Use `controller: existing` with its `className`, or turn it off with {switch} and waive this code."
        yield warning("ingress-bundled", key, cause, fix, "distribution")


def _adopt(live: Live) -> dict[str, Any]:
    """The release's controller, or else the class that something else serves."""
    if own := live.releases.get("ingress"):
        controller = "traefik" if own.chart == TRAEFIK.name else "nginx"
        name = None if own.ingress_class == controller else own.ingress_class
        return {"ingress": without_unset(controller=controller, className=name)}
    usable = [name for name, is_default in live.ingress_classes.items() if is_default] or list(live.ingress_classes)
    return {"ingress": {"controller": "existing", "className": usable[0]}} if len(usable) == 1 else {}


PART = Part(
    name="ingress",
    settings=WithIngress,
    charts=(TRAEFIK, INGRESS_NGINX),
    wanted=lambda settings: bool(settings.ingress),
    implies={"ingress": {}},
    steps=_steps,
    step_ids="ingress ingress-namespace",
    check=_check,
    outputs=lambda settings, _: {"ingressClass": present(settings.ingress).ingress_class},
    preflight_kinds=("IngressClass",),
    adopt=_adopt,
)
