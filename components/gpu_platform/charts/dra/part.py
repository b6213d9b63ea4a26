"""NVIDIA's DRA driver."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gpu_platform.charts.dra.settings import GUIDE_DRA_LABEL, DraSettings, WithDra
from gpu_platform.charts.gpu_operator import common
from gpu_platform.charts.gpu_operator.driver_settings import DriverSettings
from gpu_platform.charts.gpu_operator.pool_settings import has_dra_pool
from gpu_platform.charts.gpu_operator.pools.labels import ALLOCATION_LABEL, PLUGIN_SWITCH
from gpu_platform.charts.gpu_operator.pools.offer import GPU_CLASS
from gpu_platform.charts.gpu_operator.versions import Feature
from gpu_platform.core.chart import Chart, DeadKey, Images, Pods, Role, gpu_tolerations, version_numbers
from gpu_platform.core.fields import seconds
from gpu_platform.core.findings import Finding, conflict, warning
from gpu_platform.core.impact import RENAMES, Scope, evicts, restarts, turned_off, unknown
from gpu_platform.core.parts import Declared, Live, Part, Releases, release
from gpu_platform.core.steps import DomainsReady, Step
from gpu_platform.core.values import Values, dig, merge

CHANNEL_CLASS = "compute-domain-default-channel.nvidia.com"
_RENAMED_CHART = "oci://registry.k8s.io/dra-driver-nvidia/charts/dra-driver-nvidia-gpu"
_ROLE = Role(
    "the DRA kubelet plugin",
    "gpus",
    r".*kubelet-plugin(-\w+)?",
    container="gpus",
    family="dra-driver-(gpu|nvidia)|nvidia-dra|nvidia[/-]k8s-dra-driver",
    tolerations="kubeletPlugin.tolerations",
    kinds=("ResourceSlice", "DeviceClass"),
)

DRA_DRIVER = Chart(
    name="nvidia-dra-driver-gpu",
    repository="https://helm.ngc.nvidia.com/nvidia",
    version="25.12.0",
    step="dra",
    other_names=("dra-driver-nvidia-gpu",),
    component="DraDriver",
    serves_gpus=True,
    only_one=True,
    images=Images(pull_secrets="imagePullSecrets", implied={"image": {"tag": "v{app}"}}),
    pods=Pods("nvidia-(gpu-)?dra-driver|dra-driver-nvidia-gpu", "k8s-dra-driver(-gpu)?|dra-driver-nvidia-gpu", _ROLE),
    impact=(
        RENAMES,
        evicts(
            "resources.gpus gpuResourcesEnabledOverride",
            "GPUs get another allocator, which knows nothing of the pods that hold them, so those must be recreated.",
            scope=Scope(),
        ),
        unknown("resources.computeDomains", "Jobs that span nodes in a compute domain lose it.", turned_off),
        restarts(
            "kubeletPlugin.nodeSelector kubeletPlugin.affinity",
            "The kubelet plugin restarts, and on a node that it no longer selects no new claim can be prepared.",
        ),
        restarts(
            "(version) kubeletPlugin controller webhook resources image imagePullSecrets featureGates logVerbosity "
            "nvidiaDriverRoot nvidiaCDIHookPath resourceApiVersion serviceAccount",
            "The DRA driver restarts; running pods keep their claims, and new ones wait for it.",
        ),
    ),
    dead_keys=(
        gpu_tolerations("kubeletPlugin.tolerations"),
        DeadKey("controller.nodeSelector", "the chart has no selector here to clear.", when=lambda raw, _: raw is None),
        DeadKey(
            "controller.affinity",
            "`{}` merges with the affinity that is there, and clears nothing.",
            "Remove it: the controller may already run on any Linux node.",
            when=lambda raw, _: raw == {},
        ),
    ),
)


def _plugin_label(settings: WithDra) -> str:
    """The node label that places the kubelet plugin. Driver and MIG changes pause it, which evicts the plugin."""
    if settings.dra.node_label != "operator":
        return GUIDE_DRA_LABEL
    # The operator sets the device plugin's label on every GPU node even when that plugin is off.
    operand = "client" if settings.operator_version.has(Feature.CLIENT_LABEL) else "device-plugin"
    return f"nvidia.com/gpu.deploy.{operand}"


def _node_label_of(selector: Any) -> str | None:
    return "dra-kubelet-plugin" if dig(selector, (GUIDE_DRA_LABEL,)) else None


def _is_renamed_chart(settings: WithDra) -> bool:
    """Upstream renamed the chart and restarted its versions at 0.4.0."""
    return version_numbers(settings.dra.version or "")[:1] == (0,)


def _drivers(settings: WithDra) -> dict[str, DriverSettings]:
    """Of the nodes that its kubelet plugin runs on, by the key that sets each."""
    groups = dict(zip([*(f"pools.{name}.driver" for name in settings.pools), "driver"], settings.groups, strict=True))
    under_dra = {key: pool for key, pool in groups.items() if settings.allocation_of(pool) == "dra"}
    return {key: settings.driver_of(pool) for key, pool in (under_dra or groups).items()}


def _values(settings: WithDra) -> Values:
    values = Values()
    has_gpus = "dra" in settings.allocations
    values.set("resources.gpus.enabled", has_gpus, by="allocation")
    values.set("gpuResourcesEnabledOverride", has_gpus or None, by="allocation")
    driver, *_ = _drivers(settings).values()
    if driver.mode == "preinstalled":
        values.link("nvidiaDriverRoot", common.driver_root(settings, driver), to="driver.root")
    else:
        values.set("nvidiaDriverRoot", common.driver_root(settings, driver), by="driver.mode")
    selector = {_plugin_label(settings): "true"}
    if has_gpus and len(settings.allocations) > 1:
        # The very label that sends the device plugin away, so that no node has both.
        selector |= {PLUGIN_SWITCH: "false", ALLOCATION_LABEL: "dra"}
    values.link("kubeletPlugin.nodeSelector", selector, to="dra.nodeLabel", read=_node_label_of)
    common.tolerate(values, "kubeletPlugin.tolerations", settings, common.GPU_TOLERATION)
    if settings.driver.mode == "mock":
        values.set("resources.computeDomains.enabled", False, by="driver.mode")
    else:
        values.link("resources.computeDomains.enabled", settings.dra.compute_domains, to="dra.computeDomains")
    if dig(values.tree, "resources.computeDomains.enabled", True):
        _controller(values)
    if _is_renamed_chart(settings):
        values.set("nameOverride", DRA_DRIVER.name)
    return values


def _controller(values: Values) -> None:
    """The chart requires a control-plane node, which managed clusters hide.

    A null would clear that too, but providers before 4.30 drop nulls, so the terms are replaced instead.
    """
    any_linux = {"matchExpressions": [{"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]}]}
    required = "controller.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution"
    values.set(f"{required}.nodeSelectorTerms", [any_linux])
    control_plane = {"key": "node-role.kubernetes.io/control-plane", "operator": "Exists", "effect": "NoSchedule"}
    values.set("controller.tolerations", [{"key": "CriticalAddonsOnly", "operator": "Exists"}, control_plane])


def _steps(settings: WithDra) -> Iterator[Step]:
    after = ("dra-namespace", "dra-quota", "operator")
    dra = release(DRA_DRIVER, _values(settings), settings.dra, after=after, protect=settings.protect)
    yield from common.namespace_steps("dra", dra.namespace, settings)
    yield dra
    if "dra" in settings.allocations:
        yield from common.gpu_gate(settings, "dra", "operator")
    elif settings.readiness.enabled:
        yield DomainsReady("domains-ready", timeout=seconds(settings.readiness.timeout), after=common.GPUS_READY)


def _check(settings: WithDra, _: Releases) -> Iterator[Finding]:
    dra = settings.dra
    if dra.namespace == "default":
        yield conflict("dra.namespace", "the chart refuses `default`.", "Remove it, or name another.")
    if dra.compute_domains and settings.driver.mode == "mock":
        yield conflict("dra.computeDomains", "Mokka cannot play them.", "Remove it.", "driver.mode")
    if dra.compute_domains and "dra" in settings.allocations and len(settings.allocations) > 1:
        cause = "beside pools under DRA, only those pools' nodes get ComputeDomains."
        yield warning("setting-conflict", "dra.computeDomains", cause, "Put the nodes that need them under DRA.")
    if _is_renamed_chart(settings) and not dra.chart:
        cause = "from 0.4.0 the chart is called `dra-driver-nvidia-gpu`, and there is no way back to 25.12.0."
        yield conflict("dra.version", cause, "Set `dra.chart` to its reference.", "dra.chart")
    roots = {key: common.driver_root(settings, driver) for key, driver in _drivers(settings).items()}
    (first, usual), *others = roots.items()
    for key, root in others:
        if root != usual:
            cause = f"the DRA driver looks in one place on all nodes, but this lies in {root} and `{first}` in {usual}."
            by_dra = "Give all nodes under DRA one driver mode, or these the device plugin."
            yield conflict(key, cause, by_dra if "dra" in settings.allocations else "Use one driver mode.", first)
    for name, pool in settings.pools.items():
        if pool.mig and settings.driver.mode != "mock" and settings.allocation_of(pool) == "dra":
            yield from _check_mig(f"pools.{name}.mig", dra)


def _check_mig(key: str, dra: DraSettings) -> Iterator[Finding]:
    if dra.node_label != "operator":
        cause = "the MIG manager would not restart a DRA plugin placed by this label, so it would offer stale devices."
        yield conflict(key, cause, "Remove `dra.nodeLabel`.", "dra.nodeLabel")
    if dig(dra.values, "featureGates.DynamicMIG") is True:
        gate = "dra.values.featureGates.DynamicMIG"
        yield conflict(key, "the DRA driver would also cut these GPUs.", f"Remove `{gate}`.", gate)


def _outputs(settings: WithDra, _: Releases) -> dict[str, Any]:
    labels = {} if settings.dra.node_label == "operator" else {"gpuNodeLabels": {GUIDE_DRA_LABEL: "true"}}
    offered = {"deviceClass": GPU_CLASS} if "dra" in settings.allocations else {"channelClass": CHANNEL_CLASS}
    return offered | labels


def _adopt(live: Live) -> dict[str, Any]:
    if "dra" not in live.releases:
        return {}
    chart, values, _ = live.releases["dra"]
    has_gpus = dig(values, "resources.gpus.enabled") is not False
    found: dict[str, Any] = {"allocation": "dra"} if has_gpus else {"dra": {"computeDomains": True}}
    return dict(merge(found, {} if chart == DRA_DRIVER.name else {"dra": {"chart": _RENAMED_CHART}}))


def _keeps_allocation(data: Mapping[str, Any], linked: Sequence[Mapping[str, Any]]) -> bool:
    """Beside an operator, ComputeDomains alone turn it on, and that operator's allocation stands."""
    return has_dra_pool(data, linked) or (bool(linked) and dig(data, "dra.computeDomains") is True)


PART = Part(
    name="dra",
    settings=WithDra,
    charts=(DRA_DRIVER,),
    wanted=lambda settings: settings.runs_dra_driver,
    implies={"allocation": "dra"},
    keeps_allocation=_keeps_allocation,
    steps=_steps,
    step_ids="dra dra-namespace dra-quota gpus-ready nodes-labelled domains-ready",
    check=_check,
    check_off=lambda settings: common.unused_section("dra", settings.dra, "allocation", "dra"),
    outputs=_outputs,
    declares=(
        Declared("deviceClass", "text", "The DeviceClass that claims for GPUs name."),
        Declared("channelClass", "text", "The DeviceClass of ComputeDomain channels, if the driver serves only those."),
        Declared("gpuNodeLabels", "texts", "The labels that your GPU nodes must carry, if any."),
    ),
    preflight_kinds=common.GPU_KINDS,
    adopt=_adopt,
)
