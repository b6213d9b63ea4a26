"""The GPU Operator."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gpu_platform.charts.gpu_operator import common, driver_network
from gpu_platform.charts.gpu_operator.checks import check_operator
from gpu_platform.charts.gpu_operator.pools import configs
from gpu_platform.charts.gpu_operator.pools.offer import offers
from gpu_platform.charts.gpu_operator.pools.raw_sharing import resource_name
from gpu_platform.charts.gpu_operator.values import operator_values
from gpu_platform.core import charts, scraping
from gpu_platform.core.findings import Finding
from gpu_platform.core.parts import Part
from gpu_platform.core.release import release
from gpu_platform.core.steps import Release, Step
from gpu_platform.core.values import dig
from gpu_platform.plan.settings import PlatformSettings


def operator_release(settings: PlatformSettings) -> Release:
    step = release(
        "operator",
        replace(charts.GPU_OPERATOR, version=common.operator_version(settings)),
        operator_values(settings),
        settings,
        "operator",
        after=("operator-namespace", "operator-quota", "mokka", *driver_network.STEPS, *scraping.crds(settings)),
        protect=settings.protect,
    )
    return replace(step, upgrades_own_crds=True, description=configs.assignment(settings))


def _steps(settings: PlatformSettings) -> Iterator[Step]:
    yield from common.home("operator", common.operator_namespace(settings), settings)
    yield from driver_network.objects(settings)
    yield operator_release(settings)
    yield from configs.node_labels(settings)
    yield from scraping.operator_monitor(settings, common.operator_namespace(settings))
    if settings.allocation == "device-plugin":
        yield from common.gpu_gate(settings, "operator")


def _check(settings: PlatformSettings) -> Iterator[Finding]:
    return check_operator(settings, operator_release(settings).values)


def _outputs(settings: PlatformSettings) -> dict[str, Any]:
    outputs: dict[str, Any] = {"allocation": settings.allocation}
    if settings.allocation == "device-plugin":
        outputs["resourceName"] = resource_name(operator_release(settings).values)
    if settings.pools:
        outputs["pools"] = {name: offer.as_output() for name, offer in offers(settings).items()}
    if settings.driver.mode == "container":
        default = charts.OPERATOR_DRIVERS.get(common.operator_version(settings))
        outputs["driverVersion"] = dig(operator_release(settings).values, "driver.version", default)
    return outputs


PART = Part("operator", lambda _: True, {}, _steps, _check, _outputs)
