"""The background process: it owns the control plane and runs the simulators.

SIGTERM stops it, SIGHUP restarts the API server. It also stops when its standard input closes, which
happens however its owner dies, unless the owner first wrote a byte there to detach it.
"""

import logging
import os
import shutil
import signal
import sys
import threading
from pathlib import Path
from typing import NoReturn

from gpu_sandbox.cluster.control_plane import ControlPlane
from gpu_sandbox.cluster.nodes import first_nodes
from gpu_sandbox.cluster.processes import end_pulumi_processes
from gpu_sandbox.cluster.state import State
from gpu_sandbox.errors import SandboxError
from gpu_sandbox.simulators.engine import Engine


def serve(state: State) -> NoReturn:
    restart = threading.Event()
    signal.signal(signal.SIGHUP, lambda *_: restart.set())
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    threading.Thread(target=_stop_with_owner, daemon=True).start()
    control_plane = ControlPlane(state)
    try:
        control_plane.start()
        engine = Engine(state)
        for node in first_nodes(state.options, state.port("kubelet")):
            engine.cluster.create(node)
        state.ready_file.touch()
        while True:
            engine.step(longest_wait=0.5)
            control_plane.check()
            if restart.is_set():
                restart.clear()
                control_plane.restart_api_server()
                state.ready_file.touch()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        end_pulumi_processes(state.mark)
        control_plane.stop()
        shutil.rmtree(state.scratch, ignore_errors=True)


def _stop_with_owner() -> None:
    if not os.read(0, 1):
        os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    try:
        serve(State(Path(sys.argv[1])))
    except SandboxError as error:
        sys.exit(str(error))
