"""Plays the GPU Operator: node labels, operands, and a ClusterPolicy status that says `ready` too early."""

import tarfile
from collections.abc import Iterator

import yaml

from gpu_sandbox.cluster.api import ApiError, Obj, manifest
from gpu_sandbox.simulators.host import Host, Outcome, Program
from gpu_sandbox.simulators.nvidia import mig, nfd
from gpu_sandbox.simulators.nvidia.operands import OPERANDS, daemon_set
from gpu_sandbox.simulators.nvidia.policy import DEPLOY, Policy
from gpu_sandbox.simulators.objects import condition, labels_of, name_of, owned_by, owner_kind, uid_of
from gpu_sandbox.simulators.store import Cluster

_PRESENT = "nvidia.com/gpu.present"
_OWNED_KINDS = ("DaemonSet", "Service", "ServiceMonitor", "RuntimeClass", "ConfigMap")
_READY_MESSAGES = {
    "NFDLabelsMissing": "No NFD labels found",
    "NoGPUNodes": "No GPU node found, watching for new nodes to join the cluster.",
    "Reconciled": "ClusterPolicy is ready as all resources have been successfully reconciled",
}


def label_node(host: Host) -> None:
    policy, labels = Policy.find(host.cluster), host.labels
    if policy is None or not _has_nfd_labels(host.node):
        return
    deployed = dict.fromkeys(key for key in labels if key.startswith(DEPLOY) and key != f"{DEPLOY}operands")
    if labels.get(nfd.NVIDIA_DEVICE) != "true":
        if labels.get(_PRESENT) == "true":
            host.label(deployed | {_PRESENT: "false"})
        return
    if labels.get(f"{DEPLOY}operands") == "false":
        host.label(deployed | {_PRESENT: "true"})
        return
    wanted = {DEPLOY + operand.selector: "true" for operand in OPERANDS if operand.section != "migManager"}
    if policy.at_least(26, 7):
        wanted[f"{DEPLOY}client"] = "true"
    if labels.get("nvidia.com/mig.capable") == "true":
        wanted[f"{DEPLOY}mig-manager"] = "true"
        if policy.get("migManager.enabled", True) and policy.get("migManager.config.default") == "all-disabled":
            wanted[mig.LAYOUT] = "all-disabled"
    host.label({key: value for key, value in wanted.items() if key not in labels} | {_PRESENT: "true"})


def reconcile(cluster: Cluster) -> None:
    policy = Policy.find(cluster)
    if policy is None:
        if not cluster.all("ClusterPolicy"):
            _prune(cluster, set())  # The garbage collector takes up to half a minute to learn of a new CRD.
        return
    if policy.get("psa.enabled") and (namespace := cluster.get("Namespace", policy.namespace)):
        modes = ("enforce", "audit", "warn")
        cluster.set_labels(namespace, {f"pod-security.kubernetes.io/{mode}": "privileged" for mode in modes})
    nodes = cluster.all("Node")
    gpu_node = next((n for n in nodes if labels_of(n).get(_PRESENT) == "true" and _has_nfd_labels(n)), None)
    try:
        waiting = _deploy(cluster, policy, gpu_node)
    except ApiError as error:
        if error.status in (400, 422, 500):
            _report(cluster, policy, "ReconcileFailed", f"Failed to reconcile: {error}")
        raise
    if waiting:
        message = f"ClusterPolicy is not ready, states not ready: [{' '.join(waiting)}]"
        _report(cluster, policy, "OperandNotReady", message)
    elif gpu_node:
        _report(cluster, policy, "Reconciled")
    else:
        _report(cluster, policy, "NoGPUNodes" if any(map(_has_nfd_labels, nodes)) else "NFDLabelsMissing")


def _deploy(cluster: Cluster, policy: Policy, gpu_node: Obj | None) -> list[str]:
    """Make the policy's objects, remove the rest, and return the states that are not ready."""

    def own(obj: Obj) -> Obj:
        return cluster.ensure(obj | {"metadata": obj["metadata"] | owned_by(policy.obj)})

    kept = {uid_of(own(obj)) for obj in _supporting_objects(cluster, policy)}
    waiting = ["state-dcgm-exporter"] if _lacks_monitor_crd(cluster, policy) else []
    for operand in OPERANDS:
        if not policy.get(f"{operand.section}.enabled", operand.on_by_default):
            continue
        if gpu_node is None:  # Nothing is created, and what exists stays.
            kept.update(uid_of(live) for live in cluster.all("DaemonSet") if name_of(live).startswith(operand.name))
            continue
        live = own(daemon_set(policy, operand, labels_of(gpu_node)))
        kept.add(uid_of(live))
        if not _is_rolled_out(live) and operand.state not in waiting:
            waiting.append(operand.state)
    _prune(cluster, kept)
    return waiting


