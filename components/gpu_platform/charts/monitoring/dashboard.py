"""The GPU fleet dashboard. It uses only Grafana's built-in panels, so it needs no internet."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from gpu_platform.charts.monitoring.settings import WithMonitoring
from gpu_platform.charts.monitoring.usage import usage_rows
from gpu_platform.core.steps import Manifest, Patch, Step, manifest

_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_GRID_WIDTH = 24
_LEGEND = "{{node}} GPU {{gpu}}"


class _Panel(NamedTuple):
    title: str
    expr: str
    unit: str = "short"
    legend: str = _LEGEND


def _gpus(field: str, *, rate: bool = False, by: str = "gpu") -> str:
    """One series for each GPU of the chosen nodes."""
    series = f'DCGM_FI_{field}{{node=~"$node"}}'
    return f"max by (node, {by}) ({f'rate({series}[$__rate_interval])' if rate else series})"


def _memory(field: str) -> str:
    """Unlike heat and power, memory is reported for each MIG instance."""
    return f"sum by (node, gpu) ({_gpus(field, by='gpu, GPU_I_ID')})"


_BUSY = f"{_gpus('DEV_GPU_UTIL')} or 100 * avg by (node, gpu) ({_gpus('PROF_GR_ENGINE_ACTIVE', by='gpu, GPU_I_ID')})"
_USED, _FREE = _memory("DEV_FB_USED"), _memory("DEV_FB_FREE")
_HEAT, _POWER = _gpus("DEV_GPU_TEMP"), _gpus("DEV_POWER_USAGE")
_ALERTS = 'ALERTS{alertname=~"Gpu.*", alertstate="firing"}'
_MODELS = _gpus("DEV_GPU_TEMP", by="gpu, modelName, DCGM_FI_DRIVER_VERSION")

_TOTALS = (
    _Panel("GPU nodes", f"count(count by (node) ({_HEAT})) or vector(0)"),
    _Panel("GPUs", f"count({_HEAT}) or vector(0)"),
    _Panel("Mean utilisation", f"avg({_BUSY})", "percent"),
    _Panel("Memory in use", f"sum({_USED}) / sum({_USED} + {_FREE})", "percentunit"),
    _Panel("Total power", f"sum({_POWER})", "watt"),
    _Panel("Alerts firing", f"count({_ALERTS}) or vector(0)"),
)
_TABLES = (
    _Panel("GPUs by node", f"count by (node, modelName, DCGM_FI_DRIVER_VERSION) ({_MODELS})"),
    _Panel("Alerts", f"count by (alertname, severity, node, gpu) ({_ALERTS})"),
)
_LOAD = (
    _Panel("Utilisation", _BUSY, "percent"),
    _Panel("Memory", f"{_USED} / ({_USED} + {_FREE})", "percentunit"),
    _Panel("Tensor core activity", _gpus("PROF_PIPE_TENSOR_ACTIVE"), "percentunit"),
)
_THERMALS = (
    _Panel("Temperature", _HEAT, "celsius"),
    _Panel("Power", _POWER, "watt"),
    _Panel("Time slowed by heat", _gpus("DEV_THERMAL_VIOLATION", rate=True) + " / 1e9", "percentunit"),
)
_ERRORS = (
    _Panel("Latest XID code", _gpus("DEV_XID_ERRORS"), "none"),
    _Panel("Corrected memory errors", _gpus("DEV_ECC_SBE_VOL_TOTAL")),
    _Panel("Uncorrected memory errors", _gpus("DEV_ECC_DBE_VOL_TOTAL")),
    _Panel("PCIe replays a second", _gpus("DEV_PCIE_REPLAY_COUNTER", rate=True)),
)
_TABLE_COLUMNS = {
    "excludeByName": {"Time": True},
    "renameByName": {"Value": "count", "modelName": "model", "DCGM_FI_DRIVER_VERSION": "driver"},
}


def _panels(settings: WithMonitoring) -> Iterator[dict[str, Any]]:
    top, usage = 0, [[_Panel(*panel) for panel in row] for row in usage_rows(settings)]
    rows = [
        ("stat", 4, _TOTALS),
        ("table", 7, _TABLES),
        *(("timeseries", 8, row) for row in (*usage, _LOAD, _THERMALS, _ERRORS)),
    ]
    for kind, height, panels in rows:
        width = _GRID_WIDTH // len(panels)
        for column, panel in enumerate(panels):
            query = {"refId": "A", "expr": panel.expr, "legendFormat": panel.legend, "instant": kind != "timeseries"}
            yield {
                "type": kind,
                "title": panel.title,
                "datasource": _SOURCE,
                "gridPos": {"x": column * width, "y": top, "w": width, "h": height},
                "fieldConfig": {"defaults": {"unit": panel.unit}, "overrides": []},
                "options": {"colorMode": "none"} if kind == "stat" else {},
                "targets": [query | {"format": "table" if kind == "table" else "time_series"}],
                "transformations": [{"id": "organize", "options": _TABLE_COLUMNS}] if kind == "table" else [],
            }
        top += height


def steps(settings: WithMonitoring, namespace: str, labels: Mapping[str, str]) -> Iterator[Step]:
    """The dashboard, in a ConfigMap that Grafana's sidecar loads."""
    nodes = {"name": "node", "label": "Node", "type": "query", "datasource": _SOURCE, "refresh": 2, "sort": 1}
    choice = {"multi": True, "includeAll": True, "allValue": ".*", "current": {"text": "All", "value": "$__all"}}
    variables = [
        {"name": "datasource", "label": "Data source", "type": "datasource", "query": "prometheus"},
        {**nodes, **choice, "query": "label_values(DCGM_FI_DEV_GPU_TEMP, node)"},
    ]
    board = {
        "uid": "gpu-fleet",
        "title": "GPU fleet",
        "tags": ["gpu"],
        "schemaVersion": 39,
        "refresh": "1m",
        "time": {"from": "now-3h", "to": "now"},
        "templating": {"list": variables},
        "panels": [{"id": number, **panel} for number, panel in enumerate(_panels(settings), start=1)],
    }
    labels, data = {"grafana_dashboard": "1", **labels}, {"gpu-fleet.json": json.dumps(board, indent=1)}
    body = manifest("v1", "ConfigMap", "gpu-dashboard", namespace, labels=labels, data=data)
    # The provider would replace the ConfigMap to change it, and a new version of this library must replace nothing.
    yield Manifest("gpu-dashboard", body, after=("monitoring-namespace",), first_only=("data",))
    content = manifest("v1", "ConfigMap", "gpu-dashboard", namespace, data=data)
    yield Patch("gpu-dashboard-content", content, after=("gpu-dashboard",))
