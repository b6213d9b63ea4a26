"""Sick GPUs, as health agents, the device plugin and the DRA driver report them."""

import pytest

from support.clusters import Cluster, alarms, state

MACHINE = "node.kubernetes.io/instance-type"


def with_condition(*condition):
    cluster = Cluster()
    cluster.nodes["gpu-1"]["status"]["conditions"].append(state(*condition))
    return cluster


@pytest.mark.parametrize(
    ("condition", "summary", "fix"),
    [
        (("AcceleratedHardwareReady", False, "NvidiaXID79Error"), "XID 79 (fallen off the bus)", "restart the machine"),
        (("AcceleratedHardwareReady", False, "NvidiaNVLinkError"), "still in service", "Drain and reboot"),
        (("AcceleratedHardwareReady", False, "DCGMError", "failed to initialize DCGM"), "reach DCGM", "dcgm-server"),
        (("GpuNvlinkWatch", True, "", "ErrorCode:DCGM_FR_IMEX_UNHEALTHY"), "IMEX", "nothing against the hardware"),
        (("SysLogsXIDError", True, "", "ErrorCode:45 ErrorCode:119 PCI:0000:17:00"), "XID 119", "reset the GPU"),
        (("XIDErrors", True, "", "NVRM: Xid (PCI:0001:00:00): 54, pid=1"), "XID 54", "power cables"),
        (("XIDErrors", True, "", "XID 69"), "XID 69", "restart the program"),
        (("XIDErrors", True, "", "XID 999"), "XID 999", "look it up"),
        (("SysLogsSXIDError", True, "", "SXid 12028"), "a faulty GPU", "Drain and reboot"),
        (("GpuMemWatch", True), "a faulty GPU", "verify --node"),
        (("GPUMissing", True), "a faulty GPU", "verify --node"),
    ],
)
def test_an_agents_condition_is_read_with_nvidias_action(condition, summary, fix):
    [finding] = with_condition(*condition).diagnose()
    assert (finding.code, finding.severity, finding.subjects) == ("gpu-unhealthy", "error", ("gpu-1",))
    assert summary in finding.summary
    assert fix in finding.fix


@pytest.mark.parametrize(
    ("condition", "found"),
    [
        (("AcceleratedHardwareReady", True), []),
        (("GpuMemWatch", False), []),
        (("EtcdIsVoter", True), []),
        (("NetworkUnavailable", False), []),
        (("XIDErrors", True, "", "XID 13"), ["node-condition"]),
        (("AcceleratedHardwareReady", "Unknown"), ["node-condition"]),
        (("DiskPressure", True), ["node-condition"]),
    ],
)
def test_other_conditions_do_not_make_a_node_sick(condition, found):
    assert alarms(with_condition(*condition).diagnose()) == found


def test_a_sick_node_that_is_cordoned_only_warns():
    cluster = with_condition("SysLogsGPUFallenOff", True)
    cluster.nodes["gpu-1"]["spec"]["unschedulable"] = True
    assert [(each.severity, "It is cordoned" in each.summary) for each in cluster.diagnose()] == [("warning", True)]


def test_the_plugins_log_names_the_xid():
    cluster = Cluster()
    cluster.nodes["gpu-1"]["status"]["allocatable"] = {"nvidia.com/gpu": "7"}
    cluster.log(
        cluster.pods["devicePlugin", "gpu-1"], "XidCriticalError: Xid=48 on Device=GPU-1; marking device as unhealthy."
    )
    [finding] = cluster.diagnose()
    assert "XID 48" in finding.summary
    assert "7 of 8" in finding.evidence[0]


@pytest.mark.parametrize(
    ("key", "value", "effect", "found"),
    [
        ("xid", "95", "NoSchedule", 1),
        ("gpu-lost", "", "NoSchedule", 1),
        ("xid", "13", "None", 0),
        ("unmonitored", "", "None", 0),
    ],
)
def test_a_device_taint_counts_if_it_bars_claims(key, value, effect, found):
    cluster = Cluster(on=["dra"], off=["devicePlugin"])
    cluster.devices("gpu-2")[3]["taints"] = [{"key": f"gpu.nvidia.com/{key}", "value": value, "effect": effect}]
    assert alarms(cluster.diagnose()) == ["gpu-unhealthy"] * found


@pytest.mark.parametrize(
    ("offered", "labels", "is_sick"),
    [
        (7, {MACHINE: "p5.48xlarge"}, True),
        (3, {MACHINE: "a2-highgpu-4g"}, True),
        (7, {"nvidia.com/gpu.count": "8"}, True),
        (28, {MACHINE: "p4d.24xlarge", "nvidia.com/gpu.count": "7"}, True),
        (1, {MACHINE: "Standard_NC48ads_A100_v4", "nvidia.com/gpu.count": "1"}, True),
        (32, {MACHINE: "p4d.24xlarge", "nvidia.com/gpu.count": "8"}, False),
        (1, {MACHINE: "p5.4xlarge"}, False),
        (1, {MACHINE: "n1-standard-8", "nvidia.com/gpu.count": "1"}, False),
    ],
)
def test_fewer_gpus_than_the_machine_has(offered, labels, is_sick):
    cluster = Cluster()
    cluster.offer("gpu-1", gpu=offered)
    cluster.nodes["gpu-1"]["metadata"]["labels"] |= labels
    if labels.get(MACHINE, "").startswith(("Standard", "n1")):
        cluster.nodes["gpu-2"]["metadata"]["labels"] |= labels | {"nvidia.com/gpu.count": "2"}
    assert alarms(cluster.diagnose()) == ["gpu-unhealthy"] * is_sick


@pytest.mark.parametrize(("version", "found"), [("570.148.08", ["driver-known-bad"]), ("570.172.08", [])])
def test_a_driver_that_hangs_beside_mig(version, found):
    cluster = Cluster(off=["driver"])
    cluster.offer("gpu-1", gpu=4, mig__1g_10gb=7)
    for node in ("gpu-1", "gpu-2"):
        cluster.label(node, cuda_driver__version_full=version)
    assert alarms(cluster.diagnose()) == found


def test_a_pod_that_waits_for_a_sick_gpu_is_not_told_that_nothing_is_broken():
    cluster = Cluster(1)
    status = cluster.nodes["gpu-1"]["status"]
    status["allocatable"] = status["capacity"] | {"nvidia.com/gpu": "7"}
    cluster.job("holder", "gpu-1", {"nvidia.com/gpu": "7"})
    cluster.job("a")
    sick, waiting = cluster.diagnose()
    assert (sick.code, waiting.evidence[0]) == ("gpu-unhealthy", "a GPU is sick on gpu-1")
    assert "Nothing is broken" not in waiting.fix
