"""A small Kubernetes client over plain dictionaries."""

import http.client
import json
import ssl
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

Obj = dict[str, Any]

KINDS = {
    "Certificate": "cert-manager.io/v1/certificates",
    "ClusterIssuer": "cert-manager.io/v1/clusterissuers",
    "ClusterPolicy": "nvidia.com/v1/clusterpolicies",
    "ClusterQueue": "kueue.x-k8s.io/v1beta2/clusterqueues",
    "ConfigMap": "v1/configmaps",
    "ControllerRevision": "apps/v1/controllerrevisions",
    "CustomResourceDefinition": "apiextensions.k8s.io/v1/customresourcedefinitions",
    "DaemonSet": "apps/v1/daemonsets",
    "Event": "v1/events",
    "Ingress": "networking.k8s.io/v1/ingresses",
    "IngressClass": "networking.k8s.io/v1/ingressclasses",
    "Issuer": "cert-manager.io/v1/issuers",
    "Job": "batch/v1/jobs",
    "Lease": "coordination.k8s.io/v1/leases",
    "LocalQueue": "kueue.x-k8s.io/v1beta2/localqueues",
    "NVIDIADriver": "nvidia.com/v1alpha1/nvidiadrivers",
    "Namespace": "v1/namespaces",
    "NicClusterPolicy": "mellanox.com/v1alpha1/nicclusterpolicies",
    "Node": "v1/nodes",
    "PersistentVolume": "v1/persistentvolumes",
    "PersistentVolumeClaim": "v1/persistentvolumeclaims",
    "Pod": "v1/pods",
    "Prometheus": "monitoring.coreos.com/v1/prometheuses",
    "ResourceClaim": "resource.k8s.io/v1/resourceclaims",
    "ResourceClaimTemplate": "resource.k8s.io/v1/resourceclaimtemplates",
    "ResourceFlavor": "kueue.x-k8s.io/v1beta2/resourceflavors",
    "ResourceSlice": "resource.k8s.io/v1/resourceslices",
    "RuntimeClass": "node.k8s.io/v1/runtimeclasses",
    "Secret": "v1/secrets",
    "Service": "v1/services",
    "ServiceAccount": "v1/serviceaccounts",
    "ServiceMonitor": "monitoring.coreos.com/v1/servicemonitors",
    "StatefulSet": "apps/v1/statefulsets",
    "StorageClass": "storage.k8s.io/v1/storageclasses",
    "ValidatingAdmissionPolicy": "admissionregistration.k8s.io/v1/validatingadmissionpolicies",
    "ValidatingAdmissionPolicyBinding": "admissionregistration.k8s.io/v1/validatingadmissionpolicybindings",
}


class ApiError(OSError):
    """The API server refused a request."""

    def __init__(self, status: int, body: bytes) -> None:
        super().__init__(f"{status}: {body.decode(errors='replace')[:1000]}")
        self.status = status


def api_version(kind: str) -> str:
    return KINDS[kind].rpartition("/")[0]


def url(kind: str, namespace: str = "", name: str = "") -> str:
    group, _, plural = KINDS[kind].rpartition("/")
    parts = ["apis" if "/" in group else "api", group, namespace and f"namespaces/{namespace}", plural, name]
    return "/" + "/".join(filter(None, parts))


def manifest(kind: str, name: str, namespace: str = "", *, metadata: Obj | None = None, **fields: Any) -> Obj:
    place = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": api_version(kind), "kind": kind, "metadata": place | (metadata or {}), **fields}


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Api:
    """One connection to the sandbox's API server. Each thread needs its own."""

    def __init__(self, port: int, token: str, authority: Path) -> None:
        self._headers = {"Authorization": f"Bearer {token}"}
        context = ssl.create_default_context(cafile=authority)
        self._connection = http.client.HTTPSConnection("127.0.0.1", port, context=context)

    def close(self) -> None:
        self._connection.close()

    def get(self, path: str, accept: str = "application/json") -> Obj:
        return self.send("GET", path, None, {"Accept": accept})

    def create(self, obj: Obj) -> Obj:
        return self.send("POST", url(obj["kind"], obj["metadata"].get("namespace", "")), obj)

    def apply(self, obj: Obj, manager: str = "gpu-sandbox") -> Obj:
        path = url(obj["kind"], obj["metadata"].get("namespace", ""), obj["metadata"]["name"])
        headers = {"Content-Type": "application/apply-patch+yaml"}
        return self.send("PATCH", f"{path}?fieldManager={manager}&force=true", obj, headers)

    def patch(self, path: str, change: Obj) -> Obj:
        return self.send("PATCH", path, change, {"Content-Type": "application/merge-patch+json"})

    def is_up(self, path: str) -> bool:
        try:
            self._request("GET", path, None, {}).read()
        except OSError:
            return False
        return True

    def send(self, method: str, path: str, body: Obj | None, headers: dict[str, str] | None = None) -> Obj:
        answer: Obj = json.load(self._request(method, path, body, headers or {"Content-Type": "application/json"}))
        return answer

    def watch(self, path: str, accept: str) -> Iterator[Obj]:
        with closing(self):
            for line in self._request("GET", path, None, {"Accept": accept}):
                yield json.loads(line)

    def _request(self, method: str, path: str, body: Obj | None, headers: dict[str, str]) -> http.client.HTTPResponse:
        try:
            data = None if body is None else json.dumps(body).encode()
            self._connection.request(method, path, data, self._headers | headers)
            response = self._connection.getresponse()
        except (OSError, http.client.HTTPException) as error:
            self.close()  # The next request connects afresh.
            raise ConnectionError(f"{method} {path}: {error}") from error
        if response.status >= 400:
            raise ApiError(response.status, response.read())
        return response
