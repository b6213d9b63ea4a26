"""What differs from one Kubernetes distribution to the next."""

from dataclasses import dataclass
from typing import Annotated, Literal

from gpu_platform.core.fields import ANY_CASE

DistributionName = Annotated[Literal["generic", "eks", "gke", "aks", "rke2", "k3s", "kind"], ANY_CASE]

RANCHER_SOCKET = "/run/k3s/containerd/containerd.sock"
GKE_DRIVER_ROOT = "/home/kubernetes/bin/nvidia"


@dataclass(frozen=True)
class Distribution:
    sign: str = ""
    """A pattern in a node's kubelet version, provider id or label keys that gives it away."""
    host_driver_root: str = "/"
    """Where a preinstalled driver lies. Anywhere but `/` also means that the toolkit must be installed there."""
    image_has_toolkit: bool = False
    """The node images that bring a driver bring the container toolkit too."""
    host_runtime_class: str | None = None
    """What those images call their NVIDIA runtime, if not `nvidia`."""
    containerd_socket: str | None = None
    runtime_config_source: Literal["file"] | None = None
    critical_pod_quota: bool = False
    """Pods of the critical priority classes are refused in a namespace that has no quota for them."""
    mig_reboot: Literal["always", "with-pools"] | None = None
    """When the MIG manager is allowed to reboot a node."""
    load_balancer: bool = True
    """Whether a LoadBalancer Service can be expected to get an address. Helm waits for one."""
    bundled_ingress: str | None = None
    """The setting that turns off the ingress controller it ships with."""


DISTRIBUTIONS: dict[str, Distribution] = {
    "generic": Distribution(),
    "eks": Distribution(r"-eks-|eks\.amazonaws\.com/", image_has_toolkit=True, mig_reboot="with-pools"),
    "gke": Distribution(
        r"-gke\.|cloud\.google\.com/gke-nodepool",
        host_driver_root=GKE_DRIVER_ROOT,
        runtime_config_source="file",
        critical_pod_quota=True,
        mig_reboot="always",
    ),
    "aks": Distribution(
        r"kubernetes\.azure\.com/(cluster|agentpool)",
        image_has_toolkit=True,
        host_runtime_class="nvidia-container-runtime",
        runtime_config_source="file",
        mig_reboot="with-pools",
    ),
    "rke2": Distribution(
        r"\+rke2", containerd_socket=RANCHER_SOCKET, load_balancer=False, bundled_ingress="`ingress-controller: none`"
    ),
    "k3s": Distribution(r"\+k3s", containerd_socket=RANCHER_SOCKET, bundled_ingress="`--disable=traefik`"),
    "kind": Distribution("kind://", image_has_toolkit=True, load_balancer=False),
}
RECOGNISED = DISTRIBUTIONS | {
    "k0s": Distribution(r"\+k0s", containerd_socket="/run/k0s/containerd.sock"),
    "microk8s": Distribution(r"microk8s\.io/", containerd_socket="/var/snap/microk8s/common/run/containerd.sock"),
}
"""With those that `doctor` can tell, but that are no choice for `distribution`."""
OWN_SOCKETS = {name: each.containerd_socket for name, each in RECOGNISED.items() if each.containerd_socket}
