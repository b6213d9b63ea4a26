"""The GPU Operator."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gpu_platform.charts.gpu_operator import common, driver_network
from gpu_platform.charts.gpu_operator.chart import GPU_OPERATOR
from gpu_platform.charts.gpu_operator.checks import check_operator
from gpu_platform.charts.gpu_operator.description import describe
from gpu_platform.charts.gpu_operator.driver_objects import with_driver_objects
from gpu_platform.charts.gpu_operator.metrics import exporter_access, operator_monitor
from gpu_platform.charts.gpu_operator.pools import configs
from gpu_platform.charts.gpu_operator.pools.offer import offers, resource_name, unpooled
from gpu_platform.charts.gpu_operator.settings import WithGpuOperator
from gpu_platform.charts.gpu_operator.values import operator_values
from gpu_platform.core.impact import CHANGES_SCRAPING, harmless
from gpu_platform.core.parts import Declared, Live, Part, Releases, release
from gpu_platform.core.steps import Release, Step
from gpu_platform.core.values import dig


def operator_release(settings: WithGpuOperator) -> Release:
    chart = replace(GPU_OPERATOR, version=settings.operator_version.text)
    after = (
        "operator-namespace",
        "operator-quota",
        "mokka",
        "nodes-prepared",
        "exporter-binding",
        *driver_network.STEPS,
        *settings.monitor_crds,
    )
    step = release(chart, operator_values(settings), settings.operator, after=after)
    return replace(step, protect=settings.protect, upgrades_own_crds=True, description=describe(settings))


def _steps(settings: WithGpuOperator) -> Iterator[Step]:
    operator = operator_release(settings)
    yield from common.namespace_steps("operator", operator.namespace, settings)
    yield from driver_network.objects(settings)
    yield from exporter_access(settings, operator.namespace)
    yield from common.preparation(settings)
    yield operator
    yield from configs.node_labels(settings)
    yield from operator_monitor(settings, operator.namespace)
    if "dra" not in settings.allocations:
        yield from common.gpu_gate(settings, "operator", "dra")


def _outputs(settings: WithGpuOperator, releases: Releases) -> dict[str, Any]:
    values = releases["operator"].values
    outputs: dict[str, Any] = {"allocation": settings.allocation}
    if settings.allocations != {"dra"}:
        outputs["resourceName"] = resource_name(values)
    if settings.pools:
        outputs["pools"] = {name: offer.as_output() for name, offer in offers(settings).items()}
        if labels := unpooled(settings).labels:
            outputs["unpooledLabels"] = labels
    if settings.driver.mode == "container":
        defaults = settings.operator_version.defaults
        outputs["driverVersion"] = dig(values, "driver.version", defaults and defaults.driver)
    return outputs


def _adopt(live: Live) -> dict[str, Any]:
    if "operator" not in live.releases or "mokka" in live.releases:
        return {}
    installs_driver = dig(live.releases["operator"].values, "driver.enabled")
    return {"driver": {"mode": "container" if installs_driver else "preinstalled"}}


PART = Part(
    name="operator",
    settings=WithGpuOperator,
    charts=(GPU_OPERATOR,),
    wanted=lambda _: True,
    implies={},
    steps=_steps,
    step_ids="operator operator-namespace operator-quota operator-monitor node-* nodes-* gpus-ready "
    "driver-proxy driver-package-sources driver-package-ca exporter-role exporter-binding",
    complete=with_driver_objects,
    check=lambda settings, releases: check_operator(settings, releases["operator"].values),
    outputs=_outputs,
    declares=(
        Declared("allocation", "text", "How pods get GPUs: `device-plugin`, `dra` or `node`."),
        Declared("resourceName", "text", "What pods request, such as `nvidia.com/gpu`. Absent under DRA."),
        Declared("pools", "map", "By pool: its labels, what each GPU offers, and what pods request and select."),
        Declared("unpooledLabels", "texts", "The labels that GPU nodes in no pool need, if any."),
        Declared("driverVersion", "text", "The driver that the operator installs."),
    ),
    preflight_kinds=common.GPU_KINDS,
    object_impact={
        "ResourceQuota": (harmless("*", "A quota only applies to new pods."),),
        "ClusterRole": (harmless("*", CHANGES_SCRAPING),),
        "ClusterRoleBinding": (harmless("*", CHANGES_SCRAPING),),
        "ServiceMonitor": (harmless("*", CHANGES_SCRAPING),),
    },
    adopt=_adopt,
)
