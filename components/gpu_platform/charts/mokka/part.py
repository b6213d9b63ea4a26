"""Mokka: mock GPUs for clusters that have none."""

from collections.abc import Iterator

from gpu_platform.charts.gpu_operator import common
from gpu_platform.charts.mokka.settings import WithMokka
from gpu_platform.core.chart import Chart, Images, Pods, Role
from gpu_platform.core.findings import Finding, conflict
from gpu_platform.core.impact import RENAMES, restarts
from gpu_platform.core.parts import Part, Releases, release
from gpu_platform.core.steps import Namespace, Step
from gpu_platform.core.values import Values

_ROLE = Role("Mokka", "driver", "nvml-mock.*", image=".*/nvml-mock", tolerations="tolerations")

MOKKA = Chart(
    name="nvml-mock",
    repository="oci://ghcr.io/nvidia/k8s-test-infra/chart",
    version="0.3.0",
    namespace="mokka",
    step="mokka",
    component="Mokka",
    serves_gpus=True,
    lowest_kubernetes=28,
    images=Images(untraceable=("nri.image",)),
    pods=Pods("nvml-mock", "nvml-mock", _ROLE),
    impact=(RENAMES, restarts("*", "Mokka restarts and stages its mock GPUs again; no pod is evicted.")),
)


def _gpus_in(profile: str) -> int:
    return 4 if profile == "t4" else 8


def _steps(settings: WithMokka) -> Iterator[Step]:
    mokka, values = settings.mokka, Values()
    # Both are always set, as the chart's defaults differ between builds of one version.
    values.link("gpu.profile", mokka.profile, to="mokka.profile")
    values.link("gpu.count", mokka.count or _gpus_in(mokka.profile), to="mokka.count")
    values.link("nodeSelector", mokka.node_selector, to="mokka.nodeSelector")
    # The chart tolerates every taint, which makes GPU nodes of nodes where the operands never run.
    common.tolerate(values, "tolerations", settings, common.GPU_TOLERATION)
    mock = release(MOKKA, values, mokka, after=("mokka-namespace",), protect=settings.protect)
    yield Namespace("mokka-namespace", mock.namespace, privileged=True)
    yield mock


def _check(settings: WithMokka, _: Releases) -> Iterator[Finding]:
    mokka, most = settings.mokka, _gpus_in(settings.mokka.profile)
    if mokka.count and mokka.count > most:
        cause = f"the {mokka.profile} profile has {most} GPUs, and Mokka would quietly stop there."
        yield conflict("mokka.count", cause, f"Use {most} or fewer, or add nodes.", "mokka.profile")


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
