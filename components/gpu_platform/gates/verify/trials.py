"""Running the test pods, a few at a time, and removing each whatever happens."""

import re
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple

from gpu_platform.cluster.client import Client
from gpu_platform.cluster.gpus import is_finished
from gpu_platform.cluster.objects import Object
from gpu_platform.cluster.snapshot import LogKey
from gpu_platform.cluster.transport import ApiError
from gpu_platform.gates.verify.pods import TAKEN, RunPods, obstacle, state_of
from gpu_platform.gates.verify.targets import BUSY, Target
from gpu_platform.gates.verify.workload import CONTAINER, Probe

STUCK_SECONDS = 30
"""How long a pod may be unschedulable, or fail to pull or to start, before we stop waiting for it."""
Outcome = Literal["failed", "skipped", "passed", "passed on mocks"]


class Result(NamedTuple):
    node: str
    outcome: Outcome
    why: str = ""
    evidence: str = ""


@dataclass
class _Trial:
    target: Target
    began: float = field(default_factory=time.monotonic)
    stuck_since: float | None = None


class Trials:
    def __init__(self, client: Client, workload: Probe, progress: Callable[[str], object]) -> None:
        self._client, self._workload, self._progress = client, workload, progress
        self._pods = RunPods(client, workload.namespace, workload.run)
        self._running: dict[str, _Trial] = {}

    def run(self, targets: Sequence[Target], parallel: int) -> list[Result]:
        waiting, began = deque(enumerate(targets)), time.monotonic()
        results: list[Result] = []
        try:
            while waiting or self._running:
                while waiting and len(self._running) < parallel:
                    self._start(*waiting.popleft())
                self._progress(f"{len(results)} of {len(targets)} nodes tested")
                if finished := self._finished():
                    results += finished
                else:
                    time.sleep(min(0.05 + (time.monotonic() - began) / 10, 2))
        finally:
            self._pods.remove_all()
        return results

    def _start(self, index: int, target: Target) -> None:
        name = f"gpu-verify-{self._workload.run}-{index}"
        self._running[name] = _Trial(target)
        self._pods.create(name, self._workload.objects(name, target))

    def _finished(self) -> list[Result]:
        pods = self._pods.by_name()
        results = {name: result for name in self._running if (result := self._judge(name, pods.get(name)))}
        self._pods.remove(results)
        self._running = {name: trial for name, trial in self._running.items() if name not in results}
        return list(results.values())

    def _judge(self, name: str, pod: Object | None) -> Result | None:
        trial, now = self._running[name], time.monotonic()
        failed = partial(Result, trial.target.node, "failed")
        if pod is None:
            return failed("something deleted the pod before it finished")
        if is_finished(pod):
            return self._ended(name, trial.target, pod["status"])
        reason, message = obstacle(pod.get("status", {}))
        trial.stuck_since = (trial.stuck_since or now) if reason else None
        late = now - trial.began >= self._workload.timeout
        if trial.stuck_since and (late or now - trial.stuck_since >= STUCK_SECONDS):
            taken = TAKEN.search(message)  # Someone took the last GPU after we had looked.
            return Result(trial.target.node, "skipped", BUSY) if taken else failed(reason, message)
        return (
            failed(f"the pod did not finish in {self._workload.timeout} s", self._pods.warnings(name)) if late else None
        )

    def _ended(self, name: str, target: Target, status: Object) -> Result:
        failed = partial(Result, target.node, "failed")
        if not (ended := state_of(status).get("terminated")):
            return failed(f"the node refused the pod ({status.get('reason')})", status.get("message", ""))
        try:
            output = self._client.logs(LogKey(self._workload.namespace, name, CONTAINER))
        except ApiError as refusal:
            if not ended["exitCode"]:
                return failed("the pod's output could not be read", refusal.message)
            output = ""
        if ended["exitCode"]:
            return failed(f"the test exited with {ended['exitCode']}", output or ended.get("message", ""))
        if re.search(r"(?m)^GPU \d+: " if target.mock else "Test PASSED", output):
            return Result(target.node, "passed on mocks" if target.mock else "passed")
        return failed("the test listed no GPU" if target.mock else "the test did not print a pass", output)
