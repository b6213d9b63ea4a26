"""Why a user's GPU pod does not start."""

import pytest

from support.clusters import Cluster, alarms

GPU = "nvidia.com/gpu"


def affinity(*expressions):
    terms = {"nodeSelectorTerms": [{"matchExpressions": list(expressions)}]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}


def only(cluster):
    """The one finding about a pod or its controller."""
    [finding] = [each for each in cluster.diagnose() if any(" team/" in subject for subject in each.subjects)]
    return finding


@pytest.mark.parametrize(
    ("pod", "code", "said"),
    [
        ({"limits": {"nvidia.com/mig-2g.20gb": 1}}, "resource-not-offered", "Ask for nvidia.com/mig-3g.40gb,"),
        ({"limits": {"nvidia.com/mig-7g.80gb": 1}}, "resource-not-offered", f"Ask for {GPU},"),
        ({"limits": {"nvidia.com/gpus": 1}}, "resource-not-offered", f"Ask for {GPU},"),
        ({"limits": {"nvdia.com/gpu": 1}}, "resource-not-offered", f"Ask for {GPU},"),
        ({"limits": {f"{GPU}.shared": 1}}, "resource-not-offered", "`rename: true`"),
        ({"limits": {GPU: 9}}, "pod-asks-too-much", "no node that it may use has more than 8"),
        ({"limits": {GPU: 1, "nvidia.com/mig-1g.10gb": 1}}, "pod-asks-too-much", "no one node offers all"),
        ({"limits": {GPU: 1, "memory": "2Ti"}, "said": "3 Insufficient memory."}, "pod-asks-too-much", "more memory"),
        ({"limits": {GPU: 1, "rdma/ib": 1}, "said": "3 Insufficient rdma/ib."}, "resource-not-offered", "rdma/ib,"),
        ({"nodeSelector": {f"{GPU}.product": "B200"}}, "pod-selector", "Did you mean `NVIDIA-B200`?"),
        ({"nodeSelector": {f"{GPU}.memory": "1"}}, "pod-selector", "GPU Feature Discovery sets that label"),
        ({"nodeSelector": {"kubernetes.io/hostname": "cpu-1"}}, "pod-selector", "kubernetes.io/hostname=cpu-1"),
        ({"affinity": affinity({"key": "mem", "operator": "Gt", "values": ["9"]})}, "pod-selector", "mem Gt 9"),
        ({"said": "1 node(s) had volume node affinity conflict."}, "pod-not-scheduled", "another zone"),
        ({"said": "1 node(s) didn't match pod anti-affinity rules."}, "pod-not-scheduled", "pod anti-affinity keeps"),
        ({"schedulerName": "absent"}, "pod-not-scheduled", "the scheduler which the pod names"),
    ],
)
def test_what_can_never_be_scheduled_is_an_error_with_its_cause(pod, code, said):
    cluster = Cluster()
    cluster.offer("gpu-2", mig__1g_10gb=4, mig__3g_40gb=1)
    cluster.job("a", **pod)
    finding = only(cluster)
    assert (finding.code, finding.severity, finding.subjects) == (code, "error", ("Pod team/a",))
    assert said in str(finding)


def test_a_missing_toleration_is_named_only_if_no_other_node_would_do():
    cluster = Cluster(0)
    cluster.add_node("gpu-1", taint={"key": GPU, "value": "present"})
    cluster.job("bare")
    cluster.job("tolerant", tolerations=[{"key": GPU, "operator": "Exists"}], age=1)
    [finding] = [each for each in cluster.diagnose() if each.severity == "error"]
    assert (finding.code, finding.subjects) == ("pod-lacks-toleration", ("Pod team/bare",))
    assert f"{{key: {GPU}, operator: Exists}}" in finding.fix
    cluster.add_node("gpu-2")
    cluster.job("holder", "gpu-2", {GPU: 8})
    assert alarms(cluster.diagnose()) == []


