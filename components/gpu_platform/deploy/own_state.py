"""Asking the `pulumi` program what the running stack holds, which the SDK cannot tell."""

import subprocess
from collections.abc import Callable
from functools import cache

import pulumi


def state_reader() -> Callable[[str], bool | None]:
    """Tells whether the state holds an object's uid, or None if it cannot be read. It is read once, when asked."""
    stack = f"{pulumi.get_organization()}/{pulumi.get_project()}/{pulumi.get_stack()}"

    @cache
    def state() -> bytes | None:
        command = ["pulumi", "stack", "export", "--non-interactive", f"--stack={stack}"]
        try:
            return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=60).stdout
        except (OSError, subprocess.SubprocessError):
            return None

    return lambda uid: None if (text := state()) is None else f'"{uid}"'.encode() in text
