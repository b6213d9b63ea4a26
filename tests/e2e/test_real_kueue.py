"""Our queues under Kueue's real controller. It needs KUEUE=FILE, and Kueue's chart in CHARTS=DIR."""

import json

import pytest

from gpu_sandbox import NodeGroup
from support.charts import real_chart
from support.real_kueue import KUEUE, real_kueue
from support.samples import ROOT
from support.stack import eventually

pytestmark = [pytest.mark.slow, pytest.mark.upstream, pytest.mark.skipif(not KUEUE, reason="set KUEUE to its binary")]

GROUPS = (
    NodeGroup("train", 3, labels={"pool": "train"}, taints=("training:NoSchedule",)),
    NodeGroup("infer", 1, labels={"pool": "infer"}),
    NodeGroup("claims", 1, labels={"pool": "claims"}),
)
SETTINGS = {
    "pools": {
        "train": {"nodeSelector": {"pool": "train"}, "tolerations": [{"key": "training", "operator": "Exists"}]},
        "infer": {"nodeSelector": {"pool": "infer"}, "gpu": "H100-80GB", "mig": {"1g.10gb": 7}},
        "claims": {"nodeSelector": {"pool": "claims"}, "allocation": "dra"},
    },
    "fabric": {"kind": "infiniband", "pools": ["train"]},
    "queues": {
        "teams": {
            "research": {"namespaces": ["research"], "gpus": {"train": 16}, "borrow": True},
            "product": {"namespaces": ["product"], "gpus": {"train": 8, "infer": 2, "claims": 2}},
        }
    },
}


def job(team, name, pods=1, queue=None, resource="nvidia.com/gpu", count=8, **more):
    """It asks for CPU too, and neither selects nor tolerates its pool's nodes."""
    resources = {"limits": {"cpu": 1, resource: count}} if resource else {"claims": [{"name": "gpu"}]}
    container = {"name": "main", "image": "registry.test/train", "command": ["sleep", "inf"], "resources": resources}
    pod = {"restartPolicy": "Never", "containers": [container], **more}
    metadata = {"name": name, "namespace": team, "labels": {"kueue.x-k8s.io/queue-name": queue or team}}
    spec = {"suspend": True, "parallelism": pods, "completions": pods, "template": {"spec": pod}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}


def test_admission_borrowing_and_taking_back(start_stack, tmp_path):
    real_chart("kueue", "0.19.2")
    stack = start_stack(SETTINGS, nodes=0, groups=GROUPS)
    stack.up()

    def running():
        pods = [pod for pod in stack.sandbox.list("Pod") if pod["metadata"]["namespace"] in ("research", "product")]
        return sorted(pod["metadata"]["labels"]["job-name"] for pod in pods if pod["status"]["phase"] == "Running")

    def said_of_jobs():
        found = json.loads(stack.workspace.run("gpu-platform", "doctor", "--stack=test", "--json").stdout)["findings"]
        return {subject: each for each in found for subject in each["subjects"] if subject.startswith(("Job", "Pod"))}

    def use():
        rows = stack.json("gpu-platform", "status", "--json")["teams"]
        return {row["name"]: (row["used"], row["borrowed"], row["waiting"]) for row in rows if row["pool"] == "train"}

    with real_kueue(stack, tmp_path):
        stack.apply(job("research", "within", pods=2))
        eventually(lambda: running() == ["within", "within"])
        stack.apply(job("research", "borrows"))
        eventually(lambda: "borrows" in running())
        stack.apply(job("research", "over"))
        eventually(lambda: use() == {"research": (24, 8, 1), "product": (0, 0, 0)})
        assert "waits for its team's quota" in said_of_jobs()["Job research/over"]["summary"]

        stack.apply(job("product", "takes-back"))
        eventually(lambda: running() == ["takes-back", "within", "within"])
        eventually(lambda: use() == {"research": (16, 0, 2), "product": (8, 0, 0)})

        claim = {
            "devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com", "count": 2}}]}
        }
        template = {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaimTemplate", "spec": {"spec": claim}}
        claims = {"resource": None, "resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "two"}]}
        stack.apply(
            template | {"metadata": {"name": "two", "namespace": "product"}},
            job("product", "claim", **claims),
            job("product", "slice", resource="nvidia.com/mig-1g.10gb", count=2),
            job("research", "no-slices", resource="nvidia.com/mig-1g.10gb", count=1),
            job("product", "too-many-claims", pods=2, **claims),
            job("product", "too-large", pods=2),
            job("product", "typo", queue="prodcut"),
        )
        eventually(lambda: running() == ["claim", "slice", "takes-back", "within", "within"])
        eventually(lambda: len([each for each in said_of_jobs().values() if each["severity"] == "error"]) == 4)
        said = said_of_jobs()
        assert [name for name in said if name.startswith("Pod")] == []
        assert said["Job research/borrows"]["code"] == "job-queued"
        assert "more than its team may ever use" in said["Job product/too-large"]["summary"]
        assert "Did you mean `product`?" in said["Job product/typo"]["fix"]

        stack.run("kubectl", "delete", "jobs", "--all", "--all-namespaces")
        stack.run("kubectl", "apply", "--filename", str(ROOT / "examples/training/two-node-job.yaml"))
        eventually(lambda: len(stack.get("pods", "--namespace=research", "--selector=job-name=train")) == 2)
        stack.run("kubectl", "delete", "jobs", "--all", "--all-namespaces")
        stack.run("gpu-platform", "drift", "--stack=test")
        stack.destroy()
