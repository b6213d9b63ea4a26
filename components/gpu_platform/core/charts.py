"""Every chart, where it comes from, and its default version. A default never moves once it is released."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Chart:
    name: str
    repository: str
    version: str | None
    release: str
    """The release name and namespace that the vendor's guide uses."""
    namespace: str

    def spelling_of(self, version: str) -> str:
        """A version as this chart's repository writes it, with or without a `v`."""
        if self.version is None:
            return version
        return ("v" if self.version.startswith("v") else "") + version.lstrip("vV")


def version_numbers(version: str) -> tuple[int, ...]:
    """`v25.10.1-rc.2` as (25, 10, 1), to compare."""
    match = re.search(r"\d+(\.\d+)*", version)
    return tuple(map(int, match[0].split("."))) if match else ()


_NVIDIA = "https://helm.ngc.nvidia.com/nvidia"
_PROMETHEUS = "https://prometheus-community.github.io/helm-charts"
GREENTHREAD_REGISTRY = "licence.greenthread.ai"
RENAMED_DRA_DRIVER = "oci://registry.k8s.io/dra-driver-nvidia/charts/dra-driver-nvidia-gpu"
LILAC_MIRROR = "oci://docker.io/getlilac"

GPU_OPERATOR = Chart("gpu-operator", _NVIDIA, "v26.7.0", "gpu-operator", "gpu-operator")
DRA_DRIVER = Chart("nvidia-dra-driver-gpu", _NVIDIA, "25.12.0", "nvidia-dra-driver-gpu", "nvidia-dra-driver-gpu")
MOKKA = Chart("nvml-mock", "oci://ghcr.io/nvidia/k8s-test-infra/chart", "0.3.0", "nvml-mock", "mokka")
TRAEFIK = Chart("traefik", "https://traefik.github.io/charts", "41.3.0", "traefik", "traefik")
INGRESS_NGINX = Chart(
    "ingress-nginx", "https://kubernetes.github.io/ingress-nginx", "4.15.1", "ingress-nginx", "ingress-nginx"
)
CERT_MANAGER = Chart("cert-manager", "https://charts.jetstack.io", "v1.21.1", "cert-manager", "cert-manager")
PROMETHEUS_CRDS = Chart("prometheus-operator-crds", _PROMETHEUS, "31.0.1", "prometheus-operator-crds", "monitoring")
PROMETHEUS_STACK = Chart("kube-prometheus-stack", _PROMETHEUS, "88.5.3", "kube-prom", "monitoring")
GREENTHREAD = Chart(
    "greenthread", f"oci://{GREENTHREAD_REGISTRY}/greenthread/charts", None, "greenthread", "greenthread-system"
)
LILAC = Chart("lilac-gpu-operator", "oci://public.ecr.aws/lilac", "0.3.5", "lilac-gpu-operator", "lilac-system")

CHARTS = {chart.name: chart for chart in list(globals().values()) if isinstance(chart, Chart)}

MOCK_OPERATOR_VERSION = "v26.3.3"
"""The operator that Mokka's own CI runs, and so the default with the mock driver."""

OPERATOR_DRIVERS = {
    "v24.6.1": "550.90.07",
    "v24.9.0": "550.127.05",
    "v25.10.1": "580.105.08",
    "v26.3.3": "580.126.20",
    "v26.7.0": "595.91.07",
}
"""The operator versions that we have checked, and the driver that each installs by default."""
