"""Whether the operator has acted on ClusterPolicy as it is now. Its status has no generation to say so."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import PurePosixPath

from gpu_platform.charts.gpu_operator.pools.labels import DRIVER_OWNER
from gpu_platform.cluster.gpus import controller_of
from gpu_platform.cluster.objects import Object, at, containers, env, grouped, labels_of, moment, name_of, tag
from gpu_platform.core.chart import Role
from gpu_platform.doctor.model import roles, setup
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.history import last_written
from gpu_platform.doctor.model.nodes import NFD
from gpu_platform.doctor.model.pods import Workload

LEASE = "53822513.nvidia.com"
_REACTS_WITHIN = timedelta(seconds=3)
"""Timestamps are in whole seconds, and the leader renews its lease every two."""
_REWRITTEN = re.compile(r"(CONTAINERD|RUNTIME|DOCKER|CRIO)_(SOCKET|CONFIG|DROP_IN_CONFIG|RUNTIME_CLASS)|MIG_STRATEGY")
"""Variables that the operator sets itself, whatever ClusterPolicy says."""
_CONFIG_NAMES = ("config.name", "repoConfig.configMapName", "certConfig.name", "kernelModuleConfig.name")


def could_act_since(case: Case) -> datetime:
    """When the current leader first had the current ClusterPolicy and NVIDIADrivers before it."""
    return max(last_written(case), moment(at(case.named("Lease", LEASE).raw, "spec", "acquireTime")))


def seconds_to_act(case: Case) -> float:
    """How long the leader has had since, by its own clock if the lease was seen."""
    renewed = at(case.named("Lease", LEASE).raw, "spec", "renewTime")
    return ((moment(renewed) if renewed else case.snapshot.now) - could_act_since(case)).total_seconds()


def awaited_leader(case: Case) -> str | None:
    """Why no current operator pod can have acted yet. None if one can, or if the lease was not seen."""
    if not case.policy or not (lease := at(case.named("Lease", LEASE).raw, "spec")):
        return None
    pods = case.pods.get(roles.OPERATOR, ())
    holder = str(lease.get("holderIdentity")).rpartition("_")[0]
    is_being_replaced = len({pod.owner for pod in pods}) > 1
    if is_being_replaced or not any(pod.name == holder and pod.ready for pod in pods):
        return "waiting for a current operator pod to become the leader"
    if moment(lease.get("renewTime")) < could_act_since(case) + _REACTS_WITHIN:
        return "waiting for the operator to act on ClusterPolicy"
    return None


def wrong_operands(case: Case) -> Iterator[str]:
    """DaemonSets that are missing, left over, or of another version than ClusterPolicy says."""
    for role, found in _operands(case):
        if bool(found) != case.running.has(role):
            yield f"{role.title} is yet to be {'removed' if found else 'created'}"
        yield from _other_images(found, case.running.get(f"{role.section}.version", ""))
    yield from _wrong_drivers(case)


def _other_images(found: list[Workload], version: object) -> Iterator[str]:
    wanted = str(version).removeprefix("sha256:")
    for workload in found:
        if not any(wanted in tag(each.get("image") or "") for each in workload.pod_spec.get("containers") or ()):
            yield f"DaemonSet {workload.name} has another image"


def _wrong_drivers(case: Case) -> Iterator[str]:
    if not (case.policy and case.has_driver_objects):
        return
    if any(controller_of(each.raw).get("kind") == "ClusterPolicy" for each in case.workloads.get(roles.DRIVER, ())):
        yield "the cluster's one driver is yet to be handed over to the NVIDIADrivers"
    for name, spec, found in _driver_objects(case):
        if not found:
            yield f"the driver of NVIDIADriver {name} is yet to be created"
        yield from _other_images(found, spec.get("version", ""))


def _driver_objects(case: Case) -> Iterator[tuple[str, Object, list[Workload]]]:
    """The name, spec and DaemonSets of each that owns a node whose system is known."""
    owners = {node.labels.get(DRIVER_OWNER) for node in case.gpu_nodes if f"{NFD}system-os_release.ID" in node.labels}
    by_owner = grouped(
        case.workloads.get(roles.DRIVER, ()), lambda each: at(each.pod_spec, "nodeSelector", DRIVER_OWNER)
    )
    for item in case.snapshot.objects("NVIDIADriver") if case.has_driver_objects else ():
        if (name := name_of(item)) in owners:
            yield name, item.get("spec") or {}, by_owner.get(name, [])


def other_differences(case: Case) -> Iterator[str]:
    """Those that an admission webhook may also cause, and keep for ever."""
    for role, found in _operands(case):
        for workload in found:
            yield from (f"DaemonSet {workload.name} has another {what}" for what in _differences(case, role, workload))
    for _, spec, found in _driver_objects(case):
        for workload in found:
            lacking = _lacking_variables(workload, env(spec, spec.get("manager") or {}) | _module_type(spec))
            yield from (f"DaemonSet {workload.name} has another variable {name}" for name in lacking)


def _module_type(driver: Object) -> dict[str, str]:
    chosen = driver.get("kernelModuleType")
    return {"KERNEL_MODULE_TYPE": chosen} if chosen in ("open", "proprietary") else {}


def _lacking_variables(workload: Workload, wanted: Object) -> list[str]:
    have = {pair for container in containers(workload.pod_spec) for pair in env(container).items()}
    return [name for name, value in wanted.items() if value and (name, value) not in have]


def _operands(case: Case) -> Iterator[tuple[Role, list[Workload]]]:
    if not case.policy or not any(node.has_pci_gpu for node in case.gpu_nodes):
        return  # With no GPU node, the operator leaves its DaemonSets as they are.
    for role in roles.OPERANDS:
        if not (role is roles.DRIVER and case.running.get("driver.useNvidiaDriverCRD")):
            alike = case.workloads.get(role, ())
            yield role, [each for each in alike if role.label in (each.pod_spec.get("nodeSelector") or ())]


def _differences(case: Case, role: Role, workload: Workload) -> Iterator[str]:
    get, pod = case.running.get, workload.pod_spec
    if not get("daemonsets.labels", {}).items() <= labels_of(at(workload.raw, "spec", "template")).items():
        yield "chart version or label"
    if (wanted := get("daemonsets.tolerations")) and _bare(wanted) != _bare(pod.get("tolerations") or []):
        yield "toleration"
    variables = env(get(role.section, {}))
    if role is roles.DRIVER:
        variables |= env(get("driver.manager", {})) | _module_type(get("driver", {}))
    yield from (
        f"variable {name}" for name in _lacking_variables(workload, variables) if not _REWRITTEN.fullmatch(name)
    )
    mounted = {at(volume, "configMap", "name") for volume in pod.get("volumes") or ()}
    if any(name and name not in mounted for name in (get(f"{role.section}.{path}") for path in _CONFIG_NAMES)):
        yield "config"
    folders = {
        "containerd-socket": str(PurePosixPath(setup.socket_in(env(get("toolkit", {})))).parent),
        "driver-install-dir": get("hostPaths.driverInstallDir"),
    }
    for volume in pod.get("volumes") or ():
        if (folder := folders.get(volume.get("name"))) and at(volume, "hostPath", "path") != folder:
            yield f"{volume['name']} path"
    if role is roles.PLUGIN and _lacking_variables(workload, {"MIG_STRATEGY": get("mig.strategy")}):
        yield "MIG strategy"


def _bare(tolerations: list[Object]) -> list[Object]:
    return [{key: value for key, value in toleration.items() if value} for toleration in tolerations]