@pytest.mark.parametrize(
    ("held", "pod", "said"),
    [
        (8, {}, "every GPU is in use"),
        (5, {"limits": {GPU: 4}}, "enough free GPUs"),
        (0, {"said": "1 Insufficient cpu."}, "too little else left"),
        (0, {"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]}, "scheduling gate kueue"),
        (0, {"age": 3}, "only just been created"),
    ],
)
def test_waiting_for_a_turn_is_no_fault(held, pod, said):
    cluster = Cluster(1)
    cluster.job("holder", "gpu-1", {GPU: held})
    cluster.job("done", "gpu-1", {GPU: 8})["status"]["phase"] = "Succeeded"
    cluster.job("a", **pod)
    assert (only(cluster).severity, said in only(cluster).summary) == ("info", True)


def test_a_pod_that_waits_for_a_broken_node_comes_after_that_nodes_cause():
    cluster = Cluster(1).fail("driver", log="Key was rejected by service")
    cluster.job("a")
    assert alarms(cluster.diagnose()) == ["secure-boot", "pod-waits-for-node"]


@pytest.mark.parametrize(("age", "severity"), [(30, "info"), (3600, "error")])
def test_an_autoscaler_gets_time_to_add_a_node(age, severity):
    cluster = Cluster(1)
    cluster.nodes["gpu-1"]["metadata"]["labels"]["karpenter.sh/nodepool"] = "small"
    cluster.job("a", age=age, nodeSelector={"karpenter.sh/nodepool": "large"})
    assert only(cluster).severity == severity


def cel(text):
    return {"selectors": [{"cel": {"expression": f"device.attributes['gpu.nvidia.com'].{text}"}}]}


@pytest.mark.parametrize(
    ("asked", "code", "severity", "said"),
    [
        ({"deviceClassName": "gpu.nvidia.org"}, "claim-unmet", "error", "Did you mean `gpu.nvidia.com`?"),
        ({"count": 9}, "pod-asks-too-much", "error", "more than 8"),
        (cel("productName == 'H100'"), "resource-not-offered", "error", "device with productName B200"),
        (cel("productName.matches('H1')"), "claim-unmet", "warning", "matches('H1')"),
        ({"count": 8}, "pod-waiting", "info", "enough free GPUs"),
    ],
)
def test_a_claim_is_held_against_the_devices(asked, code, severity, said):
    cluster = Cluster(1, on=["dra"], off=["devicePlugin"])
    for device in cluster.devices("gpu-1"):
        device["attributes"] = {"productName": {"string": "B200"}}
    cluster.claiming_job("holder", "gpu-1", device="gpu-0")
    cluster.claiming_job("a", **asked)
    finding = only(cluster)
    assert (finding.code, finding.severity, said in str(finding)) == (code, severity, True)


def test_a_request_for_the_plugins_resource_under_dra_is_sent_to_a_claim():
    cluster = Cluster(1, on=["dra"], off=["devicePlugin"])
    cluster.job("a")
    assert "Give the pod a ResourceClaim" in only(cluster).fix


@pytest.mark.parametrize(
    ("how", "text", "code", "severity"),
    [
        ("start-error", "requirement error: unsatisfied condition: cuda>=13.0", "cuda-driver-too-old", "error"),
        ("start-error", "unresolvable CDI devices k8s.device-plugin.nvidia.com/gpu=GPU-1", "cdi-spec", "error"),
        ("start-error", "nvidia-wrapper: words never seen", "pod-not-starting", "error"),
        ("creating", "Failed to prepare dynamic resources: words never seen", "claim-not-prepared", "error"),
        ("creating", "words never seen", "pod-not-starting", "warning"),
        ("pull", "manifest unknown", "pod-not-starting", "warning"),
        ("crash", "CUDA error: no kernel image is available for execution", "image-lacks-gpu-code", "error"),
        ("crash", "RuntimeError: Found no NVIDIA driver on your system", "pod-sees-no-gpu", "error"),
        (
            "crash",
            "NCCL WARN Error: failed to extend /dev/shm/nccl-a: No space left on device",
            "nccl-transport",
            "error",
        ),
        ("crash", "torch.OutOfMemoryError: CUDA out of memory", "pod-crashes", "info"),
        ("crash", "cuda error: words never seen", "pod-cuda-error", "warning"),
        ("crash", "NVIDIA-SMI couldn't communicate with the NVIDIA driver", "pod-sees-no-gpu", "error"),
        ("crash", "ImportError: undefined symbol: cublasLtGetStatusString", "pod-crashes", "info"),
        ("crash", "ImportError: undefined symbol: cuTensorMapEncodeTiled", "cuda-driver-too-old", "error"),
        ("crash", "PermissionError: permission denied: /data", "pod-crashes", "info"),
        ("running", "loading weights", "pod-not-ready", "info"),
    ],
)
def test_a_pod_on_a_node_is_told_from_its_own_programs_crash(how, text, code, severity):
    cluster = Cluster(1)
    cluster.hold(cluster.job("a", "gpu-1"), how=how, **{"log" if how in ("crash", "running") else "message": text})
    assert (only(cluster).code, only(cluster).severity) == (code, severity)


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("error parsing IMEX info: unsupported IMEX channel value: all", "current CUDA image"),
        ("unresolvable CDI devices management.nvidia.com/gpu=0", "Remove that variable"),
        ("NCCL WARN MNNVL (cliqueSize 8) is available but not working on this system", "a ComputeDomain"),
        ('NodePrepareResources failed: deployments.apps "a" is forbidden: User "b"', "drift --repair"),
        ("[h264_nvenc] Cannot load libnvidia-encode.so.1", "NVIDIA_DRIVER_CAPABILITIES=all"),
        ("unable to initialize NVML: ERROR_LIBRARY_NOT_FOUND", "Run it with `runtimeClassName: nvidia`"),
        ("vfio 0000:01:00.0: group 14 is not viable", "every device of that group"),
    ],
)
def test_a_pods_own_words_choose_the_fix(text, fix):
    cluster = Cluster(1)
    assert fix in only(cluster.hold(cluster.job("a", "gpu-1"), log=text)).fix


