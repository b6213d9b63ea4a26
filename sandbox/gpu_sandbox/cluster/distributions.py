"""What a node of each Kubernetes distribution looks like."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class System:
    """A node's operating system."""

    image: str
    id: str
    version: str
    kernel: str

    @property
    def release_file(self) -> str:
        """Its `/etc/os-release`."""
        return f'PRETTY_NAME="{self.image}"\nID={self.id}\nVERSION_ID="{self.version}"\n'


SYSTEMS = {
    "ubuntu24.04": System("Ubuntu 24.04.3 LTS", "ubuntu", "24.04", "6.8.0-88-generic"),
    "ubuntu22.04": System("Ubuntu 22.04.5 LTS", "ubuntu", "22.04", "5.15.0-161-generic"),
    "rhel9": System("Red Hat Enterprise Linux 9.6 (Plow)", "rhel", "9.6", "5.14.0-570.12.1.el9_6.x86_64"),
    "amzn2023": System("Amazon Linux 2023.9.20251208", "amzn", "2023", "6.12.58-82.121.amzn2023.x86_64"),
    "cos": System("Container-Optimized OS from Google", "cos", "125", "6.12.55+"),
    "debian12": System("Debian GNU/Linux 12 (bookworm)", "debian", "12", "6.8.0-88-generic"),
}
_UBUNTU = SYSTEMS["ubuntu24.04"]
_RANCHER_SOCKET = "/run/k3s/containerd/containerd.sock"


@dataclass(frozen=True)
class Distribution:
    version_suffix: str = ""
    provider_id: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    gpu_labels: dict[str, str] = field(default_factory=dict)
    managed: bool = False
    """The provider hides the control plane."""
    group_label: str = ""
    """The label in which the provider names a node's group."""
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
        group_label="eks.amazonaws.com/nodegroup",
        driver_system=SYSTEMS["amzn2023"],
    ),
    "gke": Distribution(
        "-gke.1051000",
        "gce://sandbox/us-central1-a/{name}",
        {"cloud.google.com/gke-nodepool": "sandbox"},
        {"gke-no-default-nvidia-gpu-device-plugin": "true"},
        managed=True,
        group_label="cloud.google.com/gke-nodepool",
        driver_system=SYSTEMS["cos"],
        driver_root="/home/kubernetes/bin/nvidia",
    ),
    "aks": Distribution(
        "",
        "azure:///subscriptions/0/resourceGroups/sandbox/providers/Microsoft.Compute/virtualMachines/{name}",
        {"kubernetes.azure.com/cluster": "sandbox", "kubernetes.azure.com/agentpool": "sandbox"},
        managed=True,
        group_label="kubernetes.azure.com/agentpool",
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
        system=SYSTEMS["debian12"],
    ),
}
