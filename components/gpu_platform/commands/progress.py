"""A live status line for long waits."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gpu_platform.commands.output import inert


@contextmanager
def status_line() -> Iterator[Callable[[str], object]]:
    """Yields a function that sets the line. It shows on standard error, and only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda text: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("") as status:
        yield lambda text: status.update(Text(inert(text)))
