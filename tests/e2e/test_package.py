"""The Pulumi package, from a YAML program and a TypeScript one."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from gpu_platform.deploy.package.provider import SCHEMA
from gpu_sandbox import Workspace
from gpu_sandbox.tools.pulumi import typescript_generator
from support.samples import ROOT
from support.stack import Stack, codes_in

pytestmark = pytest.mark.slow

NODE_MODULES = Path(sys.prefix) / "node/node_modules"
PASSWORD = "hush-grafana-4711"


@pytest.fixture
def project(start_stack, tmp_path):
    """`project(example)`: a copy of it on a sandbox whose driver fails, beside the package as a clone has it."""

    def copy(example):
        sandbox = start_stack({}, faults=("kernel-headers",)).sandbox
        folder, clone = tmp_path / "clone/examples" / example, tmp_path / "clone"
        shutil.copytree(ROOT / "examples" / example, folder)
        for name in ("PulumiPlugin.yaml", "__main__.py"):
            shutil.copy(ROOT / name, clone)
        (clone / ".venv").symlink_to(sys.prefix)
        stack = Stack(Workspace(sandbox, folder, "test"))
        stack.run("pulumi", "stack", "init", "test")
        stack.run("pulumi", "config", "set", "charts", str(sandbox.charts))
        return stack

    return copy


def assert_is_our_diagnosis(said):
    assert "kernel-headers" in codes_in(said)
    assert "GPUs are not ready" in said
    assert "<class" not in said


def urns(stack):
    resources = stack.json("pulumi", "stack", "export")["deployment"]["resources"]
    return {resource["urn"].split("::", 2)[2] for resource in resources}


def test_a_yaml_program(project):
    stack = project("yaml")
    assert json.loads(stack.workspace.run("pulumi", "package", "get-schema", "../..").stdout)["name"] == "gpu-platform"
    assert_is_our_diagnosis(stack.up(fails=True))
    assert "kueue" not in stack.releases()  # What depends on the GPUs has not started.

    stack.sandbox.clear_fault("kernel-headers")
    assert codes_in(stack.up()) == set()
    assert stack.outputs() == {"resourceName": "nvidia.com/gpu", "grafanaPassword": "[secret]"}
    assert stack.names("clusterqueues") == ["research"]
    child = "gpu-platform:index:GpuPlatform$gpu-platform:index:GpuOperator$kubernetes:helm.sh/v3:Release::gpus-operator"
    assert child in urns(stack)
    stack.run("pulumi", "preview", "--expect-no-changes")

    path = stack.workspace.folder / "Pulumi.yaml"
    working = path.read_text()
    path.write_text(working.replace("monitoring: {}", "operator: {valuesYaml: 'driver: {enabled: false}'}"))
    said = stack.run("pulumi", "preview", fails=True)
    assert ("values-clash" in codes_in(said), "<class" in said) == (True, False)
    raw = "operator: {valuesYaml: 'dcgm: {args: null}'}"  # The YAML host itself drops a null from a map.
    path.write_text(working.replace("monitoring: {}", f"monitoring: {{}}\n      {raw}"))
    report = stack.json(
        "gpu-platform", "values", "gpu-operator", "--stack=test", "--component=gpus", "--preview", "--json"
    )
    assert report["releases"][0]["values"]["dcgm"] == {"args": None}
    path.write_text(working)
    stack.destroy()
    assert stack.releases() == {}


def compile_typescript(folder):
    """Against the SDK that Pulumi's generator makes of our schema."""
    modules = folder / "node_modules"
    shutil.copytree(NODE_MODULES, modules, symlinks=True, copy_function=lambda old, new: Path(new).symlink_to(old))
    sdk = modules / "@pulumi/gpu-platform"
    subprocess.run([typescript_generator(), SCHEMA, sdk], check=True)
    tsc = ["node", NODE_MODULES / "typescript/bin/tsc", "--preserveSymlinks"]
    for arguments in (["--project", sdk, "--outDir", sdk], ["--project", folder]):
        done = subprocess.run([*tsc, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout


def test_a_typescript_program_with_a_provider_of_its_own(project):
    stack = project("typescript")
    folder = stack.workspace.folder
    compile_typescript(folder)
    shutil.copy(ROOT / "tests/support/inline.js", folder)
    settings = yaml.safe_load((folder / "Pulumi.yaml").read_text()) | {"packages": {"gpu-platform": "../.."}}
    (folder / "Pulumi.yaml").write_text(yaml.safe_dump(settings))
    stack.run("pulumi", "config", "set", "kubeconfig", str(stack.sandbox.kubeconfig))
    stack.run("pulumi", "config", "set", "--secret", "grafanaPassword", PASSWORD)

    def run(command, fails=False):
        """Only the provider knows the cluster."""
        node = ("node", "--preserve-symlinks", "inline.js", command)
        return stack.run("env", "KUBECONFIG=/dev/null", *node, fails=fails)

    assert_is_our_diagnosis(run("up", fails=True))
    assert stack.names("deployments", "--namespace=default") == []

    stack.sandbox.clear_fault("kernel-headers")
    said = run("up")
    assert stack.get("pods", "--namespace=default")[0]["status"]["phase"] == "Running"
    assert stack.get("clusterpolicy", "cluster-policy")["spec"]["driver"]["upgradePolicy"]["maxParallelUpgrades"] == 2
    assert PASSWORD not in said + stack.run("pulumi", "stack", "export")
    assert stack.json("pulumi", "stack", "output", "--json", "--show-secrets")["grafanaPassword"] == PASSWORD
    run("preview")
    run("destroy")
    assert stack.releases() == {}
