"""The first finding is the cause, where another pod shows the symptom more loudly."""

import pytest

from gpu_platform.cluster import log_sample
from support.clusters import Cluster, ago, alarms

INSUFFICIENT = "CUDA driver version is insufficient for CUDA runtime version"


def with_test_pod(name, **failure):
    """The validator waits for a test pod of its own, which fails."""
    cluster = Cluster(1)
    pod = cluster.job(f"{name}-x7k2p", "gpu-1", {}, owner=None)
    pod["metadata"]["namespace"] = cluster.namespace
    step = "plugin-validation" if "plugin" in name else "cuda-validation"
    return cluster.hold(pod, **failure).fail("validator", step, log="pod is curently in Pending phase")


def test_the_plugins_test_pod_is_read_before_the_validator_that_waits_for_it():
    said = "failed to generate spec: lstat /run/nvidia/driver/dev/nvidiactl: no such file or directory"
    cluster = with_test_pod("nvidia-device-plugin-validator", how="start-error", message=said)
    assert "delete the node's device plugin pod" in cluster.diagnose()[0].fix


@pytest.mark.parametrize(("error", "fix"), [("out of memory", "WITH_WORKLOAD"), ("operation not supported", "licence")])
def test_the_cuda_tests_error_code_chooses_the_fix(error, fix):
    cluster = with_test_pod("nvidia-cuda-validator", log=f"Failed to allocate device vector A (error code {error})!")
    assert fix in cluster.diagnose()[0].fix


@pytest.mark.parametrize(
    ("family", "version", "fix"),
    [("volta", "v26.7.0", "WITH_WORKLOAD"), ("volta", "v26.3.3", "-c DEFAULT"), ("turing", "v26.7.0", "-c DEFAULT")],
)
def test_a_gpu_that_the_cuda_test_has_no_code_for_is_not_called_busy(family, version, fix):
    cluster = with_test_pod("nvidia-cuda-validator", log="(error code device(s) is/are busy or unavailable)!")
    cluster.label("gpu-1", gpu_family=family)
    test = next(item for item in cluster.objects if item["metadata"]["name"].endswith("x7k2p"))
    test["spec"]["containers"][0]["image"] = f"nvcr.io/nvidia/gpu-operator:{version}"
    assert fix in cluster.diagnose()[0].fix


@pytest.mark.parametrize(("offers", "severity"), [(False, "error"), (True, "warning")])
def test_a_plugin_that_never_ends_is_the_cause_once_its_node_offers_nothing(offers, severity):
    cluster = Cluster(1)
    cluster.pods["devicePlugin", "gpu-1"]["metadata"]["deletionTimestamp"] = ago(3600)
    if not offers:
        cluster.withdraw("gpu-1")
    [finding] = cluster.diagnose()
    assert (finding.code, finding.severity) == ("pod-not-ending", severity)


@pytest.mark.parametrize(("gpu_nodes", "severity"), [(0, "error"), (1, "warning")])
def test_a_failing_nfd_worker_is_the_cause_if_no_gpu_node_was_found(gpu_nodes, severity):
    cluster = Cluster(gpu_nodes, on=["nfd"])
    labels = cluster.add_node("metal-1", gpus=False)["metadata"]["labels"]
    del labels["feature.node.kubernetes.io/kernel-version.full"]
    cluster.hold(cluster.pods["nfd", "metal-1"], log="dial tcp: lookup nfd-master: no such host")
    first = cluster.diagnose()[0]
    assert (first.code, first.severity) == ("api-unreachable", severity)


def with_lone_plugin(log, **node_info):
    cluster = Cluster(1, bare=True, **node_info)
    cluster.offer("gpu-1", gpu=8)
    cluster.deploy("nvidia-device-plugin", "kube-system")["spec"]["nodeName"] = "gpu-1"
    return cluster.hold(cluster.job("a", "gpu-1"), log=log)


def test_an_insufficient_driver_on_bottlerocket_is_laid_to_the_second_plugin():
    first = with_lone_plugin(INSUFFICIENT, osImage="Bottlerocket OS 1.27.1 (aws-k8s-1.30-nvidia)").diagnose()[0]
    assert "displaced Bottlerocket's own device plugin" in first.summary
    assert alarms(with_lone_plugin(INSUFFICIENT).diagnose()) == ["cuda-driver-too-old"]


def test_a_hosts_toolkit_may_refuse_the_plugins_variable():
    assert "volume-mounts" in with_lone_plugin("sh: 1: nvidia-smi: not found").diagnose()[0].fix


