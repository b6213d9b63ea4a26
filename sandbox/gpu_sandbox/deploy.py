"""`gpu-sandbox deploy`: a sandbox that suits a stack, and `pulumi up` on it."""

import shlex
import sys
from collections import Counter
from collections.abc import Sequence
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
from gpu_sandbox.cluster.nodes import Hardware
from gpu_sandbox.errors import SandboxError
from gpu_sandbox.operator_folder import check_operator, describe_operator
from gpu_sandbox.options import DRIVER_CONTAINER_FAULTS, FABRICS, FAULTS, Options, fault_nodes, parse_fault
from gpu_sandbox.pool_nodes import add_pool_nodes, pool_node_names
from gpu_sandbox.sandbox import Sandbox
from gpu_sandbox.simulators.objects import is_ready, labels_of, name_of
from gpu_sandbox.tools.cache import say
from gpu_sandbox.workspace import NAMESPACE, Workspace, read_stack


def options_for(config: dict[str, Any], base: Options) -> Options:
    """`base`, with nodes that suit a stack's config. What is wrong in the config is left for `up` to explain."""
    distribution = _word(config.get(f"{NAMESPACE}:distribution"))
    mode = _word(_section(config, "driver").get("mode"))
    wanted = str(_section(config, "readiness").get("minNodes"))
    fabric = _word(_section(config, "fabric").get("kind"))
    missing = (int(wanted) if wanted.isdecimal() else 0) - sum(group.nodes for group in base.groups)
    return replace(
        base,
        distribution=distribution if distribution in DISTRIBUTIONS else "generic",
        gpu=None if mode == "mock" else base.gpu,
        host_driver=mode == "preinstalled",
        own_plugin=base.own_plugin or _word(config.get(f"{NAMESPACE}:allocation")) == "node",
        fabric=base.fabric or (fabric if fabric in FABRICS else None),
        nodes=max(base.nodes, missing),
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
    fault_nodes(options.faults, [*options.node_names, *pool_node_names(_section(config, "pools"))])
    if pinned := _section(config, "operator").get("version"):
        check_operator(options, f"v{_word(pinned).removeprefix('v')}")
    sandbox = _suitable_sandbox(folder, replace(options, faults=()), stack)
    workspace = Workspace.prepare(sandbox, project, stack, config)
    pools = workspace.ask("check").get("pools") or {}
    add_pool_nodes(sandbox, _section(config, "pools"), pools)
    _put_in_force(sandbox, options.faults)
    charts = _charts(workspace)
    for chart in charts:
        if chart.name == "gpu-operator":
            check_operator(options, chart.version)
    if extra := [chart for chart in charts if not (sandbox.charts / chart.file_name).exists()]:
        stock_charts(sandbox.charts, options, extra)
    flags = () if sys.stdout.isatty() else ("--non-interactive",)
    code = workspace.run("pulumi", "up", "--yes", "--skip-preview", *flags, capture=False).returncode
    _summarise(workspace, pools, succeeded=code == 0)
    return code


def _word(value: object) -> str:
    return str(value).strip().lower()


def _section(config: dict[str, Any], name: str) -> dict[str, Any]:
    section = config.get(f"{NAMESPACE}:{name}")
    return section if isinstance(section, dict) else {}


def _check_faults(options: Options, stack: str) -> None:
    """A fault that cannot strike would look like a fault that went unnoticed."""
    workers = [options, *(replace(options, **group.changes) for group in options.groups)]
    has_container = any(each.gpu and not each.host_driver for each in workers)
    for fault, _ in map(parse_fault, options.faults):
        needs_container = fault in DRIVER_CONTAINER_FAULTS and not has_container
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
    if sandbox.running and sandbox.options == options and stacks <= {f"Pulumi.{stack}.yaml"}:
        say(f"Using the sandbox that runs in {folder}")
        check_operator(options)
        say(describe_operator(options))
        stock_charts(sandbox.charts, options)
        return sandbox
    say(f"Starting a sandbox for stack {stack}: {options.distribution}, {len(options.node_names) - 1} workers")
    return Sandbox.start(folder, options, detach=True)


def _put_in_force(sandbox: Sandbox, faults: Sequence[str]) -> None:
    """These faults and no others. They may name a pool's nodes, so those come first."""
    wanted = fault_nodes(faults, sandbox.node_names())
    for fault in FAULTS:
        if fault in wanted:
            sandbox.set_fault(fault, wanted[fault])
        else:
            sandbox.clear_fault(fault)


def _charts(workspace: Workspace) -> list[Chart]:
    """None, if the settings are invalid: `pulumi up` then says why."""
    public = {chart.name: chart.repository for chart in CHARTS}
    charts = []
    for release in workspace.ask("values").get("releases", []):
        if version := release["version"]:  # An unpinned chart is whichever the folder has.
            name = Path(release["chart"]).name.removesuffix(f"-{version}.tgz")
            charts.append(Chart(name, version, public.get(name)))
    return charts


def _summarise(workspace: Workspace, pools: dict[str, Any], succeeded: bool) -> None:
    sandbox = workspace.sandbox
    devices: dict[str, Counter[str]] = {}
    for spec in (resource_slice["spec"] for resource_slice in sandbox.list("ResourceSlice")):
        if spec["driver"] == "gpu.nvidia.com":
            kinds = (device["attributes"]["type"]["string"] for device in spec["devices"])
            devices[spec["nodeName"]] = Counter(f"{kind}.nvidia.com (DRA)" for kind in kinds)
    titles = ("Node", *(["Pool"] if pools else []), "GPU", "Driver", "Offers")
    table = Table(*titles, title="GPU nodes (simulated)", title_justify="left", box=None)
    for node in (node for node in sandbox.list("Node") if Hardware.of(node).worker):
        name, *rest = _row(node, devices.get(name_of(node), Counter()))
        own = (pool for pool, offer in pools.items() if offer["nodeSelector"].items() <= labels_of(node).items())
        table.add_row(*map(Text, (name, *([next(own, "-")] if pools else []), *rest)))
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
    if not is_ready(node):
        offers = "nothing: it is NotReady"
    product = labels.get("nvidia.com/gpu.product") or Hardware.of(node).gpu or "-"
    return name_of(node), product, labels.get("nvidia.com/cuda.driver-version.full", "-"), offers or "nothing"
