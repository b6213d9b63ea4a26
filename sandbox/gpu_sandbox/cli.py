"""The `gpu-sandbox` command."""

import argparse
import os
import shlex
from collections.abc import Sequence
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path

from gpu_sandbox.cluster.distributions import DISTRIBUTIONS
from gpu_sandbox.cluster.gpus import GPUS
from gpu_sandbox.deploy import deploy
from gpu_sandbox.errors import SandboxError
from gpu_sandbox.options import FAULTS, Options
from gpu_sandbox.sandbox import Sandbox
from gpu_sandbox.tools.cache import cache_folder, say
from gpu_sandbox.tools.conda import cluster_programs
from gpu_sandbox.tools.pulumi import pulumi_programs


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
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
    gpus = f"{options.gpus_per_node} x {options.gpu} each" if options.gpu else "no GPUs"
    say(f"The sandbox is up: {options.distribution}, one CPU node and {options.nodes} workers with {gpus}.")
    say('Point this shell at it with: eval "$(gpu-sandbox env)"')
    return 0


def _down(arguments: argparse.Namespace) -> int:
    sandbox = Sandbox(arguments.dir)
    message = "The sandbox is stopped." if sandbox.running else "No sandbox was running."
    sandbox.stop()
    say(message)
    return 0


def _env(arguments: argparse.Namespace) -> int:
    sandbox = Sandbox(arguments.dir)
    if not sandbox.running:
        raise SandboxError(f"No sandbox is running in {arguments.dir}. Start one with `gpu-sandbox up`.")
    for name, value in (sandbox.exports | {"GPU_SANDBOX_DIR": str(sandbox.folder)}).items():
        print(f"export {name}={shlex.quote(value)}")
    return 0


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
    return Options(**given)


def _absolute(path: str) -> Path:
    return Path(path).expanduser().absolute()


def _parser() -> argparse.ArgumentParser:
    place, tools, cluster = (argparse.ArgumentParser(add_help=False) for _ in range(3))
    folder = os.environ.get("GPU_SANDBOX_DIR") or cache_folder() / "sandbox"
    place.add_argument(
        "--dir", type=_absolute, default=folder, help="the sandbox's folder (GPU_SANDBOX_DIR, or %(default)s)"
    )
    tools.add_argument("--offline", action="store_true", help="skip chart repositories and Pulumi's downloads")
    tools.add_argument("--optimised", action="store_true", help="if Pulumi must be built, build it for speed")
    cluster.add_argument(
        "--charts", type=_absolute, metavar="DIR", help="prefer the <name>-<version>.tgz charts in DIR"
    )
    cluster.add_argument("--nodes", type=int, metavar="N", help=f"workers, beside one CPU node ({Options.nodes})")
    cluster.add_argument("--gpu", metavar="MODEL", help=f"{', '.join(GPUS)} or none ({Options.gpu}; none on kind)")
    cluster.add_argument("--gpus-per-node", type=int, metavar="N", help=f"GPUs in a worker ({Options.gpus_per_node})")
    cluster.add_argument("--taint", dest="taints", action="append", metavar="KEY[=VALUE]:EFFECT", help="for workers")
    cluster.add_argument("--pod-delay", type=float, metavar="SECONDS", help="how long a pod takes to start (0)")
    cluster.add_argument("--fault", dest="faults", action="append", metavar="NAME", help=", ".join(FAULTS))

    parser = argparse.ArgumentParser(prog="gpu-sandbox", description="A disposable cluster with simulated GPU nodes.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for run, parents, summary in (
        (_up, [place, tools, cluster], "start a sandbox"),
        (_env, [place], "print shell exports that point pulumi, kubectl and helm at it"),
        (_down, [place], "stop it"),
        (_deploy, [place, tools, cluster], "start one that suits a stack in this folder, and run `pulumi up` on it"),
        (_tools, [tools], "only install the programs that a sandbox runs"),
    ):
        commands.add_parser(run.__name__[1:], parents=parents, help=summary, description=summary).set_defaults(run=run)
    up = commands.choices["up"]
    up.add_argument("--distribution", type=str.lower, metavar="NAME", help=f"{', '.join(DISTRIBUTIONS)} (generic)")
    up.add_argument("--host-driver", action="store_true", help="the workers come with a driver and the toolkit")
    commands.choices["deploy"].add_argument(
        "--stack", default="dev", metavar="NAME", help="reads Pulumi.NAME.yaml (dev)"
    )
    return parser
