"""The bytes that a waiting GPU gate reads in a minute at 500 nodes, following its lists and reading them anew."""

import subprocess
import time
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from benchmarks import contenders
from gpu_platform.cluster.client import Client
from gpu_platform.cluster.transport import Transport
from gpu_platform.gates.gpus import GpuWatch
from gpu_platform.gates.waiting import Wait
from gpu_platform.plan.planner import make_plan
from gpu_sandbox import Options, Sandbox, Workspace

SECONDS = 60


def _megabytes(client: Client, nodes: int) -> float:
    """After a first look, which reads everything either way. The gate waits for one node more than there is."""
    watch = GpuWatch(make_plan({"readiness": {"minNodes": nodes + 1}}))
    wait = Wait(lambda: watch.poll(client), "", 3600, "")
    wait.look()
    sizes, request = [], Transport.request

    def counted(*args: Any, **options: Any) -> bytes:
        answer = request(*args, **options)
        sizes.append(len(answer))
        return answer

    began = time.monotonic()
    with patch.object(Transport, "request", counted):
        while time.monotonic() - began < SECONDS:
            time.sleep(wait.pause)
            wait.look()
    return sum(sizes) / 1e6 * SECONDS / (time.monotonic() - began)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=500)
    nodes = parser.parse_args().nodes
    with TemporaryDirectory() as folder, Sandbox.start(Path(folder), Options(nodes=nodes, offline=True)) as sandbox:
        workspace = Workspace.prepare(
            sandbox, contenders.ROOT, "bench", {"gpu-platform:readiness": {"minNodes": "all"}}
        )
        command = ["pulumi", "up", "--yes", "--skip-preview", "--non-interactive"]
        subprocess.run(command, cwd=workspace.folder, env=sandbox.env, check=True, capture_output=True)
        client = Client.from_kubeconfig(sandbox.kubeconfig)
        following, listing = _megabytes(client.following(), nodes), _megabytes(client, nodes)
    print(f"MB a minute: following {following:.1f}, listing {listing:.1f}")
    print(f"ratio {following / listing:.3f} (limit 0.1)")


if __name__ == "__main__":
    main()
