"""Plays the container toolkit, which teaches containerd the `nvidia` runtime."""

from pathlib import PurePosixPath

from gpu_sandbox.cluster.api import Obj
from gpu_sandbox.simulators.host import Host, Outcome, Program, Result
from gpu_sandbox.simulators.nvidia.policy import DEPLOY
from gpu_sandbox.simulators.objects import env_of, host_path

_CONTAINER = "nvidia-container-toolkit-ctr"
MISMATCH = Outcome(
    Result.CANNOT_START,
    "failed to create containerd task: failed to create shim task: OCI runtime create failed: error running prestart "
    "hook #0: nvidia-container-cli: initialization error: nvml error: driver/library version mismatch: unknown",
)


def is_installed(host: Host) -> bool:
    """By the operator's pod if it deploys one here; else by a node image that has a driver, or Mokka's kind set-up."""
    deployed = any(
        daemon_set["spec"]["template"]["spec"]["containers"][0]["name"] == _CONTAINER
        for daemon_set in host.cluster.all("DaemonSet")
    )
    if deployed and host.labels.get(f"{DEPLOY}container-toolkit") != "false":
        return host.running(_CONTAINER) is not None
    return bool(host.hardware.host_driver) or not host.hardware.gpu


def runtime_error(host: Host, pod: Obj) -> str:
    """Why containerd cannot even create this pod, if it cannot."""
    runtime = pod["spec"].get("runtimeClassName", "")
    if not runtime.startswith("nvidia") or is_installed(host):
        return ""
    return (
        "Failed to create pod sandbox: rpc error: code = Unknown desc = "
        f'failed to get sandbox runtime: no runtime for "{runtime}" is configured'
    )


def _install(host: Host, pod: Obj, container: Obj) -> Outcome:
    env = env_of(container)
    mounted = PurePosixPath(env["CONTAINERD_SOCKET"])
    socket = PurePosixPath(host_path(pod, "containerd-socket"), mounted.name)
    if (
        env.get("ENABLE_NRI_PLUGIN") == "true"
        or str(socket).removeprefix("/var") == host.distribution.containerd_socket
    ):
        return Outcome(text='level=info msg="Completed \'setup\' for containerd"\nlevel=info msg="Waiting for signal"')
    return Outcome(
        Result.CRASHES,
        'level=info msg="Sending SIGHUP signal to containerd"\n'
        'level=error msg="unable to restart containerd: unable to signal containerd: '
        f'unable to dial: dial unix {mounted}: connect: no such file or directory"',
    )


PROGRAMS: dict[str, Program] = {_CONTAINER: _install}
