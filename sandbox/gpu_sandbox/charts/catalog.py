"""The charts that every sandbox offers, and the facts by which their stand-ins differ."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Chart:
    name: str
    version: str
    repository: str | None = None
    """`https://...` or `oci://...`, without the chart's name; None if the chart is not public."""

    @property
    def file_name(self) -> str:
        return f"{self.name}-{self.version}.tgz"


UNPUBLISHED = "0.0.0-sandbox"

OPERATOR_VERSIONS = {
    # driver, driver manager, toolkit, device plugin, DCGM exporter, MIG manager
    "v24.6.1": "550.90.07 v0.6.10 v1.16.1-ubuntu20.04 v0.16.2-ubi8 3.3.7-3.5.0-ubuntu22.04 v0.8.0-ubuntu20.04",
    "v24.9.0": "550.127.05 v0.7.0 v1.17.0-ubuntu20.04 v0.17.0-ubi9 3.3.8-3.6.0-ubuntu22.04 v0.10.0-ubuntu20.04",
    "v25.10.1": "580.105.08 v0.9.1 v1.18.1 v0.18.1 4.4.2-4.7.0-distroless v0.13.1",
    "v26.3.3": "580.126.20 v0.11.0 v1.19.1 v0.19.3 4.5.3-4.8.2-distroless v0.14.2",
    "v26.7.0": "595.91.07 v0.12.0 v1.20.0 v0.20.0 4.6.0-4.8.3-distroless v0.15.0",
}

_NVIDIA = "https://helm.ngc.nvidia.com/nvidia"
_PROMETHEUS = "https://prometheus-community.github.io/helm-charts"


def operator_chart(version: str) -> Chart:
    return Chart("gpu-operator", version, _NVIDIA)


CHARTS = (
    *map(operator_chart, OPERATOR_VERSIONS),
    Chart("nvidia-dra-driver-gpu", "25.12.0", _NVIDIA),
    Chart("nvml-mock", "0.3.0", "oci://ghcr.io/nvidia/k8s-test-infra/chart"),
    Chart("traefik", "41.3.0", "https://traefik.github.io/charts"),
    Chart("ingress-nginx", "4.15.1", "https://kubernetes.github.io/ingress-nginx"),
    Chart("cert-manager", "v1.21.1", "https://charts.jetstack.io"),
    Chart("kube-prometheus-stack", "88.5.3", _PROMETHEUS),
    Chart("prometheus-operator-crds", "31.0.1", _PROMETHEUS),
    Chart("aws-efa-k8s-device-plugin", "v0.5.30", "https://aws.github.io/eks-charts"),
    Chart("network-operator", "26.4.1", _NVIDIA),
    Chart("kueue", "0.19.2", "oci://registry.k8s.io/kueue/charts"),
    Chart("lilac-gpu-operator", "0.3.5", "oci://public.ecr.aws/lilac"),
    Chart("greenthread", UNPUBLISHED),
    Chart("liquidcompute", UNPUBLISHED),
    Chart("ai-console", UNPUBLISHED),
)
