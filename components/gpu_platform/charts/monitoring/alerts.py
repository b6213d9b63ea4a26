"""The GPU alerts.

Series are reduced to one per GPU first, as the exporter repeats a GPU for each MIG instance, pod and XID code.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from gpu_platform.charts.gpu_operator import metrics, series, xids
from gpu_platform.charts.gpu_operator.part import operator_release
from gpu_platform.charts.monitoring.chart import PROMETHEUS_STACK
from gpu_platform.charts.monitoring.settings import WithMonitoring
from gpu_platform.core.findings import Finding, warning
from gpu_platform.core.steps import MONITORING_API, Manifest, manifest
from gpu_platform.core.values import dig

_UP = 'up{job="nvidia-dcgm-exporter"}'
_GPU = "GPU {{ $labels.gpu }} on {{ $labels.node }}"
_DRAIN = "Run `kubectl drain {{ $labels.node }} --ignore-daemonsets`"
_FATAL_XIDS, _HARMLESS_XIDS = ("|".join(map(str, xids.codes(gravity))) for gravity in ("fatal", "harmless"))
_NODE_GPUS = "node:gpus:count"


@dataclass(frozen=True)
class Alert:
    severity: str
    name: str
    expr: str
    summary: str
    action: str
    lasting: str = "0m"
    records: Mapping[str, str] = field(default_factory=dict)
    """The recording rules that `expr` reads."""

    @property
    def fields(self) -> set[str]:
        return set(re.findall(r"DCGM_\w+", " ".join([self.expr, *self.records.values()])))

    def rules(self) -> Iterator[dict[str, Any]]:
        yield from ({"record": name, "expr": expr} for name, expr in self.records.items())
        yield {
            "alert": self.name,
            "expr": self.expr,
            "for": self.lasting,
            "labels": {"severity": self.severity},
            "annotations": {"summary": self.summary, "description": self.action},
        }


def _per_gpu(query: str, *more: str) -> str:
    return f"max by ({', '.join(['node', 'gpu', 'UUID', *more])}) ({query})"


def _xids(matcher: str) -> str:
    """The gauge holds only the latest code, and a harmless one often follows a fatal one, so look back."""
    return _per_gpu(f"last_over_time(DCGM_FI_DEV_XID_ERRORS{{{matcher}}}[15m])", "err_code")


def _action(gravity: str) -> str:
    """A template that picks NVIDIA's action by the alert's code."""
    known = (action for action in xids.ACTIONS if action.gravity == gravity)
    cases = (f'if match "^({"|".join(map(str, each.codes))})$" $labels.err_code }}}}{each.words}' for each in known)
    return "NVIDIA's action: {{ " + "{{ else ".join(cases) + f"{{{{ else }}}}{xids.UNLISTED.words}{{{{ end }}}}."


_critical, _warning = partial(Alert, "critical"), partial(Alert, "warning")
_OTHER_XIDS = f'err_code!~"0|{_FATAL_XIDS}|{_HARMLESS_XIDS}"'
_EARLIER_XIDS = _per_gpu("last_over_time(DCGM_FI_DEV_XID_ERRORS[1h] offset 1h)", "err_code")
_HEAT = _per_gpu("DCGM_FI_DEV_GPU_TEMP")
_REMAPPED = "DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS"

_HARDWARE = (
    _critical(
        "GpuXidFatal",
        _xids(f'err_code=~"{_FATAL_XIDS}"') + f" and on (node) {_UP}",
        _GPU + " reported XID {{ $labels.err_code }}, and cannot be trusted until it is reset.",
        f"{_DRAIN}, and save the output of `nvidia-bug-report.sh`. {_action('fatal')}",
    ),
    _warning(
        "GpuXidError",
        f"({_xids(_OTHER_XIDS)} > 0 unless {_EARLIER_XIDS}) and on (node) {_UP}",
        _GPU + " reported XID {{ $labels.err_code }}.",
        f"Read `dmesg | grep Xid` on the node. {_action('doubtful')}",
    ),
    _critical(
        "GpuEccUncorrectable",
        _per_gpu("DCGM_FI_DEV_ECC_DBE_VOL_TOTAL") + " > 0",
        f"{_GPU} had a memory error that ECC could not correct.",
        f"{_DRAIN} and reboot, so that the bad memory is taken out of use. Rerun the work that was on this GPU.",
    ),
    _warning(
        "GpuRowsRemapped",
        f"{_per_gpu(_REMAPPED)} > {_per_gpu(f'{_REMAPPED} offset 1h')}",
        f"{_GPU} marked a bad memory row to be swapped for a spare.",
        "The swap needs a reset. If `nvidia-smi -q -d ROW_REMAPPER` shows it pending, drain and reboot the node.",
    ),
    _critical(
        "GpuRowRemapFailed",
        _per_gpu("DCGM_FI_DEV_ROW_REMAP_FAILURE") + " > 0",
        f"{_GPU} has bad memory that it cannot swap for a spare.",
        f"{_DRAIN} and have the GPU replaced. A reset will not help.",
    ),
    _warning(
        "GpuHot",
        f"{_HEAT} > 87",
        _GPU + " is at {{ $value }} °C.",
        "Check the node's fans, airflow and inlet temperature. Move work off it if it does not cool.",
        lasting="10m",
    ),
    _warning(
        "GpuThermalThrottling",
        _per_gpu("rate(DCGM_FI_DEV_THERMAL_VIOLATION[5m])") + " / 1e9 > 0.1",
        _GPU + " is slowed by heat {{ $value | humanizePercentage }} of the time.",
        "Check the node's cooling. If only this GPU is slowed, have its heat sink checked.",
        lasting="10m",
    ),
    _critical(
        "GpuNodeLostGpus",
        # A node that left has no count at all, and one that only took over an old node's name was created anew.
        f"max_over_time({_NODE_GPUS}[1d]) - {_NODE_GPUS} > 0 unless on (node) changes(kube_node_created[1d]) > 0",
        "{{ $labels.node }} has lost {{ $value }} of its GPUs.",
        f"{_DRAIN}, look for XID 79 in `dmesg`, and power-cycle it. If `nvidia-smi -L` is still short, replace it.",
        lasting="10m",
        records={_NODE_GPUS: f"count by (node) ({_HEAT}) or 0 * max by (node) ({_UP} == 1)"},
    ),
)

_EXPORTER = (
    _warning(
        "GpuExporterDown",
        f"max by (node) ({_UP}) == 0",
        "The DCGM exporter on {{ $labels.node }} does not answer, so its GPUs go unwatched.",
        "Run `gpu-platform doctor`, and read the log of that node's nvidia-dcgm-exporter pod.",
        lasting="20m",
    ),
    _warning(
        "GpuExporterMissing",
        f"max(gpu_operator_gpu_nodes_total) > 0 unless on () {_UP}",
        "There are GPU nodes, but Prometheus knows of no DCGM exporter.",
        "Run `gpu-platform doctor`. If the exporter's pods run, check that `monitoring.labels` suit your Prometheus.",
        lasting="30m",
    ),
)

_UPGRADE = _critical(
    "GpuDriverUpgradeFailed",
    "max(gpu_operator_nodes_upgrades_failed) > 0",
    "The driver upgrade failed on {{ $value }} of the GPU nodes, which stay cordoned.",
    "Run `gpu-platform doctor` for the nodes and the cause. Fix it, or set `driver.version` back and run `pulumi up`.",
    lasting="10m",
)


def _idle(prefix: str) -> Alert:
    holder = ("GPU_I_ID", f"{prefix}namespace", f"{prefix}pod")
    named = _per_gpu(f'DCGM_FI_DEV_FB_USED{{{prefix}pod!~"|nvidia-dcgm-exporter-.*"}}', *holder)
    # Where the exporter names no pod, memory in use counts as held.
    held = f"{named} or on ({series.DEVICE}) {_per_gpu('DCGM_FI_DEV_FB_USED', 'GPU_I_ID')} > 1024"
    pod = f"{{{{ with $labels.{prefix}pod }}}} by {{{{ $labels.{prefix}namespace }}}}/{{{{ . }}}}{{{{ end }}}}"
    return Alert(
        "info",
        "GpuAllocatedButIdle",
        f"({held}) and on ({series.DEVICE}) max by ({series.DEVICE}) ({series.busy()}) < 1",
        f"{_GPU} is held{pod}, and has done no work for two hours.",
        "Ask its owner to scale it down, or move such work to a time-sliced or MIG pool.",
        lasting="2h",
    )


def _wanted(values: Mapping[str, Any]) -> tuple[Alert, ...]:
    if not metrics.scraped(values):
        return (_UPGRADE,)
    return (*_HARDWARE, _idle(metrics.label_prefix(values)), *_EXPORTER, _UPGRADE)


def gpu_alerts(settings: WithMonitoring) -> Iterator[Alert]:
    """Those that have the metrics they need."""
    values = operator_release(settings).values
    emitted = metrics.emitted(values)
    yield from (alert for alert in _wanted(values) if alert.fields <= emitted)


def rule_step(settings: WithMonitoring, name: str, alerts: Iterable[Alert]) -> Iterator[Manifest]:
    """A part's alerts as a PrometheusRule, if alerts are on."""
    monitoring = settings.monitoring
    if not (monitoring and monitoring.alerts):
        return
    spec = {"groups": [{"name": "gpu-platform", "rules": [rule for alert in alerts for rule in alert.rules()]}]}
    namespace = monitoring.namespace or PROMETHEUS_STACK.namespace
    body = manifest(MONITORING_API, "PrometheusRule", name, namespace, labels=dict(monitoring.labels), spec=spec)
    # The stack's webhook checks rules, and refuses them while its own release is rolling.
    after = dict.fromkeys(["monitoring-namespace", *settings.monitor_crds, "prometheus"])
    yield Manifest(name, body, after=tuple(after))


def check(settings: WithMonitoring) -> Iterator[Finding]:
    values = operator_release(settings).values
    emitted = metrics.emitted(values)
    if left_out := [alert for alert in _wanted(values) if not alert.fields <= emitted]:
        missing = ", ".join(sorted({name for alert in left_out for name in alert.fields} - emitted))
        names = ", ".join(alert.name for alert in left_out)
        cause = f"these are left out, as the exporter is not known to emit what they read: {names}."
        fix = f"Drop your own counter list, or give it as `dcgmExporter.config.data` with {missing}."
        if not dig(settings.operator.values, "dcgmExporter"):
            fix = "Upgrade the operator to v24.9 or later, whose chart takes a counter list."
        yield warning("gpu-alerts-left-out", "monitoring.alerts", cause, fix, "operator.values.dcgmExporter")
