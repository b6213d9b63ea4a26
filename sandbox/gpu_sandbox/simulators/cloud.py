"""Plays what a cluster's provider brings: load balancer addresses, Ingress status and volumes."""

import ipaddress

from gpu_sandbox.cluster.api import Obj, manifest
from gpu_sandbox.cluster.distributions import DISTRIBUTIONS
from gpu_sandbox.cluster.nodes import Hardware
from gpu_sandbox.simulators.objects import annotations_of, labels_of, name_of, namespace_of, uid_of
from gpu_sandbox.simulators.store import Cluster

_ADDRESSES = ipaddress.ip_network("203.0.113.0/24")  # Reserved for documentation.
_INGRESS_PROGRAMS = {"traefik.io/ingress-controller": "traefik", "k8s.io/ingress-nginx": "ingress-nginx"}


def prepare(cluster: Cluster) -> None:
    default = {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    cluster.create(manifest("StorageClass", "standard", metadata=default, provisioner="gpu-sandbox/volumes"))


def reconcile(cluster: Cluster) -> None:
    nodes = cluster.all("Node")
    has_balancer = bool(nodes) and DISTRIBUTIONS[Hardware.of(nodes[0]).distribution].balancer
    for service in cluster.all("Service"):
        if has_balancer and service["spec"]["type"] == "LoadBalancer":
            address = str(_ADDRESSES[1 + int(uid_of(service)[:4], 16) % 254])
            cluster.set_status(service, {"loadBalancer": {"ingress": [{"ip": address, "ipMode": "VIP"}]}})
    for ingress in cluster.all("Ingress"):
        if address := _ingress_address(cluster, ingress):
            cluster.set_status(ingress, {"loadBalancer": {"ingress": [{"ip": address}]}})
    for claim in cluster.all("PersistentVolumeClaim"):
        if not claim["spec"].get("volumeName"):
            cluster.ensure(_volume(claim))


def _ingress_address(cluster: Cluster, ingress: Obj) -> str:
    """The address of the Service in front of the controller that serves this Ingress's class."""
    name = ingress["spec"].get("ingressClassName") or annotations_of(ingress).get("kubernetes.io/ingress.class", "")
    served_by = (cluster.get("IngressClass", name) or {}).get("spec", {}).get("controller")
    pod = cluster.running(_INGRESS_PROGRAMS[served_by]) if served_by in _INGRESS_PROGRAMS else None
    for service in cluster.all("Service") if pod else ():
        selector = service["spec"].get("selector")
        if pod and selector and selector.items() <= labels_of(pod).items():
            for entry in service["status"]["loadBalancer"].get("ingress", []):
                return str(entry["ip"])
    return ""


def _volume(claim: Obj) -> Obj:
    spec = {
        "capacity": claim["spec"]["resources"]["requests"],
        "accessModes": claim["spec"]["accessModes"],
        "storageClassName": claim["spec"].get("storageClassName", ""),
        "claimRef": {"namespace": namespace_of(claim), "name": name_of(claim), "uid": uid_of(claim)},
        "csi": {"driver": "gpu-sandbox", "volumeHandle": uid_of(claim)},
    }
    return manifest("PersistentVolume", f"pvc-{uid_of(claim)}", spec=spec)
