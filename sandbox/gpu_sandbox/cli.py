"""The `gpu-sandbox` command."""

import argparse
import os
import shlex
from collections.abc import Sequence
from dataclasses import fields, replace
from importlib.util import find_spec
from pathlib import Path

from gpu_sandbox.charts.sources import pull_charts
from gpu_sandbox.cluster.distributions import DISTRIBUTIONS, SYSTEMS
from gpu_sandbox.cluster.gpus import GPUS
from gpu_sandbox.deploy import deploy
from gpu_sandbox.errors import SandboxError
from gpu_sandbox.group_flag import GROUP_HELP, parse_groups
from gpu_sandbox.jobs import job_objects
from gpu_sandbox.options import FABRICS, FAULTS, Options, fault_nodes, nodes_in, parse_fault
from gpu_sandbox.sandbox import Sandbox
from gpu_sandbox.tools.cache import cache_folder, say
from gpu_sandbox.tools.conda import cluster_programs
from gpu_sandbox.tools.pulumi import pulumi_programs


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    try:
        if not (find_spec("rattler") and find_spec("trustme")):
            raise SandboxError("The sandbox's dependencies are missing. Install the package with its `sandbox` extra.")
        return int(arguments.run(arguments))
    except (SandboxError, OSError) as error:
        say(f"gpu-sandbox: {error}")
        return 2
    except KeyboardInterrupt:
        return 130


def _up(arguments: argparse.Namespace) -> int:
    options = _options(arguments)
    if Sandbox(arguments.dir).running:
        raise SandboxError(f"A sandbox is running in {arguments.dir}. Stop it with `gpu-sandbox down`, or pass --dir.")
    Sandbox.start(arguments.dir, options, detach=True)
    say(f"The sandbox is up: {options.distribution}, one CPU node and {len(options.node_names) - 1} workers.")
    for group in options.all_groups:
        worker = replace(options, **group.changes)
        gpus = f"{worker.gpus_per_node} x {worker.gpu} each" if worker.gpu else "no GPUs"
        say(f"  {group.name}: {group.nodes} with {gpus}")
    say('Point this shell at it with: eval "$(gpu-sandbox env)"')
    return 0


def _down(arguments: argparse.Namespace) -> int:
    sandbox = Sandbox(arguments.dir)
    message = "The sandbox is stopped." if sandbox.running else "No sandbox was running."
    sandbox.stop()
    say(message)
    return 0


def _env(arguments: argparse.Namespace) -> int:
    sandbox = _running(arguments)
    for name, value in (sandbox.exports | {"GPU_SANDBOX_DIR": str(sandbox.folder)}).items():
        print(f"export {name}={shlex.quote(value)}")
    return 0


def _join(arguments: argparse.Namespace) -> int:
    groups = _options(arguments).groups
    sandbox = _running(arguments)
    for group in groups:
        sandbox.add_group(group)
        say(f"Joined: {', '.join(group.node_names)}")
    return 0


def _fault(arguments: argparse.Namespace) -> int:
    sandbox = _running(arguments)
    if arguments.clear:
        name, places = parse_fault(arguments.fault)
        if places:
            raise SandboxError(f"--clear ends a fault on all nodes. To keep it on some, give {name}=THOSE without it.")
        sandbox.clear_fault(name)
        say(f"The fault {name} has ended.")
        return 0
    Options(faults=(arguments.fault,))  # Refuses what cannot strike.
    for name, nodes in fault_nodes([arguments.fault], sandbox.node_names()).items():
        sandbox.set_fault(name, nodes)
        say(f"The fault {name} is in force {'on ' + ', '.join(nodes) if nodes else 'everywhere'}.")
    return 0


def _job(arguments: argparse.Namespace) -> int:
    sandbox, name, node = _running(arguments), arguments.name, arguments.node
    if node and nodes_in([node], sandbox.node_names()) != [node]:
        raise SandboxError(f"{node} is a group. Give one of its nodes, such as {node}-1.")
    if name in (job["metadata"]["name"] for job in sandbox.list("Job") if job["metadata"]["namespace"] == "default"):
        raise SandboxError(f"There is a Job {name} already. Choose another name.")
    slices = (each["spec"] for each in sandbox.list("ResourceSlice"))
    is_dra = any(spec["driver"] == "gpu.nvidia.com" and node in (None, spec.get("nodeName")) for spec in slices)
    resource = arguments.resource or ("gpu.nvidia.com" if is_dra else "nvidia.com/gpu")
    sandbox.create(*job_objects(name, resource=resource, count=arguments.gpus, node=node, seconds=arguments.seconds))
    say(f"The Job {name} asks for {arguments.gpus} x {resource}. End it with: kubectl delete job {name}")
    return 0


def _charts(arguments: argparse.Namespace) -> int:
    print(pull_charts())
    return 0


def _running(arguments: argparse.Namespace) -> Sandbox:
    sandbox = Sandbox(arguments.dir)
    if not sandbox.running:
        raise SandboxError(f"No sandbox is running in {arguments.dir}. Start one with `gpu-sandbox up`.")
    return sandbox


def _tools(arguments: argparse.Namespace) -> int:
    say(f"Kubernetes and Helm: {cluster_programs()}")
    say(f"Pulumi: {pulumi_programs(offline=arguments.offline, optimised=arguments.optimised).origin}")
    return 0


