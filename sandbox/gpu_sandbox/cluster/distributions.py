"""What a node of each Kubernetes distribution looks like."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class System:
    """A node's operating system."""

    image: str
    id: str
    version: str
    kernel: str


_UBUNTU = System("Ubuntu 24.04.3 LTS", "ubuntu", "24.04", "6.8.0-88-generic")
_RANCHER_SOCKET = "/run/k3s/containerd/containerd.sock"


@dataclass(frozen=True)
class Distribution:
    version_suffix: str = ""
    provider_id: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    gpu_labels: dict[str, str] = field(default_factory=dict)
    managed: bool = False
    """The provider hides the control plane."""
    balancer: bool = True
    runtime: str = "containerd://2.1.5"
    containerd_socket: str = "/run/containerd/containerd.sock"
    system: System = _UBUNTU
    driver_system: System = _UBUNTU
    """The node image that comes with a driver."""
    driver_root: str = "/"


DISTRIBUTIONS = {
    "generic": Distribution(),
    "eks": Distribution(
        "-eks-ecaa3a6",
        "aws:///us-east-1a/i-{name}",
        {"eks.amazonaws.com/nodegroup": "sandbox", "topology.kubernetes.io/region": "us-east-1"},
        managed=True,
        driver_system=System("Amazon Linux 2023.9.20251208", "amzn", "2023", "6.12.58-82.121.amzn2023.x86_64"),
    ),
    "gke": Distribution(
        "-gke.1051000",
        "gce://sandbox/us-central1-a/{name}",
        {"cloud.google.com/gke-nodepool": "sandbox"},
        {"gke-no-default-nvidia-gpu-device-plugin": "true"},
        managed=True,
        driver_system=System("Container-Optimized OS from Google", "cos", "125", "6.12.55+"),
        driver_root="/home/kubernetes/bin/nvidia",
    ),
    "aks": Distribution(
        "",
        "azure:///subscriptions/0/resourceGroups/sandbox/providers/Microsoft.Compute/virtualMachines/{name}",
        {"kubernetes.azure.com/cluster": "sandbox", "kubernetes.azure.com/agentpool": "sandbox"},
        managed=True,
    ),
    "rke2": Distribution(
        "+rke2r1",
        "rke2://{name}",
        {"node.kubernetes.io/instance-type": "rke2"},
        balancer=False,
        runtime="containerd://2.1.5-k3s1",
        containerd_socket=_RANCHER_SOCKET,
    ),
    "k3s": Distribution(
        "+k3s1",
        "k3s://{name}",
        {"node.kubernetes.io/instance-type": "k3s"},
        runtime="containerd://2.1.5-k3s1",
        containerd_socket=_RANCHER_SOCKET,
    ),
    "kind": Distribution(
        "",
        "kind://docker/sandbox/{name}",
        balancer=False,
        system=System("Debian GNU/Linux 12 (bookworm)", "debian", "12", _UBUNTU.kernel),
    ),
}
