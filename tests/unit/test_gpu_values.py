"""What the NVIDIA charts get for each driver mode, allocation and distribution."""

import pytest

from gpu_platform.core.values import dig, env_of
from gpu_platform.plan.planner import make_plan
from support.samples import values_of

HOST = {"driver": {"mode": "preinstalled"}}
MOCK = {"driver": {"mode": "mock"}}
DRA = {"allocation": "dra"}
TAINT = {"key": "dedicated", "operator": "Exists"}
GKE_ROOT = "/home/kubernetes/bin/nvidia"


@pytest.mark.parametrize(
    ("settings", "driver", "toolkit", "root"),
    [
        ({}, True, True, "/run/nvidia/driver"),
        ({"distribution": "eks"}, True, True, "/run/nvidia/driver"),
        ({"distribution": "aks"}, True, True, "/run/nvidia/driver"),
        (HOST, False, True, "/"),
        ({**HOST, "distribution": "eks"}, False, False, "/"),
        ({**HOST, "distribution": "eks", "toolkit": {"enabled": True}}, False, True, "/"),
        ({**HOST, "distribution": "aks"}, False, False, "/"),
        ({**HOST, "distribution": "kind"}, False, False, "/"),
        ({**HOST, "distribution": "gke"}, False, True, GKE_ROOT),
        ({"driver": {"mode": "preinstalled", "root": "/opt/nvidia"}}, False, True, "/opt/nvidia"),
        (MOCK, False, False, "/var/lib/nvml-mock/driver"),
    ],
)
def test_the_mode_and_distribution_decide_driver_toolkit_and_driver_root(settings, driver, toolkit, root):
    operator = values_of({**settings, **DRA})
    assert (operator["driver"]["enabled"], operator["toolkit"]["enabled"]) == (driver, toolkit)
    assert operator["devicePlugin"]["enabled"] is False
    assert values_of({**settings, **DRA}, "dra")["nvidiaDriverRoot"] == root


@pytest.mark.parametrize(
    ("settings", "env"),
    [
        ({"distribution": "rke2"}, {"CONTAINERD_SOCKET": "/run/k3s/containerd/containerd.sock"}),
        ({"distribution": "k3s"}, {"CONTAINERD_SOCKET": "/run/k3s/containerd/containerd.sock"}),
        ({"distribution": "rke2", "toolkit": {"nri": True}}, {}),
        ({"distribution": "gke"}, {"RUNTIME_CONFIG_SOURCE": "file"}),
        ({"distribution": "gke", "operator": {"version": "v24.9.0"}}, {}),
        ({"toolkit": {"containerdSocket": "/run/other.sock"}}, {"CONTAINERD_SOCKET": "/run/other.sock"}),
        ({"distribution": "eks"}, {}),
    ],
)
def test_the_toolkit_gets_only_the_env_that_its_distribution_needs(settings, env):
    assert env_of(values_of(settings), "toolkit") == env


def test_gkes_and_akss_own_drivers_are_found_where_they_put_them():
    gke = values_of({**HOST, "distribution": "gke"})
    assert (gke["hostPaths"]["driverInstallDir"], gke["toolkit"]["installDir"]) == (GKE_ROOT, GKE_ROOT)
    assert values_of({**HOST, "distribution": "aks"})["operator"] == {"runtimeClass": "nvidia-container-runtime"}
    assert "operator" not in values_of({"distribution": "aks"})


def test_the_mock_driver_gets_its_overlay_and_its_own_default_operator():
    plan = make_plan({**MOCK, **DRA, "mokka": {"profile": "T4"}})
    operator = plan.releases["operator"]
    assert operator.version == "v26.3.3"
    assert (operator.values["mig"], operator.values["cdi"]) == ({"strategy": "none"}, {"enabled": True})
    assert env_of(operator.values, "validator.cuda") == {"WITH_WORKLOAD": "false"}
    assert plan.releases["mokka"].values["gpu"] == {"profile": "t4", "count": 4}
    assert plan.releases["dra"].values["resources"]["computeDomains"] == {"enabled": False}


@pytest.mark.parametrize(
    ("settings", "label", "evicts_by"),
    [
        ({}, "nvidia.com/gpu.deploy.client", None),
        ({"operator": {"version": "25.10.1"}}, "nvidia.com/gpu.deploy.device-plugin", None),
        ({"dra": {"nodeLabel": "dra-kubelet-plugin"}}, *["nvidia.com/dra-kubelet-plugin"] * 2),
    ],
)
def test_the_dra_plugin_follows_a_label_that_driver_upgrades_pause(settings, label, evicts_by):
    assert values_of({**settings, **DRA}, "dra")["kubeletPlugin"]["nodeSelector"] == {label: "true"}
    manager = env_of(values_of({**settings, **DRA}), "driver.manager")
    assert manager.get("NODE_LABEL_FOR_GPU_POD_EVICTION") == evicts_by


def test_the_dra_controller_needs_no_control_plane_node_and_no_null():
    controller = values_of(DRA, "dra")["controller"]
    assert {"key": "CriticalAddonsOnly", "operator": "Exists"} in controller["tolerations"]
    assert "kubernetes.io/os" in str(controller["affinity"])
    assert "control-plane" not in str(controller["affinity"])


@pytest.mark.parametrize(
    ("release", "path"),
    [
        ("operator", "daemonsets.tolerations"),
        ("operator", "node-feature-discovery.worker.tolerations"),
        ("dra", "kubeletPlugin.tolerations"),
        ("mokka", "tolerations"),
        ("prometheus", "prometheus-node-exporter.tolerations"),
    ],
)
def test_one_toleration_reaches_every_daemonset_and_keeps_the_gpu_taint_tolerated(release, path):
    found = dig(values_of({**MOCK, **DRA, "monitoring": {}, "tolerations": [TAINT]}, release), path)
    assert TAINT in found
    assert any(t.get("key", "nvidia.com/gpu") == "nvidia.com/gpu" and t["operator"] == "Exists" for t in found)


def test_typed_driver_settings_use_the_charts_own_spelling():
    upgrade = {
        "auto": False,
        "maxUnavailable": 2,
        "waitForPods": {"selector": "!batch", "timeout": "1h"},
        "podDeletion": {"force": True},
        "drain": {"enabled": True, "timeout": "0"},
    }
    assert values_of({"driver": {"version": 580, "precompiled": True, "upgrade": upgrade}})["driver"] == {
        "enabled": True,
        "version": "580",
        "usePrecompiled": True,
        "upgradePolicy": {
            "autoUpgrade": False,
            "maxUnavailable": 2,
            "waitForCompletion": {"podSelector": '"!batch"', "timeoutSeconds": 3600},
            "gpuPodDeletion": {"force": True},
            "drain": {"enable": True, "timeoutSeconds": 0},
        },
    }


def test_raw_env_is_added_to_ours_by_name():
    raw = {"toolkit": {"env": [{"name": "MINE", "value": "1"}]}}
    merged = env_of(values_of({"distribution": "rke2", "operator": {"values": raw}}), "toolkit")
    assert list(merged) == ["CONTAINERD_SOCKET", "MINE"]
