"""One platform, installed three ways: the GreenThread guide's prerequisites, with ingress-nginx and monitoring.

The peers get the guide's values and no ServiceMonitors, so that none of their releases waits for Prometheus's CRDs.
"""

import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from gpu_sandbox import Sandbox, Workspace, conda_programs

ROOT = Path(__file__).parents[1]
_EMAIL = "ops@gpu-sandbox.dev"

CONFIG = {
    "gpu-platform:distribution": "eks",
    "gpu-platform:allocation": "dra",
    "gpu-platform:operator": {"version": "v25.10.1"},
    "gpu-platform:readiness": {"minNodes": "all"},
    "gpu-platform:ingress": {"controller": "nginx"},
    "gpu-platform:certificates": {"issuer": "letsencrypt", "email": _EMAIL},
    # A random password is unknown in a first preview, which would spare ours the download of the largest chart.
    "gpu-platform:monitoring": {"grafana": {"adminPassword": {"secure": "the sandbox supplies one"}}},
}

_ISSUER = {
    "apiVersion": "cert-manager.io/v1",
    "kind": "ClusterIssuer",
    "metadata": {"name": "letsencrypt-production"},
    "spec": {
        "acme": {
            "server": "https://acme-v02.api.letsencrypt.org/directory",
            "email": _EMAIL,
            "privateKeySecretRef": {"name": "letsencrypt-production"},
            "solvers": [{"http01": {"ingress": {"ingressClassName": "nginx"}}}],
        }
    },
}


@dataclass(frozen=True)
class _Release:
    name: str
    namespace: str
    archive: str
    values: dict[str, Any] = field(default_factory=dict)
    needs: tuple[str, ...] = ()


_RELEASES = (
    _Release("gpu-operator", "gpu-operator", "gpu-operator-v25.10.1.tgz", {"devicePlugin": {"enabled": False}}),
    _Release(
        "nvidia-dra-driver-gpu",
        "nvidia-dra-driver-gpu",
        "nvidia-dra-driver-gpu-25.12.0.tgz",
        {
            "gpuResourcesEnabledOverride": True,
            "nvidiaDriverRoot": "/run/nvidia/driver",
            "controller": {"affinity": None, "tolerations": [{"key": "CriticalAddonsOnly", "operator": "Exists"}]},
        },
        needs=("gpu-operator/gpu-operator",),
    ),
    _Release("ingress-nginx", "ingress-nginx", "ingress-nginx-4.15.1.tgz"),
    _Release("cert-manager", "cert-manager", "cert-manager-v1.21.1.tgz", {"crds": {"enabled": True}}),
    _Release("kube-prom", "monitoring", "kube-prometheus-stack-88.5.3.tgz"),
)

_BARE_PROGRAM = """
import json
from pulumi import ResourceOptions
from pulumi_kubernetes.helm.v3 import Release

crds = []
for release in sorted(json.load(open("releases.json")), key=lambda release: "crds" not in release["name"]):
    inputs = {key: release[key] for key in ("name", "namespace", "chart", "values")}
    first = ResourceOptions(depends_on=list(crds))
    made = Release(release["name"], **inputs, create_namespace=True, skip_await=True, opts=first)
    crds = crds or [made]
"""

Commands = list[list[str]]


def guides(sandbox: Sandbox) -> Commands:
    """Helm commands one after another, each waiting for its pods as the guide tells its reader to."""
    commands = []
    for release in _RELEASES:
        values = _write(sandbox, f"{release.name}.json", release.values)
        install = ["helm", "upgrade", "--install", release.name, str(sandbox.charts / release.archive), "--wait"]
        commands.append([*install, f"--namespace={release.namespace}", "--create-namespace", f"--values={values}"])
        if release.name == "cert-manager":
            commands.append(_apply_issuer(sandbox))
    return commands


def helmfile(sandbox: Sandbox) -> Commands:
    """All releases at once, but for the one `needs`. A hook applies the issuer as soon as cert-manager is up."""
    command, *arguments = _apply_issuer(sandbox)
    hook = {"events": ["postsync"], "command": command, "args": arguments}
    releases = [
        {
            "name": release.name,
            "namespace": release.namespace,
            "chart": str(sandbox.charts / release.archive),
            "values": [release.values],
            "needs": list(release.needs),
            "hooks": [hook] if release.name == "cert-manager" else [],
        }
        for release in _RELEASES
    ]
    path = sandbox.folder / "helmfile.yaml"
    path.write_text(yaml.safe_dump({"helmDefaults": {"wait": True, "createNamespace": True}, "releases": releases}))
    return [[str(conda_programs("helmfile ==1.5.2") / "helmfile"), "sync", "--skip-deps", f"--file={path}"]]


def ours(sandbox: Sandbox) -> Commands:
    return _up(Workspace.prepare(sandbox, ROOT, "bench", CONFIG).folder)


def bare(sandbox: Sandbox) -> Commands:
    return _up(bare_program(Workspace.prepare(sandbox, ROOT, "bench", CONFIG)))


def _up(folder: Path) -> Commands:
    return [["pulumi", "up", "--yes", "--skip-preview", "--non-interactive", f"--cwd={folder}"]]


def bare_program(workspace: Workspace) -> Path:
    """The folder of a program that holds our releases, with our values, and nothing else."""
    folder = workspace.sandbox.folder / "bare"
    folder.mkdir()
    project = yaml.safe_load((workspace.folder / "Pulumi.yaml").read_text())
    (folder / "Pulumi.yaml").write_text(yaml.safe_dump(project | {"name": "bare"}))
    (folder / "__main__.py").write_text(_BARE_PROGRAM)
    (folder / "releases.json").write_text(
        json.dumps(workspace.ask("values")["releases"]).replace("[generated]", "generated")
    )
    subprocess.run(
        ["pulumi", "stack", "init", "bare"], cwd=folder, env=workspace.sandbox.env, check=True, capture_output=True
    )
    return folder


def _apply_issuer(sandbox: Sandbox) -> list[str]:
    return ["kubectl", "apply", f"--filename={_write(sandbox, 'issuer.json', _ISSUER)}"]


def _write(sandbox: Sandbox, name: str, content: object) -> Path:
    path = sandbox.folder / name
    path.write_text(json.dumps(content))
    return path
