"""Plays an all-reduce under torchrun. It gets the fabric only if its pod has all that a real one would need."""

import time

from gpu_sandbox.cluster.api import Obj
from gpu_sandbox.simulators.fabric.plugins import EFA, fabric_of
from gpu_sandbox.simulators.host import Host, Outcome, Result
from gpu_sandbox.simulators.objects import dig, env_of, namespace_of

_SIZE = 8 * 2**30
_WITHIN, _ACROSS, _OVER_TCP, _SLOWED = 460.0, 370.0, 2.5, 0.3
"""Made-up bus bandwidths, in GB/s, and the share of them that a slow node reaches."""
_BUILT_FOR_EFA = ("deep-learning-containers", "hpc-cloud")


def flags_of(container: Obj) -> dict[str, str]:
    return dict(word.partition("=")[::2] for word in container.get("command", []) if word.startswith("--"))


def run(host: Host, pod: Obj, container: Obj) -> Outcome:
    is_pair = flags_of(container).get("--nnodes") != "1"
    pods = [pod, *_partners(host, pod)] if is_pair else [pod]
    if len(pods) == 1 and is_pair:
        host.cluster.look_again(time.monotonic() + 0.1, host.name)
        return Outcome(Result.RUNS)
    if not any(volume.get("emptyDir", {}).get("medium") == "Memory" for volume in pod["spec"].get("volumes", [])):
        return Outcome(Result.CRASHES, "NCCL WARN Error: failed to extend /dev/shm/nccl-a1b2c3 to 9637892 bytes")
    nodes = [each["spec"]["nodeName"] for each in pods]
    network = _network(host, pod)
    is_tcp = any(not _has_fabric(each) or host.cluster.has_fault("nccl-tcp", each["spec"]["nodeName"]) for each in pods)
    speed = _WITHIN if not is_pair else _OVER_TCP if is_tcp else _ACROSS
    speed *= _SLOWED if is_pair and any(host.cluster.has_fault("nccl-slow", node) for node in nodes) else 1
    wrong = 64 * any(host.cluster.has_fault("nccl-wrong", node) for node in nodes)
    log = [
        f"{host.name}:81:81 [0] NCCL INFO {line}" for line in network if env_of(container).get("NCCL_DEBUG") == "INFO"
    ]
    log += [f"{host.name}:81:140 [0] NCCL INFO Channel {n:02}/0 : 0[0] -> 1[1] via P2P/CUMEM" for n in range(300)]
    log += [
        f"{_SIZE} {_SIZE // 4} float sum -1 {_SIZE / speed / 1e3:.1f} {speed / 1.875:.2f} {speed:.2f} {wrong}",
        f"# Out of bounds values : {wrong} {'FAILED' if wrong else 'OK'}",
    ]
    return Outcome(Result.FINISHES, "\n".join(log))


def _partners(host: Host, pod: Obj) -> list[Obj]:
    """The other pod, which has this one's address or whose address this one has."""

    def leader_of(each: Obj) -> str | None:
        given = flags_of(each["spec"]["containers"][0]).get("--master-addr")
        return each["status"].get("podIP") if given == "$(POD_IP)" else given

    beside = (each for each in host.cluster.all("Pod") if namespace_of(each) == namespace_of(pod) and each is not pod)
    placed = (each for each in beside if each["spec"].get("nodeName") not in (None, host.name))
    return [each for each in placed if leader_of(pod) and leader_of(each) == leader_of(pod)][:1]


def _has_fabric(pod: Obj) -> bool:
    container = pod["spec"]["containers"][0]
    limits = dig(container, "resources.limits", {})
    if "IPC_LOCK" not in dig(container, "securityContext.capabilities.add", []):
        return False
    if EFA in limits:
        return any(name in container["image"] for name in _BUILT_FOR_EFA)
    return any(name.startswith("rdma/") for name in limits)


def _network(host: Host, pod: Obj) -> list[str]:
    fabric = fabric_of(host) if _has_fabric(pod) and not host.has_fault("nccl-tcp") else None
    if fabric == "efa":
        return ["NET/OFI Selected provider is efa, fabric is efa-direct (found 32 nics)", "Using network Libfabric"]
    if fabric == "infiniband" or (fabric == "roce" and pod["spec"].get("hostNetwork")):
        return ["NET/IB : Using [0]mlx5_0:1/IB [RO]", "Using network IB"]
    return ["NET/IB : No device found.", "NET/Socket : Using [0]eth0", "Using network Socket"]
