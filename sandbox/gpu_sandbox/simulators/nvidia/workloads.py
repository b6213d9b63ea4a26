"""Plays users' containers. Those that test a GPU give an answer, `sleep` takes its time, and any other just runs."""

import re

from gpu_sandbox.cluster.api import Obj
from gpu_sandbox.simulators.fabric import nccl
from gpu_sandbox.simulators.host import Host, Outcome, Result
from gpu_sandbox.simulators.nvidia.toolkit import MISMATCH
from gpu_sandbox.simulators.objects import uid_of

_SLEEP = re.compile(r"(?:\S*sh -\w*c (?:.*[;&] *)?)?(?:\S*/)?sleep (?:inf|infinity|(?P<count>\d+)(?P<unit>[smhd]?))")
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def requests_gpu(container: Obj) -> int:
    """How many of the device plugin's devices a container asks for."""
    limits = container.get("resources", {}).get("limits", {})
    return sum(int(count) for name, count in limits.items() if name.startswith("nvidia.com/"))


def run(host: Host, pod: Obj, container: Obj) -> Outcome:
    if pod["spec"]["restartPolicy"] == "Always":
        return Outcome()
    count = requests_gpu(container) or len(container.get("resources", {}).get("claims", []))
    command = " ".join(container.get("command", []) + container.get("args", []))
    if sleep := _SLEEP.fullmatch(command):
        seconds = int(sleep["count"]) * _SECONDS[sleep["unit"]] if sleep["count"] else float("inf")
        return Outcome(Result.FINISHES if host.elapsed(f"sleep/{uid_of(pod)}", seconds) else Result.RUNS)
    if command.startswith("torchrun") and "all_reduce" in command and count:
        return vector_add(host) if vector_add(host).result is Result.CRASHES else nccl.run(host, pod, container)
    if "nvidia-smi -L" in command:
        return _list_gpus(host, count)
    if "vectoradd" in container["image"].lower():
        return vector_add(host) if count else _cuda_error("no CUDA-capable device is detected")
    return Outcome()


def vector_add(host: Host) -> Outcome:
    if host.has_fault("nvml-mismatch"):
        return MISMATCH
    if host.driver is None or host.driver.mock:
        return _cuda_error("CUDA driver version is insufficient for CUDA runtime version")
    if host.has_fault("fabric-manager"):
        return _cuda_error("system not yet initialized")
    return Outcome(Result.FINISHES, "[Vector addition of 50000 elements]\nTest PASSED\nDone")


def _cuda_error(error: str) -> Outcome:
    log = f"Failed to allocate device vector A (error code {error})!\n[Vector addition of 50000 elements]"
    return Outcome(Result.CRASHES, log)


def _list_gpus(host: Host, count: int) -> Outcome:
    if host.has_fault("nvml-mismatch"):
        return MISMATCH
    if not (host.driver and count):
        return Outcome(Result.CANNOT_START, 'exec: "nvidia-smi": executable file not found in $PATH')
    lines = (f"GPU {index}: {gpu.name} (UUID: {host.gpu_uuid(index)})" for index, gpu in enumerate(host.gpus[:count]))
    return Outcome(Result.FINISHES, "\n".join(lines))
