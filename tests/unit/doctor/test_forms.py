"""Failures that share their words, and that the pod or the settings tell apart."""

import pytest

from support.clusters import Cluster, alarms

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