def _deploy(arguments: argparse.Namespace) -> int:
    return deploy(arguments.dir, Path.cwd(), arguments.stack, _options(arguments))


def _options(arguments: argparse.Namespace) -> Options:
    names = {field.name for field in fields(Options)}
    given = {name: value for name, value in vars(arguments).items() if name in names and value is not None}
    given |= {name: tuple(given.get(name, ())) for name in ("taints", "faults")}
    default = "none" if given.get("distribution") == "kind" else Options.gpu
    model = str(given.get("gpu", default)).upper()
    given["gpu"] = None if model == "NONE" else model
    given["groups"], problems = parse_groups(given.get("groups", ()))
    if given["groups"]:
        given.setdefault("nodes", 0)
    try:
        options = Options(**given)
    except SandboxError as error:
        problems.append(str(error))
    if problems:
        raise SandboxError("\n".join(problems))
    return options


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def _absolute(path: str) -> Path:
    return Path(path).expanduser().absolute()


def parser() -> argparse.ArgumentParser:
    place, tools, cluster = (argparse.ArgumentParser(add_help=False) for _ in range(3))
    folder = os.environ.get("GPU_SANDBOX_DIR") or cache_folder() / "sandbox"
    place.add_argument(
        "--dir", type=_absolute, default=folder, help="the sandbox's folder (GPU_SANDBOX_DIR, or one in the cache)"
    )
    tools.add_argument("--offline", action="store_true", help="skip chart repositories and Pulumi's downloads")
    tools.add_argument("--optimised", action="store_true", help="if Pulumi must be built, build it for speed")
    cluster.add_argument(
        "--charts", type=_absolute, metavar="DIR", help="prefer the <name>-<version>.tgz charts in DIR"
    )
    cluster.add_argument(
        "--operator", type=_absolute, metavar="DIR", help="run NVIDIA's own operator from DIR, not an imitation"
    )
    cluster.add_argument("--real-pace", action="store_true", help="let it sleep two minutes between looks at upgrades")
    cluster.add_argument(
        "--nodes", type=int, metavar="N", help=f"workers gpu-1 to gpu-N ({Options.nodes}; 0 with --group)"
    )
    cluster.add_argument("--group", dest="groups", action="append", metavar="NAME:SETTING,...", help=GROUP_HELP)
    cluster.add_argument("--os", type=str.lower, metavar="NAME", help=f"for workers: {', '.join(SYSTEMS)}")
    cluster.add_argument("--gpu", metavar="MODEL", help=f"{', '.join(GPUS)} or none ({Options.gpu}; none on kind)")
    cluster.add_argument("--gpus-per-node", type=int, metavar="N", help=f"GPUs in a worker ({Options.gpus_per_node})")
    cluster.add_argument("--fabric", type=str.lower, metavar="KIND", help=f"the workers' NICs: {', '.join(FABRICS)}")
    cluster.add_argument("--taint", dest="taints", action="append", metavar="KEY[=VALUE]:EFFECT", help="for workers")
    cluster.add_argument("--pod-delay", type=float, metavar="SECONDS", help="how long a pod takes to start (0)")
    cluster.add_argument("--fault", dest="faults", action="append", metavar="NAME[=NODES]", help=", ".join(FAULTS))

    whole = argparse.ArgumentParser(prog="gpu-sandbox", description="A disposable cluster with simulated GPU nodes.")
    commands = whole.add_subparsers(required=True, metavar="COMMAND")
    for run, parents, summary in (
        (_up, [place, tools, cluster], "start a sandbox"),
        (_env, [place], "print shell exports that point pulumi, kubectl and helm at it"),
        (_down, [place], "stop it"),
        (_deploy, [place, tools, cluster], "start one that suits a stack in this folder, and run `pulumi up` on it"),
        (_join, [place], "add a group of workers to the running sandbox"),
        (_fault, [place], "put a fault in force in the running sandbox, or end it"),
        (_job, [place], "start a Job that holds GPUs and keeps running"),
        (_charts, [], "pull the pinned charts into the cache, and print their folder"),
        (_tools, [tools], "only install the programs that a sandbox runs"),
    ):
        commands.add_parser(run.__name__[1:], parents=parents, help=summary, description=summary).set_defaults(run=run)
    up = commands.choices["up"]
    up.add_argument("--distribution", type=str.lower, metavar="NAME", help=f"{', '.join(DISTRIBUTIONS)} (generic)")
    up.add_argument("--host-driver", action="store_true", help="the workers come with a driver and the toolkit")
    commands.choices["deploy"].add_argument(
        "--stack", default="dev", metavar="NAME", help="reads Pulumi.NAME.yaml (dev)"
    )
    commands.choices["join"].add_argument("groups", nargs="+", metavar="NAME:SETTING,...", help=GROUP_HELP)
    fault, job = commands.choices["fault"], commands.choices["job"]
    fault.add_argument("fault", metavar="NAME[=NODES]", help=f"{', '.join(FAULTS)}; NODES are nodes or groups")
    fault.add_argument("--clear", action="store_true", help="end the fault")
    job.add_argument("name", metavar="NAME", help="in the namespace default")
    job.add_argument("--node", help="where it must run")
    job.add_argument("--gpus", type=_count, default=1, metavar="N", help="how many devices it holds (1)")
    job.add_argument("--resource", help="a resource name or a DRA device class (whole GPUs)")
    job.add_argument("--seconds", type=_count, metavar="N", help="when it ends (never)")
    return whole
