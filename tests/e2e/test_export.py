"""An export, installed in its order, against `pulumi up`. CI takes one sample stack, and EXPORTS=all every one."""

import os
import re

import pytest

from gpu_sandbox.workspace import read_stack
from support.gitops import TOOLS
from support.samples import ROOT
from support.sandboxes import operator_with
from support.stack import codes_in

pytestmark = pytest.mark.slow

SAMPLES = [path.name.split(".")[1] for path in sorted(ROOT.glob("Pulumi.*.yaml"))]
KINDS = "namespaces,crds,deployments,daemonsets,services,servicemonitors,prometheusrules,clusterissuers,clusterqueues"


def start(start_stack, sample, folder):
    config = read_stack(ROOT, sample)
    size = {"nodes": 1, "gpus_per_node": 2} if sample == "fleet" else {}
    operator = operator_with(config["gpu-platform:operator"]["version"])
    stack = start_stack(sample, folder=folder, operator=operator, **size)
    stack.add_pool_nodes()
    stack.workspace.configure(config | {"gpu-platform:waive": [*config.get("gpu-platform:waive", ()), "export-unsafe"]})
    return stack


def nodes_of(stack, key):
    """Of `pools.NAME`, or with `pools` the sandbox's own GPU nodes, which are in none."""
    if key == "pools":
        return [name for name in stack.names("nodes") if name.startswith("gpu-")]
    pool = stack.workspace.ask("check")["pools"][key.removeprefix("pools.")]
    selector = ",".join(f"{name}={value}" for name, value in pool["nodeSelector"].items())
    return pool["nodes"] or stack.names("nodes", f"--selector={selector}")


def exported(stack, tool):
    """Nodes get the labels that the export asks its user to give."""
    folder = stack.workspace.folder / "gpu"
    arguments = (f"--format={tool}", f"--output={folder}", "--path=gpu", f"--stack={stack.workspace.stack}")
    for finding in stack.json("gpu-platform", "export", *arguments, "--json")["findings"]:
        if asked := re.fullmatch(r"Give .* these labels: `(.*)`\.", finding["fix"]):
            for node in nodes_of(stack, finding["subjects"][0]):
                stack.run("kubectl", "label", "node", node, "--overwrite", *asked[1].split())
    return TOOLS[tool](stack, folder)


def picture(stack):
    """What exists, what each workload runs, and what each node offers."""
    found = {}
    for kind in KINDS.split(","):
        for item in (
            stack.get(kind, "--all-namespaces") if not stack.workspace.run("kubectl", "get", kind).returncode else ()
        ):
            pod = item.get("spec", {}).get("template", {}).get("spec", {})
            runs = [(each["image"], each.get("args")) for each in pod.get("containers", ())]
            owners = [
                each["name"] for each in item["metadata"].get("ownerReferences", ()) if each["kind"] == "NVIDIADriver"
            ]
            name = owners[0] if owners else item["metadata"]["name"]  # The name of a pool's DaemonSet follows a uid.
            found[kind, item["metadata"].get("namespace"), name] = runs, pod.get("tolerations")
    for node in stack.get("nodes"):
        found["node", node["metadata"]["name"]] = {k: v for k, v in node["status"]["allocatable"].items() if v != "0"}
    return {key: value for key, value in found.items() if key[-1] not in ("argocd", "applications.argoproj.io")}


@pytest.mark.parametrize("sample", SAMPLES if os.environ.get("EXPORTS") == "all" else ["prod"])
def test_both_exports_give_the_cluster_that_up_gives(start_stack, sample):
    stack = start(start_stack, sample, "pulumi")
    stack.up()
    expected, pools = picture(stack), stack.json("gpu-platform", "status", f"--stack={sample}", "--json")["pools"]
    stack.sandbox.stop()
    for tool in TOOLS:
        stack = start(start_stack, sample, tool)
        exported(stack, tool).sync()
        stack.run("gpu-platform", "doctor", f"--stack={sample}", "--wait=2m")
        assert stack.workspace.ask("drift") == {"differences": [], "findings": []}, tool
        assert picture(stack) == expected, tool
        assert stack.json("gpu-platform", "status", f"--stack={sample}", "--json")["pools"] == pools, tool
        stack.sandbox.stop()


def test_a_pipeline_is_red_until_argos_cluster_has_working_gpus_and_then_sees_a_hand_edit(start_stack):
    stack = start_stack({}, faults=("kernel-headers",))
    wait = ("gpu-platform", "doctor", "--stack=test")
    assert "wait-failed" in codes_in(stack.run(*wait, "--wait=2s", fails=True))
    argo = exported(stack, "argocd")
    argo.wait_for_the_operator = lambda: None
    argo.sync()
    assert "kernel-headers" in codes_in(stack.run(*wait, "--wait=2m", fails=True))
    stack.sandbox.clear_fault("kernel-headers")
    stack.run(*wait, "--wait=2m")
    assert stack.releases() == {}

    edit = '{"spec": {"source": {"targetRevision": "v25.10.1"}}}'
    stack.run("kubectl", "patch", "application/gpu-platform-operator", "-n", "argocd", "--type=merge", "-p", edit)
    assert "v25.10.1" in stack.run("gpu-platform", "drift", "--stack=test", fails=True)
    assert "Argo CD" in stack.run("gpu-platform", "drift", "--stack=test", "--repair", "--yes", fails=True)
