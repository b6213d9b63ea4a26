"""Ties processes to the sandbox, so that none outlives it."""

import ctypes
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

STARTED_BY = "GPU_SANDBOX_STARTED_BY"
"""In the environment of each command that is run through `Sandbox.env`, and so of its children."""

_PR_SET_PDEATHSIG = 1
_NEW_HOSTNAME, _NEW_USER = 0x04000000, 0x10000000  # CLONE_NEWUTS, CLONE_NEWUSER


def die_with_parent() -> None:
    """For a child, before it starts its program."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def take_own_hostname(name: str) -> None:
    """For a child, before it starts its program. Where the system forbids it, the child keeps the machine's name."""
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        if libc.unshare(_NEW_HOSTNAME) == 0 or libc.unshare(_NEW_USER | _NEW_HOSTNAME) == 0:
            libc.sethostname(name.encode(), len(name))


def end_pulumi_processes(mark: str) -> None:
    """Kill the Pulumi processes that carry a sandbox's mark. A killed CLI leaves its plugins running."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It has ended, or is another user's.
            is_ours = f"{STARTED_BY}={mark}".encode() in (process / "environ").read_bytes().split(b"\0")
            if is_ours and _is_pulumi((process / "cmdline").read_bytes().split(b"\0")):
                os.kill(int(process.name), signal.SIGKILL)


def _is_pulumi(command: list[bytes]) -> bool:
    """The CLI, a plugin, or Python running a program or the stand-in provider."""
    return any(word.rpartition(b"/")[2].startswith((b"pulumi", b"random_provider")) for word in command[:3])
