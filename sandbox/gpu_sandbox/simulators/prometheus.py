"""Plays the Prometheus operator as far as a running pod for each Prometheus object. Nothing is scraped."""

from gpu_sandbox.cluster.api import Obj, manifest
from gpu_sandbox.simulators.objects import condition, name_of, namespace_of, owned_by, owner_kind
from gpu_sandbox.simulators.store import Cluster


def reconcile(cluster: Cluster) -> None:
    for server in cluster.all("StatefulSet"):
        # The garbage collector takes up to half a minute to learn of a new CRD.
        name = name_of(server).removeprefix("prometheus-")
        if owner_kind(server) == "Prometheus" and not cluster.get("Prometheus", name, namespace_of(server)):
            cluster.delete(server)
    if not cluster.running("kube-prometheus-stack"):
        return
    for prometheus in cluster.all("Prometheus"):
        available = cluster.ensure(_server(prometheus))["status"].get("availableReplicas", 0)
        generation = {"observedGeneration": prometheus["metadata"]["generation"]}
        conditions = [condition(prometheus, "Available", available > 0), condition(prometheus, "Reconciled", True)]
        counts = dict.fromkeys(("replicas", "availableReplicas", "updatedReplicas"), available)
        cluster.set_status(prometheus, counts | {"conditions": [entry | generation for entry in conditions]})


def _server(prometheus: Obj) -> Obj:
    spec, name = prometheus["spec"], name_of(prometheus)
    labels = {"app.kubernetes.io/name": "prometheus", "prometheus": name, "operator.prometheus.io/name": name}
    pod = {"containers": [{"name": "prometheus", "image": spec.get("image", "quay.io/prometheus/prometheus")}]}
    pod |= {key: spec[key] for key in ("nodeSelector", "tolerations") if key in spec}
    return manifest(
        "StatefulSet",
        f"prometheus-{name}",
        namespace_of(prometheus),
        metadata=owned_by(prometheus) | {"labels": labels},
        spec={
            "replicas": spec.get("replicas", 1),
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    )
