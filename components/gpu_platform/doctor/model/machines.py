"""What a cloud's labels say of a node's GPUs."""

import re
from collections.abc import Mapping
from functools import lru_cache

MACHINE_TYPE = "node.kubernetes.io/instance-type"
_VENDOR_LABELS = (
    "cloud.google.com/gke-accelerator",
    "karpenter.k8s.aws/instance-gpu-manufacturer",
    "eks.amazonaws.com/instance-gpu-manufacturer",
    "k8s.amazonaws.com/accelerator",
    "kubernetes.azure.com/accelerator",
    "accelerator",
)
_COUNT_LABELS = ("karpenter.k8s.aws/instance-gpu-count", "eks.amazonaws.com/instance-gpu-count")
_WITH_GPUS = re.compile(
    r"(?!.*[._](?i:mi)\d{3})"  # Azure and Oracle name machines with AMD's Instinct GPUs as they do NVIDIA's.
    r"((ml\.)?(p\d\w*(-\w+)?|gr?[3-9](?!ad)\w*)\.\w+$|(?i:standard_(n[cd]|nv.*_a10_|nv\d+s_v3))"
    r"|a[234]x?-\w*gpu|g[24]-standard|[BV]M\.GPU)"
)
_WITH_VGPU = re.compile(r"(?i:standard_nv.*_a10_)|gr?6f\.")
_COUNTS = {
    r"p[4-6](de?|en?|-b[23]00)?\.[24][48]xlarge|g(5|6e?)\.48xlarge|g4dn\.metal|(?i:standard_nd96\w*(h[12]00|v4)\w*)": 8,
    r"g(4dn|5|6e?)\.(12|24)xlarge": 4,
}
_COUNT_IN_NAME = re.compile(r"a[234]x?-\w*gpu-(\d+)g|BM\.GPU.*\.(\d+)")


def has_gpus(labels: Mapping[str, str]) -> bool:
    return is_gpu_type(labels.get(MACHINE_TYPE, "")) or any(
        labels[label].startswith("nvidia") for label in _VENDOR_LABELS if label in labels
    )


@lru_cache(maxsize=1024)
def is_gpu_type(machine: str) -> bool:
    """Every machine of such a type has the same GPUs."""
    return bool(_WITH_GPUS.match(machine))


def has_vgpu(labels: Mapping[str, str]) -> bool:
    """Its GPU is a share that the hypervisor makes, which only the GRID guest driver can run."""
    return bool(_WITH_VGPU.match(labels.get(MACHINE_TYPE, ""))) or labels.get("nvidia.com/vgpu.present") == "true"


def gpu_count(labels: Mapping[str, str]) -> int:
    """0 if it is not known."""
    given = [int(count) for label in _COUNT_LABELS if (count := labels.get(label, "")).isdecimal()]
    return given[0] if given else _count_of(labels.get(MACHINE_TYPE, "").removeprefix("ml."))


@lru_cache(maxsize=1024)
def _count_of(machine: str) -> int:
    if named := _COUNT_IN_NAME.fullmatch(machine):
        return int(named[1] or named[2])
    return next((count for pattern, count in _COUNTS.items() if re.fullmatch(pattern, machine)), 0)
