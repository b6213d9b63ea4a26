"""Printing for people and for programs."""

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from gpu_platform.core import findings as model
from gpu_platform.core.findings import Finding
from gpu_platform.core.phrases import counted

_COLOURS = {"error": "1;31", "warning": "1;33", "info": "1;34"}


def inert(text: str) -> str:
    """Text from a file or a cluster, without the characters that would steer a terminal or cannot be printed."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]", "\ufffd", text)


def aside(text: str) -> None:
    """To standard error, so that the output stays fit for a pipe."""
    print(inert(text), file=sys.stderr)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2))


def findings(found: Sequence[Finding], *, as_json: bool, all_clear: str = "No findings.") -> int:
    """Print findings in the order given, and return the exit code."""
    if as_json:
        print_json(model.as_json(found))
    else:
        coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        for finding in found:
            label = f"\x1b[{_COLOURS[finding.severity]}m{finding.severity}\x1b[0m" if coloured else finding.severity
            print(f"{label}: {inert(str(finding))}\n")
        counts = Counter(finding.severity for finding in found if finding.severity != "info")
        print(", ".join(counted(count, word) for word, count in counts.items()) or all_clear)
    return 1 if model.errors(found) else 0


def leave_to_exit(large: object) -> None:
    """Freeing a large cluster's objects one by one takes as long as judging them. A cycle leaves them to the exit."""
    cycle = [large]
    cycle.append(cycle)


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
