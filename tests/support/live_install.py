"""A hand-made install in memory, behind the methods of the cluster client."""

import copy

from gpu_platform.cluster import records
from gpu_platform.commands.adopt import install
from gpu_platform.commands.adopt.proposal import propose
from gpu_platform.core.values import merge

CHART_DEFAULTS = {
    "gpu-operator": {name: {"enabled": True} for name in ("driver", "toolkit", "devicePlugin")},
    "nvml-mock": {"gpu": {"profile": "a100", "count": 8}},
    "kube-prometheus-stack": {"crds": {"enabled": True}, "prometheus": {"prometheusSpec": {"retention": "10d"}}},
    "ingress-nginx": {
        "controller": {
            "ingressClass": "nginx",
            "ingressClassResource": {"name": "nginx", "default": False},
            "service": {"type": "LoadBalancer"},
        }
    },
}
READY = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}


def record(release, *, revision=1, status="deployed", manifest="", writer="Helm"):
    name = release.name or release.chart
    content = {
        "name": name,
        "version": revision,
        "info": {"status": status},
        "chart": {
            "metadata": {"name": release.chart, "version": release.version},
            "values": CHART_DEFAULTS.get(release.chart),
        },
        "config": release.values,
        "manifest": manifest,
    }
    metadata = {
        "name": records.secret_name(name, revision),
        "namespace": release.namespace,
        "labels": {"owner": "helm", "name": name, "version": str(revision), "status": status},
        "managedFields": [{"manager": writer}],
    }
    return {"kind": "Secret", "type": "helm.sh/release.v1", "metadata": metadata, "data": records.encode(content)}


def workload(namespace, name, *, release=None, labels=None, annotations=None, pod_annotations=None):
    owner = {"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": namespace} if release else {}
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": owner | (annotations or {})}
    return {
        "kind": "Deployment",
        "metadata": metadata,
        "spec": {"template": {"metadata": {"annotations": pod_annotations}}},
    }


class Cluster:
    context = "by-hand"

    def __init__(self, releases=(), objects=(), version="v1.34.3"):
        self.objects = []
        node = {"kind": "Node", "metadata": {"name": "gpu-1"}, "status": {"nodeInfo": {"kubeletVersion": version}}}
        for item in [node, *map(record, releases), *objects]:
            self.create(item)

    def propose(self, *skip, **options):
        return propose(install.read(self), skip, **options)

    def list(self, kind, namespace=None, label_selector="", metadata_only=False):
        wanted = dict(term.split("=") for term in label_selector.split(",") if term)
        return [
            copy.deepcopy(item)
            for item in self.objects
            if item["kind"] == kind
            and namespace in (None, item["metadata"].get("namespace"))
            and wanted.items() <= (item["metadata"].get("labels") or {}).items()
        ]

    def get(self, kind, name, namespace=None):
        return next((item for item in self.list(kind, namespace) if item["metadata"]["name"] == name), None)

    def create(self, body):
        self.objects.append(merge(body, {"metadata": {"uid": f"uid-{len(self.objects)}"}}))

    def replace(self, body):
        self.objects = [body if item["metadata"]["uid"] == body["metadata"]["uid"] else item for item in self.objects]