def _supporting_objects(cluster: Cluster, policy: Policy) -> Iterator[Obj]:
    if not policy.get("cdi.nriPluginEnabled"):
        runtime = policy.get("operator.runtimeClass", "nvidia")
        yield manifest("RuntimeClass", runtime, handler=runtime)
    built_in = "default-mig-parted-config"  # Before v26, the chart or the CRD fills this name in.
    if policy.get("migManager.enabled", True) and (policy.get("migManager.config.name") or built_in) == built_in:
        yield manifest("ConfigMap", built_in, policy.namespace, data=mig.built_in_layouts())
    monitors = cluster.serves("ServiceMonitor")
    yield from _metrics(policy, "gpu-operator", "gpu-operator-metrics", 8080, {} if monitors else None)
    if policy.get("dcgmExporter.enabled", True):
        monitor = policy.get("dcgmExporter.serviceMonitor", {})
        wanted = monitors and monitor.get("enabled")
        yield from _metrics(policy, "nvidia-dcgm-exporter", "gpu-metrics", 9400, monitor if wanted else None)


def _metrics(policy: Policy, app: str, port_name: str, port: int, monitor: Obj | None) -> Iterator[Obj]:
    labels = {"app": app}
    spec: Obj = {"selector": labels, "ports": [{"name": port_name, "port": port, "protocol": "TCP"}]}
    yield manifest("Service", app, policy.namespace, metadata={"labels": labels}, spec=spec)
    if monitor is not None:
        tuning = {key: monitor[key] for key in ("interval", "honorLabels", "relabelings") if key in monitor}
        spec = {
            "selector": {"matchLabels": labels},
            "namespaceSelector": {"matchNames": [policy.namespace]},
            "endpoints": [{"port": port_name, "path": "/metrics"} | tuning],
        }
        metadata = {"labels": labels | monitor.get("additionalLabels", {})}
        yield manifest("ServiceMonitor", app, policy.namespace, metadata=metadata, spec=spec)


def _lacks_monitor_crd(cluster: Cluster, policy: Policy) -> bool:
    wanted = policy.get("dcgmExporter.enabled", True) and policy.get("dcgmExporter.serviceMonitor.enabled")
    return bool(wanted) and not cluster.serves("ServiceMonitor") and not policy.at_least(26, 7)


def _has_nfd_labels(node: Obj) -> bool:
    return any(key.startswith(nfd.PREFIX) for key in labels_of(node))


def _is_rolled_out(live: Obj) -> bool:
    """As lax as the operator: a DaemonSet that wants no pods, or has not been looked at yet, passes."""
    status = live.get("status", {})
    outdated = status.get("updatedNumberScheduled", 0) < status.get("desiredNumberScheduled", 0)
    return not status.get("numberUnavailable") and not (
        outdated and live["spec"]["updateStrategy"]["type"] == "OnDelete"
    )


def _prune(cluster: Cluster, kept: set[str]) -> None:
    for obj in (obj for kind in _OWNED_KINDS for obj in cluster.all(kind)):
        if owner_kind(obj) == "ClusterPolicy" and uid_of(obj) not in kept:
            cluster.delete(obj)


def _report(cluster: Cluster, policy: Policy, reason: str, problem: str = "") -> None:
    obj = policy.obj
    if problem:
        conditions = [condition(obj, "Ready", False, "Error"), condition(obj, "Error", True, reason, problem)]
    else:
        ready = condition(obj, "Ready", True, reason, _READY_MESSAGES[reason])
        conditions = [ready, condition(obj, "Error", False, "Ready")]
    state = "notReady" if problem else "ready"
    cluster.set_status(obj, {"state": state, "namespace": policy.namespace, "conditions": conditions})


def _log(host: Host, pod: Obj, container: Obj) -> Outcome:
    policy = Policy.find(host.cluster)
    if policy and _lacks_monitor_crd(host.cluster, policy):
        return Outcome(text='{"level":"error","error":"couldn\'t find ServiceMonitor CRD"}')
    return Outcome(text='{"level":"info","msg":"starting manager"}')


def _upgrade_crds(host: Host, pod: Obj, container: Obj) -> Outcome:
    """The chart's pre-upgrade hook. Its image holds the same CRDs as the chart of that version."""
    chart = host.cluster.charts / f"gpu-operator-{labels_of(pod).get('app.kubernetes.io/version')}.tgz"
    if chart.exists():
        with tarfile.open(chart) as archive:
            file = archive.extractfile("gpu-operator/crds/nvidia.com_clusterpolicies.yaml")
            host.cluster.api.apply(yaml.load(file or "", getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    return Outcome()


PROGRAMS: dict[str, Program] = {"gpu-operator": _log, "upgrade-crd": _upgrade_crds}
