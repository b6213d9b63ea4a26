"""What a sandbox is started with."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from gpu_sandbox.cluster.distributions import DISTRIBUTIONS
from gpu_sandbox.cluster.gpus import GPUS
from gpu_sandbox.errors import SandboxError

DRIVER_CONTAINER_FAULTS = ("kernel-headers", "secure-boot", "driver-image", "package-mirror", "driver-in-use")
FAULTS = (*DRIVER_CONTAINER_FAULTS, "fabric-manager", "nvml-mismatch", "acme-account", "licence")
FAULTS_CONFIG_MAP = ("kube-system", "gpu-sandbox-faults")
"""Holds one key for each fault in force: the nodes it strikes, or nothing for all of them."""

_TAINT = re.compile(r"(?P<key>\w[\w./-]*)(=(?P<value>[\w.-]*))?:(?P<effect>NoSchedule|PreferNoSchedule|NoExecute)")


@dataclass(frozen=True)
class Options:
    """The cluster to simulate, and where its charts and tools come from."""

    nodes: int = 2
    """Worker nodes, beside the one CPU node."""
    gpu: str | None = "H100-80GB"
    """The workers' GPU model; None for none, as Mokka needs."""
    gpus_per_node: int = 8
    distribution: str = "generic"
    host_driver: bool = False
    """The workers' image comes with the driver and the container toolkit."""
    taints: tuple[str, ...] = ()
    """For the workers, as `key[=value]:Effect`."""
    pod_delay: float = 0
    """Seconds that each pod takes to start."""
    faults: tuple[str, ...] = ()
    charts: Path | None = None
    """A folder of `<name>-<version>.tgz` files, preferred to upstream and to the stand-ins."""
    offline: bool = False
    """Ask neither chart repositories nor Pulumi's download servers."""
    optimised: bool = False
    """If Pulumi must be built, build it for speed."""

    def __post_init__(self) -> None:
        problems = [
            *_unknown("distribution", [self.distribution], DISTRIBUTIONS),
            *_unknown("GPU model", [self.gpu] if self.gpu else [], GPUS),
            *_unknown("fault", self.faults, FAULTS),
            *(
                f"{taint!r} is not a taint. Write key[=value]:Effect, such as dedicated=gpu:NoSchedule."
                for taint in self.taints
                if not _TAINT.fullmatch(taint)
            ),
        ]
        if self.nodes < 0:
            problems.append(f"The number of nodes is {self.nodes}. Give 0 or more.")
        if not 1 <= self.gpus_per_node <= 16:
            problems.append(f"The number of GPUs per node is {self.gpus_per_node}. Give 1 to 16.")
        if not 0 <= self.pod_delay <= 3600:
            problems.append(f"The pod start delay is {self.pod_delay}. Give 0 to 3600 seconds.")
        if problems:
            raise SandboxError("\n".join(problems))


def parse_taint(text: str) -> dict[str, str]:
    match = _TAINT.fullmatch(text)
    assert match, "Options has checked it"
    return match.groupdict("")


def _unknown(what: str, given: Collection[str], known: Collection[str]) -> list[str]:
    return [f"Unknown {what} {name!r}. Choose from: {', '.join(known)}." for name in given if name not in known]