def test_a_gpu_that_the_plugin_cannot_reach_is_the_nodes_fault():
    cluster = Cluster(1)
    said = "device plugin GetPreferredAllocation rpc failed: error creating nvml.Device 0: nvml: Unknown Error"
    cluster.job("a", "gpu-1")["status"] = {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": said}
    first = cluster.diagnose()[0]
    assert (first.code, first.subjects) == ("gpu-unhealthy", ("gpu-1", "Pod team/a"))


@pytest.mark.parametrize("log", ["libcuda.so.1: cannot open shared object file", "ld: cannot find -l:libcuda.so.1"])
def test_on_gke_an_image_must_look_where_the_driver_is_mounted(log):
    assert "/usr/local/nvidia/lib64" in with_lone_plugin(log, distribution="gke").diagnose()[0].fix


@pytest.mark.parametrize(("cdi", "code"), [(False, "pod-sees-no-gpu"), (True, "cuda-driver-too-old")])
def test_on_k3s_without_cdi_an_insufficient_driver_is_first_laid_to_the_missing_class(cdi, code):
    cluster = Cluster(1, distribution="k3s")
    cluster.policy["spec"]["cdi"] = {"enabled": cdi}
    assert code in alarms(cluster.hold(cluster.job("a", "gpu-1"), log=INSUFFICIENT).diagnose())


@pytest.mark.parametrize(
    ("labels", "drivers_log", "fix"),
    [
        ({"gpu_count": "7"}, "", "have the hardware checked"),
        ({}, "fabric manager interface version 590.48.01 don't match with driver 580.126.09", "another `driver.ver"),
        ({}, "", "ib_umad"),
        ({"gpu_count": "7", "gpu_product": "NVIDIA-H100-MIG-1g.10gb"}, "", "fabricmanager.log"),
        ({"gpu_product": "NVIDIA-H100"}, "", "fabricmanager.log"),
    ],
)
def test_a_fabric_that_does_not_start_under_the_driver_container_is_not_laid_to_the_host(labels, drivers_log, fix):
    cluster = with_test_pod("nvidia-cuda-validator", log="(error code system not yet initialized)!")
    cluster.label("gpu-1", **labels)
    cluster.log(cluster.pods["driver", "gpu-1"], drivers_log)
    [finding] = [each for each in cluster.diagnose() if each.code == "fabric-manager"]
    assert fix in finding.fix


def test_a_plugin_that_never_started_is_named_and_not_the_validator_that_waits_for_it():
    cluster = Cluster(1).fail("validator", "plugin-validation", log="GPU resources are not yet discovered")
    cluster.hold(cluster.pods["devicePlugin", "gpu-1"], how="creating")
    assert "a container of the device plugin has not started" in cluster.diagnose()[0].summary


def test_an_image_for_another_processor_is_no_failure_of_the_registry():
    cluster = Cluster(1).fail("devicePlugin", how="pull", message="no matching manifest for linux/arm64/v8")
    assert alarms(cluster.diagnose()) == ["wrong-cpu"]


def with_daemon(name, image):
    cluster = Cluster(1)
    pod = cluster.deploy(name, "network", image)
    pod["spec"]["nodeName"], pod["metadata"]["ownerReferences"] = "gpu-1", [{"kind": "DaemonSet", "name": name}]
    return cluster, pod


def test_a_failing_fabric_plugin_comes_before_the_pod_that_waits_for_its_devices():
    cluster, pod = with_daemon("rdma-shared-dp-ds", "ghcr.io/mellanox/k8s-rdma-shared-dev-plugin:v1")
    cluster.hold(pod, log="words never seen")
    cluster.job("a", limits={"nvidia.com/gpu": 1, "rdma/ib": 1}, said="2 Insufficient rdma/ib.")
    assert alarms(cluster.diagnose()) == ["pod-failing", "resource-not-offered"]


def test_a_ready_daemon_with_no_role_is_judged_by_the_end_of_its_log():
    cluster, pod = with_daemon("domain-ntt7v", "nvcr.io/nvidia/k8s-dra-driver-gpu:v25.12.0")
    cluster.log(pod, "[ERROR] No matching network interface found for any IP addresses in the node configuration file")
    assert "recreate the ComputeDomain" in cluster.diagnose()[0].fix


def test_the_plugin_charts_own_nfd_is_not_taken_for_the_plugin():
    cluster = Cluster(0, bare=True)
    cluster.add_node("gpu-1", labels={"nvidia.com/gpu.present": "true"}, taint={"key": "nvidia.com/gpu", "value": "1"})
    for name, value in (("nvidia-device-plugin", "1"), ("nvidia-device-plugin-node-feature-discovery-worker", "yes")):
        pod = {"containers": [{"name": "main"}], "tolerations": [{"key": "nvidia.com/gpu", "value": value}]}
        cluster.add("DaemonSet", name, "nvdp", spec={"template": {"spec": pod}})
    first = cluster.diagnose()[0]
    assert (first.code, first.evidence[0]) == ("taint-not-tolerated", "not tolerated by NFD's worker")


@pytest.mark.parametrize("last", [{"mig_config_state": "success"}, {}])
@pytest.mark.parametrize(("age", "found"), [(3600, ["mig-failed"]), (60, [])])
def test_a_mig_manager_that_goes_silent_is_not_excused_by_the_last_layouts_state(age, found, last):
    cluster, pod = with_daemon("nvidia-mig-manager", "nvcr.io/nvidia/cloud-native/k8s-mig-manager:v0.14.0")
    cluster.label("gpu-1", mig_config="all-7g.40gb", **last)
    cluster.log(pod, f'time="{ago(age)}" level=info msg="Updating to MIG config: all-7g.40gb"')
    assert alarms(cluster.diagnose()) == found


def test_a_failed_vgpu_config_is_explained_by_the_device_managers_log():
    cluster, pod = with_daemon("nvidia-vgpu-device-manager", "nvcr.io/nvidia/cloud-native/vgpu-device-manager:v0.4.2")
    cluster.label("gpu-1", gpu_workload_config="vm-vgpu", vgpu_config_state="failed")
    cluster.log(pod, "error setting VGPU config: no parent devices found for GPU at index '0'")
    assert "mdev" in cluster.diagnose()[0].fix


def test_a_denied_read_on_a_mig_node_asks_for_the_monitor_capability():
    cluster = Cluster(1).fail("gfd", log="Error generating labels: nvml: Insufficient Permissions")
    cluster.offer("gpu-1", mig__1g_10gb=7)
    assert "NVIDIA_MIG_MONITOR_DEVICES" in cluster.diagnose()[0].fix


@pytest.mark.parametrize(("has_job", "fix"), [(False, "delete pod nvidia-driver-daemonset-gpu-1`"), (True, "Evict")])
def test_a_sidecars_module_holds_the_driver_unless_a_job_does(has_job, fix):
    cluster = Cluster(1).fail("driver", log="Could not unload NVIDIA driver kernel modules, driver is in use")
    sidecar = {"name": "nvidia-gdrcopy-ctr", "ready": True, "state": {"running": {}}}
    cluster.pods["driver", "gpu-1"]["status"]["containerStatuses"].append(sidecar)
    if has_job:
        cluster.job("a", "gpu-1")
    assert fix in cluster.diagnose()[0].fix


@pytest.mark.parametrize(("modules", "is_blamed"), [("proprietary", True), ("open", False)])
def test_a_new_node_with_no_device_blames_the_proprietary_modules(modules, is_blamed):
    cluster = Cluster(1).fail("driver", log="No devices were found")
    cluster.policy["spec"]["driver"]["kernelModuleType"] = modules
    cluster.nodes["gpu-1"]["metadata"]["labels"].pop("nvidia.com/gpu.product", None)
    assert cluster.diagnose()[0].fix.startswith("Set `driver.kernelModuleType: open`") == is_blamed


def test_a_test_pod_that_the_kubelet_refused_has_no_container_to_fail():
    cluster = with_test_pod("nvidia-device-plugin-validator")
    [pod] = [item for item in cluster.objects if item["metadata"]["name"].endswith("x7k2p")]
    pod["status"] = {"phase": "Failed", "message": "Allocate failed due to requested number of devices unavailable"}
    cluster.offer("gpu-1", gpu=8)
    assert "WITH_WORKLOAD=false" in cluster.diagnose()[0].fix


@pytest.mark.parametrize(
    ("name", "line", "found"),
    [
        ("nvidia-dcgm", "nvidia driver modules are not yet loaded, invoking runc directly", ["operand-sees-no-gpu"]),
        ("gpu-feature-discovery", "No valid resources detected; using empty manager.", ["operand-sees-no-gpu"]),
        ("nvidia-driver-daemonset", "nvidia driver modules are not yet loaded, invoking runc directly", []),
    ],
)
def test_an_operand_that_restarted_before_the_driver_is_read_and_named(name, line, found):
    cluster, pod = with_daemon(name, "registry.test/operand:v1")
    assert pod["metadata"]["name"] not in [key.pod for key in log_sample.sample(cluster.snapshot())]
    pod["status"]["containerStatuses"][0]["restartCount"] = 1
    assert (pod["metadata"]["name"] in [key.pod for key in log_sample.sample(cluster.snapshot())]) == bool(found)
    cluster.log(pod, f"{line}\nstarted")
    assert alarms(cluster.diagnose()) == found


@pytest.mark.parametrize(
    ("log", "fix"),
    [
        ("Errors during downloading metadata for repository 'baseos':", "`ofedDriver.repoConfig`"),
        ("E: Unable to locate package linux-headers-6.8.0-1-aws", "whose headers are still published"),
        ("en_main.c:12:3: error: too few arguments to function", "`fabric.nicDriverVersion`"),
        ("modprobe: ERROR: could not insert 'mlx5_core': Key was rejected by service", "Turn Secure Boot off"),
    ],
)
def test_the_nics_driver_never_gets_the_gpu_drivers_fix(log, fix):
    cluster, pod = with_daemon("mofed-ubuntu22.04-ds", "nvcr.io/nvidia/mellanox/doca-driver:v1")
    found = cluster.hold(pod, log=log).diagnose()[0]
    assert fix in found.fix
    assert "`driver." not in found.fix


def test_a_firmware_folder_that_has_gone_is_a_stale_mount():
    log = "ERROR: Failure creating directory '/lib/firmware/nvidia' : (No such file or directory)"
    assert alarms(Cluster(1).fail("driver", log=log).diagnose()) == ["stale-mount"]


@pytest.mark.parametrize(
    ("log", "fix"),
    [
        ("Exiting.. can not change : incorrect RDMA subsystem network namespace", "netns shared"),
        ("Storage modules are loaded for current driver, terminating", "UNLOAD_STORAGE_MODULES=true"),
        ("/bin/vfio-manage.sh: line 113: echo: write error: Invalid argument", "iommu"),
    ],
)
def test_words_of_daemons_that_have_no_role(log, fix):
    cluster, pod = with_daemon("nvidia-helper", "nvcr.io/nvidia/mellanox/helper:v1")
    assert fix in cluster.hold(pod, log=log).diagnose()[0].fix


@pytest.mark.parametrize(("waits", "found"), [(True, ["fabric-devices-missing", "resource-not-offered"]), (False, [])])
def test_a_taint_that_keeps_a_fabric_plugin_away_counts_once_a_pod_wants_it(waits, found):
    cluster = Cluster(0)
    cluster.add_node("gpu-1", taint={"key": "nvidia.com/gpu"})
    cluster.add("DaemonSet", "aws-efa-k8s-device-plugin", "x", spec={"template": {"spec": {"containers": [{}]}}})
    if waits:
        limits, said = {"nvidia.com/gpu": 1, "vpc.amazonaws.com/efa": 1}, "1 Insufficient vpc.amazonaws.com/efa."
        cluster.job("a", limits=limits, said=said, tolerations=[{"operator": "Exists"}])
    assert alarms(cluster.diagnose()) == found


@pytest.mark.parametrize(
    ("label", "is_named"), [("10de_26b9", True), ("0302_10de_2330", True), ("0604_10de_22b1", False)]
)
def test_nfd_labels_with_a_device_id_hide_a_gpu_from_the_operator(label, is_named):
    cluster = Cluster(1)
    cluster.add_node("metal-1", gpus=False, labels={f"feature.node.kubernetes.io/pci-{label}.present": "true"})
    assert alarms(cluster.diagnose()) == ["nfd-label-fields"] * is_named


@pytest.mark.parametrize(("later_lines", "found"), [(0, ["rbac-denied"]), (5, [])])
def test_a_ready_operator_that_may_not_watch(later_lines, found):
    cluster = Cluster(1)
    denied = 'Failed to watch *v1.ConfigMap: configmaps is forbidden: User "system:serviceaccount:a:b" cannot list'
    cluster.log(cluster.operator, denied + "\nreconciled" * later_lines)
    assert alarms(cluster.diagnose()) == found


def test_nri_needs_the_toolkit():
    cluster = Cluster(1, off=["toolkit"]).fail("validator", "toolkit-validation", log="words never seen")
    cluster.policy["spec"]["cdi"] = {"enabled": True, "nriPluginEnabled": True}
    assert cluster.diagnose()[0].code == "nri-unsupported"


def test_a_node_that_the_toolkit_skips_lacks_the_operands_cdi_spec():
    said = "unresolvable CDI devices management.nvidia.com/gpu=all"
    cluster = Cluster(1).fail("validator", "toolkit-validation", "start-error", message=said)
    cluster.evict("toolkit", "gpu-1")
    cluster.label("gpu-1", gpu_deploy_container__toolkit="false")
    assert "--mode=management" in cluster.diagnose()[0].fix


def test_a_mig_manager_with_no_nvml_on_a_validated_node_only_needs_a_restart():
    cluster, pod = with_daemon("nvidia-mig-manager", "nvcr.io/nvidia/cloud-native/k8s-mig-manager:v0.14.0")
    cluster.policy["spec"]["migManager"]["enabled"] = True
    cluster.label("gpu-1", mig_config="all-1g.10gb", mig_config_state="failed")
    cluster.log(pod, "error initializing NVML: ERROR_LIBRARY_NOT_FOUND")
    assert cluster.diagnose()[0].fix.startswith("Delete its pod")
