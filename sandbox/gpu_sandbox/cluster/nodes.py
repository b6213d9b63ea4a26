"""Node objects, each carrying its simulated hardware in an annotation."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace

from gpu_sandbox.cluster.api import Obj, manifest, timestamp
from gpu_sandbox.cluster.distributions import DISTRIBUTIONS, SYSTEMS, System
from gpu_sandbox.options import CPU_NODE, NodeGroup, Options, parse_taint
from gpu_sandbox.tools.conda import KUBERNETES_VERSION

_ANNOTATION = "gpu-sandbox/hardware"


@dataclass(frozen=True)
class Hardware:
    """What is inside a node, whatever its labels say."""

    distribution: str = "generic"
    gpu: str | None = None
    count: int = 0
    host_driver: bool | str = False
    worker: bool = True
    os: str | None = None
    own_plugin: bool = False
    fabric: str | None = None

    @classmethod
    def of(cls, node: Obj) -> "Hardware":
        return cls(**json.loads(node["metadata"].get("annotations", {}).get(_ANNOTATION, "{}")))

    @property
    def system(self) -> System:
        if self.os:
            return SYSTEMS[self.os]
        distribution = DISTRIBUTIONS[self.distribution]
        return distribution.driver_system if self.host_driver else distribution.system


def first_nodes(options: Options, kubelet_port: int) -> list[Obj]:
    """`cpu-1`, where controllers can always run, and the workers."""
    role = {} if DISTRIBUTIONS[options.distribution].managed else {"node-role.kubernetes.io/control-plane": ""}
    cpu = _node(CPU_NODE, Hardware(options.distribution, worker=False), role, (), kubelet_port)
    return [cpu, *(node for group in options.all_groups for node in group_nodes(group, options, kubelet_port))]


def group_nodes(group: NodeGroup, options: Options, kubelet_port: int) -> list[Obj]:
    key = DISTRIBUTIONS[options.distribution].group_label
    labels = {key: group.name, **group.labels} if key and group.name != "gpu" else group.labels
    changed = replace(options, **group.changes)
    return [worker_node(name, changed, labels, kubelet_port) for name in group.node_names]


def worker_node(name: str, options: Options, labels: Mapping[str, str], kubelet_port: int) -> Obj:
    hardware = Hardware(
        options.distribution,
        options.gpu,
        options.gpus_per_node,
        options.host_driver,
        os=options.os,
        own_plugin=options.own_plugin,
        fabric=options.fabric if options.gpu else None,
    )
    pool_labels = DISTRIBUTIONS[options.distribution].gpu_labels if options.gpu else {}
    machine = {"node.kubernetes.io/instance-type": "p5.48xlarge"} if hardware.fabric == "efa" else {}
    return _node(name, hardware, {**pool_labels, **machine, **labels}, options.taints, kubelet_port)


def _node(name: str, hardware: Hardware, labels: dict[str, str], taints: tuple[str, ...], kubelet_port: int) -> Obj:
    distribution = DISTRIBUTIONS[hardware.distribution]
    standard = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    room = {"cpu": "96", "memory": "1Ti", "ephemeral-storage": "2Ti", "pods": "250"}
    now = timestamp()
    ready = {"type": "Ready", "status": "True", "reason": "KubeletReady", "message": "kubelet is posting ready status"}
    return manifest(
        "Node",
        name,
        metadata={
            "labels": standard | distribution.labels | labels,
            "annotations": {_ANNOTATION: json.dumps(asdict(hardware))},
        },
        spec={"providerID": distribution.provider_id.format(name=name), "taints": [parse_taint(t) for t in taints]},
        status={
            "capacity": room,
            "allocatable": room,
            "conditions": [ready | {"lastHeartbeatTime": now, "lastTransitionTime": now}],
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}, {"type": "Hostname", "address": name}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet_port}},
            "nodeInfo": {
                "kubeletVersion": f"v{KUBERNETES_VERSION}{distribution.version_suffix}",
                "containerRuntimeVersion": distribution.runtime,
                "osImage": hardware.system.image,
                "kernelVersion": hardware.system.kernel,
                "operatingSystem": "linux",
                "architecture": "amd64",
            },
        },
    )
