"""Plays every node's kubelet: it asks each container's program how it fares, and reports that as a kubelet would."""

import ipaddress
import time
from dataclasses import dataclass, field
from uuid import uuid4

from gpu_sandbox.cluster.api import Obj, manifest, timestamp
from gpu_sandbox.options import Options
from gpu_sandbox.simulators.host import Host, Outcome, Program, Result
from gpu_sandbox.simulators.nvidia.toolkit import runtime_error
from gpu_sandbox.simulators.objects import condition, is_active, name_of, namespace_of, owner_kind, uid_of

# A range reserved for benchmarks: Endpoints refuse loopback addresses, and nothing connects to these.
_POD_NETWORK = ipaddress.ip_network("198.18.0.0/16")
_FAILURES = (Result.CRASHES, Result.CANNOT_START)
_LONGEST_BACK_OFF = 300


@dataclass
class PodRun:
    """What the kubelet remembers of a pod."""

    address: str
    started: str = field(default_factory=timestamp)
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    """Of the containers that have been tried."""
    failing_since: dict[str, float] = field(default_factory=dict)
    reported: object = None

    def restarts(self, container: str) -> int:
        """A crash loop goes on at a real kubelet's pace."""
        now = time.monotonic()
        further = int((now - self.failing_since.get(container, now)) // _LONGEST_BACK_OFF)
        return self.outcomes[container].restarts + further


class Kubelet:
    def __init__(self, program: Program, options: Options) -> None:
        self.runs: dict[str, PodRun] = {}
        self._program = program
        self._pod_delay = options.pod_delay
        # Reporting each step of each pod's start would swamp a large cluster, so a new pod gets time to finish.
        self._patience = 0.2 * (len(options.node_names) - 1)

    def sync(self, host: Host) -> None:
        for pod in host.cluster.pods_on(host.name):
            if "deletionTimestamp" in pod["metadata"]:
                if pod["metadata"].get("finalizers") and is_active(pod):  # Its claims are only freed once it has ended.
                    host.cluster.set_status(pod, {"phase": "Failed"})
                if pod["metadata"].get("deletionGracePeriodSeconds"):
                    host.cluster.delete(pod)
            elif is_active(pod):
                self._run(host, pod)

    def forget_reports(self, host: Host) -> None:
        """Others change a node's pods while it is down, so its kubelet reports them all again."""
        for pod in host.cluster.pods_on(host.name):
            if run := self.runs.get(uid_of(pod)):
                run.reported = ()

    def _run(self, host: Host, pod: Obj) -> None:
        uid = uid_of(pod)
        if uid not in self.runs:
            self.runs[uid] = PodRun(str(_POD_NETWORK[1 + len(self.runs) % (_POD_NETWORK.num_addresses - 2)]))
        run = self.runs[uid]
        is_running = pod["status"].get("phase") == "Running" and owner_kind(pod) != "DaemonSet"
        blocked = "" if is_running else runtime_error(host, pod)
        run.outcomes = self._start(host, pod) if host.elapsed(uid, self._pod_delay) and not blocked else {}
        now = time.monotonic()
        failing = [name for name, outcome in run.outcomes.items() if outcome.result in _FAILURES]
        run.failing_since = {name: run.failing_since.get(name, now) for name in failing}
        if failing:
            host.cluster.look_again(now + _LONGEST_BACK_OFF / 10, host.name)
        report = (blocked, [(name, outcome.result, run.restarts(name)) for name, outcome in run.outcomes.items()])
        if run.reported == report:
            return
        if run.reported is None and _is_starting(run) and not host.elapsed(f"report/{uid}", self._patience):
            return
        host.cluster.patch(pod, {"status": pod_status(pod, run)}, "/status")
        run.reported = report
        for reason, message in _warnings(pod, run, blocked):
            host.cluster.api.create(_event(pod, reason, message))

    def _start(self, host: Host, pod: Obj) -> dict[str, Outcome]:
        outcomes = {}
        for container in pod["spec"].get("initContainers", []):
            outcome = outcomes[container["name"]] = self._program(host, pod, container)
            if outcome.result not in (Result.WORKS, Result.FINISHES):
                return outcomes
        return outcomes | {c["name"]: self._program(host, pod, c) for c in pod["spec"]["containers"]}


def _is_starting(run: PodRun) -> bool:
    return not run.outcomes or any(outcome.result is Result.WAITS for outcome in run.outcomes.values())


def pod_status(pod: Obj, run: PodRun) -> Obj:
    spec = pod["spec"]
    init = [_container_status(pod, run, c, "restartPolicy" not in c) for c in spec.get("initContainers", [])]
    main = [_container_status(pod, run, c, owner_kind(pod) == "Job") for c in spec["containers"]]
    codes = [status["state"]["terminated"]["exitCode"] for status in init + main if "terminated" in status["state"]]
    initialised = all(status["ready"] for status in init)
    if any(codes):
        phase = "Failed"
    elif all("terminated" in status["state"] for status in main):
        phase = "Succeeded"
    else:
        phase = "Running" if any("containerID" in status for status in main) else "Pending"
    for status in main:
        status["ready"] = status["ready"] and "running" in status["state"]
    ready = all(status["ready"] for status in main)
    why = "" if ready else "PodCompleted" if phase == "Succeeded" else "ContainersNotReady"
    return {
        "phase": phase,
        "startTime": run.started,
        "hostIP": "127.0.0.1",
        "podIP": run.address,
        "podIPs": [{"ip": run.address}],
        "conditions": [
            condition(pod, "PodScheduled", True),
            condition(pod, "Initialized", initialised, "" if initialised else "ContainersNotInitialized"),
            condition(pod, "ContainersReady", ready, why),
            condition(pod, "Ready", ready, why),
        ],
        "initContainerStatuses": init,
        "containerStatuses": main,
    }


def _container_status(pod: Obj, run: PodRun, container: Obj, ends: bool) -> Obj:
    name, now = container["name"], timestamp()
    status = {"name": name, "image": container["image"], "imageID": "", "ready": False, "restartCount": 0}
    outcome = run.outcomes.get(name)
    if outcome is None:
        reason = "PodInitializing" if pod["spec"].get("initContainers") else "ContainerCreating"
        return status | {"state": {"waiting": {"reason": reason}}}
    if outcome.result is Result.CANNOT_PULL:
        message = f'Back-off pulling image "{container["image"]}": ErrImagePull: {outcome.text}'
        return status | {"state": {"waiting": {"reason": "ImagePullBackOff", "message": message}}}
    status["containerID"] = f"containerd://{uid_of(pod)}-{name}"
    ended: Obj = {"exitCode": 0, "reason": "Completed", "startedAt": now, "finishedAt": now}
    if outcome.result in _FAILURES:
        ended |= {"exitCode": 1, "reason": "Error"}
        if outcome.result is Result.CANNOT_START:
            ended |= {"exitCode": 128, "reason": "StartError", "message": outcome.text}
        if pod["spec"]["restartPolicy"] == "Never":
            return status | {"state": {"terminated": ended}}
        message = f"back-off 2m40s restarting failed container={name} pod={_long_name(pod)}"
        waiting = {"waiting": {"reason": "CrashLoopBackOff", "message": message}}
        return status | {"state": waiting, "lastState": {"terminated": ended}, "restartCount": run.restarts(name)}
    works = outcome.result is not Result.WAITS
    if outcome.result is Result.FINISHES or (outcome.result is Result.WORKS and ends):
        return status | {"ready": True, "state": {"terminated": ended}}
    return status | {"ready": works, "started": works, "state": {"running": {"startedAt": now}}}


def _warnings(pod: Obj, run: PodRun, blocked: str) -> list[tuple[str, str]]:
    warnings = [("FailedCreatePodSandBox", blocked)] if blocked else []
    for container in pod["spec"].get("initContainers", []) + pod["spec"]["containers"]:
        outcome = run.outcomes.get(container["name"], Outcome())
        if outcome.result is Result.CANNOT_PULL:
            warnings.append(("Failed", f'Failed to pull image "{container["image"]}": {outcome.text}'))
        if outcome.result is Result.CANNOT_START:
            warnings.append(("Failed", f"Error: {outcome.text}"))
        if outcome.result in _FAILURES and pod["spec"]["restartPolicy"] != "Never":
            message = f"Back-off restarting failed container {container['name']} in pod {_long_name(pod)}"
            warnings.append(("BackOff", message))
    return warnings


def _long_name(pod: Obj) -> str:
    return f"{name_of(pod)}_{namespace_of(pod)}({uid_of(pod)})"


def _event(pod: Obj, reason: str, message: str) -> Obj:
    subject = {"apiVersion": "v1", "kind": "Pod", "name": name_of(pod), "namespace": namespace_of(pod)}
    return manifest(
        "Event",
        f"{name_of(pod)}.{uuid4().hex[:16]}",
        namespace_of(pod),
        involvedObject=subject | {"uid": uid_of(pod)},
        type="Warning",
        reason=reason,
        message=message,
        source={"component": "kubelet", "host": pod["spec"]["nodeName"]},
        count=1,
        firstTimestamp=timestamp(),
        lastTimestamp=timestamp(),
    )
