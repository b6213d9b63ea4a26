"""Plays the driver container, which builds and loads the kernel module."""

import re

from gpu_sandbox.cluster.api import Obj
from gpu_sandbox.simulators.host import Driver, Host, Module, Outcome, Program, Result
from gpu_sandbox.simulators.nvidia.driver_pods import digest_of
from gpu_sandbox.simulators.objects import uid_of

_ROOT = "/run/nvidia/driver"
_BUILD_TIME = 0.3
_PUBLISHED = ("ubuntu", "rhel")
"""The systems for which NVIDIA publishes a driver image."""
_NO_SUCH_BRANCH = "999."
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


def _install(host: Host, pod: Obj, container: Obj) -> Outcome:
    system, image = host.hardware.system, container["image"]
    built_for = re.search(r"-([a-z]+)([\d.]+)$", image)
    image_os, image_version = built_for.groups() if built_for else (system.id, system.version)
    if host.has_fault("driver-image") or image_os not in _PUBLISHED or _version(container).startswith(_NO_SUCH_BRANCH):
        error = f'rpc error: code = NotFound desc = failed to resolve reference "{image}": {image}: not found'
        return Outcome(Result.CANNOT_PULL, error)
    log = (
        f"Starting installation of NVIDIA driver version {_version(container)} "
        f"for Linux kernel version {system.kernel}\nUpdating the package cache...\n"
    )
    for fault, failure in _FAILED_BUILDS.items():
        if host.has_fault(fault):
            return Outcome(Result.CRASHES, log + failure.format(kernel=system.kernel))
    if image_os != system.id or not system.version.startswith(image_version):  # Its packages lack this kernel.
        return Outcome(Result.CRASHES, log + _FAILED_BUILDS["kernel-headers"])
    if not host.hardware.gpu:
        return Outcome(Result.CRASHES, log + "modprobe: ERROR: could not insert 'nvidia': No such device")
    if not host.elapsed(f"build/{uid_of(pod)}", _BUILD_TIME):
        return Outcome(Result.WAITS, log + "Compiling NVIDIA driver kernel modules...")
    host.module = Module(uid_of(pod), digest_of(pod))
    return Outcome(text=log + "Loading NVIDIA driver kernel modules...\nDone, now waiting for signal")


PROGRAMS: dict[str, Program] = {"nvidia-driver-ctr": _install}
