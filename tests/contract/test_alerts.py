"""The alerts and the dashboard's queries, run by Prometheus's own promtool on made-up series."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from gpu_platform.plan.planner import make_plan

PROMTOOL = shutil.which("promtool") or shutil.which("promtool", path=Path(sys.executable).parent)
pytestmark = pytest.mark.skipif(not PROMTOOL, reason="promtool is not installed")

UP = 'up{job="nvidia-dcgm-exporter", node="n1"}'
ALWAYS = "x300"  # A sample a minute.
RUNNING = {UP: f"1{ALWAYS}"}
HELD = {"exported_namespace": "team", "exported_pod": "notebook"}


def gpu(field, index=0, **labels):
    labels = {"node": "n1", "gpu": index, "UUID": f"GPU-{index}", **labels}
    name = f"DCGM_FI_{field}" if field.startswith("PROF") else f"DCGM_FI_DEV_{field}"
    return name + "{" + ", ".join(f'{key}="{value}"' for key, value in labels.items()) + "}"


def xid(code, samples=f"_x9 {{}}{ALWAYS}"):
    return {gpu("XID_ERRORS", err_code=code): samples.format(code)}


def use(percent, memory, **labels):
    return {gpu("GPU_UTIL", **labels): percent, gpu("FB_USED", **labels): f"{memory}{ALWAYS}"}


def instance(number, activity):
    labels = {"GPU_I_ID": number, **HELD}
    return {gpu("PROF_GR_ENGINE_ACTIVE", **labels): f"{activity}{ALWAYS}", gpu("FB_USED", **labels): f"5{ALWAYS}"}


ONE_GPU_GOES = {**RUNNING, gpu("GPU_TEMP"): f"40{ALWAYS}", gpu("GPU_TEMP", 1): "40x10 stale"}
SEVEN_INSTANCES = {gpu("GPU_TEMP", GPU_I_ID=number): "40x10 stale" for number in range(7)}

# alert, case, minute, series
FIRES = [
    ("GpuXidFatal", "fell off the bus", 12, RUNNING | xid(79)),
    ("GpuXidFatal", "still not reset", 200, RUNNING | xid(79)),
    ("GpuXidFatal", "hidden by a later code", 14, RUNNING | xid(48, "_x9 {} stale") | xid(45, "_x10 {}x9")),
    ("GpuXidError", "a new code", 12, RUNNING | xid(94)),
    ("GpuEccUncorrectable", "a double-bit error", 12, {gpu("ECC_DBE_VOL_TOTAL"): "0x9 1x9"}),
    ("GpuRowsRemapped", "one more row", 80, {gpu("UNCORRECTABLE_REMAPPED_ROWS"): "2x70 3x20"}),
    ("GpuRowRemapFailed", "no spare row", 5, {gpu("ROW_REMAP_FAILURE"): "1x9"}),
    ("GpuHot", "once for all instances", 15, {gpu("GPU_TEMP", GPU_I_ID=number): "91x20" for number in range(7)}),
    ("GpuThermalThrottling", "half of the time", 20, {gpu("THERMAL_VIOLATION"): "0+30000000000x30"}),
    ("GpuNodeLostGpus", "one of two", 30, ONE_GPU_GOES),
    ("GpuNodeLostGpus", "the last one", 30, {**RUNNING, gpu("GPU_TEMP"): "40x10 stale"}),
    ("GpuExporterDown", "no answer", 30, {UP: "1x5 0x30"}),
    ("GpuExporterMissing", "nothing scraped", 40, {"gpu_operator_gpu_nodes_total": "2x50"}),
    ("GpuDriverUpgradeFailed", "one node", 15, {"gpu_operator_nodes_upgrades_failed": "1x20"}),
    ("GpuAllocatedButIdle", "held by a pod", 130, use(f"0{ALWAYS}", 0, **HELD)),
    ("GpuAllocatedButIdle", "memory held with no pod named", 130, use(f"0{ALWAYS}", 30000)),
    ("GpuAllocatedButIdle", "one MIG instance", 130, instance(1, 0) | instance(2, 0.8)),
]
QUIET = [
    ("GpuXidFatal", "no error", 12, RUNNING | xid(0)),
    ("GpuXidFatal", "the node was removed", 16, {UP: "1x12 stale"} | xid(79, "_x9 {}x3 stale")),
    ("GpuXidError", "a program's own fault", 12, RUNNING | xid(13) | xid(31) | xid(43)),
    ("GpuXidError", "an old code", 100, RUNNING | xid(94)),
    ("GpuEccUncorrectable", "reset since", 15, {gpu("ECC_DBE_VOL_TOTAL"): "1x9 0x9"}),
    ("GpuRowsRemapped", "rows swapped long ago", 30, {gpu("UNCORRECTABLE_REMAPPED_ROWS"): "2x90"}),
    ("GpuRowRemapFailed", "healthy", 5, {gpu("ROW_REMAP_FAILURE"): "0x9"}),
    ("GpuHot", "a short peak", 15, {gpu("GPU_TEMP"): "70x9 91x9"}),
    ("GpuThermalThrottling", "slowed long ago", 20, {gpu("THERMAL_VIOLATION"): "900000000000x30"}),
    ("GpuNodeLostGpus", "scaled to zero", 60, {UP: "1x10 stale", gpu("GPU_TEMP"): "40x10 stale"}),
    ("GpuNodeLostGpus", "the exporter just stopped", 25, {UP: "1x10 0x30", gpu("GPU_TEMP"): "40x10 stale"}),
    ("GpuNodeLostGpus", "MIG turned off", 40, RUNNING | SEVEN_INSTANCES | {gpu("GPU_TEMP"): "_x14 40x40"}),
    (
        "GpuNodeLostGpus",
        "a smaller node took the name",
        30,
        ONE_GPU_GOES | {'kube_node_created{node="n1"}': "1x10 2x30"},
    ),
    ("GpuExporterDown", "a node that is starting", 30, {UP: "_x15 0x15"}),
    ("GpuExporterDown", "a removed node", 40, {UP: "1x5 0x5 stale"}),
    ("GpuExporterMissing", "scaled to zero", 40, {"gpu_operator_gpu_nodes_total": "0x50"}),
    ("GpuExporterMissing", "scraped", 40, RUNNING | {"gpu_operator_gpu_nodes_total": "1x50"}),
    ("GpuDriverUpgradeFailed", "it recovered", 15, {"gpu_operator_nodes_upgrades_failed": "1x5 0x20"}),
    ("GpuAllocatedButIdle", "free", 130, use(f"0{ALWAYS}", 0, pod="nvidia-dcgm-exporter-x")),
    ("GpuAllocatedButIdle", "used now and then", 130, use("0x60 80 0x100", 30000, **HELD)),
]


def steps(**settings):
    return make_plan({"monitoring": {}, **settings}).steps


@pytest.fixture(scope="module")
def rules():
    return steps()["gpu-alerts"].body["spec"]


def promtool(folder, rules, *command):
    (folder / "rules.yaml").write_text(yaml.safe_dump(rules))
    result = subprocess.run([PROMTOOL, *command], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def run(folder, rules, series, **checks):
    test = {"interval": "1m", "input_series": [{"series": name, "values": values} for name, values in series.items()]}
    (folder / "test.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": [test | checks]}))
    promtool(folder, rules, "test", "rules", "test.yaml")


def firing(minute, **counts):
    samples = [{"labels": f'{{alertname="{name}"}}', "value": count} for name, count in counts.items()]
    query = 'count by (alertname) (ALERTS{alertstate="firing"})'
    return [{"expr": query, "eval_time": f"{minute}m", "exp_samples": samples}]


def node_series(name, value, **labels):
    written = ", ".join(f'{key}="{text}"' for key, text in ({"node": "n1"} | labels).items())
    return {f"kube_{name}{{{written}}}": f"{value}{ALWAYS}"}


def devices(allocatable, capacity):
    efa = {"resource": "vpc_amazonaws_com_efa"}
    plugin = node_series("pod_info", 1, namespace="kube-system", created_by_name="aws-efa-k8s-device-plugin")
    counts = {"allocatable": allocatable, "capacity": capacity}
    return plugin | {
        k: v for key, n in counts.items() if n for k, v in node_series(f"node_status_{key}", n, **efa).items()
    }


def queue(status="active", pending=0, admitted=0):
    return {
        'up{namespace="kueue-system", service="kueue-controller-manager-metrics-service"}': f"1{ALWAYS}",
        f'kueue_cluster_queue_status{{cluster_queue="lab", status="{status}"}}': f"1{ALWAYS}",
        'kueue_pending_workloads{cluster_queue="lab", status="inadmissible"}': f"{pending}{ALWAYS}",
        'kueue_admitted_active_workloads{cluster_queue="lab"}': f"{admitted}{ALWAYS}",
    }


@pytest.mark.parametrize(
    ("step", "series", "alert"),
    [
        ("fabric-alerts", devices(32, 32), None),
        ("fabric-alerts", devices(0, 0), "FabricDevicesMissing"),
        ("fabric-alerts", devices(30, 32), "FabricDevicesUnhealthy"),
        ("queue-alerts", queue(pending=3, admitted=1), None),
        ("queue-alerts", queue(pending=3), "QueueAdmitsNothing"),
        ("queue-alerts", queue("pending"), "QueueInactive"),
        ("queue-alerts", RUNNING, "KueueDown"),
    ],
)
def test_the_alerts_of_the_fabric_and_the_queues(tmp_path, step, series, alert):
    teams = {"lab": {"namespaces": ["lab"], "gpus": {"default": 8}}}
    rules = steps(distribution="eks", fabric={"kind": "efa"}, queues={"teams": teams})[step].body["spec"]
    run(tmp_path, rules, series, promql_expr_test=firing(70, **({alert: 1} if alert else {})))


def cases(table):
    return [pytest.param(alert, *rest, id=f"{alert}: {case}") for alert, case, *rest in table]


@pytest.mark.parametrize(("alert", "minute", "series"), cases(FIRES))
def test_a_fault_fires_its_alert_once_and_no_other(tmp_path, rules, alert, minute, series):
    run(tmp_path, rules, series, promql_expr_test=firing(minute, **{alert: 1}))


@pytest.mark.parametrize(("alert", "minute", "series"), cases(QUIET))
def test_nothing_fires_without_a_fault(tmp_path, rules, alert, minute, series):
    run(tmp_path, rules, series, promql_expr_test=firing(minute))


def test_every_alert_has_both_kinds_of_case(rules):
    names = {rule["alert"] for rule in rules["groups"][0]["rules"] if "alert" in rule}
    assert names == {case[0] for case in FIRES} == {case[0] for case in QUIET}


@pytest.mark.parametrize(("honor", "prefix"), [(False, "exported_"), (True, "")])
def test_the_idle_alert_names_the_pod_however_prometheus_labels_it(tmp_path, honor, prefix):
    raw = {"dcgmExporter": {"serviceMonitor": {"honorLabels": honor}}}
    rules = steps(operator={"values": raw})["gpu-alerts"].body["spec"]
    holder = {f"{prefix}namespace": "team", f"{prefix}pod": "notebook"}
    expected = {
        "exp_labels": {"severity": "info", "node": "n1", "gpu": "0", "UUID": "GPU-0", **holder},
        "exp_annotations": {
            "summary": "GPU 0 on n1 is held by team/notebook, and has done no work for two hours.",
            "description": "Ask its owner to scale it down, or move such work to a time-sliced or MIG pool.",
        },
    }
    check = {"alertname": "GpuAllocatedButIdle", "eval_time": "130m", "exp_alerts": [expected]}
    run(tmp_path, rules, use(f"0{ALWAYS}", 0, **holder), alert_rule_test=[check])


@pytest.fixture(scope="module")
def queries():
    panels = json.loads(steps()["gpu-dashboard"].body["data"]["gpu-fleet.json"])["panels"]
    return {
        panel["title"]: panel["targets"][0]["expr"].replace("$node", ".*").replace("$__rate_interval", "5m")
        for panel in panels
    }


def test_every_dashboard_query_parses(tmp_path, queries):
    records = [{"record": f"panel{number}", "expr": query} for number, query in enumerate(queries.values())]
    promtool(tmp_path, {"groups": [{"name": "panels", "rules": records}]}, "check", "rules", "rules.yaml")


def test_the_dashboard_counts_a_mig_gpu_once(tmp_path, rules, queries):
    whole = {"GPU_TEMP": 50, "POWER_USAGE": 300, "GPU_UTIL": 100, "FB_USED": 60, "FB_FREE": 20}
    half = {"GPU_TEMP": 50, "POWER_USAGE": 200, "PROF_GR_ENGINE_ACTIVE": 0.5, "FB_USED": 10, "FB_FREE": 30}
    series = {gpu(field): f"{value}x5" for field, value in whole.items()}
    series |= {gpu(field, 1, GPU_I_ID=number): f"{value}x5" for field, value in half.items() for number in (1, 2)}
    expected = {"GPU nodes": 1, "GPUs": 2, "Mean utilisation": 75, "Memory in use": 0.5, "Total power": 500}
    checks = [
        {"expr": queries[title], "eval_time": "3m", "exp_samples": [{"labels": "{}", "value": value}]}
        for title, value in expected.items()
    ]
    run(tmp_path, rules, series, promql_expr_test=checks)
