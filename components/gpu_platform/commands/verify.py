"""`gpu-platform verify`."""

import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import FrameType

from gpu_platform.commands import options as common
from gpu_platform.commands import output, settings
from gpu_platform.gates.nccl import run as nccl
from gpu_platform.gates.verify.run import PARALLEL, TIMEOUT, verify


def add_arguments(parser: ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--node", metavar="NAME", action="append", default=[], help="test this node; may be repeated")
    which.add_argument("--all", action="store_true", help="test every GPU node, which is the default")
    parser.add_argument("--nccl", action="store_true", help="run an all-reduce within each node, and across pairs")
    parser.add_argument("-n", "--namespace", help="where the test pods run (default: the GPU Operator's namespace)")
    parser.add_argument("--image", help="a copy of the test image, or a build of it for other hardware")
    positive = partial(parser.add_argument, type=common.matching(r"0*[1-9]\d*", "a whole number above 0", int))
    positive("--parallel", metavar="N", default=PARALLEL, help="nodes at a time (default: %(default)s)")
    positive("--timeout", metavar="SECONDS", help=f"for each test (default: {TIMEOUT}, or {nccl.TIMEOUT} with --nccl)")
    common.add_settings(parser)
    common.add_cluster(parser)
    common.add_json(parser)


def run(options: Namespace) -> int:
    plan, warnings = settings.cluster_plan(options)
    settings.warn_of_gaps(warnings)
    client = common.client(options)
    chosen = {key: getattr(options, key) for key in ("namespace", "image", "parallel")}
    test, timeout = (nccl.verify_nccl, nccl.TIMEOUT) if options.nccl else (verify, TIMEOUT)
    with _stopping_once(), output.status_line() as show:
        found = test(client, plan, nodes=options.node, timeout=options.timeout or timeout, progress=show, **chosen)
    return output.findings(found, as_json=options.json, all_clear="No test failed.")


@contextmanager
def _stopping_once() -> Iterator[None]:
    """The first signal to stop unwinds the run, and later ones cannot cut its clean-up short."""
    signals = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]

    def stop(number: int, frame: FrameType | None) -> None:
        for each in signals:
            signal.signal(each, signal.SIG_IGN)
        if number == signal.SIGINT:
            print("Stopping, and removing the test pods.", file=sys.stderr)
        raise SystemExit(128 + number)

    before = {number: signal.signal(number, stop) for number in signals}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
