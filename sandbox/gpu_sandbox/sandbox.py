"""The sandbox as Python sees it."""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from gpu_sandbox.charts.sources import stock_charts
from gpu_sandbox.cluster.api import Obj, manifest, url
from gpu_sandbox.cluster.nodes import group_nodes, worker_node
from gpu_sandbox.cluster.processes import STARTED_BY
from gpu_sandbox.cluster.state import State
from gpu_sandbox.environment import build_environment, search_path
from gpu_sandbox.errors import SandboxError
from gpu_sandbox.operator_folder import check_operator, describe_operator
from gpu_sandbox.options import FAULTS_CONFIG_MAP, NodeGroup, Options, check_fault_name, fault_nodes
from gpu_sandbox.tools.cache import say
from gpu_sandbox.tools.conda import cluster_programs
from gpu_sandbox.tools.pulumi import pulumi_programs

_MARKER = ".gpu-sandbox"


class Sandbox:
    """A disposable cluster that keeps all its files in one folder.

    `with Sandbox.start(folder, Options(...)) as sandbox:` runs one; `Sandbox(folder)` finds one that runs already.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._state = State(self.folder)
        self._process: subprocess.Popen[bytes] | None = None

    @classmethod
    def start(cls, folder: Path, options: Options, *, detach: bool = False) -> Self:
        """Start a new cluster, in place of any in that folder. It dies with this process, unless detached."""
        sandbox = cls(folder)
        if folder.exists() and not (folder / _MARKER).exists() and (folder.is_file() or any(folder.iterdir())):
            raise SandboxError(f"{folder} holds other files, and a sandbox empties its folder. Choose a new folder.")
        if options.charts and not any(options.charts.glob("*.tgz")):
            raise SandboxError(f"There are no charts in {options.charts}. Give a folder of <name>-<version>.tgz files.")
        check_operator(options)
        faults = fault_nodes(options.faults, options.node_names)
        programs = cluster_programs()
        pulumi = pulumi_programs(offline=options.offline, optimised=options.optimised)
        say(f"Pulumi: {pulumi.origin}")
        say(describe_operator(options))
        sandbox.stop()
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / _MARKER).touch()
        sandbox._state.create(options, build_environment(sandbox._state, programs, pulumi))
        try:
            process = sandbox._spawn()
            stock_charts(sandbox.charts, options)
            sandbox._wait_until_ready()
            for fault, nodes in faults.items():
                sandbox.set_fault(fault, nodes)
        except BaseException:
            sandbox.stop()
            raise
        if detach and process.stdin:
            process.stdin.write(b"d")
        return sandbox

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """End every process of the sandbox and wait for them. Its logs stay in the folder."""
        for how in (signal.SIGTERM, signal.SIGKILL):
            if pid := self._state.pid():
                with suppress(ProcessLookupError):
                    os.kill(pid, how)
                _wait(lambda: not self.running, seconds=10)
        if self._process:
            self._process.communicate()
            self._process = None

    @property
    def running(self) -> bool:
        return self._state.pid() is not None

    @property
    def options(self) -> Options:
        """The options it was started with, apart from faults."""
        return self._state.options

    @property
    def kubeconfig(self) -> Path:
        return self._state.kubeconfig

    @property
    def charts(self) -> Path:
        """The folder with every chart as `<name>-<version>.tgz`, for `gpu-platform:charts.directory`."""
        return self.folder / "charts"

    @property
    def exports(self) -> dict[str, str]:
        """The variables that point pulumi, kubectl and helm at the sandbox."""
        return {**self._state.record["env"], "PATH": search_path(self._state)}

    @property
    def env(self) -> dict[str, str]:
        """A whole environment for subprocesses: this process's, with `exports` on top.

        A Pulumi process that is started with it ends with the sandbox, and so do its temporary files.
        """
        temporary = {"TMPDIR": str(self._state.scratch)} if self.running else {}
        return os.environ | self.exports | temporary | {STARTED_BY: self._state.mark}

    def list(self, kind: str) -> Sequence[Obj]:
        """Every object of a kind that the simulators know, such as `Node`, `Pod` or `ResourceSlice`."""
        with closing(self._state.connect()) as api:
            return tuple(api.get(url(kind))["items"])

    def add_node(self, name: str, *, labels: Mapping[str, str] | None = None, **changes: Any) -> None:
        """Join a worker like the others, but for `changes` to fields of NodeGroup, such as `gpu` or `taints`."""
        node = worker_node(name, replace(self.options, **changes), labels or {}, self._state.port("kubelet"))
        self.create(node)

    def add_group(self, group: NodeGroup) -> None:
        """Join a group of workers."""
        Options(nodes=0, groups=(group,))  # Refuses a wrong field.
        if taken := [name for name in group.node_names if name in self.node_names()]:
            raise SandboxError(f"There is a node {taken[0]} already. Give the group another name.")
        self.create(*group_nodes(group, self.options, self._state.port("kubelet")))

    def remove_node(self, name: str) -> None:
        with closing(self._state.connect()) as api:
            api.send("DELETE", url("Node", name=name), None)

    def node_names(self) -> Sequence[str]:
        return [node["metadata"]["name"] for node in self.list("Node")]

    def create(self, *objects: Obj) -> None:
        """Create objects of kinds that the simulators know."""
        with closing(self._state.connect()) as api:
            for obj in objects:
                api.create(obj)

    def set_fault(self, fault: str, nodes: Sequence[str] = ()) -> None:
        """Put a fault in force, on the named nodes or else everywhere. It strikes running pods too."""
        Options(faults=(f"{fault}={','.join(nodes)}" if nodes else fault,))  # Refuses what cannot strike.
        self._write_fault(fault, {fault: ",".join(nodes)})

    def clear_fault(self, fault: str) -> None:
        check_fault_name(fault)
        self._write_fault(fault, {})

    def restart_api_server(self) -> None:
        """Kill the API server, and return when a new one serves the same data at the same address."""
        pid = self._state.pid()
        if pid is None:
            raise SandboxError(f"No sandbox is running in {self.folder}.")
        self._state.ready_file.unlink()
        os.kill(pid, signal.SIGHUP)
        self._wait_until_ready()

    def _write_fault(self, fault: str, data: dict[str, str]) -> None:
        namespace, name = FAULTS_CONFIG_MAP
        with closing(self._state.connect()) as api:
            api.apply(manifest("ConfigMap", name, namespace, data=data), manager=fault)

    def _spawn(self) -> subprocess.Popen[bytes]:
        with self._state.pid_file.open("w") as lock, self._state.log("sandbox").open("wb") as log:
            fcntl.flock(lock, fcntl.LOCK_EX)  # The child inherits the lock, and holds it until it dies.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "gpu_sandbox.daemon", self.folder],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
            lock.write(str(self._process.pid))
        return self._process

    def _wait_until_ready(self) -> None:
        _wait(lambda: self._state.ready_file.exists() or not self.running, seconds=300)
        if not self._state.ready_file.exists():
            raise SandboxError(f"The sandbox did not start.\n{self._state.log('sandbox').read_text()[-2000:]}")


def _wait(done: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not done() and time.monotonic() < deadline:
        time.sleep(0.02)
