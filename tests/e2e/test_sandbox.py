"""The sandbox itself, driven with helm and kubectl as the vendors' guides would."""

import json
import subprocess
import time
from contextlib import contextmanager
from dataclasses import replace

import pytest

from gpu_sandbox import FAULTS
from support.sandboxes import BASE, running

OPERATOR = "gpu-operator-v26.3.3"
NO_DRIVER = {"driver": {"enabled": False}}


class Cluster:
    def __init__(self, sandbox):
        self.sandbox = sandbox

    def run(self, *command, given=None, check=True):
        result = subprocess.run(command, input=given, env=self.sandbox.env, capture_output=True, text=True)
        assert not (check and result.returncode), result.stderr
        return result.stdout + result.stderr

    def install(self, chart, **values):
        name = chart.rpartition("-")[0].removesuffix("-0.0.0")
        flags = ("--install", f"--namespace={name}", "--create-namespace", "--values=-", "--disable-openapi-validation")
        self.run("helm", "upgrade", name, self.sandbox.charts / f"{chart}.tgz", *flags, given=json.dumps(values))

    def create(self, api_version, kind, name, spec, check=True):
        obj = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}
        return self.run("kubectl", "create", "-f-", given=json.dumps(obj), check=check)

    def pod(self, name, image, resources, command=(), **spec):
        container = {"name": "main", "image": image, "resources": resources, "command": command}
        self.create("v1", "Pod", name, {"restartPolicy": "Never", "containers": [container], **spec})

    def by_name(self, kind):
        return {obj["metadata"]["name"]: obj for obj in self.sandbox.list(kind)}

    def phase(self, pod):
        return self.by_name("Pod").get(pod, {}).get("status", {}).get("phase")

    def label(self, key):
        return [node["metadata"]["labels"].get(key) for name, node in self.by_name("Node").items() if name != "cpu-1"]

    def offers(self, node):
        allocatable = self.by_name("Node")[node]["status"]["allocatable"]
        return {name[11:]: int(n) for name, n in allocatable.items() if name.startswith("nvidia.com/") and n != "0"}

    def devices(self):
        specs = (item["spec"] for item in self.sandbox.list("ResourceSlice"))
        return {spec["nodeName"]: len(spec["devices"]) for spec in specs if spec["driver"] == "gpu.nvidia.com"}

    def symptoms(self):
        """What a person would look at: events, and the logs of containers that started but are not ready."""
        seen = [event["message"] for event in self.sandbox.list("Event") if event["type"] == "Warning"]
        for name, pod in self.by_name("Pod").items():
            for status in pod["status"].get("initContainerStatuses", []) + pod["status"].get("containerStatuses", []):
                if "containerID" in status and not status["ready"]:
                    where = ("-n", pod["metadata"]["namespace"], name, status["name"])
                    seen.append(self.run("kubectl", "logs", *where, check=False))
        return "\n".join(seen)

    def ready_reason(self, kind, name):
        conditions = self.by_name(kind)[name].get("status", {}).get("conditions", [])
        return next((c["reason"] for c in conditions if c["type"] == "Ready"), None)


@contextmanager
def cluster_with(folder, **options):
    with running(folder, replace(BASE, **options)) as sandbox:
        yield Cluster(sandbox)


def eventually(read, wanted):
    """Wait until `read()` equals `wanted`, or holds it if both are text."""
    deadline = time.monotonic() + 60
    while (seen := read()) != wanted and not (isinstance(seen, str) and wanted in seen):
        assert time.monotonic() < deadline, f"wanted {wanted!r}, last saw {seen}"
        time.sleep(0.2)


@pytest.fixture(scope="class")
def operator(tmp_path_factory):
    with cluster_with(tmp_path_factory.mktemp("sandbox"), distribution="eks", gpus_per_node=2) as cluster:
        cluster.install(OPERATOR)
        yield cluster


