"""`gpu-platform mirror`."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout
from dataclasses import asdict
from functools import partial

from gpu_platform.commands import options as common
from gpu_platform.commands import output, settings
from gpu_platform.commands.mirror.inventory import Nodes, inventory
from gpu_platform.commands.mirror.vendor import vendor
from gpu_platform.core.findings import Finding, as_json
from gpu_platform.plan.planner import unchecked_plan

_SYSTEM = common.matching(r"[a-z][a-z-]*\d+(\.\d+)*", "an OS and its version, like ubuntu22.04 or rhel9.6")
_KERNEL = common.matching(r"\d[\w.-]*", "a kernel release, like 6.8.0-60-generic")


def add_arguments(parser: ArgumentParser) -> None:
    repeated = partial(parser.add_argument, action="append", default=[])
    repeated("--os", type=_SYSTEM, help="a GPU node's OS, like ubuntu22.04; may be repeated")
    repeated("--kernel", type=_KERNEL, help="its kernel, for a precompiled driver; may be repeated")
    repeated("--arch", choices=("amd64", "arm64"), help="its architecture, for the NIC's driver (default: amd64)")
    parser.add_argument("--nccl", action="store_true", help="list the image of `verify --nccl`, even with no fabric")
    parser.add_argument("--only", choices=("charts", "images"), help="list just these")
    parser.add_argument("--vendor", action="store_true", help="first download the charts into charts.directory")
    common.add_settings(parser)
    common.add_json(parser)


def run(options: Namespace) -> int:
    # This is the command that fetches charts, and it reads no secret.
    plan = settings.plan(options, overlook={"chart-missing", "secret-required"})
    settings.warn_of_gaps(plan.warnings)
    found: list[Finding] = []
    if options.vendor:
        found += vendor(plan)
        plan = unchecked_plan(plan.settings, plan.only, plan.folder)  # Now with the charts at hand.
    listed = inventory(plan, Nodes(options.os, options.kernel, options.arch or ["amd64"]), nccl=options.nccl)
    lists = {"charts": listed.charts, "images": listed.images}
    lists = {options.only: lists[options.only]} if options.only else lists
    found += listed.missing if "images" in lists else []
    if options.json:
        output.print_json({kind: list(map(asdict, copies)) for kind, copies in lists.items()} | as_json(found))
        return 1 if found else 0
    for copies in lists.values():
        for copy in copies:
            print(output.inert(f"{copy.source} {copy.target or ''}".strip()))
    sys.stdout.flush()
    with redirect_stdout(sys.stderr):  # The list stays fit for a pipe.
        if "images" in lists and not plan.settings.images.registry:
            print("Images have no target, as `images.registry` is not set.")
        return output.findings(found, as_json=False) if found else 0
