"""Plays the driver manager, which unloads the old kernel module before a driver pod starts."""

from dataclasses import replace

from gpu_sandbox.cluster.api import Obj
from gpu_sandbox.simulators.host import Host, Module, Outcome, Program, Result
from gpu_sandbox.simulators.nvidia.driver_pods import MANAGER, digest_of
from gpu_sandbox.simulators.nvidia.eviction import Drain, Progress, cordon, drained_pods, gpu_pods
from gpu_sandbox.simulators.nvidia.policy import AUTO_UPGRADE, DEPLOY, GPU_CLIENTS, pause, resume
from gpu_sandbox.simulators.objects import annotations_of, env_of, uid_of

_OPERANDS = (*GPU_CLIENTS, *(DEPLOY + name for name in ("operator-validator", "container-toolkit", "mig-manager")))
_REASON = "driver-upgrade"
_IN_USE = Outcome(
    Result.CRASHES,
    'level=info msg="Unloading NVIDIA driver kernel modules"\n'
    'level=warning msg="Failed to unload kernel module nvidia_uvm: resource temporarily unavailable"\n'
    'level=info msg="Could not unload NVIDIA driver kernel modules, driver is in use"\n'
    'level=error msg="failed to uninstall nvidia driver components"',
)
_NOT_DRAINED = Outcome(
    Result.CRASHES,
    'level=info msg="Failed to drain node of GPU pods"\n'
    'level=fatal msg="cannot proceed until all GPU pods are drained from the node"',
)
# The fault plays a node that has been stuck for long enough that the operator gives up.
_LONG_IN_USE = replace(_IN_USE, restarts=11)


def _run(host: Host, pod: Obj, container: Obj) -> Outcome:
    if host.hardware.host_driver:
        host.label({f"{DEPLOY}driver": "pre-installed"})
        return Outcome(Result.WAITS, "NVIDIA GPU driver is already pre-installed on the node, disabling the container")
    if _waits_for_nic(host, env_of(container)):
        return Outcome(Result.WAITS, 'level=info msg="Waiting for MOFED to be installed..."')
    if host.module is None or host.module.pod == uid_of(pod):
        return Outcome(text="No NVIDIA driver is loaded")
    env, digest = env_of(container), digest_of(pod)
    keeps_module = bool(digest) and digest == host.module.digest and env.get("FORCE_REINSTALL") != "true"
    # With automatic upgrades, evicting is the operator's job. The manager then fails on any pod that is left.
    is_manual = annotations_of(host.node).get(AUTO_UPGRADE) != "true"
    evicts = is_manual and not keeps_module and "true" in (env["ENABLE_GPU_POD_EVICTION"], env["ENABLE_AUTO_DRAIN"])
    if not keeps_module and (obstacle := _obstacle(host, pod, env, evicts)):
        resume(host, _REASON)
        return obstacle
    if not pause(host, (*_OPERANDS, env.get("NODE_LABEL_FOR_GPU_POD_EVICTION", "")), _REASON):
        return Outcome(Result.WAITS, "Shutting down all GPU clients on the current node")
    if evicts:
        cordon(host.cluster, host.node, False)
    resume(host, _REASON)
    host.module = Module(uid_of(pod), digest) if keeps_module else None
    return Outcome(text="Successfully uninstalled nvidia driver components")


def _waits_for_nic(host: Host, env: dict[str, str]) -> bool:
    """With peermem it waits, without limit, on a node that has an NVIDIA NIC."""
    wants = env.get("GPU_DIRECT_RDMA_ENABLED") == "true" and env.get("USE_HOST_MOFED") != "true"
    is_first = host.module is None and host.hardware.fabric in ("infiniband", "roce")
    return wants and is_first and not host.running("mofed-container")


def _obstacle(host: Host, pod: Obj, env: dict[str, str], evicts: bool) -> Outcome | None:
    """Why the module cannot be unloaded yet."""
    if host.has_fault("driver-in-use"):
        return _LONG_IN_USE
    holders = gpu_pods(host.cluster, host.name)
    if not evicts:
        return _IN_USE if any(holder["status"]["phase"] == "Running" for holder in holders) else None
    drain = Drain(env["DRAIN_USE_FORCE"] == "true", env["DRAIN_DELETE_EMPTYDIR_DATA"] == "true")
    if holders and env["ENABLE_GPU_POD_EVICTION"] != "true":
        holders += drained_pods(host.cluster, host.name, env["DRAIN_POD_SELECTOR_LABEL"])
    if any(map(drain.refuses, holders)):
        return _NOT_DRAINED
    cordon(host.cluster, host.node, True)
    progress = drain.evict(host.cluster, holders, f"manager/{uid_of(pod)}", host.name)
    return None if progress is Progress.DONE else Outcome(Result.WAITS, f"Draining node {host.name} of any GPU pods...")


PROGRAMS: dict[str, Program] = {MANAGER: _run}
