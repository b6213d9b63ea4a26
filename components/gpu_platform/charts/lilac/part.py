"""Lilac's operator and its GPU pools."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gpu_platform.charts.gpu_operator.common import GPUS_READY
from gpu_platform.charts.gpu_operator.workloads import PRODUCT_LABEL, short_product_name, spec_clashes
from gpu_platform.charts.lilac.settings import LilacPool, WithLilac
from gpu_platform.core.chart import Chart, Fields, Images, Pods, Role
from gpu_platform.core.findings import Finding, conflict, error
from gpu_platform.core.impact import METADATA, evicts, harmless, restarts, turned_off, unknown
from gpu_platform.core.leaves import Generated
from gpu_platform.core.parts import Objects, Part, Reading, Releases, release
from gpu_platform.core.settings import present
from gpu_platform.core.steps import Manifest, Namespace, Step, manifest, secret
from gpu_platform.core.validation import required
from gpu_platform.core.values import Values, key_path, merge

_API = "gpu.getlilac.com/v1alpha1"
_ROLE = Role("Lilac's operator", "services", ".*lilac-gpu-operator.*", image=".*lilac-gpu-operator", kinds=("GPUPool",))

LILAC = Chart(
    name="lilac-gpu-operator",
    repository="oci://public.ecr.aws/lilac",
    version="0.3.5",
    namespace="lilac-system",
    step="lilac",
    component="Lilac",
    lowest_kubernetes=28,
    images=Images(documented=False),
    pods=Pods("lilac-gpu-operator$", "lilac-gpu-operator", _ROLE),
    impact=(
        restarts("(version) apiKey image resources disconnectTimeout", "Lilac's operator restarts."),
        unknown("*", "Lilac does not document what this does to its inference pods."),
    ),
)

_POOL_IMPACT = (
    METADATA,
    evicts("spec.workloads.inference", "Lilac stops its own inference pods in this pool.", turned_off),
    harmless("spec.preemption spec.hfTokenSecretRef", "This applies to later pods and evictions."),
    unknown("spec", "Lilac may stop its own inference pods to fit the pool; your pods carry on."),
)


def _pool_fields(pool: LilacPool) -> dict[str, Any]:
    fields = pool.as_fields("hugging_face_token", "spec")
    if pool.schedule:
        fields["schedule"].setdefault("mode", "scheduled" if pool.schedule.windows else "always")
    return fields


def _steps(settings: WithLilac) -> Iterator[Step]:
    lilac = present(settings.lilac)
    values, given = Values(), lilac.as_fields()
    for key in ("apiKey", "clusterName", "controlPlaneUrl", "disconnectTimeout", "resources"):
        values.link(key, given.get(key), to=f"lilac.{key}")
    values.link("image.tag", lilac.image_tag, to="lilac.imageTag")
    chart = LILAC if lilac.registry == "ecr" else replace(LILAC, repository="oci://docker.io/getlilac")
    operator = release(chart, values, lilac, after=("lilac-namespace", *GPUS_READY))
    yield Namespace("lilac-namespace", operator.namespace)
    yield operator
    for name, pool in lilac.pools.items():
        spec, token = _pool_fields(pool), f"lilac-token-{name}"
        if pool.hugging_face_token:
            body = secret(operator.namespace, {"token": pool.hugging_face_token})
            yield Manifest(token, body, after=("lilac-namespace",))
            spec["hfTokenSecretRef"] = {"name": Generated(token), "key": "token"}
        body = manifest(_API, "GPUPool", name, operator.namespace, spec=merge(spec, pool.spec))
        yield Manifest(f"lilac-pool-{name}", body, after=("lilac", token))


def _check(settings: WithLilac, _: Releases) -> Iterator[Finding]:
    lilac = present(settings.lilac)
    if not lilac.api_key:
        yield required("lilac.apiKey", "It is the supplier key from Lilac's dashboard.", secret=True)
    if lilac.cluster_name is None:
        yield required("lilac.clusterName", "It names the cluster in Lilac's dashboard.")
    if settings.allocations == {"dra"}:
        cause = "Lilac names no DRA support, and would find no GPUs without the device plugin."
        where = (
            "on a pool of its own, as GreenThread needs DRA"
            if settings.greenthread
            else "for the cluster or for a pool"
        )
        yield conflict("lilac", cause, f"Set `allocation: device-plugin`, {where}.", "allocation")
    for name, pool in lilac.pools.items():
        location = ["lilac", "pools", name]
        yield from short_product_name(key_path([*location, "nodeSelector"]), pool.node_selector.get(PRODUCT_LABEL))
        yield from spec_clashes(location, _pool_fields(pool), pool.spec)
        if pool.hugging_face_token and "hfTokenSecretRef" in pool.spec:
            key = key_path([*location, "spec", "hfTokenSecretRef"])
            yield error("values-clash", key, "`huggingFaceToken` makes a Secret for this already.", "Keep one.")


def _read_pool(name: str, spec: Fields) -> Reading:
    return f"lilac-pool-{name}", ("lilac", "pools", name), {"nodeSelector": spec.get("nodeSelector")}


PART = Part(
    name="lilac",
    settings=WithLilac,
    charts=(LILAC,),
    wanted=lambda settings: bool(settings.lilac),
    implies={"lilac": {}},
    steps=_steps,
    step_ids="lilac lilac-namespace lilac-token-* lilac-pool-*",
    check=_check,
    adopt_objects=Objects("GPUPool", "lilac", _read_pool),
    object_impact={"GPUPool": _POOL_IMPACT},
)
