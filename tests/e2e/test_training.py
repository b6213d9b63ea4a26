"""The fabric, team queues and `verify --nccl`, on simulated nodes."""

import json
import signal
import subprocess

import pytest

from gpu_platform.core.values import merge
from gpu_sandbox import NodeGroup
from support.full_stacks import TEAMS
from support.stack import codes_in, eventually

TRAIN = NodeGroup("train", 3, labels={"pool": "train"}, taints=("training:NoSchedule",))
POOLS = {"train": {"nodeSelector": {"pool": "train"}, "tolerations": [{"key": "training", "operator": "Exists"}]}}
TEST_PODS = ("pods", "--all-namespaces", "--selector=gpu-platform/verify")


def with_minimum(settings, nodes):
    return merge(settings, {"pools": {"train": {"minNodes": nodes}}})


def findings(stack, *command):
    result = stack.workspace.run("gpu-platform", *command, f"--stack={stack.workspace.stack}", "--json")
    assert "Traceback" not in result.stderr, result.stderr
    found = json.loads(result.stdout)["findings"]
    assert result.returncode == any(each["severity"] == "error" for each in found)
    return found


def trouble(stack, *command):
    return {(each["code"], *each["subjects"]) for each in findings(stack, *command) if each["severity"] != "info"}


def test_the_training_stack_is_green_and_its_test_finds_each_fault(start_stack):
    stack = start_stack("training", nodes=0, groups=(TRAIN,))
    assert codes_in(stack.up()) == set()
    outputs = stack.outputs()
    assert outputs["fabric"]["request"] == "rdma/infiniband: 1"
    assert outputs["queues"]["research"]["quota"] == {"train": {"nvidia.com/gpu": 16}}
    assert trouble(stack, "drift") == trouble(stack, "doctor") == set()
    teams = stack.json("gpu-platform", "status", "--stack=training", "--json")["teams"]
    assert [(row["name"], row["quota"], row["used"]) for row in teams] == [("product", 8, 0), ("research", 16, 0)]

    within, across = (each["summary"] for each in findings(stack, "verify", "--nccl"))
    assert "within train-1, train-2, train-3, with 8 GPUs each" in within
    assert "Published for such hardware: 480" in within
    assert "across pairs of train-1, train-2, train-3, over IB" in across
    for fault, code in {"tcp": "tcp-fallback", "slow": "slow-node", "wrong": "wrong-results"}.items():
        stack.sandbox.set_fault(f"nccl-{fault}", ["train-2"])
        assert trouble(stack, "verify", "--nccl") == {(f"nccl-{code}", "train-2")}
        stack.sandbox.clear_fault(f"nccl-{fault}")
    eventually(lambda: not stack.get(*TEST_PODS))

    stack.run("kubectl", "delete", "resourceflavor", "train")
    eventually(lambda: ("queue-inactive", "ClusterQueue product", "ClusterQueue research") in trouble(stack, "doctor"))
    assert ("drift", "ResourceFlavor/train") in {each[:2] for each in trouble(stack, "drift")}


@pytest.mark.slow
def test_a_node_with_no_rdma_device_is_red_or_a_warning_by_the_pools_minimum(start_stack):
    """With peermem, which would deadlock if the NIC's driver waited for the GPUs."""
    fabric = {"kind": "roce", "pools": ["train"], "gpuDirect": "peermem"}
    queues = {"teams": {"research": TEAMS["research"] | {"gpus": {"train": 64}}}}
    settings = {"pools": POOLS, "fabric": fabric, "queues": queues}
    bare = NodeGroup("bare", 1, labels={"pool": "train"}, fabric="none")
    stack = start_stack(with_minimum(settings, 3), nodes=0, groups=(TRAIN, bare), faults=("no-fabric=train-3",))

    said = stack.up(fails=True)
    assert "bare-1: Node Feature Discovery sees no NVIDIA or Mellanox NIC" in said
    assert "train-3: the fabric's plugin finds no RDMA device" in said
    stack.configure(with_minimum(settings, 2))
    said = stack.up()
    assert codes_in(said) == {"fabric-devices-missing", "quota-exceeds-pool"}
    assert "the teams have 64 of nvidia.com/gpu in `train`, and its nodes offer 32" in said
    assert trouble(stack, "verify", "--nccl") == {("nccl-failed", "bare-1", "train-3")}

    stack.sandbox.clear_fault("no-fabric")
    stack.configure(merge(with_minimum(settings, 2), {"fabric": {"nicDriverVersion": "missing"}}))
    impact = stack.json("gpu-platform", "impact", "--stack=test", "--cluster", "--json")
    assert (impact["verdict"], impact["nodes"]) == ("evicts", TRAIN.node_names)
    assert {"image-pull", "nic-driver-outdated"} <= codes_in(stack.up(fails=True))

    stack.configure({"pools": POOLS, "fabric": fabric})
    said = stack.run("gpu-platform", "impact", "--stack=test")
    assert "every queue and every waiting job's place" in " ".join(said.split())
    as_kubernetes = ("--verb=get", "--resource=pods", "--field-manager=clusterrole-aggregation-controller")
    create = ("kubectl", "create", "clusterrole", "--dry-run=server", *as_kubernetes)
    assert "was deleted, and stays so" in stack.run(*create, "other-kueue-batch-user-role", fails=True)
    stack.run(*create, "anyone-elses")
    stack.destroy()
    assert not [name for name in stack.names("clusterroles") if "kueue" in name]
    assert stack.releases() == {}


@pytest.mark.slow
def test_efa_beside_compute_domains_and_an_interrupted_test(start_stack):
    settings = {
        "distribution": "eks",
        "driver": {"mode": "preinstalled"},
        "pools": POOLS,
        "fabric": {"kind": "efa", "pools": ["train"]},
        "dra": {"computeDomains": True},
    }
    stack = start_stack(with_minimum(settings, "all"), nodes=1, groups=(TRAIN,), faults=("no-fabric=train-1",))
    assert "train-1: the EFA plugin runs on a node with no EFA" in stack.up(fails=True)
    stack.sandbox.clear_fault("no-fabric")
    assert codes_in(stack.up()) == {"no-multi-node-nvlink"}
    assert "gpu.nvidia.com" not in stack.names("deviceclasses")
    assert trouble(stack, "doctor") == {("no-multi-node-nvlink",)}

    stack.start_gpu_pods(1, gpus=5)  # On the one node with no taint.
    eventually(lambda: stack.get("pod", "job-0")["status"]["phase"] == "Running")
    said = " ".join(each["summary"] for each in findings(stack, "verify", "--nccl"))
    assert "within gpu-1, with 3 GPUs each" in said
    assert "over Libfabric (efa), with 8 GPUs each: bus bandwidth 370 GB/s. Published for such hardware: 479" in said

    eventually(lambda: not stack.get(*TEST_PODS))
    command = ["gpu-platform", "verify", "--nccl", "--parallel=1"]
    with subprocess.Popen(command, env=stack.sandbox.env, stderr=subprocess.DEVNULL) as process:
        eventually(lambda: any("gpu-verify" in pod["metadata"]["name"] for pod in stack.sandbox.list("Pod")))
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    eventually(lambda: not stack.get(*TEST_PODS))
