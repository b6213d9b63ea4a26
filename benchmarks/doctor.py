"""How `doctor` and `status` scale: against `json.load` on the same snapshot, and from 500 to 5,000 nodes.

Each run is a fresh process, so its time includes Python's start and its memory is its own.
The runs take turns, so that a slow spell of the machine hits all alike.
The commands turn the garbage collector off, so `json.load` runs without it too.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.clusters import Cluster  # type: ignore[import-not-found]  # Tests have no annotations.

RUNS = 7
COMMANDS = {"doctor": "[kernel-headers]", "status": "team"}
"""Each with what its output must hold."""
COMMAND = "import sys; from gpu_platform.cli import main; sys.argv[1:1] = [{!r}, '--snapshot']; sys.exit(main() > 1)"
JSON_LOAD = """import gc, json, os, sys
gc.disable()
kept = json.load(open(sys.argv[1] + "/all.json"))
os._exit(0)"""


def write(nodes: int, folder: Path) -> Path:
    """Ten pods a node: six of the platform, three that hold its GPUs, and one that is Pending, each in its own way.

    On one node in 25 the driver fails.
    """
    cluster = Cluster(nodes, off=["gfd"])
    for index in range(1, nodes + 1):
        for number, count in enumerate((4, 2, 2)):
            cluster.job(f"train-{index}-{number}", f"gpu-{index}", {"nvidia.com/gpu": str(count)})
        pinned = {"nodeSelector": {"kubernetes.io/hostname": f"gpu-{index}"}} if index % 2 else {}
        cluster.job(f"queued-{index}", limits={"nvidia.com/gpu": str(1 + index % 9)}, **pinned)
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
    missed = False
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode, as `json` does.
    with tempfile.TemporaryDirectory() as scratch:
        with ProcessPoolExecutor(1) as apart:  # A child's peak memory starts at its parent's.
            small, large = apart.map(write, (500, 5000), (Path(scratch, "small"), Path(scratch, "large")))
        timed = [(JSON_LOAD, large), *product(map(COMMAND.format, COMMANDS), (small, large))]
        rounds = [{each: run(*each) for each in timed} for _ in range(RUNS)]
        best = {each: min(results[each] for results in rounds) for each in timed}
        size = (large / "all.json").stat().st_size / 2**20
        baseline = best[JSON_LOAD, large][0]
        print(f"5,000 nodes and 50,000 pods, {size:.0f} MB: json.load {baseline:.2f} s")
        for command, expected in COMMANDS.items():
            few, many = (best[COMMAND.format(command), each] for each in (small, large))
            print(f"{command}: {many[0]:.2f} s, and {few[0]:.2f} s at 500 nodes")
            missed |= expected not in many[2]
            for name, value, limit in (
                ("/ json.load", many[0] / baseline, 2),
                ("/ 500 nodes", many[0] / few[0], 12),
                ("peak memory, MB", many[1], 1024),
            ):
                print(f"  {name:<18}{value:>8.2f}  (limit {limit}){'  MISSED' * (value > limit)}")
                missed |= value > limit
    return missed


if __name__ == "__main__":
    sys.exit(main())
