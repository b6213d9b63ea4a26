"""`gpu-sandbox deploy`: a sandbox that suits a stack, and `pulumi up` on it."""

import shlex
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from gpu_sandbox.charts.catalog import CHARTS, Chart
from gpu_sandbox.charts.sources import stock_charts
from gpu_sandbox.cluster.api import Obj
from gpu_sandbox.cluster.distributions import DISTRIBUTIONS
from gpu_sandbox.cluster.gpus import GPUS
from gpu_sandbox.cluster.nodes import Hardware
from gpu_sandbox.errors import SandboxError
from gpu_sandbox.options import DRIVER_CONTAINER_FAULTS, FAULTS, Options
from gpu_sandbox.sandbox import Sandbox
from gpu_sandbox.simulators.objects import labels_of, name_of
from gpu_sandbox.tools.cache import say
from gpu_sandbox.workspace import NAMESPACE, Workspace, read_stack


def options_for(config: dict[str, Any], base: Options) -> Options:
    """`base`, with nodes that suit a stack's config. What is wrong in the config is left for `up` to explain."""
    distribution = _word(config.get(f"{NAMESPACE}:distribution"))
    mode = _word(_section(config, "driver").get("mode"))
    wanted = _section(config, "readiness").get("minNodes")
    return replace(
        base,
        distribution=distribution if distribution in DISTRIBUTIONS else "generic",
        gpu=None if mode == "mock" else base.gpu,
        host_driver=mode == "preinstalled",
        nodes=max(base.nodes, int(str(wanted))) if str(wanted).isdecimal() else base.nodes,
    )


def deploy(folder: Path, project: Path, stack: str, base: Options) -> int:
    """Returns the exit code of `pulumi up`. The sandbox stays up either way."""
    if project.resolve().is_relative_to(folder.resolve()):
        raise SandboxError(
            "This is the sandbox's copy of the project. Run `pulumi up` here, or deploy from the original."
        )
    config = read_stack(project, stack)
    options = options_for(config, base)
    _check_faults(options, stack)
    sandbox = _suitable_sandbox(folder, options, stack)
    _add_pool_nodes(sandbox, config)
    workspace = Workspace.prepare(sandbox, project, stack, config)
    if extra := [chart for chart in _charts(workspace) if not (sandbox.charts / chart.file_name).exists()]:
        stock_charts(sandbox.charts, options, extra)
    flags = () if sys.stdout.isatty() else ("--non-interactive",)
    code = workspace.run("pulumi", "up", "--yes", "--skip-preview", *flags, capture=False).returncode
    _summarise(workspace, succeeded=code == 0)
    return code


def _word(value: object) -> str:
    return str(value).strip().lower()


def _section(config: dict[str, Any], name: str) -> dict[str, Any]:
    section = config.get(f"{NAMESPACE}:{name}")
    return section if isinstance(section, dict) else {}


def _check_faults(options: Options, stack: str) -> None:
    """A fault that cannot strike would look like a fault that went unnoticed."""
    for fault in options.faults:
        needs_container = fault in DRIVER_CONTAINER_FAULTS and (options.gpu is None or options.host_driver)
        if needs_container or (fault == "fabric-manager" and options.gpu is None):
            raise SandboxError(
                f"The fault {fault} cannot strike the driver that stack {stack} uses. "
                "Choose a stack whose driver.mode is container."
            )
        if fault == "driver-in-use":
            say("The fault driver-in-use strikes only when a driver that runs is upgraded.")


def _suitable_sandbox(folder: Path, options: Options, stack: str) -> Sandbox:
    """The running sandbox, if it has such nodes and holds no other stack; else a new one."""
    sandbox = Sandbox(folder)
    stacks = {file.name for file in sandbox.folder.glob("work/Pulumi.*.yaml")}
    if sandbox.running and sandbox.options == replace(options, faults=()) and stacks <= {f"Pulumi.{stack}.yaml"}:
        say(f"Using the sandbox that runs in {folder}")
        stock_charts(sandbox.charts, options)
        for fault in FAULTS:
            (sandbox.set_fault if fault in options.faults else sandbox.clear_fault)(fault)
        return sandbox
    say(f"Starting a sandbox for stack {stack}: {options.distribution}, {options.nodes} workers")
    return Sandbox.start(folder, options, detach=True)


def _add_pool_nodes(sandbox: Sandbox, config: dict[str, Any]) -> None:
    """A pool that names its nodes needs them to exist."""
    present = {name_of(node) for node in sandbox.list("Node")}
    for pool in _section(config, "pools").values():
        names = pool.get("nodes") if isinstance(pool, dict) else None
        for name in sorted(set(map(str, names)) - present) if isinstance(names, list) else ():
            sandbox.add_node(name, gpu=pool["gpu"] if str(pool.get("gpu")) in GPUS else sandbox.options.gpu)
            present.add(name)


def _charts(workspace: Workspace) -> list[Chart]:
    """None, if the settings are invalid: `pulumi up` then says why."""
    public = {chart.name: chart.repository for chart in CHARTS}
    charts = []
    for release in workspace.ask("values").get("releases", []):
        if version := release["version"]:  # An unpinned chart is whichever the folder has.
            name = Path(release["chart"]).name.removesuffix(f"-{version}.tgz")
            charts.append(Chart(name, version, public.get(name)))
    return charts


def _summarise(workspace: Workspace, succeeded: bool) -> None:
    sandbox = workspace.sandbox
    devices: dict[str, Counter[str]] = {}
    for spec in (resource_slice["spec"] for resource_slice in sandbox.list("ResourceSlice")):
        if spec["driver"] == "gpu.nvidia.com":
            kinds = (device["attributes"]["type"]["string"] for device in spec["devices"])
            devices[spec["nodeName"]] = Counter(f"{kind}.nvidia.com (DRA)" for kind in kinds)
    table = Table("Node", "GPU", "Driver", "Offers", title="GPU nodes (simulated)", title_justify="left", box=None)
    for node in sandbox.list("Node"):
        if Hardware.of(node).worker:
            table.add_row(*map(Text, _row(node, devices.get(name_of(node), Counter()))))
    console = Console(highlight=False, markup=False, soft_wrap=True)
    console.print("", table, sep="")
    command = shlex.quote(str(Path(sys.executable).with_name("gpu-sandbox")))
    steps = {
        f'eval "$({command} env)"': "point this shell at the sandbox",
        f"cd {shlex.quote(str(workspace.folder))}": "the copy of the program and its stack file",
        "kubectl get pods --all-namespaces": "see what runs",
        f"gpu-platform doctor --stack {workspace.stack}": "diagnose the cluster",
        **({"gpu-platform verify": "run a workload on a GPU"} if succeeded else {}),
        "pulumi preview": "after you edit the stack file there",
        "gpu-sandbox down": "stop the sandbox",
    }
    console.print("\nTry next:" if succeeded else "\n`pulumi up` failed; the sandbox is still running. Try next:")
    for step, why in steps.items():
        console.print(f"  {step:<48} # {why}")


def _row(node: Obj, devices: Counter[str]) -> tuple[str, ...]:
    labels = labels_of(node)
    allocatable = {name: int(n) for name, n in node["status"]["allocatable"].items() if name.startswith("nvidia.com/")}
    offers = ", ".join(f"{count} x {name}" for name, count in (allocatable | devices).items() if count)
    product = labels.get("nvidia.com/gpu.product") or Hardware.of(node).gpu or "-"
    return name_of(node), product, labels.get("nvidia.com/cuda.driver-version.full", "-"), offers or "nothing"
