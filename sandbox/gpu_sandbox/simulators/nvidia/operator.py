"""Plays the GPU Operator's ClusterPolicy controller: operands, and a status that says `ready` too early."""

import tarfile
from collections.abc import Iterator

import yaml

from gpu_sandbox.cluster.api import ApiError, Obj, manifest
from gpu_sandbox.simulators.host import Host, Outcome, Program, Result
from gpu_sandbox.simulators.nvidia import driver_pods, mig, nfd
from gpu_sandbox.simulators.nvidia.leader import passes_probe
from gpu_sandbox.simulators.nvidia.operands import OPERANDS, daemon_set
from gpu_sandbox.simulators.nvidia.policy import Feature, Policy, gpu_nodes, is_driver
from gpu_sandbox.simulators.nvidia.status import is_rolled_out, report
from gpu_sandbox.simulators.objects import labels_of, name_of, owned_by, owner_kind, uid_of
from gpu_sandbox.simulators.store import Cluster

_OWNED_KINDS = ("DaemonSet", "Service", "ServiceMonitor", "RuntimeClass", "ConfigMap")
_SCRIPTS = {
    "toolkit": ("nvidia-container-toolkit-entrypoint",),
    "devicePlugin": ("nvidia-device-plugin-entrypoint",),
    "migManager": ("nvidia-mig-manager-entrypoint", "default-gpu-clients"),
}
"""The ConfigMaps that come with each section. Ours are empty."""
_READY_MESSAGES = {
    "NFDLabelsMissing": "No NFD labels found",
    "NoGPUNodes": "No GPU node found, watching for new nodes to join the cluster.",
    "Reconciled": "ClusterPolicy is ready as all resources have been successfully reconciled",
}


def reconcile(cluster: Cluster) -> None:
    policy = Policy.find(cluster)
    if policy is None:
        if not cluster.all("ClusterPolicy"):
            _prune(cluster, set())  # The garbage collector takes up to half a minute to learn of a new CRD.
        return
    if policy.get("psa.enabled") and (namespace := cluster.get("Namespace", policy.namespace)):
        modes = ("enforce", "audit", "warn")
        cluster.set_labels(namespace, {f"pod-security.kubernetes.io/{mode}": "privileged" for mode in modes})
    nodes = sorted(filter(nfd.has_labels, gpu_nodes(cluster)), key=name_of)
    try:
        waiting = _deploy(cluster, policy, nodes)
    except ApiError as error:
        if error.status in (400, 422, 500):
            report(cluster, policy, policy.obj, "notReady", "ReconcileFailed", f"Failed to reconcile: {error}")
        raise
    if waiting:
        message = f"ClusterPolicy is not ready, states not ready: [{' '.join(waiting)}]"
        report(cluster, policy, policy.obj, "notReady", "OperandNotReady", message)
        return
    has_nfd = any(map(nfd.has_labels, cluster.all("Node")))
    reason = "Reconciled" if nodes else "NoGPUNodes" if has_nfd else "NFDLabelsMissing"
    report(cluster, policy, policy.obj, "ready", reason, _READY_MESSAGES[reason])


