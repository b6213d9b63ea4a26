"""How `doctor --snapshot` scales: against `json.load` on the same file, and from 500 to 5,000 nodes.

Each run is a fresh process, so its time includes Python's start and its memory is its own.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.clusters import Cluster  # type: ignore[import-not-found]  # Tests have no annotations.

RUNS = 3
DOCTOR = "import sys; from gpu_platform.cli import main; sys.exit(main(['doctor', '--snapshot', sys.argv[1]]) != 1)"
JSON_LOAD = """import json, os, sys, time
began = time.perf_counter()
kept = json.load(open(sys.argv[1] + "/all.json"))
print(time.perf_counter() - began, flush=True)
os._exit(0)"""


def write(nodes: int, folder: Path) -> Path:
    """Six pods a node. On one node in 25 the driver fails, and the other pods wait for it."""
    cluster = Cluster(nodes, off=["gfd"])
    broken = [f"gpu-{index}" for index in range(1, nodes, 25)]
    cluster.fail("driver", nodes=broken, log="Could not resolve Linux kernel version").write(folder)
    return folder


def run(program: str, folder: Path) -> tuple[float, float, str]:
    """Seconds, peak megabytes and output."""
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", program, folder], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"The run failed:\n{output}")
    return time.perf_counter() - began, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), output


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        small, large = write(500, Path(scratch, "small")), write(5000, Path(scratch, "large"))
        size = (large / "all.json").stat().st_size / 2**20
        baseline = min(float(run(JSON_LOAD, large)[2]) for _ in range(RUNS))
        few, many = (min(run(DOCTOR, folder) for _ in range(RUNS)) for folder in (small, large))
    print(f"5,000 nodes and 30,000 pods, {size:.0f} MB: json.load {baseline:.2f} s, doctor {many[0]:.2f} s")
    print(f"500 nodes: doctor {few[0]:.2f} s")
    results = [
        ("doctor / json.load", many[0] / baseline, 5),
        ("5,000 nodes / 500 nodes", many[0] / few[0], 12),
        ("peak memory, MB", many[1], 2048),
    ]
    for name, value, limit in results:
        print(f"{name:<26}{value:>8.1f}  (limit {limit}){'  MISSED' * (value > limit)}")
    return any(value > limit for _, value, limit in results) or "[kernel-headers]" not in many[2]


if __name__ == "__main__":
    sys.exit(main())
