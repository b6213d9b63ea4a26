"""GreenThread: the engine, its Models, and the LiquidCompute and AI Console layers."""

from collections.abc import Iterator
from typing import Any

from gpu_platform.charts.gpu_operator.common import GPUS_READY
from gpu_platform.charts.gpu_operator.pool_settings import has_dra_pool
from gpu_platform.charts.gpu_operator.workloads import short_product_name, spec_clashes
from gpu_platform.charts.greenthread.settings import GreenThreadSettings, LayerSettings, WithGreenThread
from gpu_platform.core.chart import Chart, DeadKey, Fields, Images, Pods, Role
from gpu_platform.core.fields import seconds
from gpu_platform.core.findings import Finding, conflict, warning
from gpu_platform.core.impact import CHANGES_SCRAPING, METADATA, harmless, restarts, unknown
from gpu_platform.core.leaves import Generated, Secret, without_unset
from gpu_platform.core.parts import Live, Objects, Part, Reading, Releases, release
from gpu_platform.core.registry import pull_secret
from gpu_platform.core.settings import present
from gpu_platform.core.steps import Licensed, Manifest, Namespace, Step, is_held_back, manifest
from gpu_platform.core.validation import required
from gpu_platform.core.values import Values, dig, key_path, merge

_API = "greenthread.ai/v1alpha1"
_REGISTRY = "licence.greenthread.ai"
_REGISTRY_USER = "licence"
_PULL_SECRET = "greenthread-registry"
_LAYERS = {
    "greenthread.liquidCompute": ("liquidcompute", "class"),
    "greenthread.aiConsole": ("ai-console", "className"),
}
"""By key, in install order: our name for the release and its namespace, and the likely key of its ingress class."""
_MODEL_IMPACT = (METADATA, unknown("spec", "GreenThread does not document what this does to a running model."))
_ROLE = Role("GreenThread", "services", name=".*greenthread-(controller|webhook|agent).*")

GREENTHREAD = Chart(
    name="greenthread",
    repository=f"oci://{_REGISTRY}/greenthread/charts",
    version=None,
    namespace="greenthread-system",
    step="greenthread",
    images=Images(pull_secrets="global.imagePullSecrets", documented=False),
    pods=Pods("greenthread-(controller|webhook|agent)$", "greenthread(-ai)?/(controller|webhook|agent)", _ROLE),
    impact=(
        harmless("serviceMonitor", CHANGES_SCRAPING),
        restarts(
            "licence.token controller.huggingFaceToken global.imagePullSecrets",
            "GreenThread's own pods may restart to take the new credential.",
        ),
        unknown("*", "GreenThread does not document what this does to running models."),
    ),
    dead_keys=tuple(
        DeadKey(old, "only GreenThread's earlier charts are known to read this.", f"Use `{new}`.")
        for old, new in {
            "licenceToken": "greenthread.licenceToken",
            "huggingfaceToken": "greenthread.huggingFaceToken",
            "monitoring.enabled": "monitoring",
        }.items()
    ),
)


def _pull_secret(own: GreenThreadSettings, id: str, namespace: str, after: str, name: Any = None) -> Iterator[Step]:
    """An adopted engine keeps the pull Secret that it has."""
    if not is_held_back(("global", "imagePullSecrets"), own.hold_back):
        body = pull_secret(_REGISTRY, _REGISTRY_USER, Secret(own.licence_token), namespace, name)
        yield Manifest(id, body, after=(after,))


def _login(own: GreenThreadSettings, chart: str | None) -> tuple[str, Secret] | None:
    """The licence goes to the vendor's registry, and to no other."""
    is_vendors = chart is None or chart.startswith(f"oci://{_REGISTRY}/")
    return (_REGISTRY_USER, Secret(own.licence_token)) if is_vendors else None


def _steps(settings: WithGreenThread) -> Iterator[Step]:
    own = present(settings.greenthread)
    values = Values()
    values.link("licence.token", own.licence_token, to="greenthread.licenceToken")
    values.link("controller.huggingFaceToken", own.hugging_face_token, to="greenthread.huggingFaceToken")
    values.set("global.imagePullSecrets", [{"name": Generated(_PULL_SECRET)}])
    values.set("serviceMonitor.enabled", True if settings.scraping else None)
    after = ("greenthread-namespace", _PULL_SECRET, *GPUS_READY, *settings.monitor_crds)
    engine = release(GREENTHREAD, values, own, after=after, login=_login(own, own.chart))
    # The agent is a kubelet plugin, and needs the host's paths.
    yield Namespace("greenthread-namespace", engine.namespace, privileged=True)
    yield from _pull_secret(own, _PULL_SECRET, engine.namespace, "greenthread-namespace")
    yield engine
    yield Licensed("licensed", engine.namespace, timeout=seconds(own.licence_timeout), after=("greenthread",))
    yield from _models(own, engine.namespace)
    yield from _layers(settings, own)


