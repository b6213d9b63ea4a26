"""`verify` and `snapshot` against a real API server and scheduler. The pods' output is simulated."""

import json
import tarfile

import pytest

from gpu_platform.cluster import archive
from gpu_platform.cluster.client import Client
from gpu_platform.cluster.collect import collect
from gpu_platform.cluster.records import helm_histories
from support.stack import eventually


def verdicts(stack, *flags):
    findings = stack.json("gpu-platform", "verify", "--json", *flags)["findings"]
    return {finding["code"]: finding["subjects"] for finding in findings}


def diagnosis(stack, *flags):
    findings = json.loads(stack.workspace.run("gpu-platform", "doctor", "--json", *flags).stdout)["findings"]
    return [(finding["code"], finding["subjects"]) for finding in findings]


@pytest.mark.parametrize("allocation", ["device-plugin", "dra"])
def test_verify_tests_free_nodes_and_a_snapshot_holds_what_was_read(start_stack, tmp_path, allocation):
    settings = {"allocation": allocation, "readiness": {"minNodes": "all", "verify": True}}
    stack = start_stack(settings, nodes=2, gpus_per_node=1)
    stack.up()
    stack.run("kubectl", "taint", "nodes", "gpu-1", "gpu-2", "team=a:NoSchedule")
    stack.run("kubectl", "label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted")

    assert verdicts(stack, "--namespace", "default") == {"verify-passed": ["gpu-1", "gpu-2"]}

    stack.run("kubectl", "label", "namespace", "default", "pod-security.kubernetes.io/enforce-")
    stack.run("kubectl", "taint", "nodes", "gpu-2", "team-")
    stack.start_gpu_pods(1, dra=allocation == "dra")
    eventually(lambda: stack.get("pod", "job-0")["status"]["phase"] == "Running")

    assert verdicts(stack) == {"verify-passed": ["gpu-1"], "verify-skipped": ["gpu-2"]}
    eventually(lambda: not stack.get("pods,resourceclaims", "--all-namespaces", "--selector=gpu-platform/verify"))

    stack.run("kubectl", "cordon", "gpu-1")
    assert verdicts(stack, "--node=gpu-1") == {"verify-passed": ["gpu-1"]}
    [pool] = stack.json("gpu-platform", "status", "--json")["pools"]
    assert [pool[key] for key in ("total", "unusable", "allocated", "free")] == [2, 1, 1, 0]
    assert diagnosis(stack, "--pod=default/job-0", "--logs") == [("pod-fine", ["Pod default/job-0"])]

    for source in ("cluster-autoscaler", "kubelet"):
        event = {"apiVersion": "v1", "kind": "Event", "metadata": {"name": source}, "type": "Normal"}
        event |= {"source": {"component": source}, "involvedObject": {"namespace": "default"}}
        (tmp_path / "event.json").write_text(json.dumps(event))
        stack.run("kubectl", "create", "--filename", str(tmp_path / "event.json"))
    stack.run("kubectl", "run", "app", "--image=registry.test/app", "--env=INNOCENT=hush-env")
    stack.run("kubectl", "create", "secret", "generic", "login", "--from-literal=password=hush-secret")
    stack.run("gpu-platform", "snapshot", "--output", str(tmp_path / "ticket.tar.gz"))
    saved, live = archive.load(tmp_path / "ticket.tar.gz"), collect(Client.from_kubeconfig(stack.sandbox.kubeconfig))

    assert (saved.by_kind.keys(), saved.unseen) == (live.by_kind.keys(), {})
    normal = [event["metadata"]["name"] for event in saved.objects("Event") if event["type"] == "Normal"]
    assert normal == ["cluster-autoscaler"]
    assert diagnosis(stack, "--snapshot", str(tmp_path / "ticket.tar.gz")) == diagnosis(stack)
    assert saved.objects("ClusterPolicy")[0]["spec"] == stack.get("clusterpolicy", "cluster-policy")["spec"]
    assert helm_histories(saved.objects("Secret"))["gpu-operator", "gpu-operator"][-1].status == "deployed"
    with tarfile.open(tmp_path / "ticket.tar.gz") as tar:
        text = b"".join(tar.extractfile(member).read() for member in tar)
    assert b"registry.test/app" in text
    assert [word for word in (b"hush-", b"H4sI", b"SDRzS", b"last-applied-configuration") if word in text] == []
