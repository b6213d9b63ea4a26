"""Failures that share their words, and that the pod or the settings tell apart."""

import pytest

from support.clusters import Cluster, alarms, state

DRA = {"on": ["dra"], "off": ["devicePlugin"]}
NO_LIBRARY = "NVIDIA-SMI couldn't find libnvidia-ml.so library in your system."


def first(cluster):
    return cluster.diagnose()[0]


@pytest.mark.parametrize(
    ("container", "fix"), [("toolkit-validation", "/sbin/ldconfig.real"), ("driver-validation", "Install the driver")]
)
def test_nvidia_smi_without_its_library_blames_the_stage_that_gave_it(container, fix):
    assert fix in first(Cluster(1, off=["driver"]).fail("validator", container, log=NO_LIBRARY)).fix


@pytest.mark.parametrize(("has_dcgm", "fix"), [(True, "port 5555"), (False, "DCGM_REMOTE_HOSTENGINE_INFO")])
def test_an_exporter_that_finds_no_dcgm_is_told_whether_one_runs(has_dcgm, fix):
    cluster = Cluster(1).fail("dcgmExporter", log="Error connecting to nv-hostengine")
    cluster.policy["spec"]["dcgm"] = {"enabled": has_dcgm}
    assert fix in first(cluster).fix


def test_the_dra_plugins_library_is_not_blamed_on_the_toolkit():
    found = first(Cluster(1, **DRA).fail("dra", log="error initializing NVML: ERROR_LIBRARY_NOT_FOUND"))
    assert "driver root" in found.fix
    assert "toolkit" not in found.fix


def test_a_runtime_that_is_configured_but_not_installed_is_named_so():
    cluster, said = Cluster(1), "fork/exec /usr/bin/nvidia-container-runtime: no such file or directory"
    cluster.hold(cluster.job("a", "gpu-1"), how="creating", message=said)
    assert "nvidia-container-toolkit-base" in first(cluster).fix


@pytest.mark.parametrize(
    ("said", "fix"),
    [
        ("violates PodSecurity baseline: privileged", "kubectl label namespace gpu-operator"),
        ("unable to validate against any security context constraint", "add-scc-to-user privileged -n gpu-operator"),
        ('admission webhook "validate.kyverno.svc" denied: no privileged pods', "Exempt the namespace gpu-operator"),
    ],
)
def test_a_refused_pod_gets_the_fix_for_what_refused_it(said, fix):
    cluster = Cluster(1)
    cluster.evict("gfd", "gpu-1", still_wanted=True)
    cluster.event(cluster.daemon_sets["gfd"], "FailedCreate", said)
    assert fix in first(cluster).fix


@pytest.mark.parametrize(
    ("publishing", "age", "found"),
    [
        (["gpu-1"], 3600, ["compute-domains-missing"]),
        (["gpu-1"], 20, []),
        (["gpu-1", "gpu-2"], 3600, []),
        ([], 3600, []),
    ],
)
def test_a_node_without_the_channel_that_its_peers_publish_is_found_with_no_stack(publishing, age, found):
    cluster = Cluster(age=age, **DRA)
    for node in ("gpu-1", "gpu-2"):
        cluster.pods["dra", node]["status"]["containerStatuses"][0]["name"] = "compute-domains"
    for node in publishing:
        spec = {"driver": "compute-domain.nvidia.com", "nodeName": node, "devices": [{"name": "channel-0"}]}
        cluster.add("ResourceSlice", f"{node}-channels", spec=spec)
    assert alarms(cluster.diagnose()) == found


def test_a_claim_of_another_class_that_no_node_can_meet_points_to_the_slices():
    cluster = Cluster(1, **DRA)
    cluster.add("DeviceClass", "vfio.gpu.nvidia.com")
    pod = cluster.claiming_job("a", deviceClassName="vfio.gpu.nvidia.com")
    pod["status"]["conditions"][0]["message"] = "0/2 nodes are available: 2 cannot allocate all claims."
    assert (first(cluster).code, first(cluster).severity) == ("claim-unmet", "warning")
    assert "kubectl get resourceslices" in first(cluster).fix


@pytest.mark.parametrize(("is_hosts", "fix"), [(False, "Network Operator"), (True, "mlx5_core")])
def test_a_wait_for_the_nics_driver_is_told_whose_that_is(is_hosts, fix):
    cluster = Cluster(1).fail("driver", "k8s-driver-manager", "running", log="Waiting for MOFED to be installed...")
    cluster.policy["spec"]["driver"]["rdma"] = {"enabled": True, "useHostMofed": is_hosts}
    assert fix in first(cluster).fix


@pytest.mark.parametrize(
    ("log", "fix"),
    [
        ("chcon: can't apply partial context to unlabeled file 'null'", "permissive"),
        ("Failure creating directory '/lib/firmware/nvidia' : (No such file)\nNo devices were found", "clears /run"),
    ],
)
def test_the_drivers_own_complaint_comes_before_its_consequence(log, fix):
    assert fix in first(Cluster(1).fail("driver", log=log)).fix


