"""The library inside other people's programs."""

import shutil
import subprocess
import sys

import pytest
import yaml

from support.samples import ROOT
from support.stack import codes_in

pytestmark = pytest.mark.slow

MAKES_ITS_CLUSTER = """
import os
import pulumi
import pulumi_kubernetes as kubernetes
from pulumi_random import RandomPassword
from gpu_platform import GpuPlatform

def tag(args):
    if args.type_ == "kubernetes:helm.sh/v3:Release":
        return pulumi.ResourceTransformResult({**args.props, "maxHistory": 3}, args.opts)

cluster = RandomPassword("cluster", length=8).result  # Unknown until it is made, as a cluster's outputs are.
kubeconfig = pulumi.Output.unsecret(cluster.apply(lambda _: open("kubeconfig").read()))
provider = kubernetes.Provider("cluster", kubeconfig=kubeconfig)
settings = {
    "charts": {"directory": os.environ["GPU_SANDBOX_CHARTS"]},
    "ingress": {"annotations": {"team.test/subnet": cluster.apply(lambda _: "subnet-1")}},
}
options = pulumi.ResourceOptions(provider=provider, transforms=[tag], aliases=[pulumi.Alias(name="first")])
GpuPlatform(os.environ.get("PLATFORM_NAME", "first"), settings, options)
"""


def with_exec_plugin(kubeconfig):
    """The same login, but from a plugin, as EKS, GKE and AKS give it."""
    user = kubeconfig["users"][0]["user"]
    api = "client.authentication.k8s.io/v1beta1"
    answer = f'{{"apiVersion": "{api}", "kind": "ExecCredential", "status": {{"token": "{user.pop("token")}"}}}}'
    user["exec"] = {"apiVersion": api, "command": "echo", "args": [answer]}
    return kubeconfig


def test_it_works_in_the_program_that_makes_the_cluster(start_stack):
    stack = start_stack({})
    folder = stack.workspace.folder
    (folder / "__main__.py").write_text(MAKES_ITS_CLUSTER)
    (folder / "kubeconfig").write_text(
        yaml.safe_dump(with_exec_plugin(yaml.safe_load(stack.sandbox.kubeconfig.read_text())))
    )
    pulumi = ("env", "KUBECONFIG=/dev/null", "pulumi", "--non-interactive")  # Only the provider knows the cluster.

    steps = stack.json(*pulumi, "preview", "--json")["steps"]
    releases = {s["newState"]["inputs"]["name"]: s["newState"]["inputs"] for s in steps if ":Release::" in s["urn"]}
    assert releases.keys() == {"gpu-operator", "traefik"}
    assert releases["traefik"]["values"]["ingressClass"]["name"] == "traefik"
    assert {release["maxHistory"] for release in releases.values()} == {3}

    stack.run(*pulumi, "up", "--yes", "--skip-preview")
    assert stack.get("node", "gpu-1")["status"]["allocatable"]["nvidia.com/gpu"] == "8"
    doctor = ("env", "KUBECONFIG=/dev/null", "gpu-platform", "doctor", "--stack=test", "--component=first")
    assert "Give --kubeconfig FILE" in stack.run(*doctor, fails=True)  # Offline, the cluster is not known.
    assert "gpu-1" in stack.run(*doctor, "--preview")
    stack.run("env", "PLATFORM_NAME=renamed", *pulumi, "up", "--yes", "--skip-preview", "--expect-no-changes")


def test_the_components_example_runs_beside_an_existing_prometheus_and_ingress(start_stack):
    stack = start_stack({}, project=ROOT / "examples" / "components")
    for release, chart in {"kube-prom": "kube-prometheus-stack", "traefik": "traefik"}.items():
        (archive,) = stack.sandbox.charts.glob(f"{chart}-*.tgz")
        stack.run("helm", "install", release, str(archive), "--namespace=monitoring", "--create-namespace", "--wait")
    stack.run("pulumi", "config", "set", "charts", str(stack.sandbox.charts))
    assert codes_in(stack.up()) == set()

    (pod,) = stack.get("pods", "--namespace=default")
    assert pod["status"]["phase"] == "Running"
    assert stack.get("events", "--namespace=default", "--field-selector=reason=FailedScheduling") == []
    selected = stack.names("servicemonitors", "--namespace=gpu-operator", "--selector=release=kube-prom")
    assert selected == ["gpu-platform", "nvidia-dcgm-exporter"]
    assert stack.outputs() == {"issuer": "letsencrypt-staging"}


def install_from(source, folder):
    """A new virtualenv with the package in it. It borrows this one's dependencies, as tests download nothing."""
    pip = [folder / "venv/bin/python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    (packages,) = folder.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(path for path in sys.path if path.endswith("site-packages")))
    checkout = folder / "checkout"
    shutil.copytree(ROOT, checkout, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    if source == "wheel":
        subprocess.run([*pip, "wheel", *offline, "--wheel-dir", folder, checkout], check=True)
        (target,) = folder.glob("*.whl")
    else:
        git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@localhost"]
        for command in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--no-gpg-sign", "-m", "test"]):
            subprocess.run([*git, *command], check=True)
        target = f"git+file://{checkout}"
    subprocess.run([*pip, "install", *offline, "--ignore-installed", target], check=True)
    shutil.rmtree(checkout)
    return packages


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_up_from_an_empty_folder(source, tmp_path, start_stack):
    packages = install_from(source, tmp_path)
    assert (packages / "gpu_platform" / "py.typed").exists()
    project = tmp_path / "project"
    project.mkdir()
    runtime = {"name": "python", "options": {"virtualenv": str(tmp_path / "venv")}}
    (project / "Pulumi.yaml").write_text(yaml.safe_dump({"name": "ours", "runtime": runtime}))
    (project / "__main__.py").write_text(
        "import os, gpu_platform\n"
        f"assert gpu_platform.__file__.startswith({str(packages)!r})\n"
        "gpu_platform.GpuPlatform('gpu', {'charts': {'directory': os.environ['GPU_SANDBOX_CHARTS']}})\n"
    )
    script = """
        trap 'gpu-sandbox down' EXIT
        gpu-sandbox up --offline
        eval "$(gpu-sandbox env)"
        pulumi stack init try && pulumi up --yes --skip-preview
        gpu-platform doctor
    """
    env = ["env", f"PATH={tmp_path}/venv/bin:/usr/bin:/bin", f"GPU_SANDBOX_DIR={tmp_path}/sandbox"]
    done = subprocess.run([*env, "bash", "-ec", script], cwd=project, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "gpu-1" in done.stdout