def _deploy(cluster: Cluster, policy: Policy, nodes: list[Obj]) -> list[str]:
    """Make the policy's objects, remove the rest, and return the states that are not ready."""

    def own(obj: Obj) -> Obj:
        return cluster.ensure(obj | {"metadata": obj["metadata"] | owned_by(policy.obj)})

    kept = {uid_of(own(obj)) for obj in _supporting_objects(cluster, policy)}
    waiting = ["state-dcgm-exporter"] if _lacks_monitor_crd(cluster, policy) else []
    operands = [each for each in OPERANDS if policy.get(f"{each.section}.enabled", each.on_by_default)]
    has_driver = policy.get("driver.enabled", True) and not policy.uses_driver_objects
    wanted = []
    if not nodes:  # Nothing is created, and what exists stays.
        names = tuple(operand.name for operand in operands)
        live = cluster.all("DaemonSet")
        kept |= {uid_of(each) for each in live if name_of(each) in names or (has_driver and is_driver(each))}
    else:
        if has_driver and _has_other_kind_of_driver(cluster, policy):
            waiting.append("state-driver")
        elif has_driver:
            wanted = [("state-driver", each) for each in driver_pods.for_policy(policy, nodes)]
        wanted += [(operand.state, daemon_set(policy, operand)) for operand in operands]
    for state, obj in wanted:
        made = own(obj)
        kept.add(uid_of(made))
        if not is_rolled_out(made) and state not in waiting:
            waiting.append(state)
    _prune(cluster, kept, orphan_drivers=policy.uses_driver_objects and policy.has(Feature.DRIVER_OWNERS))
    return waiting


def _has_other_kind_of_driver(cluster: Cluster, policy: Policy) -> bool:
    """After `usePrecompiled` changes, all the old pods go at once, and only then do new ones come."""
    other = str(not policy.get("driver.usePrecompiled", False)).lower()
    return any(
        labels_of(pod).get(driver_pods.PRECOMPILED) == other and name_of(pod).startswith(driver_pods.NAME)
        for pod in cluster.all("Pod")
    )


def _supporting_objects(cluster: Cluster, policy: Policy) -> Iterator[Obj]:
    if not policy.get("cdi.nriPluginEnabled"):
        extra = ("nvidia-cdi", "nvidia-legacy") if policy.get("cdi.enabled") else ()
        for runtime in (policy.get("operator.runtimeClass", "nvidia"), *extra):
            yield manifest("RuntimeClass", runtime, handler=runtime)
    for section, names in _SCRIPTS.items():
        if policy.get(f"{section}.enabled", True):
            yield from (manifest("ConfigMap", name, policy.namespace) for name in names)
    if policy.get("driver.enabled", True) and policy.has(Feature.CONFIG_DIGEST):
        yield manifest("ConfigMap", "nvidia-driver-startup-probe", policy.namespace)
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
    return bool(wanted) and not cluster.serves("ServiceMonitor") and not policy.has(Feature.OPTIONAL_MONITOR)


def _prune(cluster: Cluster, kept: set[str], *, orphan_drivers: bool = False) -> None:
    for obj in (obj for kind in _OWNED_KINDS for obj in cluster.all(kind)):
        is_going = "deletionTimestamp" in obj["metadata"]
        if owner_kind(obj) == "ClusterPolicy" and uid_of(obj) not in kept and not is_going:
            cluster.delete(obj, orphan=orphan_drivers and is_driver(obj))


def _run(host: Host, pod: Obj, container: Obj) -> Outcome:
    policy = Policy.find(host.cluster)
    log = '{"level":"info","msg":"starting manager"}'
    if policy and _lacks_monitor_crd(host.cluster, policy):
        log = '{"level":"error","error":"couldn\'t find ServiceMonitor CRD"}'
    return Outcome(Result.WORKS if passes_probe(host, pod) else Result.WAITS, log)


def _upgrade_crds(host: Host, pod: Obj, container: Obj) -> Outcome:
    """The chart's pre-upgrade hook. Its image holds the same CRDs as the chart of that version."""
    chart = host.cluster.charts / f"gpu-operator-{labels_of(pod).get('app.kubernetes.io/version')}.tgz"
    if chart.exists():
        with tarfile.open(chart) as archive:
            files = [archive.extractfile(member) for member in archive if "/crds/" in member.name]
            for file in filter(None, files):
                for crd in filter(None, yaml.load_all(file, getattr(yaml, "CSafeLoader", yaml.SafeLoader))):
                    host.cluster.api.apply(crd)
    return Outcome()


PROGRAMS: dict[str, Program] = {"gpu-operator": _run, "upgrade-crd": _upgrade_crds}
