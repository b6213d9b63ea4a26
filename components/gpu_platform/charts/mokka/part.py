"""Mokka: mock GPUs for clusters that have none."""

from collections.abc import Iterator

from gpu_platform.charts.gpu_operator import common
from gpu_platform.core import charts
from gpu_platform.core.findings import Finding, error
from gpu_platform.core.parts import Part
from gpu_platform.core.release import release
from gpu_platform.core.steps import Namespace, Step
from gpu_platform.core.values import Values
from gpu_platform.plan.settings import PlatformSettings


def _gpus_in(profile: str) -> int:
    return 4 if profile == "t4" else 8


def _steps(settings: PlatformSettings) -> Iterator[Step]:
    mokka = settings.mokka
    values = Values()
    # Both are always set, as the chart's defaults differ between builds of one version.
    values.set("gpu.profile", mokka.profile, by="mokka.profile")
    values.set("gpu.count", mokka.count or _gpus_in(mokka.profile), by="mokka.count")
    values.set("nodeSelector", mokka.node_selector, by="mokka.nodeSelector")
    # The chart tolerates every taint, which makes GPU nodes of nodes where the operands never run.
    tolerations = common.tolerations(settings, common.GPU_TOLERATION)
    values.set("tolerations", tolerations, by=common.tolerations_setting(settings))
    mock = release(
        "mokka", charts.MOKKA, values, settings, "mokka", after=("mokka-namespace",), protect=settings.protect
    )
    yield Namespace("mokka-namespace", mock.namespace, privileged=True)
    yield mock


def _check(settings: PlatformSettings) -> Iterator[Finding]:
    mokka, most = settings.mokka, _gpus_in(settings.mokka.profile)
    if mokka.count and mokka.count > most:
        cause = f"the {mokka.profile} profile has {most} GPUs, and Mokka would quietly stop there."
        yield error("setting-conflict", "mokka.count", cause, f"Use {most} or fewer, or add nodes.", "mokka.profile")


PART = Part("mokka", lambda settings: settings.driver.mode == "mock", {"driver": {"mode": "mock"}}, _steps, _check)
