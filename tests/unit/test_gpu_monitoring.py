"""The exporter's counter list, and which alerts it allows."""

import csv
import re

import pytest

from gpu_platform.core.findings import FindingsError
from gpu_platform.plan.planner import make_plan

WITHOUT_DCGM = {"GpuExporterDown", "GpuExporterMissing", "GpuDriverUpgradeFailed"}
HEAT_ONLY = "# DCGM_FI_DEV_XID_ERRORS, gauge, off\nDCGM_FI_DEV_GPU_TEMP, gauge, heat"


def plan(exporter=None, **settings):
    return make_plan({"monitoring": {}, "operator": {"values": {"dcgmExporter": exporter or {}}}, **settings})


def config(plan):
    return plan.releases["operator"].values["dcgmExporter"].get("config")


def alerts(plan):
    return {rule["alert"] for rule in plan.steps["gpu-alerts"].body["spec"]["groups"][0]["rules"] if "alert" in rule}


@pytest.mark.parametrize("step", ["gpu-alerts", "gpu-dashboard"])
def test_only_emitted_metrics_are_read(step):
    made = plan()
    emitted = {field for field, _type, _help in csv.reader(config(made)["data"].splitlines())}
    read = set(re.findall(r"DCGM_\w+", str(made.steps[step].body)))
    assert read and read <= emitted
    assert not made.warnings


def test_without_monitoring_the_exporter_is_left_alone():
    assert "dcgmExporter" not in make_plan({}).releases["operator"].values


def test_a_raw_list_restarts_the_exporter_and_keeps_the_alerts_that_it_feeds():
    made = plan({"config": {"data": HEAT_ONLY}})
    assert config(made)["name"] != config(plan())["name"]
    assert alerts(made) == WITHOUT_DCGM | {"GpuHot", "GpuNodeLostGpus"}
    [finding] = made.warnings
    assert "GpuXidFatal" in finding.summary and "DCGM_FI_DEV_XID_ERRORS" in finding.fix


@pytest.mark.parametrize(
    "exporter", [{"config": {"name": "theirs"}}, {"env": [{"name": "DCGM_EXPORTER_COLLECTORS", "value": "/a.csv"}]}]
)
def test_a_list_that_we_cannot_read_is_neither_overwritten_nor_trusted(exporter):
    made = plan(exporter)
    assert config(made) == exporter.get("config")
    assert alerts(made) == WITHOUT_DCGM
    assert [finding.code for finding in made.warnings] == ["gpu-alerts-left-out"]


def test_with_the_exporter_off_nothing_alerts_on_its_absence():
    assert alerts(plan(operands={"dcgmExporter": False})) == {"GpuDriverUpgradeFailed"}


def test_a_chart_that_cannot_take_a_list_gets_the_alerts_of_the_default_one():
    made = plan(operator={"version": "v24.6.1"})
    assert config(made) is None
    assert alerts(plan()) - alerts(made) == {"GpuEccUncorrectable", "GpuThermalThrottling"}


def test_raw_relabelings_may_not_drop_the_node_label():
    with pytest.raises(FindingsError, match="targetLabel: node"):
        plan({"serviceMonitor": {"relabelings": []}})


def test_an_existing_prometheus_finds_both_by_its_labels():
    steps = plan(monitoring={"existing": True, "labels": {"release": "theirs"}}).steps
    assert steps["gpu-alerts"].body["metadata"]["labels"] == {"release": "theirs"}
    assert steps["gpu-dashboard"].body["metadata"]["labels"] == {"release": "theirs", "grafana_dashboard": "1"}


def test_each_can_be_turned_off():
    assert not {"gpu-alerts", "gpu-dashboard"} & set(plan(monitoring={"alerts": False, "dashboard": False}).steps)


@pytest.mark.parametrize(
    ("settings", "variables"),
    [
        ({}, set()),
        ({"pools": {"a": {"timeSlicing": 2}}}, {"KUBERNETES_VIRTUAL_GPUS"}),
        ({"allocation": "dra"}, {"KUBERNETES_ENABLE_DRA"}),
        ({"allocation": "dra", "operator": {"version": "v25.10.1"}}, set()),
    ],
)
def test_the_exporter_names_pods_where_the_operator_lets_it(settings, variables):
    steps = make_plan({"monitoring": {}, **settings}).steps
    exporter = steps["operator"].values["dcgmExporter"]
    assert {entry["name"] for entry in exporter.get("env", ())} == variables
    assert (
        exporter.get("enablePodUID", False) == ("exporter-binding" in steps) == ("KUBERNETES_ENABLE_DRA" in variables)
    )
