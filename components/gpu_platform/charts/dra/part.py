"""NVIDIA's DRA driver."""

from collections.abc import Iterator
from typing import Any

from gpu_platform.charts.gpu_operator import common
from gpu_platform.charts.gpu_operator.pools.offer import GPU_CLASS
from gpu_platform.core import charts
from gpu_platform.core.findings import Finding, error
from gpu_platform.core.parts import Part
from gpu_platform.core.release import release
from gpu_platform.core.steps import Step
from gpu_platform.core.values import Values, dig
from gpu_platform.plan.settings import PlatformSettings


def plugin_label(settings: PlatformSettings) -> str:
    """The node label that places the kubelet plugin. Driver and MIG changes pause it, which evicts the plugin."""
    if settings.dra.node_label != "operator":
        return common.GUIDE_DRA_LABEL
    # The operator sets the device plugin's label on every GPU node even when that plugin is off.
    return f"nvidia.com/gpu.deploy.{'client' if common.operator_is_at_least(settings, 26, 7) else 'device-plugin'}"


def _is_renamed_chart(settings: PlatformSettings) -> bool:
    """Upstream renamed the chart and restarted its versions at 0.4.0."""
    return charts.version_numbers(settings.dra.version or "")[:1] == (0,)


def _values(settings: PlatformSettings) -> Values:
    values = Values()
    values.set("resources.gpus.enabled", True, by="allocation")
    values.set("gpuResourcesEnabledOverride", True, by="allocation")
    root_setting = "driver.root" if settings.driver.mode == "preinstalled" else "driver.mode"
    values.set("nvidiaDriverRoot", common.driver_root(settings), by=root_setting)
    values.set("kubeletPlugin.nodeSelector", {plugin_label(settings): "true"}, by="dra.nodeLabel")
    tolerations = common.tolerations(settings, common.GPU_TOLERATION)
    values.set("kubeletPlugin.tolerations", tolerations, by=common.tolerations_setting(settings))
    if settings.driver.mode == "mock":
        values.set("resources.computeDomains.enabled", False, by="driver.mode")
    else:
        values.set("resources.computeDomains.enabled", settings.dra.compute_domains, by="dra.computeDomains")
    if dig(values.tree, "resources.computeDomains.enabled", True):
        _controller(values)
    if _is_renamed_chart(settings):
        values.set("nameOverride", charts.DRA_DRIVER.name)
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


def _steps(settings: PlatformSettings) -> Iterator[Step]:
    after = ("dra-namespace", "dra-quota", "operator")
    dra = release("dra", charts.DRA_DRIVER, _values(settings), settings, "dra", after=after, protect=settings.protect)
    yield from common.home("dra", dra.namespace, settings)
    yield dra
    yield from common.gpu_gate(settings, "dra", "operator")


def _check(settings: PlatformSettings) -> Iterator[Finding]:
    dra = settings.dra
    if dra.namespace == "default":
        yield error("setting-conflict", "dra.namespace", "the chart refuses `default`.", "Remove it, or name another.")
    if dra.compute_domains and settings.driver.mode == "mock":
        yield error("setting-conflict", "dra.computeDomains", "Mokka cannot play them.", "Remove it.", "driver.mode")
    if _is_renamed_chart(settings) and not dra.chart:
        cause = "from 0.4.0 the chart is called `dra-driver-nvidia-gpu`, and there is no way back to 25.12.0."
        yield error("setting-conflict", "dra.version", cause, "Set `dra.chart` to its reference.", "dra.chart")


def _outputs(settings: PlatformSettings) -> dict[str, Any]:
    labels = {} if settings.dra.node_label == "operator" else {"gpuNodeLabels": {common.GUIDE_DRA_LABEL: "true"}}
    return {"deviceClass": GPU_CLASS, **labels}


PART = Part("dra", lambda settings: settings.allocation == "dra", {"allocation": "dra"}, _steps, _check, _outputs)
