"""Runs NVIDIA's own operator in place of the imitation: one process for each operator pod."""

import base64
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from gpu_sandbox.cluster.api import ApiError, Obj, url
from gpu_sandbox.cluster.processes import die_with_parent, take_own_hostname
from gpu_sandbox.cluster.state import State
from gpu_sandbox.operator_folder import MANIFESTS_IN_IMAGE, PROGRAM, versions_in
from gpu_sandbox.options import CPU_NODE
from gpu_sandbox.simulators.host import Host, Outcome, Result
from gpu_sandbox.simulators.nvidia.leader import passes_probe
from gpu_sandbox.simulators.nvidia.policy import AUTO_UPGRADE, UPGRADE_STATE, is_driver, operator_version
from gpu_sandbox.simulators.nvidia.status import is_rolled_out
from gpu_sandbox.simulators.objects import annotations_of, dig, labels_of, name_of, namespace_of, uid_of
from gpu_sandbox.simulators.store import Cluster

_NAMESPACE_FILE = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
_OS_FILE = "/host-etc/os-release"
# These come after the pod's own flags, and so win. By default both ports listen on every address.
_FLAGS = ("--leader-elect", "--metrics-bind-address=127.0.0.1:0", "--health-probe-bind-address=127.0.0.1:0")
_RESTART_DELAY = 10
_WAKE_EVERY = 1


@dataclass
class _Run:
    pod: Obj
    process: subprocess.Popen[bytes]
    restarts: int
    is_reported: bool = False
    """The kubelet has been told that it ended."""


class RealOperator:
    def __init__(self, state: State, folder: Path) -> None:
        self._state, self._folder = state, folder
        self._runs: dict[str, _Run] = {}
        """By the pod's uid."""
        self._woken = 0.0

    def run(self, host: Host, pod: Obj, container: Obj) -> Outcome:
        """The program of the container `gpu-operator`."""
        version, run = operator_version(pod), self._runs.get(uid_of(pod))
        if version not in versions_in(self._folder):
            return Outcome(Result.CANNOT_PULL, f"the sandbox's operator folder {self._folder} has no {version}")
        if pod["spec"]["serviceAccountName"] == "default":
            return Outcome(Result.CANNOT_START, f"NVIDIA's operator {version} needs its real chart, not a stand-in")
        log = self._state.log(name_of(pod))
        has_ended = run is not None and run.process.poll() is not None
        if run and has_ended and not host.elapsed(f"back-off/{uid_of(pod)}/{run.restarts}", _RESTART_DELAY):
            return Outcome(Result.CRASHES, log_file=log)
        if run is None or has_ended:
            try:
                process = self._spawn(host, pod, container, log)
            except (ApiError, ConnectionError):
                raise
            except OSError as error:
                return Outcome(Result.CANNOT_START, f"{self._folder / version / PROGRAM}: {error}")
            self._runs[uid_of(pod)] = _Run(pod, process, run.restarts + 1 if run else 0)
        return Outcome(Result.WORKS if passes_probe(host, pod) else Result.WAITS, log_file=log)

    def step(self, cluster: Cluster) -> None:
        """End the processes whose pod or node has gone, and have the kubelet look at those that ended themselves."""
        for uid, run in list(self._runs.items()):
            node = run.pod["spec"]["nodeName"]
            pod = cluster.get("Pod", name_of(run.pod), namespace_of(run.pod))
            if pod is None or uid_of(pod) != uid or cluster.has_fault("not-ready", node):
                self._end(uid)
            elif run.process.poll() is not None and not run.is_reported:
                run.is_reported = True
                cluster.dirty[node] = None
        if self._runs and not self._state.options.real_pace and time.monotonic() > self._woken + _WAKE_EVERY:
            self._woken = time.monotonic()
            _wake_upgrade_controller(cluster)

    def _end(self, uid: str) -> None:
        process = self._runs.pop(uid).process
        process.kill()  # Even a graceful end leaves the lease to run out.
        process.wait()

    def _spawn(self, host: Host, pod: Obj, container: Obj, log: Path) -> subprocess.Popen[bytes]:
        root = self._state.scratch / uid_of(pod)
        source = self._folder / operator_version(pod)
        for part, place in (("assets", ""), ("manifests", "manifests")):
            shutil.copytree(source / part, root / _relative(MANIFESTS_IN_IMAGE) / place, dirs_exist_ok=True)
        system = host.hardware.system
        for path, text in {_NAMESPACE_FILE: namespace_of(pod), _OS_FILE: system.release_file}.items():
            (root / _relative(path)).parent.mkdir(parents=True, exist_ok=True)
            (root / _relative(path)).write_text(text)
        self._state.write_kubeconfig(root / "kubeconfig", _token(host.cluster, pod))
        env = {entry["name"]: _value(host.cluster, pod, entry) for entry in container.get("env", [])}
        env |= {"KUBECONFIG": str(root / "kubeconfig"), "HOME": str(root), "KUBE_FEATURE_WatchListClient": "false"}

        def prepare() -> None:
            take_own_hostname(name_of(pod))  # The lease names its holder by that.
            die_with_parent()

        command = [str(self._relocated(source)), *container.get("args", []), *_FLAGS]
        with log.open("ab") as out:
            return subprocess.Popen(
                command, cwd=root, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=out, preexec_fn=prepare
            )

    def _relocated(self, source: Path) -> Path:
        """A copy of the program that finds its image's files in its working folder. No flag can move them."""
        copy = self._state.scratch / f"{PROGRAM}-{source.name}"
        if not copy.exists():
            program = (source / PROGRAM).read_bytes()
            for path in (MANIFESTS_IN_IMAGE, _NAMESPACE_FILE, _OS_FILE):
                program = program.replace(path.encode(), _relative(path).encode())
            copy.write_bytes(program)
            copy.chmod(0o700)
        return copy