@pytest.mark.parametrize(
    ("value", "is_on", "found"),
    [("kata", True, ["workload-label-unknown"]), ("kata", False, []), ("container", True, [])],
)
def test_a_workload_label_that_the_operator_ignores_warns(value, is_on, found):
    cluster = Cluster(1)
    cluster.policy["spec"]["sandboxWorkloads"] = {"enabled": is_on}
    cluster.label("gpu-1", gpu_workload_config=value)
    assert alarms(cluster.diagnose()) == found


@pytest.mark.parametrize(("age", "found"), [(3600, ["driver-missing"]), (30, [])])
def test_a_gke_pool_that_installs_no_driver_is_named_once_an_installer_has_had_its_time(age, found):
    cluster = Cluster(1, off=["driver", "toolkit", "validator", "gfd", "dcgmExporter"], distribution="gke", age=age)
    pod = cluster.pods["devicePlugin", "gpu-1"]
    pod["status"]["initContainerStatuses"][0]["name"] = "nvidia-driver-installer"
    cluster.hold(pod, "nvidia-driver-installer", "running", log="GPU driver auto installation is disabled.")
    cluster.withdraw("gpu-1")
    assert alarms(cluster.diagnose()) == found
    assert all("gpu-driver-version=default" in each.fix for each in cluster.diagnose() if each.code in found)


def test_a_dra_plugin_that_was_never_admitted_is_not_blamed_on_the_kubelets_version():
    cluster = Cluster(1, version="1.34.1", **DRA)
    cluster.evict("dra", "gpu-1", still_wanted=True)
    cluster.withdraw("gpu-1")
    cluster.event(cluster.daemon_sets["dra"], "FailedCreate", "insufficient quota to match these scopes")
    assert first(cluster).code == "critical-pod-quota"


@pytest.mark.parametrize(
    ("said", "fix"),
    [
        ("NodePrepareResources failed: device gpu-0 is already allocated to different claim 4914", "checkpoint.json"),
        ("error preparing devices: failed to get device handle from UUID: Not Found", "vfio-pci"),
        ('failed to setup network: error adding container to network "ib": VF ib0v3 GUID is not valid', "GUIDs"),
    ],
)
def test_a_pod_that_is_not_set_up_gets_the_fix_for_the_kubelets_words(said, fix):
    cluster = Cluster(1)
    assert fix in first(cluster.hold(cluster.job("a", "gpu-1"), how="creating", message=said)).fix


@pytest.mark.parametrize(
    ("limits", "log", "found"),
    [
        (None, "Automatically detected platform cpu.", ["image-lacks-gpu-code"]),
        ({}, "Automatically detected platform cpu.", []),
        ({}, "Test NCCL failure common.cu:1102 'unhandled system error'", ["nccl-fails"]),
        ({}, "NCCL WARN NET/OFI Unable to find a protocol that worked", ["nccl-transport"]),
        (None, "NCCL Watchdog caught collective operation timeout", []),
    ],
)
def test_a_programs_log_counts_by_what_its_pod_asks_for(limits, log, found):
    cluster = Cluster(1)
    assert alarms(cluster.hold(cluster.job("a", "gpu-1", limits), log=log).diagnose()) == found


def test_a_driver_toolkit_for_another_kernel_is_not_taken_for_a_missing_mirror():
    cluster, builder = Cluster(1).fail("driver", log="Failed to download metadata for repo"), "openshift-driver-toolkit"
    pod = cluster.pods["driver", "gpu-1"]
    pod["status"]["containerStatuses"].append({"name": builder, "ready": True})
    cluster.log(pod, "WARNING: broken Driver Toolkit image detected:\n- Node kernel: 5.14.0-427.33", builder)
    assert "OSTREE_VERSION" in first(cluster).fix
    assert "427.33" in str(first(cluster).evidence)


@pytest.mark.parametrize("is_cordoned", [True, False])
def test_an_agents_condition_for_a_programs_xid_says_so(is_cordoned):
    cluster = Cluster()
    cluster.nodes["gpu-1"]["status"]["conditions"].append(state("GpuMemWatch", True, "", "Detected XID 31 for GPU 4"))
    cluster.nodes["gpu-1"]["spec"]["unschedulable"] = is_cordoned
    assert "XID 31 (page fault), which is most often a program" in first(cluster).summary
    assert ("uncordon" in first(cluster).fix) == is_cordoned


def test_a_binding_that_a_webhook_refuses_is_named():
    cluster = Cluster(1)
    cluster.job("a", said='Failed to bind pod team/a: admission webhook "validate.kyverno.svc" denied the request')
    assert "admission webhook refuses" in first(cluster).summary


@pytest.mark.parametrize(("memory", "found"), [("0", ["resource-not-offered"]), ("81920", [])])
def test_volcanos_plugin_shows_a_gpu_node_and_the_memory_that_it_fails_to_offer(memory, found):
    cluster = Cluster(0, bare=True)
    offered = {"volcano.sh/vgpu-number": "20", "volcano.sh/vgpu-memory": memory}
    cluster.add_node("a800")["status"]["allocatable"] |= offered
    cluster.job("a", limits=dict.fromkeys(offered, "1"), age=20)
    assert alarms(cluster.diagnose()) == found
