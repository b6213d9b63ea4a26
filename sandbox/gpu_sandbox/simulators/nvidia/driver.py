"""Plays the driver pod: the manager that unloads the old driver, and the container that builds and loads the new."""

import re

from gpu_sandbox.cluster.api import Obj
from gpu_sandbox.simulators.host import Driver, Host, Outcome, Program, Result
from gpu_sandbox.simulators.nvidia.policy import DEPLOY, GPU_CLIENTS, pause, resume
from gpu_sandbox.simulators.objects import env_of, uid_of

_ROOT = "/run/nvidia/driver"
_BUILD_TIME = 0.3
_OPERANDS = (*GPU_CLIENTS, *(DEPLOY + name for name in ("operator-validator", "container-toolkit", "mig-manager")))
_FAILED_BUILDS = {
    "package-mirror": (
        "E: Failed to fetch http://archive.ubuntu.com/ubuntu/dists/noble/InRelease  Connection timed out\n"
        "E: Some index files failed to download. They have been ignored, or old ones used instead."
    ),
    "kernel-headers": "Resolving Linux kernel version...\nCould not resolve Linux kernel version",
    "secure-boot": (
        "Resolving Linux kernel version...\nProceeding with Linux kernel version {kernel}\n"
        "Compiling NVIDIA driver kernel modules...\n"
        "ERROR: Unable to load the kernel module 'nvidia.ko'.\n"
        "Kernel module load error: Key was rejected by service\n"
        "Kernel messages:\n[  212.402135] Loading of unsigned module is rejected"
    ),
}


def sync(host: Host) -> None:
    """The driver's files are on the host only while its pod runs."""
    if host.hardware.gpu:
        pod = host.running("nvidia-driver-ctr")
        host.added_driver = Driver(_version(pod["spec"]["containers"][0]), _ROOT) if pod else None


def _version(container: Obj) -> str:
    found = re.search(r":(\d+(?:\.\d+)*)-[^/]*$", container["image"])
    return found[1] if found else "0.0.0"


def _manager(host: Host, pod: Obj, container: Obj) -> Outcome:
    if host.hardware.host_driver:
        host.label({f"{DEPLOY}driver": "pre-installed"})
        return Outcome(Result.WAITS, "NVIDIA GPU driver is already pre-installed on the node, disabling the container")
    if host.module_loaded_by in ("", uid_of(pod)):
        return Outcome(text="No NVIDIA driver is loaded")
    if host.has_fault("driver-in-use"):
        resume(host, "driver-upgrade")
        return Outcome(
            Result.CRASHES,
            'level=info msg="Unloading NVIDIA driver kernel modules"\n'
            'level=warning msg="Failed to unload kernel module nvidia_uvm: resource temporarily unavailable"\n'
            'level=info msg="Could not unload NVIDIA driver kernel modules, driver is in use"\n'
            'level=error msg="failed to uninstall nvidia driver components"',
        )
    if not pause(host, (*_OPERANDS, env_of(container).get("NODE_LABEL_FOR_GPU_POD_EVICTION", "")), "driver-upgrade"):
        return Outcome(Result.WAITS, "Shutting down all GPU clients on the current node")
    resume(host, "driver-upgrade")
    host.module_loaded_by = ""
    return Outcome(text="Successfully uninstalled nvidia driver components")


def _install(host: Host, pod: Obj, container: Obj) -> Outcome:
    system, image = host.hardware.system, container["image"]
    if host.has_fault("driver-image") or system.id != "ubuntu":
        error = f'rpc error: code = NotFound desc = failed to resolve reference "{image}": {image}: not found'
        return Outcome(Result.CANNOT_PULL, error)
    log = (
        f"Starting installation of NVIDIA driver version {_version(container)} "
        f"for Linux kernel version {system.kernel}\nUpdating the package cache...\n"
    )
    for fault, failure in _FAILED_BUILDS.items():
        if host.has_fault(fault):
            return Outcome(Result.CRASHES, log + failure.format(kernel=system.kernel))
    if not host.hardware.gpu:
        return Outcome(Result.CRASHES, log + "modprobe: ERROR: could not insert 'nvidia': No such device")
    if not host.elapsed(f"build/{uid_of(pod)}", _BUILD_TIME):
        return Outcome(Result.WAITS, log + "Compiling NVIDIA driver kernel modules...")
    host.module_loaded_by = uid_of(pod)
    return Outcome(text=log + "Loading NVIDIA driver kernel modules...\nDone, now waiting for signal")


PROGRAMS: dict[str, Program] = {"k8s-driver-manager": _manager, "nvidia-driver-ctr": _install}
