"""What a sandbox is started with."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpu_sandbox.cluster.distributions import DISTRIBUTIONS, SYSTEMS
from gpu_sandbox.cluster.gpus import GPUS
from gpu_sandbox.errors import SandboxError

DRIVER_CONTAINER_FAULTS = ("kernel-headers", "secure-boot", "driver-image", "package-mirror", "driver-in-use")
FABRIC_FAULTS = ("no-fabric", "nccl-tcp", "nccl-slow", "nccl-wrong")
NODE_FAULTS = (*DRIVER_CONTAINER_FAULTS, "fabric-manager", "nvml-mismatch", "not-ready", *FABRIC_FAULTS)
FABRICS = ("efa", "infiniband", "roce")
FAULTS = (*NODE_FAULTS, "acme-account", "licence")
FAULTS_CONFIG_MAP = ("kube-system", "gpu-sandbox-faults")
"""Holds one key for each fault in force: the nodes it strikes, or nothing for all of them."""
CPU_NODE = "cpu-1"
NO_GPU = "none"

_TAINT = re.compile(r"(?P<key>\w[\w./-]*)(=(?P<value>[\w.-]*))?:(?P<effect>NoSchedule|PreferNoSchedule|NoExecute)")
_LABEL_WORD = r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"
_LABEL = re.compile(rf"([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?{_LABEL_WORD}=({_LABEL_WORD})?", re.ASCII)
_GROUP_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,56}[a-z0-9])?")
_MOST_NODES = 5000


@dataclass(frozen=True)
class NodeGroup:
    """Workers `<name>-1` to `<name>-N`. A field left at None takes the value in `Options`."""

    name: str
    nodes: int = 1
    gpu: str | None = None
    """A model, or `none`."""
    gpus_per_node: int | None = None
    os: str | None = None
    host_driver: bool | str | None = None
    taints: tuple[str, ...] | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    own_plugin: bool | None = None
    fabric: str | None = None
    """Or `none`."""

    @property
    def node_names(self) -> list[str]:
        return [f"{self.name}-{number + 1}" for number in range(self.nodes)]

    @property
    def changes(self) -> dict[str, Any]:
        """The fields of `Options` in which its nodes differ."""
        names = ("gpu", "gpus_per_node", "os", "host_driver", "taints", "own_plugin", "fabric")
        changes = {name: value for name in names if (value := getattr(self, name)) is not None}
        return changes | {name: None for name in ("gpu", "fabric") if changes.get(name) == NO_GPU}


@dataclass(frozen=True)
class Options:
    """The cluster to simulate, and where its charts and tools come from."""

    nodes: int = 2
    """The workers `gpu-1` to `gpu-N`, beside the one CPU node."""
    gpu: str | None = "H100-80GB"
    """The workers' GPU model; None for none, as Mokka needs."""
    gpus_per_node: int = 8
    distribution: str = "generic"
    host_driver: bool | str = False
    """The workers' image comes with the container toolkit and a driver: 580.105.08, or the version given."""
    taints: tuple[str, ...] = ()
    """For the workers, as `key[=value]:Effect`."""
    pod_delay: float = 0
    """Seconds that each pod takes to start."""
    faults: tuple[str, ...] = ()
    """Each as `name`, or as `name=node,group` for some nodes only."""
    charts: Path | None = None
    """A folder of `<name>-<version>.tgz` files, preferred to upstream and to the stand-ins."""
    offline: bool = False
    """Ask neither chart repositories nor Pulumi's download servers."""
    optimised: bool = False
    """If Pulumi must be built, build it for speed."""
    os: str | None = None
    """The workers' operating system; None for the distribution's usual one."""
    groups: tuple[NodeGroup, ...] = ()
    """Further workers, which may differ from the others."""
    operator: Path | None = None
    """A folder with NVIDIA's own operator, one folder for each version, to run in place of the imitation."""
    real_pace: bool = False
    """Let that operator sleep its two minutes between looks at a driver upgrade."""
    own_plugin: bool = False
    """Workers with a host driver also run a device plugin outside Kubernetes, as Bottlerocket does."""
    fabric: str | None = None
    """The workers' NICs for training: `efa`, `infiniband` or `roce`."""

    def __post_init__(self) -> None:
        problems = [
            *_unknown("distribution", [self.distribution], DISTRIBUTIONS),
            *_worker_problems(vars(self)),
            *(problem for fault in self.faults for problem in _fault_problems(fault)),
            *(f"Group {group.name}: {problem}" for group in self.groups for problem in _group_problems(group)),
        ]
        names = Counter(["cpu", *(group.name for group in self.all_groups)])
        problems += [f"Two groups are called {name}. Rename one." for name, count in names.items() if count > 1]
        if not 0 <= self.pod_delay <= 3600:
            problems.append(f"The pod start delay is {self.pod_delay}. Give 0 to 3600 seconds.")
        if self.real_pace and not self.operator:
            problems.append("--real-pace is for NVIDIA's own operator. Give --operator DIR too.")
        if problems:
            raise SandboxError("\n".join(problems))

    @property
    def all_groups(self) -> tuple[NodeGroup, ...]:
        """`groups`, after the group `gpu` that `nodes` makes."""
        return (NodeGroup("gpu", self.nodes), *self.groups) if self.nodes else self.groups

    @property
    def node_names(self) -> list[str]:
        return [CPU_NODE, *(name for group in self.all_groups for name in group.node_names)]


def parse_taint(text: str) -> dict[str, str]:
    match = _TAINT.fullmatch(text)
    assert match, "Options has checked it"
    return match.groupdict("")


def parse_fault(text: str) -> tuple[str, list[str]]:
    """A fault's name, and the nodes and groups that it strikes. None of them means all."""
    name, _, places = text.partition("=")
    return name.strip(), places.replace(",", " ").split()


def fault_nodes(faults: Iterable[str], nodes: Collection[str]) -> dict[str, list[str]]:
    """For each fault, those of `nodes` that it strikes. An empty list means all."""
    named: dict[str, list[str]] = {}
    for fault, places in map(parse_fault, faults):
        is_everywhere = not places or named.get(fault) == []
        named[fault] = [] if is_everywhere else named.get(fault, []) + places
    return {fault: nodes_in(places, nodes) for fault, places in named.items()}


def nodes_in(places: Collection[str], nodes: Collection[str]) -> list[str]:
    """The nodes that `places` name, themselves or by their group."""
    groups = {node: node.rpartition("-")[0] for node in nodes}
    if problems := _unknown("node or group", places, sorted({*groups, *groups.values()} - {""})):
        raise SandboxError("\n".join(problems))
    return [node for node, group in groups.items() if node in places or group in places]


def check_fault_name(name: str) -> None:
    if problems := _unknown("fault", [name], FAULTS):
        raise SandboxError(problems[0])


def _worker_problems(fields: Mapping[str, Any]) -> Iterator[str]:
    yield from _unknown("GPU model", [fields["gpu"]] if fields.get("gpu") else [], GPUS)
    yield from _unknown("operating system", [fields["os"]] if fields.get("os") else [], SYSTEMS)
    yield from _unknown("fabric", [fields["fabric"]] if fields.get("fabric") else [], FABRICS)
    for taint in fields.get("taints", ()):
        if not _TAINT.fullmatch(taint):
            yield f"{taint!r} is not a taint. Write key[=value]:Effect, such as dedicated=gpu:NoSchedule."
    if not 0 <= fields["nodes"] <= _MOST_NODES:
        yield f"The number of nodes is {fields['nodes']}. Give 0 to {_MOST_NODES}."
    if not 1 <= fields.get("gpus_per_node", 1) <= 16:
        yield f"The number of GPUs per node is {fields['gpus_per_node']}. Give 1 to 16."
    driver = fields.get("host_driver")
    if isinstance(driver, str) and not re.fullmatch(r"\d+(\.\d+){1,2}", driver):
        yield f"{driver!r} is not a driver version. Write one such as 580.105.08."


def _group_problems(group: NodeGroup) -> Iterator[str]:
    if not _GROUP_NAME.fullmatch(group.name):
        yield "Its name must be at most 58 lower-case letters, digits and dashes."
    yield from _worker_problems(group.changes | {"nodes": group.nodes})
    for key, value in group.labels.items():
        if not _LABEL.fullmatch(label := f"{key}={value}"):
            yield f"{label!r} is not a label. Write key=value, such as team=research."


def _fault_problems(text: str) -> Iterator[str]:
    name, places = parse_fault(text)
    yield from _unknown("fault", [name], FAULTS)
    if places and name in FAULTS and name not in NODE_FAULTS:
        yield f"The fault {name} strikes the whole cluster. Name no nodes."
    if not places and (name == "not-ready" or "=" in text):
        yield f"Name the nodes that the fault {name} strikes, as in {name}=gpu-1."


def _unknown(what: str, given: Collection[str], known: Collection[str]) -> list[str]:
    return [f"Unknown {what} {name!r}. Choose from: {', '.join(known)}." for name in given if name not in known]
