"""Bus bandwidths that others have published for an all-reduce of large messages."""

import re
from typing import NamedTuple

from gpu_platform.gates.nccl.ends import AllReduce


class Figure(NamedTuple):
    nodes: int
    hardware: str
    """Found in a node's GPU product, machine type and fabric."""
    bus_bandwidth: int
    source: str


_FIGURES = (
    Figure(1, "H100-80GB-HBM3", 480, "NVIDIA, nccl-tests#212"),
    Figure(1, "A100-SXM", 231, "a user, nccl#527"),
    Figure(2, r" p5\.48xlarge .*/efa", 479, "AWS, awsome-distributed-training"),
    Figure(2, r" p4de\.24xlarge .*/efa", 78, "AWS, awsome-distributed-training"),
    Figure(2, "A100-SXM.* rdma/infiniband", 192, "NVIDIA for a DGX A100, nccl#1576"),
)
"""All are of eight GPUs to a node."""


def published_for(test: AllReduce) -> Figure | None:
    end = test.ends[0]
    same = (each for each in _FIGURES if (each.nodes, 8) == (len(test.ends), test.gpus))
    return next((each for each in same if re.search(each.hardware, f"{end.product} {end.machine} {end.fabric}")), None)
