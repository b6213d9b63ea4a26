"""The `gpu-sandbox` command from a shell, and what a sandbox leaves behind."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from gpu_sandbox import Sandbox
from support.samples import ROOT
from support.sandboxes import CHARTS, OPERATOR
from support.stack import as_config, eventually

REAL = (f" --charts '{CHARTS}'" if CHARTS else "") + (f" --operator '{OPERATOR}'" if OPERATOR else "")


@contextmanager
def shell(folder, cwd=None):
    """Runs scripts for the sandbox in `folder`, and gives their output."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"GPU_SANDBOX_DIR": str(folder), "PATH": path}

    def run(script, code=0):
        result = subprocess.run(["sh", "-ec", script], env=env, cwd=cwd, capture_output=True, text=True)
        assert result.returncode == code, result.stdout + result.stderr
        return result.stdout + result.stderr

    try:
        yield run
    finally:
        run("gpu-sandbox down")


def is_listening(kubeconfig):
    port = urlsplit(json.loads(kubeconfig.read_text())["clusters"][0]["cluster"]["server"]).port
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def by_name(sandbox, kind):
    return {each["metadata"]["name"]: each for each in sandbox.list(kind)}


def test_the_commands_start_a_mixed_cluster_that_a_shell_can_use_and_stop_it(tmp_path):
    folder = tmp_path / "a folder"
    with shell(folder) as run:
        output = run("""
            gpu-sandbox up --offline --distribution K3S --gpu T4 --fault not-ready=old \\
                --group old:nodes=2,os=rhel9,host-driver=570.172.08,taint=team=ml:NoSchedule
            gpu-sandbox join new:gpu=h200,gpus-per-node=4,label=team=research
            gpu-sandbox fault not-ready=old-2
            eval "$(gpu-sandbox env)"
            ls "$GPU_SANDBOX_CHARTS"
        """)
        for fragment in ("traefik-41.3.0.tgz", "Charts as stand-ins", "GPU Operator: an imitation", "2 with 8 x T4"):
            assert fragment in output

        def table():
            lines = run('eval "$(gpu-sandbox env)"; kubectl get nodes --no-headers').splitlines()
            return {line.split()[0]: line.split()[1] for line in lines if "v1.34.3+k3s1" in line}

        eventually(lambda: table() == {"cpu-1": "Ready", "new-1": "Ready", "old-1": "Ready", "old-2": "NotReady"})
        nodes = by_name(Sandbox(folder), "Node")
        assert nodes["old-1"]["status"]["nodeInfo"]["osImage"].startswith("Red Hat")
        assert [taint["key"] for taint in nodes["old-1"]["spec"]["taints"]] == ["team"]
        assert nodes["new-1"]["metadata"]["labels"]["team"] == "research"
        assert "Unknown node or group 'gpu-1'" in run("gpu-sandbox fault secure-boot=gpu-1", code=2)
        assert "There is a node old-1 already" in run("gpu-sandbox join old", code=2)
    assert not is_listening(folder / "kubeconfig")
    assert sum(path.stat().st_size for path in folder.rglob("*") if not path.is_symlink()) < 5_000_000


@pytest.mark.slow
def test_deploy_gives_each_pool_its_nodes_and_a_job_keeps_its_gpus(tmp_path):
    pools = {
        "cut": {"gpu": "a100", "mig": "all-1g.5gb"},
        "shared": {"gpu": "T4", "timeSlicing": 4, "nodes": ["gpu-2"]},
    }
    for file in ("Pulumi.yaml", "__main__.py"):
        shutil.copy(ROOT / file, tmp_path)
    (tmp_path / "Pulumi.mixed.yaml").write_text(yaml.safe_dump({"config": as_config({"pools": pools})}))
    sandbox = Sandbox(tmp_path / "sandbox")
    with shell(sandbox.folder, cwd=tmp_path) as run:
        output = run(f"gpu-sandbox deploy --offline --stack mixed{REAL}")
        assert ("GPU Operator: real" if OPERATOR else "GPU Operator: an imitation") in output
        rows = {line.split()[0]: " ".join(line.split()) for line in output.splitlines() if " x nvidia.com/" in line}
        assert rows["cut-1"] == "cut-1 cut NVIDIA-A100-SXM4-40GB 595.91.07 56 x nvidia.com/mig-1g.5gb"
        assert rows["gpu-1"] == "gpu-1 - NVIDIA-H100-80GB-HBM3 595.91.07 8 x nvidia.com/gpu"
        assert rows["gpu-2"] == "gpu-2 shared Tesla-T4-SHARED 595.91.07 32 x nvidia.com/gpu"

        run("gpu-sandbox job long --node gpu-1 --gpus 7; gpu-sandbox job short --node gpu-1 --seconds 2")
        eventually(lambda: by_name(sandbox, "Job")["short"]["status"].get("succeeded"))
        assert by_name(sandbox, "Job")["long"]["status"]["ready"] == 1


OWNER = """
import os, pathlib, subprocess, sys, gpu_sandbox
sandbox = gpu_sandbox.Sandbox.start(pathlib.Path(sys.argv[1]), gpu_sandbox.Options(offline=True))
provider = next(sandbox.folder.glob("pulumi/home/plugins/resource-kubernetes-*/pulumi-resource-kubernetes"))
plugin = subprocess.Popen([provider], env=sandbox.env, start_new_session=True, stdout=subprocess.PIPE)
plugin.stdout.readline()
pathlib.Path(sys.argv[2]).write_text(str(plugin.pid))
os.kill(os.getpid(), 9)
"""


@pytest.mark.slow
def test_a_sandbox_and_a_provider_die_with_a_killed_owner(tmp_path):
    folder, pid = tmp_path / "sandbox", tmp_path / "provider.pid"
    assert subprocess.run([sys.executable, "-c", OWNER, folder, pid]).returncode == -9
    eventually(lambda: not Sandbox(folder).running)
    assert not is_listening(folder / "kubeconfig")
    command = Path(f"/proc/{pid.read_text()}/cmdline")
    eventually(lambda: not command.exists() or not command.read_bytes(), seconds=5)
    assert not (folder / "scratch").exists()
