"""Each value of each chart gets the verdict that its effect on running work calls for."""

import pytest

from gpu_platform.commands.impact.verdicts import assess_values
from gpu_platform.core.impact import worst
from gpu_platform.core.values import merge, nest

HOST_DRIVER = {"driver": {"enabled": False}}
TOLERATIONS = [{"key": "dedicated", "operator": "Exists"}]
ENV = [{"name": "LOG", "value": "debug"}]
ROLL_THE_DRIVER = [
    ("driver.version", "580.105.08"),
    ("driver.kernelModuleType", "open"),
    ("driver.manager.env", ENV),
    ("driver.resources.limits.cpu", "2"),
    ("gds.enabled", True),
    ("gdrcopy.enabled", True),
    ("daemonsets.tolerations", TOLERATIONS),
    ("daemonsets.priorityClassName", "high"),
    ("daemonsets.labels.team", "ml"),
    ("daemonsets.annotations.team", "ml"),
    ("hostPaths.rootFS", "/host"),
]


def setting(path, value, base=None, chart="gpu-operator", version="v26.3.3"):
    """The one change that setting a value makes."""
    (change,) = assess_values(chart, version, version, base, merge(base or {}, nest(tuple(path.split(".")), value)))
    return change


@pytest.mark.parametrize(("path", "value"), ROLL_THE_DRIVER)
def test_whatever_changes_the_drivers_pod_evicts_but_only_where_the_operator_runs_the_driver(path, value):
    change = setting(path, value)
    assert (change.verdict, change.path, change.new) == ("evicts", f"values.{path}", value)
    assert change.rollout.automatic
    assert setting(path, value, HOST_DRIVER).verdict in ("harmless", "restarts")


@pytest.mark.parametrize(
    ("path", "value", "verdict"),
    [
        ("driver.enabled", False, "evicts"),
        ("devicePlugin.enabled", False, "evicts"),
        ("mig.strategy", "mixed", "evicts"),
        ("migManager.config.name", "made-by-hand", "evicts"),
        ("nfd.enabled", False, "evicts"),
        ("driver", None, "evicts"),
        ("driver.upgradePolicy.maxParallelUpgrades", 4, "harmless"),
        ("driver.upgradePolicy.autoUpgrade", False, "harmless"),
        ("daemonsets.rollingUpdate.maxUnavailable", "5", "harmless"),
        ("gds.version", "2.0.0", "harmless"),
        ("dcgmExporter.serviceMonitor.interval", "5s", "harmless"),
        ("driver.version", "580.126.20", "harmless"),
        ("vfioManager.repository", "mirror.test", "harmless"),
        ("driver.usePrecompiled", False, "harmless"),
        ("devicePlugin.enabled", True, "harmless"),
        ("dcgmExporter.env", ENV, "restarts"),
        ("devicePlugin.config.name", "sharing", "restarts"),
        ("toolkit.version", "v1.19.0", "restarts"),
        ("validator.driver.env", ENV, "restarts"),
        ("operator.resources.limits.memory", "1Gi", "restarts"),
        ("toolkit.enabled", False, "unknown"),
        ("migManager", "[secret]", "unknown"),
        ("vgpuManager.enabled", True, "unknown"),
        ("somethingNew", 1, "unknown"),
    ],
)
def test_an_operator_value_gets_its_verdict(path, value, verdict):
    assert setting(path, value).verdict == verdict


@pytest.mark.parametrize(
    ("chart", "path", "value", "verdict"),
    [
        ("nvidia-dra-driver-gpu", "resources.gpus.enabled", False, "evicts"),
        ("nvidia-dra-driver-gpu", "kubeletPlugin.tolerations", TOLERATIONS, "restarts"),
        ("nvml-mock", "gpu.count", 2, "restarts"),
        ("traefik", "deployment.replicas", 3, "restarts"),
        ("traefik", "service.spec.type", "ClusterIP", "destroys"),
        ("ingress-nginx", "fullnameOverride", "edge", "unknown"),
        ("cert-manager", "crds.keep", False, "unknown"),
        ("kube-prometheus-stack", "prometheus.prometheusSpec.retention", "30d", "restarts"),
        ("kube-prometheus-stack", "grafana.dashboards.team.json", "{}", "harmless"),
        ("kube-prometheus-stack", "grafana.enabled", False, "destroys"),
        ("greenthread", "storage.modelsPath", "/data", "unknown"),
        ("ai-console", "replicas", 2, "unknown"),
    ],
)
def test_another_charts_value_gets_its_verdict(chart, path, value, verdict):
    assert setting(path, value, chart=chart).verdict == verdict


@pytest.mark.parametrize(
    ("values", "verdict", "words"),
    [
        ({}, "evicts", "from 580.126.20 to 595.91.07"),
        ({"driver": {"version": "580.105.08"}}, "evicts", "stays at 580.105.08"),
        (HOST_DRIVER, "restarts", "stays loaded"),
    ],
)
def test_a_new_chart_version_says_what_becomes_of_the_driver(values, verdict, words):
    (change,) = assess_values("gpu-operator", "v26.3.3", "v26.7.0", values, values)
    assert (change.path, change.verdict, change.old, change.new) == ("version", verdict, "v26.3.3", "v26.7.0")
    assert words in change.reason


def test_a_version_spelt_without_its_v_is_the_same_version():
    assert assess_values("gpu-operator", "v26.3.3", "26.3.3", {}, {"driver": {}}) == []


def test_pinning_the_driver_of_a_chart_that_we_do_not_know_may_evict():
    assert setting("driver.version", "580.126.20", version="v27.1.0").verdict == "evicts"


def test_from_v26_7_the_reason_says_when_the_config_digest_may_spare_the_pods():
    assert "config digest" in setting("daemonsets.labels.team", "ml", version="v26.7.0").reason
    assert "config digest" not in setting("driver.env", ENV, version="v26.7.0").reason
    assert "config digest" not in setting("daemonsets.labels.team", "ml", version="v26.3.3").reason


def test_turning_automatic_upgrades_on_may_release_one_that_was_waiting():
    manual = {"driver": {"upgradePolicy": {"autoUpgrade": False}}}
    assert setting("driver.upgradePolicy.autoUpgrade", True, manual).verdict == "unknown"


def test_a_toolkit_change_warns_that_rke2_restarts():
    rke2 = {"toolkit": {"env": [{"name": "CONTAINERD_SOCKET", "value": "/run/k3s/containerd/containerd.sock"}]}}
    assert "RKE2" in setting("toolkit.version", "v1.19.0", rke2).reason


def test_a_mig_file_that_is_only_written_differently_evicts_nothing():
    def values(text):
        return {"migManager": {"config": {"name": f"layouts-{len(text)}", "data": {"config.yaml": text}}}}

    old, new = "mig-configs: {a: [{mig-enabled: true}]}", "# ours\nmig-configs:\n  a:\n  - mig-enabled: true\n"
    verdicts = [
        worst(
            change.verdict for change in assess_values("gpu-operator", "v26.3.3", "v26.3.3", values(old), values(text))
        )
        for text in (new, "mig-configs: [")
    ]
    assert verdicts == ["restarts", "evicts"]