def _models(own: GreenThreadSettings, default: str) -> Iterator[Step]:
    for namespace in sorted({model.namespace or default for model in own.models.values()} - {default}):
        # A Model's sidecar image is private too, and its pod can only use a Secret in its own namespace.
        step = Namespace(f"models-namespace-{namespace}", namespace)
        yield step
        yield from _pull_secret(own, f"{_PULL_SECRET}-{namespace}", namespace, step.id, Generated(_PULL_SECRET))
    for name, model in own.models.items():
        namespace = model.namespace or default
        body = manifest(_API, "Model", name, namespace, spec=merge(model.as_fields("namespace", "spec"), model.spec))
        yield Manifest(f"model-{name}", body, after=("licensed", f"{_PULL_SECRET}-{namespace}"))


def _given_layers(own: GreenThreadSettings) -> dict[str, LayerSettings]:
    layers = zip(_LAYERS, (own.liquid_compute, own.ai_console), strict=True)
    return {key: layer for key, layer in layers if layer}


def _layers(settings: WithGreenThread, own: GreenThreadSettings) -> Iterator[Step]:
    after: tuple[str, ...] = ("licensed", "ingress", "issuer-ready")
    for key, layer in _given_layers(own).items():
        id, class_key = _LAYERS[key]
        if layer.chart is None:
            continue
        values = Values()
        ingress_class = settings.ingress and settings.ingress.ingress_class
        values.set(f"ingress.{layer.ingress_class_key or class_key}", ingress_class, by="ingress.className")
        login = _login(own, layer.chart)
        step = release(Chart.unknown(id, key), values, layer, after=(*after, f"{id}-namespace"), login=login)
        yield Namespace(f"{id}-namespace", step.namespace)
        yield step
        after = (id,)


def _check(settings: WithGreenThread, _: Releases) -> Iterator[Finding]:
    own = present(settings.greenthread)
    if not own.licence_token:
        yield required("greenthread.licenceToken", "It is the licence, and the login to the registry.", secret=True)
    if "dra" not in settings.allocations:
        cause = "GreenThread shares GPUs through DRA, and no node offers any that way."
        where = (
            "on a pool of its own, as Lilac needs the device plugin"
            if settings.needs_device_plugin
            else "for the cluster or for a pool"
        )
        yield conflict("greenthread", cause, f"Set `allocation: dra`, {where}.", "allocation")
    if not own.version:
        yield _unpinned("greenthread")
    if settings.scraping and settings.scraping.labels:
        cause = "GreenThread documents no way to label its ServiceMonitors, so your Prometheus may not select them."
        fix = "Have it select the monitors in GreenThread's namespace, then waive this code."
        yield warning("greenthread-monitor-labels", "monitoring.labels", cause, fix)
    for name, model in own.models.items():
        location = ["greenthread", "models", name]
        yield from short_product_name(key_path([*location, "product"]), model.product)
        yield from spec_clashes(location, model.as_fields("namespace", "spec"), model.spec)
    yield from _check_layers(settings, own)


def _unpinned(section: str) -> Finding:
    cause = "no version is pinned, so any `up` may install a newer chart."
    fix = "Ask the vendor for one, or after the first `up` set the one that `helm list --all-namespaces` shows."
    return warning("chart-unpinned", f"{section}.version", cause, fix)


def _check_layers(settings: WithGreenThread, own: GreenThreadSettings) -> Iterator[Finding]:
    if own.ai_console and not own.liquid_compute:
        key = "greenthread.liquidCompute"
        yield conflict("greenthread.aiConsole", "it runs on LiquidCompute.", f"Add `{key}`.", key)
    for key, layer in _given_layers(own).items():
        if not layer.chart:
            yield required(f"{key}.chart", "The vendor gives each customer its reference.")
        if not layer.version:
            yield _unpinned(key)
        for needed, section in {"ingress": settings.ingress, "certificates": settings.certificates}.items():
            if section is None:
                yield conflict(key, f"it needs `{needed}`.", f"Add the `{needed}` section.", needed)


def _adopt(live: Live) -> dict[str, Any]:
    """Earlier charts took the token as `licenceToken`."""
    if not (engine := live.releases.get("greenthread")):
        return {}
    earlier = None if dig(engine.values, "licence.token") else dig(engine.values, "licenceToken")
    return {"greenthread": without_unset(licenceToken=earlier or None)}


def _read_model(name: str, spec: Fields) -> Reading:
    return f"model-{name}", ("greenthread", "models", name), {"modelName": spec.get("modelName")}


PART = Part(
    name="greenthread",
    settings=WithGreenThread,
    charts=(GREENTHREAD,),
    wanted=lambda settings: bool(settings.greenthread),
    implies={"greenthread": {}, "allocation": "dra"},
    keeps_allocation=has_dra_pool,
    steps=_steps,
    step_ids="greenthread greenthread-namespace greenthread-registry greenthread-registry-* licensed model-* "
    "models-namespace-* liquidcompute liquidcompute-namespace ai-console ai-console-namespace",
    check=_check,
    object_impact={"Model": _MODEL_IMPACT},
    adopt=_adopt,
    adopt_objects=Objects("Model", "greenthread", _read_model),
)
