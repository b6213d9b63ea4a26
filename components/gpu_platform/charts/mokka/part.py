"""Mokka: mock GPUs for clusters that have none."""

from collections.abc import Iterator

from gpu_platform.charts.gpu_operator import common
from gpu_platform.charts.mokka.chart import MOKKA
from gpu_platform.charts.mokka.settings import WithMokka
from gpu_platform.core.findings import Finding, error
from gpu_platform.core.parts import Part, Releases
from gpu_platform.core.release import release
from gpu_platform.core.steps import Namespace, Step
from gpu_platform.core.values import Values


def _gpus_in(profile: str) -> int:
    return 4 if profile == "t4" else 8


def _steps(settings: WithMokka) -> Iterator[Step]:
    mokka = settings.mokka
    values = Values()
    # Both are always set, as the chart's defaults differ between builds of one version.
    values.link("gpu.profile", mokka.profile, to="mokka.profile")
    values.link("gpu.count", mokka.count or _gpus_in(mokka.profile), to="mokka.count")
    values.link("nodeSelector", mokka.node_selector, to="mokka.nodeSelector")
    # The chart tolerates every taint, which makes GPU nodes of nodes where the operands never run.
    tolerations = common.tolerations(settings, common.GPU_TOLERATION)
    values.set("tolerations", tolerations, by=common.tolerations_setting(settings))
    mock = release(MOKKA, values, mokka, after=("mokka-namespace",), protect=settings.protect)
    yield Namespace("mokka-namespace", mock.namespace, privileged=True)
    yield mock


def _check(settings: WithMokka, _: Releases) -> Iterator[Finding]:
    mokka, most = settings.mokka, _gpus_in(settings.mokka.profile)
    if mokka.count and mokka.count > most:
        cause = f"the {mokka.profile} profile has {most} GPUs, and Mokka would quietly stop there."
        yield error("setting-conflict", "mokka.count", cause, f"Use {most} or fewer, or add nodes.", "mokka.profile")


PART = Part(
    name="mokka",
    settings=WithMokka,
    charts=(MOKKA,),
    wanted=lambda settings: settings.driver.mode == "mock",
    implies={"driver": {"mode": "mock"}},
    steps=_steps,
    step_ids="mokka mokka-namespace",
    check=_check,
    check_off=lambda settings: common.unused_section("mokka", settings.mokka, "driver.mode", "mock"),
    preflight_kinds=common.GPU_KINDS,
)
