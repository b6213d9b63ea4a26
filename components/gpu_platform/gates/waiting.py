"""Waiting at a gate: when to look again, and when to give up."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from gpu_platform.cluster.transport import UnreachableError
from gpu_platform.core.findings import Finding

Clock = Callable[[], float]


@dataclass(frozen=True)
class Poll:
    """What a gate reports each time it looks at the cluster."""

    done: bool
    status: str
    """One line, such as "2 of 3 GPU nodes ready; gpu-3: waiting for the driver"."""
    findings: tuple[Finding, ...] = ()
    """Shown as warnings if the gate passes, and as the reason if it fails now or times out."""
    fatal: bool = False
    """The cause will not heal, so waiting is useless."""
    progress: int = 0
    """Whenever this beats its best so far, the timeout starts again."""
    urgent: bool = False
    """Nodes stand idle until the next look."""


class Wait:
    """One wait. The caller sleeps for `pause` between looks, as it must not block a thread."""

    def __init__(
        self, poll: Callable[[], Poll], failure: str, timeout: int, setting: str, clock: Clock = time.monotonic
    ) -> None:
        self._poll, self._failure, self._timeout, self._setting, self._clock = poll, failure, timeout, setting, clock
        self._began = self._progressed = clock()
        self._best = 0
        self.last = Poll(False, "waiting")
        self.pause = 0.0

    def look(self) -> Poll | None:
        """Look once. The outcome, with a headline as its status, or None to keep waiting."""
        asked = self._clock()
        try:
            self.last = self._poll()
        except UnreachableError as problem:
            self.last = replace(self.last, status=str(problem))
        last, now = self.last, self._clock()
        # Look often at first, then less, and leave a large cluster's API server idle two thirds of the time.
        self.pause = max(min(0.25 + (now - self._began) / 100, 5), 2 * (now - asked))
        if last.urgent:
            self.pause = max(0.25, (now - asked) / 4)
        if last.progress > self._best:
            self._best, self._progressed = last.progress, now
        if last.done or last.fatal:
            return last if last.done else replace(last, status=f"{self._failure}: {last.status}")
        if now - self._progressed >= self._timeout:
            waited = f"after {self._timeout} s without progress (`{self._setting}`)"
            return replace(last, status=f"{self._failure} {waited}: {last.status}")
        return None
