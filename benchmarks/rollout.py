"""A staged rollout over three pools against the unstaged one, on the same nodes and at the same parallelism."""

import sys
import time
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import contenders
from gpu_sandbox import NodeGroup, Options, Sandbox, Workspace

LIMIT = 1.25
GROUPS = tuple(NodeGroup(name, size, labels={"team": name}) for name, size in {"a": 16, "b": 17, "c": 17}.items())


def _up(workspace: Workspace, version: str, parallel: int, *, staged: bool) -> float:
    settings = {
        "driver": {"version": version, "upgrade": {"maxParallel": parallel}},
        "pools": {group.name: {"nodeSelector": dict(group.labels)} for group in GROUPS},
        "readiness": {"minNodes": "all"},
        **({"rollout": {"canary": 1}} if staged else {}),
    }
    workspace.configure({f"gpu-platform:{key}": value for key, value in settings.items()})
    began = time.monotonic()
    result = workspace.run("pulumi", "up", "--yes", "--skip-preview", "--non-interactive")
    if result.returncode:
        sys.exit(result.stdout + result.stderr)
    return time.monotonic() - began


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--parallel", type=int, default=1, help="`maxParallel`; the chart's default is 1")
    parser.add_argument("--pod-delay", type=float, default=0.5, help="seconds that each pod takes to start")
    given = parser.parse_args()
    parallel, options = given.parallel, Options(nodes=0, groups=GROUPS, offline=True, pod_delay=given.pod_delay)
    with TemporaryDirectory() as folder, Sandbox.start(Path(folder), options) as sandbox:
        workspace = Workspace.prepare(sandbox, contenders.ROOT, "bench", {})
        _up(workspace, "580.105.08", parallel, staged=False)
        unstaged = _up(workspace, "580.126.20", parallel, staged=False)
        staged = _up(workspace, "580.130.01", parallel, staged=True)
    print(f"50 nodes, {parallel} at a time: unstaged {unstaged:.0f} s, staged {staged:.0f} s")
    print(f"ratio {staged / unstaged:.2f} (limit {LIMIT})")
    return staged / unstaged > LIMIT


if __name__ == "__main__":
    sys.exit(main())