@pytest.mark.slow
@pytest.mark.xdist_group("container-driver")
class TestContainerDriver:
    @pytest.fixture(autouse=True)
    def healthy(self, operator):
        for fault in FAULTS:
            operator.sandbox.clear_fault(fault)
        eventually(lambda: [operator.offers(node) for node in ("gpu-1", "gpu-2")], [{"gpu": 2}] * 2)
        eventually(lambda: operator.ready_reason("ClusterPolicy", "cluster-policy"), "Reconciled")

    def test_a_cuda_sample_passes_and_a_pod_too_big_stays_pending(self, operator):
        operator.pod("big", "model", {"limits": {"nvidia.com/gpu": 3}})
        operator.pod("add", "cuda-sample:vectoradd-cuda12.5.0", {"limits": {"nvidia.com/gpu": 1}})
        eventually(lambda: operator.phase("add"), "Succeeded")
        assert "Test PASSED" in operator.run("kubectl", "logs", "add")
        assert operator.phase("big") == "Pending"

    @pytest.mark.parametrize(
        ("fault", "symptom"),
        [
            ("kernel-headers", "Could not resolve Linux kernel version"),
            ("secure-boot", "Loading of unsigned module is rejected"),
            ("driver-image", "driver:580.126.20-ubuntu24.04: not found"),
            ("package-mirror", "E: Failed to fetch"),
            ("fabric-manager", "system not yet initialized"),
            ("nvml-mismatch", "driver/library version mismatch"),
        ],
    )
    def test_a_fault_shows_its_real_symptom_and_spares_other_nodes(self, operator, fault, symptom):
        operator.sandbox.set_fault(fault, nodes=["gpu-1"])
        eventually(operator.symptoms, symptom)
        eventually(lambda: operator.by_name("ClusterPolicy")["cluster-policy"]["status"]["state"], "notReady")
        assert operator.offers("gpu-2") == {"gpu": 2}


@pytest.mark.slow
def test_a_mixed_fleet_reaches_its_capacity_and_so_does_a_node_that_joins_after_an_api_restart(tmp_path):
    sliced = {"timeSlicing": {"renameByDefault": True, "resources": [{"name": "nvidia.com/gpu", "replicas": 4}]}}
    config = {"create": True, "name": "sharing", "data": {"four": json.dumps({"version": "v1", "sharing": sliced})}}
    with cluster_with(tmp_path, nodes=3, gpus_per_node=2) as cluster:
        cluster.install(OPERATOR, mig={"strategy": "mixed"}, devicePlugin={"config": config})
        cluster.run("kubectl", "label", "--overwrite", "node/gpu-1", "nvidia.com/mig.config=all-balanced")
        cluster.run("kubectl", "label", "node/gpu-2", "nvidia.com/device-plugin.config=four")
        eventually(lambda: cluster.offers("gpu-1"), {"mig-1g.10gb": 4, "mig-2g.20gb": 2, "mig-3g.40gb": 2})
        eventually(lambda: cluster.offers("gpu-2"), {"gpu.shared": 8})
        eventually(lambda: cluster.offers("gpu-3"), {"gpu": 2})
        cluster.sandbox.restart_api_server()
        cluster.sandbox.add_node("late", gpu="A30", labels={"nvidia.com/mig.config": "all-1g.6gb"})
        cluster.sandbox.add_node("tainted", taints=("dedicated=gpu:NoSchedule",))
        eventually(lambda: cluster.offers("late"), {"mig-1g.6gb": 8})
        cluster.run("kubectl", "label", "--overwrite", "node/gpu-3", "nvidia.com/mig.config=all-1g.5gb")
        eventually(
            lambda: cluster.label("nvidia.com/mig.config.state"), ["success", "success", "failed", "success", None]
        )
        cluster.run("helm", "uninstall", "gpu-operator", "--namespace=gpu-operator")
        eventually(lambda: cluster.sandbox.list("DaemonSet"), ())
        eventually(lambda: cluster.offers("late"), {})


