"""Running all-reduces, never two on one node."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count

from gpu_platform.charts.fabric.settings import WithFabric
from gpu_platform.cluster.client import Client
from gpu_platform.cluster.gpus import is_finished
from gpu_platform.cluster.objects import Object, at, moment
from gpu_platform.cluster.snapshot import LogKey
from gpu_platform.cluster.transport import ApiError
from gpu_platform.gates.nccl import workload
from gpu_platform.gates.nccl.ends import AllReduce
from gpu_platform.gates.nccl.output import Output, parse
from gpu_platform.gates.verify.pods import TAKEN, RunPods, obstacle, state_of
from gpu_platform.gates.verify.trials import STUCK_SECONDS
from gpu_platform.gates.verify.workload import CONTAINER, Probe

_LOG_LINES = 20000
"""NCCL names its network at the start, and then logs every channel."""


@dataclass(frozen=True)
class Result:
    test: AllReduce
    outputs: dict[str, Output]
    """By node."""
    trouble: str = ""
    """Why it did not run to its end."""
    evidence: str = ""
    was_taken: bool = False
    """Someone else got the devices first."""


@dataclass
class _Trial:
    test: AllReduce
    prefix: str
    pods: list[str] = field(default_factory=list)
    began: float = field(default_factory=time.monotonic)
    stuck_since: float | None = None


class Trials:
    def __init__(
        self,
        client: Client,
        probe: Probe,
        settings: WithFabric | None,
        parallel: int,
        progress: Callable[[str], object],
    ) -> None:
        """`parallel` is in nodes."""
        self._client, self._probe, self._settings = client, probe, settings
        self._parallel, self._progress = parallel, progress
        self._pods, self._numbers = RunPods(client, probe.namespace, probe.run), count()

    def run(self, tests: Iterable[AllReduce]) -> list[Result]:
        waiting, began = list(tests), time.monotonic()
        running: list[_Trial] = []
        results: list[Result] = []
        try:
            while waiting or running:
                pods = self._pods.by_name()
                for trial in list(running):
                    if result := self._advance(trial, pods):
                        results.append(result)
                        running.remove(trial)
                        self._pods.remove(trial.pods)
                busy = {name for trial in running for name in trial.test.names}
                ending = {at(pod, "spec", "nodeName") for pod in pods.values() if _holds_gpus(pod)}
                running += self._start_some(waiting, busy, ending)
                self._progress(f"{len(results)} of {len(results) + len(running) + len(waiting)} all-reduces done")
                time.sleep(min(0.05 + (time.monotonic() - began) / 20, 2))
        finally:
            self._pods.remove_all()
        return results

    def _start_some(self, waiting: list[AllReduce], busy: set[str], ending: set[str]) -> list[_Trial]:
        started = []
        for test in list(waiting):
            has_room = not busy or len(busy) + len(test.names) <= self._parallel
            if has_room and (busy | ending).isdisjoint(test.names):
                waiting.remove(test)
                busy.update(test.names)
                started.append(trial := _Trial(test, f"gpu-verify-{self._probe.run}-{next(self._numbers)}"))
                self._start_pod(trial)
        return started

    def _start_pod(self, trial: _Trial, leader: str = "") -> None:
        rank = len(trial.pods)
        trial.pods.append(name := f"{trial.prefix}-{rank}")
        self._pods.create(name, workload.objects(self._probe, self._settings, name, trial.test, rank, leader))

    def _advance(self, trial: _Trial, pods: dict[str, Object]) -> Result | None:
        if any(name not in pods for name in trial.pods):
            return self._result(trial, "something deleted a pod before it finished")
        statuses = [pods[name].get("status", {}) for name in trial.pods]
        if failed := next((status for status in statuses if status.get("phase") == "Failed"), None):
            ended = state_of(failed).get("terminated") or {}
            why = (
                f"the test exited with {ended['exitCode']}" if ended else f"a node refused it ({failed.get('reason')})"
            )
            return self._result(trial, why, ended.get("message") or failed.get("message", ""))
        if len(trial.pods) < len(trial.test.ends) and (leader := statuses[0].get("podIP")):
            self._start_pod(trial, leader)
            return None
        if len(trial.pods) == len(trial.test.ends) and all(status.get("phase") == "Succeeded" for status in statuses):
            return self._result(trial)
        reason, message = max(map(obstacle, statuses))
        now = time.monotonic()
        trial.stuck_since = (trial.stuck_since or now) if reason else None
        is_late = now - trial.began >= self._probe.timeout
        if trial.stuck_since and (is_late or now - trial.stuck_since >= STUCK_SECONDS):
            return Result(trial.test, {}, reason, message, was_taken=bool(TAKEN.search(message)))
        late = f"it did not finish in {self._probe.timeout} s"
        return self._result(trial, late, self._pods.warnings(trial.pods[-1])) if is_late else None

    def _result(self, trial: _Trial, trouble: str = "", evidence: str = "") -> Result:
        outputs = {}
        for node, pod in zip(trial.test.names, trial.pods, strict=False):
            with suppress(ApiError):  # It never started.
                log = self._client.logs(LogKey(self._probe.namespace, pod, CONTAINER), lines=_LOG_LINES)
                outputs[node] = parse(log)
        return Result(trial.test, outputs, trouble, evidence)


def _holds_gpus(pod: Object) -> bool:
    """It does until it has gone. One that hangs in its driver is not waited for without end."""
    deleted = at(pod, "metadata", "deletionTimestamp")
    hangs = deleted and (datetime.now(UTC) - moment(deleted)).total_seconds() > STUCK_SECONDS
    return not (is_finished(pod) or hangs)
