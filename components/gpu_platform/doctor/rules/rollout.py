"""Changes that have not reached every node: ClusterPolicy into DaemonSets, and DaemonSets into pods."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from gpu_platform.cluster.gpus import SKIP_UPGRADE
from gpu_platform.cluster.objects import Object, at, containers, env, labels_of, tag
from gpu_platform.core.chart import Role
from gpu_platform.doctor.hits import Cause, Hits, note, warning
from gpu_platform.doctor.model import roles, setup
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.nodes import UPGRADE_STATE, Node
from gpu_platform.doctor.model.pods import Pod, Workload

_REWRITTEN = re.compile(r"(CONTAINERD|RUNTIME|DOCKER|CRIO)_(SOCKET|CONFIG|DROP_IN_CONFIG|RUNTIME_CLASS)|MIG_STRATEGY")
"""Variables that the operator sets itself, whatever ClusterPolicy says."""
_CONFIG_NAMES = ("config.name", "repoConfig.configMapName", "certConfig.name", "kernelModuleConfig.name")

UPGRADE_FAILED = Cause(
    "driver-upgrade-failed",
    "layout",
    "the driver upgrade failed. The node stays cordoned, and holds up the upgrade of the others.",
    f"Mend the cause, then retry with `kubectl label node NODE {UPGRADE_STATE}=upgrade-required --overwrite`.",
)
NEVER_REPLACED = Cause(
    "pod-not-replaced",
    "driver",
    "{part} has a newer revision, but nothing will replace its failing pod of the old one.",
    "Delete that pod, with the command above. The operator leaves it alone after a failed upgrade, "
    "and when upgrades are manual.",
)
MANUAL = warning(
    "upgrade-manual",
    "layout",
    "{part} still runs its old revision here, as upgrades are manual.",
    "Drain each node and delete that pod, or set `driver.upgrade.auto: true`.",
    "`driver.upgradePolicy.autoUpgrade=true`, and `daemonsets.updateStrategy=RollingUpdate`.",
    under_way=True,
)
UNDER_WAY = note(
    "rollout-under-way",
    "layout",
    "a new revision of {part} has yet to be rolled out here.",
    "Wait. If it does not move, look for a node that is unavailable, and for GPU pods that cannot be evicted.",
    under_way=True,
)


def is_manual(case: Case, node: Node, pod: Pod) -> bool:
    """Whether an outdated pod stays until somebody deletes it."""
    if pod.role is not roles.DRIVER:
        workloads = case.workloads.get(pod.role, ())
        return any(at(workload.raw, "spec", "updateStrategy", "type") == "OnDelete" for workload in workloads)
    skipped = node.labels.get(SKIP_UPGRADE) == "true"
    return skipped or not case.running.get("driver.upgradePolicy.autoUpgrade")


def revisions(case: Case) -> Hits:
    for node in case.gpu_nodes:
        old = [pod for pod in node.all_pods if pod.outdated]
        failed = node.upgrade_state == "upgrade-failed"
        for pod in old:
            manual = is_manual(case, node, pod)
            if not pod.ready and (manual or (failed and pod.role is roles.DRIVER)):
                evidence = f"{pod.first_unready()}\nkubectl -n {pod.namespace} delete pod {pod.name}"
                yield NEVER_REPLACED.hit([node.name], evidence, part=pod.role.title).at(pod.role.stage)
            else:
                yield (MANUAL if manual else UNDER_WAY).hit([node.name], part=pod.role.title)
        # A new pod that is ready ends the failure by itself, and an old one that is not has its own finding.
        if failed and all(pod.outdated == pod.ready for pod in node.pods.get(roles.DRIVER, ())):
            yield UPGRADE_FAILED.hit([node.name], f"{UPGRADE_STATE}=upgrade-failed")
        elif node.upgrading and not old:
            yield UNDER_WAY.hit([node.name], f"{node.name} is at {node.upgrade_state}", part=roles.DRIVER.title)


def unapplied(case: Case) -> Iterator[str]:
    """How the operands' DaemonSets differ from ClusterPolicy, whose status has no generation to say so."""
    if not case.policy or not any(node.has_pci_gpu for node in case.gpu_nodes):
        return  # With no GPU node, the operator leaves its DaemonSets as they are.
    for role in roles.OPERANDS:
        found = [w for w in case.workloads.get(role, ()) if role.label in (w.pod_spec.get("nodeSelector") or ())]
        if role is roles.DRIVER and case.running.get("driver.useNvidiaDriverCRD"):
            continue
        if bool(found) != case.running.has(role):
            yield f"{role.title} is yet to be {'removed' if found else 'created'}"
        for workload in found:
            for difference in _differences(case, role, workload):
                yield f"DaemonSet {workload.name} has another {difference}"


def _differences(case: Case, role: Role, workload: Workload) -> Iterator[str]:
    get, pod = case.running.get, workload.pod_spec
    version = str(get(f"{role.section}.version", "")).removeprefix("sha256:")
    if not any(version in tag(container.get("image") or "") for container in pod.get("containers") or ()):
        yield "image"
    if not get("daemonsets.labels", {}).items() <= labels_of(at(workload.raw, "spec", "template")).items():
        yield "chart version or label"
    if (wanted := get("daemonsets.tolerations")) and _bare(wanted) != _bare(pod.get("tolerations") or []):
        yield "toleration"
    have = {pair for container in containers(pod) for pair in env(container).items()}
    sections = [role.section, *(["driver.manager"] if role is roles.DRIVER else [])]
    for name, value in env(*(get(section, {}) for section in sections)).items():
        if value and (name, value) not in have and not _REWRITTEN.fullmatch(name):
            yield f"variable {name}"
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
    if role is roles.PLUGIN and get("mig.strategy") and ("MIG_STRATEGY", get("mig.strategy")) not in have:
        yield "MIG strategy"


def _bare(tolerations: list[Object]) -> list[Object]:
    return [{key: value for key, value in toleration.items() if value} for toleration in tolerations]