@pytest.mark.slow
def test_a_wrong_socket_or_driver_root_leaves_gpus_dead_until_mended(tmp_path):
    dra = {"gpuResourcesEnabledOverride": True}
    socket_env = [{"name": "CONTAINERD_SOCKET", "value": "/run/k3s/containerd/containerd.sock"}]
    with cluster_with(tmp_path, distribution="rke2", host_driver=True, nodes=1, gpus_per_node=1) as cluster:
        cluster.install(OPERATOR, **NO_DRIVER, devicePlugin={"enabled": False})
        cluster.install("nvidia-dra-driver-gpu-25.12.0", **dra, nvidiaDriverRoot="/run/nvidia/driver")
        eventually(cluster.symptoms, "unable to dial")
        eventually(cluster.symptoms, 'no runtime for "nvidia" is configured')
        eventually(cluster.symptoms, "Check failed")
        assert cluster.devices() == {}
        cluster.install(OPERATOR, **NO_DRIVER, devicePlugin={"enabled": False}, toolkit={"env": socket_env})
        cluster.install("nvidia-dra-driver-gpu-25.12.0", **dra, nvidiaDriverRoot="/")
        eventually(lambda: cluster.ready_reason("ClusterPolicy", "cluster-policy"), "Reconciled")
        eventually(cluster.devices, {"gpu-1": 1})

        request = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com"}}]}}
        cluster.create("resource.k8s.io/v1", "ResourceClaimTemplate", "gpu", {"spec": request})
        claims = [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]
        cluster.pod("list", "ubuntu", {"claims": [{"name": "gpu"}]}, ["nvidia-smi", "-L"], resourceClaims=claims)
        eventually(lambda: cluster.run("kubectl", "logs", "list", check=False), "GPU 0: NVIDIA H100 80GB HBM3 (UUID:")
        cluster.run("helm", "uninstall", "nvidia-dra-driver-gpu", "--namespace=nvidia-dra-driver-gpu")
        eventually(cluster.devices, {})


@pytest.mark.slow
def test_mock_gpus_issuers_and_the_licence_behave_as_documented(tmp_path):
    overlay = {**NO_DRIVER, "toolkit": {"enabled": False}}
    overlay["validator"] = {"cuda": {"env": [{"name": "WITH_WORKLOAD", "value": "false"}]}}
    with cluster_with(tmp_path, distribution="kind", gpu=None, nodes=1, faults=("licence",)) as cluster:
        cluster.install(OPERATOR, **overlay)
        eventually(lambda: cluster.ready_reason("ClusterPolicy", "cluster-policy"), "NoGPUNodes")
        cluster.install("nvml-mock-0.3.0", gpu={"profile": "t4", "count": 4})
        eventually(lambda: cluster.offers("gpu-1"), {"gpu": 4})
        eventually(lambda: cluster.label("nvidia.com/gpu.product"), ["NVIDIA-T4"])

        cluster.install("cert-manager-v1.21.1", crds={"enabled": True})
        acme = {"server": "https://acme.invalid", "privateKeySecretRef": {"name": "key"}}
        dns = [{"dns01": {"cloudflare": {"apiTokenSecretRef": {"name": "absent", "key": "token"}}}}]
        issuers = {
            "IsReady": {"selfSigned": {}},
            "ErrGetKeyPair": {"ca": {"secretName": "absent"}},
            "ACMEAccountRegistered": {"acme": acme},
            "ErrRegisterACMEAccount": {"acme": acme | {"email": "ops@example.com"}},
            "InvalidSolver": {"acme": acme | {"solvers": dns}},
        }
        for reason, spec in issuers.items():
            cluster.create("cert-manager.io/v1", "ClusterIssuer", reason.lower(), spec)
        eventually(lambda: [cluster.ready_reason("ClusterIssuer", r.lower()) for r in issuers], list(issuers))

        agent = {"image": {"repository": "mirror.invalid/agent"}}
        cluster.install("greenthread-0.0.0-sandbox", licence={"token": "t"}, agent=agent, controller=agent)
        model = ("greenthread.ai/v1alpha1", "Model", "qwen", {})
        assert "greenthread cluster is unlicenced" in cluster.create(*model, check=False)
        cluster.sandbox.clear_fault("licence")
        eventually(lambda: cluster.create(*model, check=False), "qwen created")