@pytest.mark.parametrize("log", ["WARNING: infoROM is corrupted at gpu 0000:00:08.0", "NVMLError_FunctionNotFound"])
def test_a_pod_that_runs_past_a_warning_is_no_fault(log):
    cluster = Cluster(1)
    cluster.log(cluster.job("a", "gpu-1"), log)
    assert cluster.diagnose() == []


def test_a_program_that_ends_well_and_is_restarted_is_no_fault_of_the_gpus():
    cluster = Cluster(1)
    pod = cluster.job("a", "gpu-1")
    cluster.hold(pod)
    pod["status"]["containerStatuses"][0]["lastState"]["terminated"] |= {"exitCode": 0, "reason": "Completed"}
    assert (only(cluster).code, only(cluster).severity) == ("pod-ends-at-once", "info")


def test_a_pod_that_runs_is_judged_by_its_log_if_there_is_one():
    cluster = Cluster(1)
    cluster.log(cluster.job("a", "gpu-1"), "Failed to initialize NVML: Unknown Error")
    cluster.log(cluster.job("single", "gpu-1"), "NCCL INFO Using network Socket")
    assert only(cluster).code == "gpu-access-lost"


def test_a_program_that_looks_for_a_gpu_it_never_asked_for():
    cluster = Cluster(1)
    cluster.hold(cluster.job("a", "gpu-1", {}), log="libcuda.so.1: cannot open shared object file")
    assert only(cluster).code == "pod-asks-for-no-gpu"


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ("Allocate failed due to no healthy devices present; cannot allocate unhealthy devices", "pod-admission"),
        (
            "request for 'nvidia.com/gpu: 2' too large: maximum request size for shared resources is 1",
            "pod-asks-too-much",
        ),
        ("Node didn't have enough resource: nvidia.com/gpu, requested: 1, used: 0, capacity: 0", "pod-admission"),
        ("Node didn't have enough resource: nvidia.com/gpu, requested: 1, used: 8, capacity: 8", "pod-admission"),
    ],
)
def test_the_kubelets_refusal_is_an_error_until_the_node_has_run_a_later_pod(message, code):
    cluster = Cluster(1)
    cluster.job("a", "gpu-1")["status"] = {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": message}
    assert (only(cluster).code, only(cluster).severity) == (code, "error")
    cluster.job("later", "gpu-1", age=60)
    assert only(cluster).severity == "warning"


def quota(asked, limit):
    key = f"requests.{GPU}"
    return f"exceeded quota: gpus, requested: {key}={asked}, used: {key}=2, limited: {key}={limit}"


@pytest.mark.parametrize(
    ("message", "code", "severity"),
    [
        (quota(4, 2), "gpu-quota", "error"),
        (quota(1, 2), "gpu-quota", "warning"),
        ('pod rejected: RuntimeClass "nvidia" not found', "runtime-class-absent", "error"),
        (
            f"limits: Required value: Limit must be set for non overcommitable resources {GPU}",
            "gpu-pods-refused",
            "error",
        ),
    ],
)
def test_pods_that_are_never_created_are_found_by_their_controllers_event(message, code, severity):
    cluster = Cluster(1)
    cluster.event({"kind": "Job", "metadata": {"name": "train", "namespace": "team"}}, "FailedCreate", message)
    cluster.event({"kind": "Job", "metadata": {"name": "web", "namespace": "team"}}, "FailedCreate", "no such account")
    assert (only(cluster).code, only(cluster).severity, only(cluster).subjects) == (code, severity, ("Job team/train",))


def with_claims(**facts):
    return Cluster(1, on=["dra"], off=["devicePlugin"], **facts)


def test_a_claim_whose_template_has_gone():
    cluster = with_claims()
    pod = cluster.job("a", limits={}, resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "one"}])
    cluster.event(pod, "FailedResourceClaimCreation", 'resourceclaimtemplate.resource.k8s.io "one" not found')
    found = only(cluster)
    assert (found.severity, found.code) == ("error", "claim-unmet")
    assert '"one" not found' in found.evidence[0]


@pytest.mark.parametrize(("version", "is_blamed"), [("1.34.1", True), ("1.34.10", False)])
def test_a_claim_that_hangs_in_silence_blames_only_the_kubelets_that_do_so(version, is_blamed):
    cluster = with_claims(version=version)
    cluster.hold(cluster.claiming_job("a", "gpu-1", device="gpu-0"), how="creating")
    assert only(cluster).fix.startswith("Restart the node's kubelet") == is_blamed


def test_docker_drops_the_devices_of_a_claim():
    cluster = with_claims(containerRuntimeVersion="docker://28.0.1")
    cluster.hold(cluster.claiming_job("a", "gpu-1", device="gpu-0"), log="bash: nvidia-smi: command not found")
    assert only(cluster).fix == "Run the node on containerd or CRI-O."
