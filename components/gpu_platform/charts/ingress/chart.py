"""The charts of Traefik and ingress-nginx."""

from functools import partial

from gpu_platform.core.chart import Chart, DeadKey, Fields, Images, Pods, Role, joined_name, on_while_off
from gpu_platform.core.impact import CHANGES_SCRAPING, EXTRA_OBJECTS, RENAMES, destroys, harmless, restarts, unknown
from gpu_platform.core.values import dig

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
    release="traefik",
    namespace="traefik",
    step="ingress",
    section="ingress",
    images=Images(
        pull_secrets="deployment.imagePullSecrets",
        registry_key="image.registry",
        implied={"image": {"registry": "docker.io", "repository": "traefik"}},
        untraceable=("hub.token", "hub.enabled", "hub.hardened"),
    ),
    pods=Pods("traefik$", "traefik", _ROLE),
    impact=_IMPACT,
    dead_keys=(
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
    release="ingress-nginx",
    namespace="ingress-nginx",
    step="ingress",
    section="ingress",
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
