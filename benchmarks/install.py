"""Times installs, repeat runs, preview and check against the peers, and prints the medians beside their targets."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks import contenders
from benchmarks.contenders import Commands
from gpu_sandbox import Options, Sandbox, Workspace

POD_START = 10
LONGEST_CHAIN = 3
"""Pod starts that must follow each other: a webhook's certificate Job, the pods, then the Job that patches it in."""

Timings = defaultdict[str, list[float]]

_TARGETS = (
    ("install: ours", "install: helmfile", 0.85),
    ("install: ours", "install: guides", 0.5),
    ("again: ours", "again: helmfile", 0.15),
    ("no change: ours", "no change: bare", 1.3),
    ("preview: ours", "preview: bare", 1.3),
    ("check", "preview: ours", 0.5),
    ("again: 500 nodes", "again: 50 nodes", 2.0),
)


@contextmanager
def _fresh(options: Options) -> Iterator[Sandbox]:
    with tempfile.TemporaryDirectory() as folder, Sandbox.start(Path(folder), options) as sandbox:
        yield sandbox


def _timed(timings: Timings, name: str, sandbox: Sandbox, commands: Commands, *, until_ready: bool = False) -> None:
    began = time.monotonic()
    for command in commands:
        done = subprocess.run(command, env=sandbox.env, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    while until_ready and not _all_ready(sandbox):
        if time.monotonic() - began > 900:
            sys.exit(f"{name}: the cluster never became ready.")
        time.sleep(0.25)
    timings[name].append(time.monotonic() - began)
    print(f"{name}: {timings[name][-1]:.2f} s", file=sys.stderr)


def _all_ready(sandbox: Sandbox) -> bool:
    """The same finish line for everyone: each GPU node offers its GPUs, and every pod and the issuer are Ready."""
    slices = [item["spec"] for item in sandbox.list("ResourceSlice")]
    if len({spec["nodeName"] for spec in slices if spec["driver"] == "gpu.nvidia.com"}) < sandbox.options.nodes:
        return False
    statuses = [item.get("status", {}) for kind in ("Pod", "ClusterIssuer") for item in sandbox.list(kind)]
    return all(
        status.get("phase") == "Succeeded"
        or any(
            (condition["type"], condition["status"]) == ("Ready", "True") for condition in status.get("conditions", [])
        )
        for status in statuses
    )


def _installs(timings: Timings, options: Options) -> None:
    for contender in (contenders.guides, contenders.helmfile, contenders.ours):
        with _fresh(options) as sandbox:
            commands = contender(sandbox)
            _timed(timings, f"install: {contender.__name__}", sandbox, commands, until_ready=True)
            if contender is not contenders.guides:
                _timed(timings, f"again: {contender.__name__}", sandbox, commands)


def _repeats(timings: Timings, options: Options, runs: int) -> None:
    """Each has a cluster of its own, and they take turns."""
    quick = replace(options, pod_delay=0)
    with _fresh(quick) as first, _fresh(quick) as second:
        sides = {"ours": (first, contenders.ours(first)), "bare": (second, contenders.bare(second))}
        for name, (sandbox, commands) in sides.items():
            _timed(defaultdict(list), f"preparing: {name}", sandbox, commands)
        time.sleep(10)  # Let the controllers work off their queues.
        for _ in range(runs):
            for name, (sandbox, commands) in sides.items():
                _timed(timings, f"no change: {name}", sandbox, commands)


def _previews(timings: Timings, options: Options, runs: int) -> None:
    """Both previews are of a first install, so that neither has more state to read than the other."""
    with _fresh(options) as sandbox:
        workspace = Workspace.prepare(sandbox, contenders.ROOT, "bench", contenders.CONFIG)
        programs = {"preview: ours": workspace.folder, "preview: bare": contenders.bare_program(workspace)}
        for _ in range(runs):
            for name, folder in programs.items():
                _timed(timings, name, sandbox, [["pulumi", "preview", "--non-interactive", f"--cwd={folder}"]])
            _timed(timings, "check", sandbox, [["gpu-platform", "check", f"--config={workspace.stack_file}"]])


def _scale(timings: Timings, options: Options, runs: int) -> None:
    for nodes in (50, 500):
        with _fresh(replace(options, nodes=nodes, pod_delay=0)) as sandbox:
            commands = contenders.ours(sandbox)
            _timed(timings, f"install: {nodes} nodes", sandbox, commands, until_ready=True)
            time.sleep(nodes / 10)  # Let the controllers, which share our two cores, work off their queues.
            for _ in range(runs):
                _timed(timings, f"again: {nodes} nodes", sandbox, commands)


def main() -> None:
    parts = ("installs", "repeats", "previews", "scale")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--charts", type=Path, help="a folder of the real charts; by default they are downloaded")
    parser.add_argument("--runs", type=int, default=3, help="of each install; short commands run three times as often")
    parser.add_argument("--only", choices=parts, action="append")
    given = parser.parse_args()
    charts = given.charts and given.charts.absolute()
    options = Options(
        nodes=3, distribution="eks", pod_delay=POD_START, charts=charts, offline=bool(charts), optimised=True
    )
    timings: Timings = defaultdict(list)
    chosen = given.only or parts
    for _ in range(given.runs if "installs" in chosen else 0):
        _installs(timings, options)
    for name, measure in {"repeats": _repeats, "previews": _previews, "scale": _scale}.items():
        if name in chosen:
            measure(timings, options, 3 * given.runs)

    print(f"Medians in seconds, with the least and the most. The floor of an install is {LONGEST_CHAIN * POD_START} s.")
    for name, values in timings.items():
        print(f"  {name:<20} {median(values):7.2f}   ({min(values):.2f} to {max(values):.2f}, {len(values)} runs)")
    for ours, theirs, most in _TARGETS:
        if ours in timings:
            ratio = median(timings[ours]) / median(timings[theirs])
            print(f"  {ours} / {theirs} = {ratio:.2f}; the target is {most}: {'met' if ratio <= most else 'MISSED'}")


if __name__ == "__main__":
    main()
