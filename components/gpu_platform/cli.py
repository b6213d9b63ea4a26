"""The `gpu-platform` command."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from gpu_platform.commands import output
from gpu_platform.core.findings import CannotRunError, FindingsError

COMMANDS = {
    "check": "validate a stack's settings, offline",
    "values": "show what each release will get",
    "doctor": "find what is wrong with a cluster's GPUs, and say how to fix it",
    "status": "show how many GPUs are free, who holds them and who waits",
    "impact": "say what a change will do to running GPU work",
    "drift": "list how the cluster differs from the stack, and repair it",
    "snapshot": "save what `doctor` reads, redacted, to attach to a ticket",
    "verify": "run a test workload on the GPUs",
    "adopt": "write a stack for an install that was made by hand",
    "mirror": "list the charts and images to copy for an air gap, and vendor the charts",
    "export": "write the stack as files for Argo CD or Flux",
    "schema": "print a JSON Schema for stack files, for completion in editors",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Exit 0: fine. 1: an error-level finding. 2: could not run."""
    # The collector would walk a large cluster's objects again and again, to find no cycle. That doubles doctor's time.
    gc.disable()
    try:
        try:
            return _run(_parse(sys.argv[1:] if argv is None else argv))
        finally:
            sys.stdout.flush()  # Short output only meets a closed pipe here.
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python complains again as it exits.
        return 2
    finally:
        if argv is None:  # The process is ours, and about to end. Python would first search all its objects for cycles.
            gc.freeze()
        gc.enable()


def _run(options: argparse.Namespace) -> int:
    try:
        return int(options.run(options))
    except FindingsError as found:
        return output.findings(found.findings, as_json=getattr(options, "json", False))
    except CannotRunError as problem:
        print(f"gpu-platform: {output.inert(str(problem))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    return parser_for(*argv[:1]).parse_args(argv)


def parser_for(chosen: str = "") -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gpu-platform", description="Check, diagnose and change a GPU platform.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name == chosen:  # Loading only the one that runs keeps `check` quick.
            module = import_module(f"gpu_platform.commands.{name}")
            if hasattr(module, "__path__"):  # A package has a `command` module.
                module = import_module(f"{module.__name__}.command")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser
