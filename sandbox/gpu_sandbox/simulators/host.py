"""One simulated machine, and what a program that runs on it can answer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import TypeVar
from uuid import NAMESPACE_DNS, uuid5

from gpu_sandbox.cluster.api import Obj
from gpu_sandbox.cluster.distributions import DISTRIBUTIONS
from gpu_sandbox.cluster.gpus import GPUS, Gpu
from gpu_sandbox.cluster.nodes import Hardware
from gpu_sandbox.simulators.objects import labels_of, name_of, uid_of
from gpu_sandbox.simulators.store import Cluster

_HOST_DRIVER = "580.105.08"
T = TypeVar("T")


class Result(Enum):
    WORKS = auto()
    """An init container or a Job's ends well; any other runs and is ready."""
    RUNS = auto()
    """Even a Job's container runs and is ready."""
    FINISHES = auto()
    WAITS = auto()
    CRASHES = auto()
    CANNOT_START = auto()
    CANNOT_PULL = auto()


@dataclass(frozen=True)
class Outcome:
    """What a container does now. `text` is its log, or the runtime's error if it never ran."""

    result: Result = Result.WORKS
    text: str = ""
    restarts: int = 5
    """What a crash loop shows at first: as many as after a few minutes, so that nobody has to wait for them."""
    log_file: Path | None = None
    """The log of a real process, in place of `text`."""


@dataclass(frozen=True)
class Module:
    """The loaded kernel module, which outlives the driver pod that loaded it."""

    pod: str
    digest: str


@dataclass(frozen=True)
class Driver:
    version: str
    root: str
    mock: bool = False


class Host:
    """A node's machine. Simulators keep here what the real programs keep on disk or in the kernel."""

    def __init__(self, cluster: Cluster, node: Obj) -> None:
        self.cluster = cluster
        self.name = name_of(node)
        self.uid = uid_of(node)
        self.hardware = Hardware.of(node)
        self.distribution = DISTRIBUTIONS[self.hardware.distribution]
        self.gpus: list[Gpu] = [GPUS[self.hardware.gpu]] * self.hardware.count if self.hardware.gpu else []
        self.mig: dict[int, tuple[str, ...]] = {}
        """GPU index -> its MIG devices, for the GPUs in MIG mode."""
        self.features: dict[str, Mapping[str, str]] = {}
        """Labels that other programs leave for NFD to publish."""
        self.added_driver: Driver | None = None
        """From the driver container or from Mokka, while its pod runs."""
        self.module: Module | None = None
        self.is_down = False
        """Nothing runs or reports on a node that is down."""

    @property
    def node(self) -> Obj:
        return self.cluster.get("Node", self.name) or {"metadata": {}}

    @property
    def labels(self) -> dict[str, str]:
        return labels_of(self.node)

    @property
    def driver(self) -> Driver | None:
        if (version := self.hardware.host_driver) and self.hardware.gpu:
            return Driver(_HOST_DRIVER if version is True else version, self.distribution.driver_root)
        return self.added_driver

    def gpu_uuid(self, index: int) -> str:
        return f"GPU-{uuid5(NAMESPACE_DNS, f'{index}.{self.name}')}"

    def running(self, program: str) -> Obj | None:
        return self.cluster.running(program, self.name)

    def has_fault(self, fault: str) -> bool:
        return self.cluster.has_fault(fault, self.name)

    def elapsed(self, key: str, seconds: float) -> bool:
        return self.cluster.elapsed(f"{self.uid}/{key}", seconds, self.name)

    def label(self, labels: Mapping[str, str | None], annotations: Obj | None = None) -> None:
        self.cluster.set_labels(self.node, labels, annotations)

    def once(self, slot: str, occasion: object, read: Callable[[], T]) -> T:
        """What `read` gave when `occasion` last changed: programs read their config at start, not all the time."""
        return self.cluster.once(f"{self.uid}/{slot}", occasion, read)


Program = Callable[[Host, Obj, Obj], Outcome]
"""Plays one container: given the host, the pod and the container."""
