"""Mokka's chart."""

from gpu_platform.core.chart import Chart, Images, Pods, Role
from gpu_platform.core.impact import RENAMES, Rule

_ROLE = Role("Mokka", "driver", "nvml-mock.*", image=".*/nvml-mock", tolerations="tolerations")

MOKKA = Chart(
    name="nvml-mock",
    repository="oci://ghcr.io/nvidia/k8s-test-infra/chart",
    version="0.3.0",
    release="nvml-mock",
    namespace="mokka",
    step="mokka",
    section="mokka",
    component="Mokka",
    serves_gpus=True,
    lowest_kubernetes=28,
    images=Images(untraceable=("nri.image",)),
    pods=Pods("nvml-mock", "nvml-mock", _ROLE),
    impact=(RENAMES, Rule("*", "restarts", "Mokka restarts and stages its mock GPUs again; no pod is evicted.")),
)
