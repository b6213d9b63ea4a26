"""The kinds we know by plain name, and where the API serves each."""

from dataclasses import dataclass
from urllib.parse import quote


@dataclass(frozen=True)
class Kind:
    name: str
    group: str
    plural: str
    namespaced: bool
    versions: tuple[str, ...] = ("v1",)
    """Preferred first."""

    @property
    def api_versions(self) -> tuple[str, ...]:
        return tuple(f"{self.group}/{version}" if self.group else version for version in self.versions)

    def path(self, api_version: str, namespace: str | None = None, name: str | None = None) -> str:
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace and self.namespaced else ""
        item = f"/{quote(name, safe='')}" if name else ""
        return f"/{'apis' if self.group else 'api'}/{api_version}{scope}/{self.plural}{item}"


_DRA = ("v1", "v1beta2", "v1beta1")
_KUEUE = ("v1beta2", "v1beta1")

KINDS = {
    kind.name: kind
    for kind in (
        Kind("Node", "", "nodes", False),
        Kind("Namespace", "", "namespaces", False),
        Kind("Pod", "", "pods", True),
        Kind("Event", "", "events", True),
        Kind("ConfigMap", "", "configmaps", True),
        Kind("Secret", "", "secrets", True),
        Kind("Service", "", "services", True),
        Kind("ResourceQuota", "", "resourcequotas", True),
        Kind("DaemonSet", "apps", "daemonsets", True),
        Kind("Deployment", "apps", "deployments", True),
        Kind("ControllerRevision", "apps", "controllerrevisions", True),
        Kind("Lease", "coordination.k8s.io", "leases", True),
        Kind("PodDisruptionBudget", "policy", "poddisruptionbudgets", True),
        Kind("RuntimeClass", "node.k8s.io", "runtimeclasses", False),
        Kind("IngressClass", "networking.k8s.io", "ingressclasses", False),
        Kind("CustomResourceDefinition", "apiextensions.k8s.io", "customresourcedefinitions", False),
        Kind("DeviceClass", "resource.k8s.io", "deviceclasses", False, _DRA),
        Kind("ResourceSlice", "resource.k8s.io", "resourceslices", False, _DRA),
        Kind("ResourceClaim", "resource.k8s.io", "resourceclaims", True, _DRA),
        Kind("ClusterPolicy", "nvidia.com", "clusterpolicies", False),
        Kind("NVIDIADriver", "nvidia.com", "nvidiadrivers", False, ("v1alpha1",)),
        Kind("GPUCluster", "nvidia.com", "gpuclusters", False, ("v1alpha1",)),
        Kind("ClusterIssuer", "cert-manager.io", "clusterissuers", False),
        Kind("Certificate", "cert-manager.io", "certificates", True),
        Kind("Challenge", "acme.cert-manager.io", "challenges", True),
        Kind("Prometheus", "monitoring.coreos.com", "prometheuses", True),
        Kind("ServiceMonitor", "monitoring.coreos.com", "servicemonitors", True),
        Kind("HelmChart", "helm.cattle.io", "helmcharts", True),
        Kind("Application", "argoproj.io", "applications", True, ("v1alpha1",)),
        Kind("PodMonitor", "monitoring.coreos.com", "podmonitors", True),
        Kind("NicClusterPolicy", "mellanox.com", "nicclusterpolicies", False, ("v1alpha1",)),
        Kind("ResourceFlavor", "kueue.x-k8s.io", "resourceflavors", False, _KUEUE),
        Kind("ClusterQueue", "kueue.x-k8s.io", "clusterqueues", False, _KUEUE),
        Kind("LocalQueue", "kueue.x-k8s.io", "localqueues", True, _KUEUE),
        Kind("Workload", "kueue.x-k8s.io", "workloads", True, _KUEUE),
        Kind("GPUPool", "gpu.getlilac.com", "gpupools", True, ("v1alpha1",)),
        Kind("Model", "greenthread.ai", "models", True, ("v1alpha1",)),
    )
}
