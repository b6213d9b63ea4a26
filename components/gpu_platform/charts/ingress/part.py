"""The ingress controller, tuned for long streams and large bodies."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from gpu_platform.charts.ingress.settings import IngressSettings, WithIngress
from gpu_platform.core.chart import Chart, DeadKey, Fields, Images, Pods, Role, joined_name, on_while_off
from gpu_platform.core.fields import seconds
from gpu_platform.core.findings import Finding, error, warning
from gpu_platform.core.impact import CHANGES_SCRAPING, EXTRA_OBJECTS, RENAMES, destroys, harmless, restarts, unknown
from gpu_platform.core.leaves import derive, without_unset
from gpu_platform.core.parts import Declared, Live, Part, Releases, release
from gpu_platform.core.settings import present
from gpu_platform.core.steps import Namespace, Step
from gpu_platform.core.validation import required
from gpu_platform.core.values import Values, dig

_STOP_MARGIN = 30
"""Seconds that a pod gets beyond its streams, to leave the load balancer and to exit."""
_ROLE = Role("the ingress controller", "services", app="(rke2-)?(traefik|ingress-nginx)")
_moved = partial(DeadKey, since=(41,), severity="error")
_REDIRECT = "the chart no longer reads this path.", "Move it under `ports.web.http.redirections`."
_IMPACT = (
    RENAMES,
    EXTRA_OBJECTS,
    destroys(
        "service.type service.spec.type service.enabled controller.service.type controller.service.enabled",
        "A load balancer that the Service had is released, and its address with it.",
        lambda edit: edit.old in (None, "LoadBalancer", True) and edit.new not in (None, "LoadBalancer", True),
    ),
    unknown(
        "ingressClass.name controller.ingressClass controller.ingressClassResource.name",
        "Ingresses that name the old class are no longer served.",
    ),
    harmless("metrics.prometheus.serviceMonitor controller.metrics.serviceMonitor", CHANGES_SCRAPING),
    restarts("*", "The ingress controller reloads or restarts, which can cut long streams; GPU pods carry on."),
)


def _nginx_image(fields: Fields, values: Fields) -> str:
    host = dig(values, "global.image.registry") or "registry.k8s.io"
    return str(fields.get("repository") or joined_name({"registry": host, **fields}, values))


TRAEFIK = Chart(
    name="traefik",
    repository="https://traefik.github.io/charts",
    version="41.3.0",
    step="ingress",
    lowest_kubernetes=25,
    images=Images(
        pull_secrets="deployment.imagePullSecrets",
        registry_key="image.registry",
        implied={"image": {"registry": "docker.io", "repository": "traefik"}},
        untraceable=("hub.token", "hub.enabled", "hub.hardened"),
    ),
    pods=Pods("traefik$", "traefik", _ROLE),
    impact=_IMPACT,
    dead_keys=(
        DeadKey(
            "controller",
            "this is a key of ingress-nginx, and the controller is Traefik.",
            "Write `controller: nginx` under `gpu-platform:ingress`, or use Traefik's keys.",
            severity="error",
        ),
        _moved(
            "service.type",
            "the chart ignores this, and reads `service.spec.type`.",
            "Set `ingress.serviceType` instead.",
        ),
        _moved("ports.web.redirections", *_REDIRECT),
        _moved("ports.web.redirectTo", *_REDIRECT),
        _moved("logs", "the chart no longer reads this.", "Use `log` and `accessLog`."),
    ),
)

INGRESS_NGINX = Chart(
    name="ingress-nginx",
    repository="https://kubernetes.github.io/ingress-nginx",
    version="4.15.1",
    step="ingress",
    images=Images(
        pull_secrets="imagePullSecrets",
        registry_key="global.image.registry",
        name=_nginx_image,
        untraceable=("controller.image.chroot",),
    ),
    pods=Pods("ingress-nginx$", "ingress-nginx/controller|nginx-ingress-controller", _ROLE),
    impact=_IMPACT,
    dead_keys=(
        DeadKey(
            "controller.metrics.serviceMonitor.enabled",
            "the chart makes no ServiceMonitor while `controller.metrics.enabled` is off.",
            "Turn that on too, or add the `monitoring` section.",
            when=on_while_off("controller.metrics.enabled", False),
        ),
    ),
)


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
    declares=(Declared("ingressClass", "text", "The IngressClass for your Ingresses."),),
    preflight_kinds=("IngressClass",),
    adopt=_adopt,
)
