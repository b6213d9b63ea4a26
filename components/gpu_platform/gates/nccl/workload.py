"""The pods of an all-reduce. They meet through torchrun, so they need no MPI, Service or DNS."""

from dataclasses import replace
from importlib.resources import files

from gpu_platform.charts.fabric.part import nccl_image
from gpu_platform.charts.fabric.settings import EFA_RESOURCE, WithFabric
from gpu_platform.cluster.objects import Object
from gpu_platform.gates.nccl.ends import AllReduce
from gpu_platform.gates.verify.workload import Probe

_LOWEST_PORT = 20000
"""Below those of NodePorts and of outgoing connections, as a pod may be on its host's network."""


def objects(
    probe: Probe, settings: WithFabric | None, name: str, test: AllReduce, rank: int, leader: str = ""
) -> list[Object]:
    """Those of one node. `leader` is the address of the first node's pod."""
    end, is_pair = test.ends[rank], len(test.ends) > 1
    image = probe.image or nccl_image(settings, for_efa=end.fabric == EFA_RESOURCE)
    *claim, pod = replace(probe, image=image).objects(name, end.target, test.gpus)
    spec, container = pod["spec"], pod["spec"]["containers"][0]
    # These images expect root, whose IPC_LOCK lets RDMA pin memory.
    spec["securityContext"] = {"seccompProfile": {"type": "RuntimeDefault"}}
    container["securityContext"]["capabilities"]["add"] = ["IPC_LOCK"]
    devices = {end.fabric: str(test.devices)} if test.devices else {}
    limits = {key: amount for key, amount in container["resources"]["limits"].items() if key not in ("cpu", "memory")}
    container["resources"] |= {"requests": {"cpu": "1", "memory": "4Gi"}, "limits": limits | devices}
    spec["volumes"] = [{"name": "shm", "emptyDir": {"medium": "Memory"}}]
    container["volumeMounts"] = [{"name": "shm", "mountPath": "/dev/shm"}]
    spec["hostNetwork"] = is_pair and end.host_network
    container["env"] = [
        {"name": "NCCL_DEBUG", "value": "INFO"},
        {"name": "FI_EFA_USE_HUGE_PAGE", "value": "0"},
        {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
    ]
    container["command"] = [
        "torchrun",
        f"--nnodes={len(test.ends)}",
        f"--node-rank={rank}",
        f"--nproc-per-node={test.gpus}",
        f"--master-addr={leader or '$(POD_IP)'}",
        f"--master-port={_LOWEST_PORT + int(probe.run, 16) % 9000}",
        *("--no-python", "python3", "-c", files(__package__).joinpath("all_reduce.py").read_text("utf-8")),
    ]
    return [*claim, pod]
