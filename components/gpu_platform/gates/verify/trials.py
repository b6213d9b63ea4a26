"""Running the test pods, a few at a time, and removing each whatever happens."""

import re
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple

from gpu_platform.cluster.client import Client
from gpu_platform.cluster.gpus import is_finished
from gpu_platform.cluster.objects import Object, name_of
from gpu_platform.cluster.snapshot import LogKey
from gpu_platform.cluster.transport import ApiError
from gpu_platform.core.findings import CannotRunError
from gpu_platform.gates.verify.targets import BUSY, Target
from gpu_platform.gates.verify.workload import CONTAINER, LABEL, Probe

STUCK_SECONDS = 30
"""How long a pod may be unschedulable, or fail to pull or to start, before we stop waiting for it."""
_STUCK = re.compile(r"ImagePull|ErrImage|InvalidImageName|Error$")
_TAKEN = re.compile(r"Insufficient nvidia\.com/|cannot allocate all claims")
Outcome = Literal["failed", "skipped", "passed", "passed on mocks"]


class Result(NamedTuple):
    node: str
    outcome: Outcome
    why: str = ""
    evidence: str = ""


@dataclass
class _Trial:
    target: Target
    objects: list[Object]
    began: float = field(default_factory=time.monotonic)
    stuck_since: float | None = None


class Trials:
    def __init__(self, client: Client, workload: Probe, progress: Callable[[str], object]) -> None:
        self._client, self._workload, self._progress = client, workload, progress
        self._selector = f"{LABEL}={workload.run}"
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
            self._remove(list(self._running))
        return results

    def _start(self, index: int, target: Target) -> None:
        name = f"gpu-verify-{self._workload.run}-{index}"
        # Noted first: a create that is interrupted may still have arrived.
        trial = self._running[name] = _Trial(target, self._workload.objects(name, target))
        for made, body in enumerate(trial.objects):
            try:
                self._client.create(body)
            except ApiError as refusal:
                may_exist = made + 1 if refusal.status >= 500 else made
                del trial.objects[may_exist:]
                raise CannotRunError(
                    f"Cannot create the test {body['kind']}: {refusal.message.rstrip('.')}. "
                    "Another namespace may accept it: use --namespace."
                ) from None

    def _finished(self) -> list[Result]:
        pods = {name_of(pod): pod for pod in self._client.list("Pod", self._workload.namespace, self._selector)}
        results = {name: result for name in self._running if (result := self._judge(name, pods.get(name)))}
        self._remove(list(results))
        return list(results.values())

    def _judge(self, name: str, pod: Object | None) -> Result | None:
        trial, now = self._running[name], time.monotonic()
        failed = partial(Result, trial.target.node, "failed")
        if pod is None:
            return failed("something deleted the pod before it finished")
        if is_finished(pod):
            return self._ended(name, trial.target, pod["status"])
        reason, message = _obstacle(pod.get("status", {}))
        trial.stuck_since = (trial.stuck_since or now) if reason else None
        late = now - trial.began >= self._workload.timeout
        if trial.stuck_since and (late or now - trial.stuck_since >= STUCK_SECONDS):
            taken = _TAKEN.search(message)  # Someone took the last GPU after we had looked.
            return Result(trial.target.node, "skipped", BUSY) if taken else failed(reason, message)
        return failed(f"the pod did not finish in {self._workload.timeout} s", self._warnings(name)) if late else None

    def _ended(self, name: str, target: Target, status: Object) -> Result:
        failed = partial(Result, target.node, "failed")
        if not (ended := _state(status).get("terminated")):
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

    def _warnings(self, name: str) -> str:
        with suppress(ApiError):
            about = f"type=Warning,involvedObject.name={name}"
            events = self._client.list("Event", self._workload.namespace, field_selector=about)
            return "\n".join(event.get("message", "") for event in events)
        return ""

    def _remove(self, names: list[str]) -> None:
        try:
            for name in names:
                for body in reversed(self._running[name].objects):
                    self._client.delete(body["kind"], name, self._workload.namespace, grace_seconds=1)
                del self._running[name]
        except CannotRunError as problem:
            kinds = "pods,resourceclaims" if any(t.target.device_class for t in self._running.values()) else "pods"
            self._running.clear()
            raise CannotRunError(
                f"{str(problem).rstrip('.')}. Test pods may be left: "
                f"`kubectl delete {kinds} --namespace {self._workload.namespace} --selector {self._selector}`."
            ) from None


def _state(status: Object) -> Object:
    states = (item.get("state", {}) for item in status.get("containerStatuses", ()) if item["name"] == CONTAINER)
    return next(states, {})


def _obstacle(status: Object) -> tuple[str, str]:
    """What keeps a pod from starting, and the cluster's words for it."""
    for condition in status.get("conditions", ()):
        if condition.get("reason") == "Unschedulable":
            return "the pod could not be scheduled", condition.get("message", "")
    waiting = _state(status).get("waiting", {})
    if _STUCK.search(reason := waiting.get("reason", "")):
        why = "the image could not be pulled" if "Image" in reason else "the container could not start"
        return why, waiting.get("message", reason)
    return "", ""
