"""GreenThread: the engine, its Models, and the LiquidCompute and AI Console layers."""

from collections.abc import Iterator
from typing import Any

from gpu_platform.charts.gpu_operator.common import GPUS_READY
from gpu_platform.charts.greenthread.settings import GreenThreadSettings, LayerSettings, ServedModel
from gpu_platform.core import charts, scraping
from gpu_platform.core.fields import seconds
from gpu_platform.core.findings import Finding, error, warning
from gpu_platform.core.hold_back import is_held_back
from gpu_platform.core.leaves import Generated, Secret
from gpu_platform.core.parts import Part
from gpu_platform.core.registry import pull_secret
from gpu_platform.core.release import release
from gpu_platform.core.steps import Licensed, Manifest, Namespace, Step, manifest
from gpu_platform.core.validation import key_path, required
from gpu_platform.core.values import Values, merge
from gpu_platform.core.workloads import short_product_name, spec_clashes
from gpu_platform.plan.settings import PlatformSettings

MODEL_API = "greenthread.ai/v1alpha1"
_REGISTRY_USER = "licence"
_PULL_SECRET = "greenthread-registry"
_LAYERS = {"liquidCompute": ("liquidcompute", "class"), "aiConsole": ("ai-console", "className")}
"""By key, in install order: our name for the release and its namespace, and the likely key of its ingress class."""


def _pull_secret(own: GreenThreadSettings, namespace: str, name: Generated | None = None) -> dict[str, Any]:
    return pull_secret(charts.GREENTHREAD_REGISTRY, _REGISTRY_USER, _token(own), namespace, name)


def _owns_pull_secret(own: GreenThreadSettings) -> bool:
    """An adopted engine keeps the pull Secret that it has."""
    return not is_held_back(("global", "imagePullSecrets"), own.hold_back)


def _token(own: GreenThreadSettings) -> Secret:
    return Secret(own.licence_token)


def _login(own: GreenThreadSettings, chart: str | None) -> tuple[str, Secret] | None:
    """The licence goes to the vendor's registry, and to no other."""
    is_vendors = chart is None or chart.startswith(f"oci://{charts.GREENTHREAD_REGISTRY}/")
    return (_REGISTRY_USER, _token(own)) if is_vendors else None


def _steps(settings: PlatformSettings) -> Iterator[Step]:
    own: GreenThreadSettings = settings.section("greenthread")
    values = Values()
    values.set("licence.token", own.licence_token, by="greenthread.licenceToken")
    values.set("controller.huggingFaceToken", own.hugging_face_token, by="greenthread.huggingFaceToken")
    values.set("global.imagePullSecrets", [{"name": Generated(_PULL_SECRET)}])
    values.set("serviceMonitor.enabled", True if settings.monitoring else None)
    after = ("greenthread-namespace", _PULL_SECRET, *GPUS_READY, *scraping.crds(settings))
    login = _login(own, own.chart)
    engine = release("greenthread", charts.GREENTHREAD, values, settings, "greenthread", after=after, login=login)
    # The agent is a kubelet plugin, and needs the host's paths.
    yield Namespace("greenthread-namespace", engine.namespace, privileged=True)
    if _owns_pull_secret(own):
        yield Manifest(_PULL_SECRET, _pull_secret(own, engine.namespace), after=("greenthread-namespace",))
    yield engine
    yield Licensed("licensed", engine.namespace, timeout=seconds(own.licence_timeout), after=("greenthread",))
    yield from _models(own, engine.namespace)
    yield from _layers(settings, own)


def _model_fields(model: ServedModel) -> dict[str, Any]:
    return model.as_fields("namespace", "spec")