def _token(cluster: Cluster, pod: Obj) -> str:
    account = url("ServiceAccount", namespace_of(pod), pod["spec"]["serviceAccountName"])
    bound = {"apiVersion": "v1", "kind": "Pod", "name": name_of(pod), "uid": uid_of(pod)}
    request = {"spec": {"boundObjectRef": bound, "expirationSeconds": 365 * 24 * 3600}}
    return str(cluster.api.send("POST", f"{account}/token", request)["status"]["token"])


def _value(cluster: Cluster, pod: Obj, entry: Obj) -> str:
    """A variable's value, as the kubelet would resolve it."""

    def stored(kind: str, reference: Obj) -> str:
        source = cluster.get(kind, reference["name"], namespace_of(pod)) or {}
        return str(source.get("data", {}).get(reference["key"], ""))

    match entry.get("valueFrom"):
        case {"fieldRef": {"fieldPath": path}}:
            return str(dig(pod, path, ""))
        case {"configMapKeyRef": reference}:
            return stored("ConfigMap", reference)
        case {"secretKeyRef": reference}:
            return base64.b64decode(stored("Secret", reference)).decode()
    return str(entry.get("value", ""))


def _relative(path: str) -> str:
    """A relative path of the same length, which can replace `path` inside a program."""
    return "_" + path.removeprefix("/")


def _wake_upgrade_controller(cluster: Cluster) -> None:
    """It sleeps for two minutes unless some node's upgrade label changes, so change that of a node with no GPU."""
    automatic = [node for node in cluster.all("Node") if AUTO_UPGRADE in annotations_of(node)]
    served = [node for node in automatic if any(map(is_driver, cluster.pods_on(name_of(node))))]
    is_unfinished = any(labels_of(node).get(UPGRADE_STATE) != "upgrade-done" for node in served)
    is_outdated = not all(map(is_rolled_out, filter(is_driver, cluster.all("DaemonSet"))))
    if served and (is_unfinished or is_outdated) and (node := cluster.get("Node", CPU_NODE)):
        for state in ("upgrade-done", None):
            cluster.patch(node, {"metadata": {"labels": {UPGRADE_STATE: state}}})
