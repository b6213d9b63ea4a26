"""The list of parts. Every other table of charts is derived from it."""

from typing import Any

from gpu_platform.charts.cert_manager import part as cert_manager
from gpu_platform.charts.dra import part as dra
from gpu_platform.charts.fabric import part as fabric
from gpu_platform.charts.gpu_operator import part as operator
from gpu_platform.charts.greenthread import part as greenthread
from gpu_platform.charts.ingress import part as ingress
from gpu_platform.charts.issuer import part as issuer
from gpu_platform.charts.kueue import part as queues
from gpu_platform.charts.lilac import part as lilac
from gpu_platform.charts.mokka import part as mokka
from gpu_platform.charts.monitoring import part as monitoring
from gpu_platform.core.chart import Chart
from gpu_platform.core.parts import Part

PARTS: tuple[Part[Any], ...] = (
    mokka.PART,
    monitoring.PART,
    operator.PART,
    dra.PART,
    fabric.PART,
    queues.PART,
    ingress.PART,
    cert_manager.PART,
    issuer.PART,
    greenthread.PART,
    lilac.PART,
)
"""In the order in which their steps are listed."""

CHARTS = {chart.name: chart for part in PARTS for chart in part.charts}
CHARTS_BY_ANY_NAME = {name: chart for chart in CHARTS.values() for name in (chart.name, *chart.other_names)}
GPU_RELEASES = tuple(chart.step for chart in CHARTS.values() if chart.serves_gpus)
"""The ids of the releases that GPU work cannot go on without."""


def chart_named(name: str) -> Chart:
    return CHARTS_BY_ANY_NAME.get(name) or Chart.unknown(name)