def _models(own: GreenThreadSettings, home: str) -> Iterator[Step]:
    for namespace in sorted({model.namespace or home for model in own.models.values()} - {home}):
        # A Model's sidecar image is private too, and its pod can only use a Secret in its own namespace.
        yield Namespace(f"models-namespace-{namespace}", namespace)
        if _owns_pull_secret(own):
            copy = _pull_secret(own, namespace, Generated(_PULL_SECRET))
            yield Manifest(f"{_PULL_SECRET}-{namespace}", copy, after=(f"models-namespace-{namespace}",))
    for name, model in own.models.items():
        namespace = model.namespace or home
        body = manifest(MODEL_API, "Model", name, namespace, spec=merge(_model_fields(model), model.spec))
        yield Manifest(f"model-{name}", body, after=("licensed", f"{_PULL_SECRET}-{namespace}"))


def _layers(settings: PlatformSettings, own: GreenThreadSettings) -> Iterator[Step]:
    after: tuple[str, ...] = ("licensed", "ingress", "issuer-ready")
    for key, (id, class_key) in _LAYERS.items():
        layer: LayerSettings | None = settings.section(f"greenthread.{key}")
        if layer is None or layer.chart is None:
            continue
        values = Values()
        ingress_class = settings.ingress and settings.ingress.ingress_class
        values.set(f"ingress.{layer.ingress_class_key or class_key}", ingress_class, by="ingress.className")
        chart, login = charts.Chart(id, "", None, id, id), _login(own, layer.chart)
        step = release(
            id, chart, values, settings, f"greenthread.{key}", after=(*after, f"{id}-namespace"), login=login
        )
        yield Namespace(f"{id}-namespace", step.namespace)
        yield step
        after = (id,)


def _check(settings: PlatformSettings) -> Iterator[Finding]:
    own: GreenThreadSettings = settings.section("greenthread")
    if not own.licence_token:
        yield required("greenthread.licenceToken", "It is the licence, and the login to the registry.", secret=True)
    if settings.allocation != "dra" and not settings.lilac:
        cause = "GreenThread shares GPUs through DRA, and cannot run beside the device plugin."
        yield error("setting-conflict", "greenthread", cause, "Set `allocation: dra`.", "allocation")
    if not own.version:
        yield _unpinned("greenthread")
    if settings.monitoring and settings.monitoring.labels:
        cause = "GreenThread documents no way to label its ServiceMonitors, so your Prometheus may not select them."
        fix = "Have it select the monitors in GreenThread's namespace, then waive this code."
        yield warning("greenthread-monitor-labels", "monitoring.labels", cause, fix)
    for name, model in own.models.items():
        location = ["greenthread", "models", name]
        yield from short_product_name(key_path([*location, "product"]), model.product)
        yield from spec_clashes(location, _model_fields(model), model.spec)
    yield from _check_layers(settings, own)


def _unpinned(section: str) -> Finding:
    cause = "no version is pinned, so any `up` may install a newer chart."
    fix = "Ask the vendor for one, or after the first `up` set the one that `helm list --all-namespaces` shows."
    return warning("chart-unpinned", f"{section}.version", cause, fix)


def _check_layers(settings: PlatformSettings, own: GreenThreadSettings) -> Iterator[Finding]:
    if own.ai_console and not own.liquid_compute:
        key = "greenthread.liquidCompute"
        yield error("setting-conflict", "greenthread.aiConsole", "it runs on LiquidCompute.", f"Add `{key}`.", key)
    for key in (f"greenthread.{layer}" for layer in _LAYERS):
        if (layer := settings.section(key)) is None:
            continue
        if not layer.chart:
            yield required(f"{key}.chart", "The vendor gives each customer its reference.")
        if not layer.version:
            yield _unpinned(key)
        for needed in ("ingress", "certificates"):
            if settings.section(needed) is None:
                yield error("setting-conflict", key, f"it needs `{needed}`.", f"Add the `{needed}` section.", needed)


PART = Part(
    "greenthread", lambda settings: bool(settings.greenthread), {"greenthread": {}, "allocation": "dra"}, _steps, _check
)
