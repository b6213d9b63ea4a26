"""Waiting at a gate: when to look again, and when to give up."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

from gpu_platform.cluster.client import Client
from gpu_platform.cluster.transport import UnreachableError
from gpu_platform.core import steps
from gpu_platform.core.findings import Finding, errors
from gpu_platform.gates import issuer, licence
from gpu_platform.gates.gpus import GpuWatch
from gpu_platform.gates.poll import Poll
from gpu_platform.plan.parts import GPU_RELEASES
from gpu_platform.plan.planner import Plan


@dataclass(frozen=True)
class Outcome:
    passed: bool
    headline: str
    findings: tuple[Finding, ...]


class Wait:
    """One wait. The caller sleeps for `pause` between looks, as it must not block a thread."""

    def __init__(
        self,
        poll: Callable[[], Poll],
        failure: str,
        timeout: int,
        setting: str,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._poll, self._failure, self._timeout, self._setting, self._clock = poll, failure, timeout, setting, clock
        self._began = self._progressed = clock()
        self._last = Poll(False, "waiting")
        self._best = 0
        self.pause = 0.0

    @property
    def status(self) -> str:
        return self._last.status

    def look(self) -> Outcome | None:
        """Look once. None means: keep waiting."""
        asked = self._clock()
        try:
            self._last = self._poll()
        except UnreachableError as problem:
            self._last = replace(self._last, status=str(problem))
        last, now = self._last, self._clock()
        # Look often at first, then less, and leave a large cluster's API server idle two thirds of the time.
        self.pause = max(min(0.25 + (now - self._began) / 100, 5), 2 * (now - asked))
        if last.progress > self._best:
            self._best, self._progressed = last.progress, now
        if last.done or last.fatal:
            return Outcome(last.done, last.status if last.done else f"{self._failure}: {last.status}", last.findings)
        if now - self._progressed >= self._timeout:
            waited = f"after {self._timeout} s without progress (`{self._setting}`)"
            return Outcome(False, f"{self._failure} {waited}: {last.status}", last.findings)
        return None


def begin(gate: steps.Gate, client: Client, plan: Plan, changed: Collection[str]) -> Wait:
    """The wait for a gate, in an `up` that has so far changed the releases with these step ids."""
    if isinstance(gate, steps.IssuerReady):
        failure = f"ClusterIssuer {gate.name} is not Ready"
        return Wait(partial(issuer.poll, client, gate), failure, gate.timeout, "certificates.readyTimeout")
    if isinstance(gate, steps.Licensed):
        failure = "GreenThread's licence is not valid"
        return Wait(partial(licence.poll, client, gate), failure, gate.timeout, "greenthread.licenceTimeout")
    rolls_out = any(id in changed for id in GPU_RELEASES)
    poll = partial(_gpus, client, plan, GpuWatch(plan, rolls_out), rolls_out and plan.settings.readiness.verify)
    return Wait(poll, "GPUs are not ready", gate.timeout, "readiness.timeout")


def _gpus(client: Client, plan: Plan, watch: GpuWatch, then_verify: bool) -> Poll:
    poll = watch.poll(client)
    if not (poll.done and then_verify):
        return poll
    from gpu_platform.gates.verify.run import verify

    found = verify(client, plan)
    if failed := errors(finding for finding in found if finding.code not in plan.settings.waive):
        return Poll(False, "the test workload failed", tuple(failed), fatal=True)
    return replace(poll, findings=(*poll.findings, *found))
