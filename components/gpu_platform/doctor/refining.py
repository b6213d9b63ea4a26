"""Telling apart the forms of a cause that share their words, by what the node and the pod are."""

import re
from dataclasses import replace

from gpu_platform.charts.gpu_operator import xids
from gpu_platform.charts.gpu_operator.workloads import PRODUCT_LABEL
from gpu_platform.cluster.objects import at, containers, env, tag
from gpu_platform.core.chart import version_numbers
from gpu_platform.core.distributions import OWN_SOCKETS
from gpu_platform.core.phrases import some
from gpu_platform.doctor import causes
from gpu_platform.doctor.hits import Cause, Hit
from gpu_platform.doctor.model import machines, roles
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.fabric import NIC_DRIVER
from gpu_platform.doctor.model.health import xids_in
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.model.pods import Container, Pod
from gpu_platform.doctor.model.setup import socket_in
from gpu_platform.doctor.without_nvml import without_nvml
from gpu_platform.doctor.wordings import driver
from gpu_platform.doctor.wordings.driver import NEEDS_GRID, NO_DEVICE, UNLICENSED
from gpu_platform.doctor.wordings.operands import HOST_ENGINE, MPS_DOWN
from gpu_platform.doctor.wordings.programs import GPU_BUSY, IMAGE_UNSUITED
from gpu_platform.doctor.wordings.runtime import CDI_SPEC, DENIED, MIG_MONITOR_FIX, NOT_LINKED

_GRAVITIES = ("fatal", "doubtful", "harmless")
_SHORT_OF_A_BOARD = (5, 6, 7)
"""A board with NVSwitches has eight GPUs, of which a VM may be given one, two or four."""
_FABRIC_FAILURE = re.compile(r"^.*(?:fabric.?manager|NVSwitch).*(?:fail|match).*$", re.IGNORECASE | re.MULTILINE)
_WITH_MODULES = ("nvidia-fs", "nvidia-gdrcopy", "nvidia-peermem")
"""The driver pod's other containers, each of which loads a kernel module on top of the driver's."""
_HOSTS_NIC_DRIVER = "put the NIC's driver in the node's image, and set `fabric.nicDriver: preinstalled`."
_OTHER_NIC_DRIVER = f"Set a `fabric.nicDriverVersion` that supports this kernel, or {_HOSTS_NIC_DRIVER}"
_FOR_THE_NIC = {
    causes.PACKAGE_MIRROR: "Let the nodes reach them, or give a proxy or a mirror in the NicClusterPolicy, under "
    f"`ofedDriver.env` or `ofedDriver.repoConfig`. Or {_HOSTS_NIC_DRIVER}",
    causes.SECURE_BOOT: f"Turn Secure Boot off for these nodes, or sign and {_HOSTS_NIC_DRIVER}",
    causes.KERNEL_HEADERS: f"Upgrade the node to a kernel whose headers are still published, or {_HOSTS_NIC_DRIVER}",
}

WRONG_CLASS = Cause(
    "runtime-class-wrong",
    "services",
    "the pod must not name RuntimeClass `{name}`, which looks for the devices of the operator's own pods.",
    "Remove its `runtimeClassName`. With CDI on, a pod needs none.",
)


def refined(case: Case, hit: Hit, container: Container) -> Hit:
    pod, node = container.pod, case.nodes.get(container.pod.node)
    if hit.cause is causes.GPU_LOST:
        return with_xid(hit)
    if NIC_DRIVER.match(pod.name) and "`driver." in hit.fix:  # Those settings are the GPU driver's.
        return hit.worded(f"for the NIC, {hit.summary}", _FOR_THE_NIC.get(hit.cause, _OTHER_NIC_DRIVER))
    if hit.cause is causes.DRIVER_BUILD and container.name.startswith(("nvidia-fs", "nvidia-gdrcopy")):
        summary = f"the driver is installed, but container `{container.name}` cannot build its own module."
        fix = (
            "Upgrade the operator, or turn `gds.enabled` or `gdrcopy.enabled` off in `operator.values`. "
            "If it finds no gcc, "
            "add /run/nvidia/driver/usr/bin to the PATH in its `env`."
        )
        return hit.worded(summary, fix)
    if hit.cause in (causes.PACKAGE_MIRROR, causes.KERNEL_HEADERS) and (unfit := _unfit_toolkit(case, pod)):
        fix = (
            "If the node's OSTREE_VERSION label is not the RHCOS that it runs, repair NFD, which sets it. "
            "Otherwise move to an OpenShift release whose Driver Toolkit matches its kernel."
        )
        found = causes.KERNEL_HEADERS.hit(hit.subjects, *hit.evidence, unfit)
        return found.worded("OpenShift's Driver Toolkit is for another kernel, so the driver cannot be built.", fix)
    if hit.summary == causes.PACKAGE_MIRROR.summary and case.running.get("driver.repoConfig.configMapName"):
        own = (
            "If the line names a public repository, give your mirror's file the name of the image's own, "
            "such as sources.list, so that it replaces it."
        )
        return hit.worded(fix=f"{own} {hit.fix}")
    if hit.summary == NOT_LINKED and container.name == "driver-validation":
        found = causes.DRIVER_MISSING.hit(hit.subjects, *hit.evidence)
        return found.worded("the node's driver has nvidia-smi but not its library.", "Install the driver anew, whole.")
    if hit.cause is HOST_ENGINE and case.policy and roles.DCGM not in case.roles:
        fix = "Remove DCGM_REMOTE_HOSTENGINE_INFO from the exporter's `env`, or start nv-hostengine at that address."
        return hit.worded("the exporter is told to use a separate DCGM, and the operator runs none.", fix)
    if hit.summary == driver.NIC_DRIVER.summary and case.running.get("driver.rdma.useHostMofed"):
        fix = (
            "Check `lsmod` on the node for mlx5_core. If it is there, upgrade the operator: the driver manager of "
            "v25.10.0 looks in the wrong place. If not, install the NIC's driver in the node's image."
        )
        return hit.worded("the GPU driver waits for the host's NIC driver (MOFED), and does not find it.", fix)
    if hit.cause is CDI_SPEC:
        return _with_device_name(hit, pod)
    if hit.cause is causes.DRIVER_IN_USE and (held := _with_holder(case, hit, container)):
        return held
    return _by_node(case, hit, pod, node) if node else hit


def _unfit_toolkit(case: Case, pod: Pod) -> str | None:
    """What OpenShift's builder says before it leaves the build to the driver container."""
    logs = (case.current_log(each) for each in pod.containers if "driver-toolkit" in each.name)
    return next((found[0] for log in logs if (found := re.search(r".*broken Driver Toolkit.*(\n- .*)*", log))), None)


def _with_holder(case: Case, hit: Hit, container: Container) -> Hit | None:
    pod = container.pod
    if holders := case.demand.on_node.get(pod.node):
        return replace(hit, evidence=(*hit.evidence, f"GPU pods on {pod.node}: {some(each.name for each in holders)}"))
    if sidecars := [each.name for each in pod.containers if each.running and each.name.startswith(_WITH_MODULES)]:
        summary = f"the driver cannot restart, as `{sidecars[0]}` still runs in its pod, with a module that holds it."
        fix = (
            f"With no GPU pods on the node, restart the whole pod: `kubectl -n {pod.namespace} delete pod {pod.name}`."
        )
        return hit.worded(summary, fix)
    return None


def _by_node(case: Case, hit: Hit, pod: Pod, node: Node) -> Hit:
    if hit.summary == causes.FABRIC_MANAGER.summary:
        return _with_fabric_manager(case, hit, node)
    if hit.cause in (causes.MODULE_TYPE, causes.MODULE_LOAD) and machines.has_vgpu(node.labels):
        machine = node.labels.get(machines.MACHINE_TYPE, "VM")
        return NEEDS_GRID.hit(hit.subjects, *hit.evidence, f"the node is a {machine}")
    if hit.cause is NO_DEVICE and _has_loaded_closed_modules(case, hit, node):
        summary = (
            "the proprietary kernel modules have loaded, and start no GPU. Blackwell works only with the open ones."
        )
        return hit.worded(summary, "Set `driver.kernelModuleType: open`. For an older GPU, read `dmesg` on the node.")
    if hit.cause in (GPU_BUSY, IMAGE_UNSUITED) and _is_too_old_for_test(pod, node):
        summary = "from operator v26.7 the CUDA test is built with CUDA 13, which has no code for this GPU."
        fix = "Put WITH_WORKLOAD=false in `operator.values.validator.cuda.env`, or stay on operator v26.3."
        return IMAGE_UNSUITED.hit(hit.subjects, *hit.evidence).worded(summary, fix).at("cuda")
    if hit.cause is GPU_BUSY and machines.has_vgpu(node.labels):
        return UNLICENSED.hit(hit.subjects, *hit.evidence)
    if hit.cause is DENIED and pod.role in (roles.PLUGIN, roles.GFD) and _uses_mig(pod, node):
        return hit.worded(f"{pod.part} may not read the node's MIG devices.", MIG_MONITOR_FIX)
    if hit.cause is causes.DRIVER_IN_USE and hit.summary == hit.cause.summary and not node.had_plugin:
        hosts = "If the node's OS has a driver of its own, remove that, or use it with `driver.mode: preinstalled`."
        return hit.worded(fix=f"{hosts} {hit.fix}")
    if hit.cause is causes.NO_NVML:
        return without_nvml(case, hit, pod, node)
    if hit.cause is causes.NO_RUNTIME and "management.nvidia.com" in "".join(hit.evidence):
        return _without_management_spec(case, hit, node)
    if hit.cause is causes.SOCKET and "dial unix" in "".join(hit.evidence):
        return _with_socket(case, hit, pod, node)
    if hit.fix == MPS_DOWN.fix and roles.MPS not in node.pods and case.snapshot.knows("Pod"):
        fix = (
            "Install the device plugin from its chart or through the operator, which add that daemon. "
            "It runs on nodes with nvidia.com/mps.capable=true, a label from GPU Feature Discovery."
        )
        return hit.worded("GPUs are shared by MPS, and the node has no pod of the plugin's MPS control daemon.", fix)
    return hit


def _is_too_old_for_test(pod: Pod, node: Node) -> bool:
    is_old = node.labels.get("nvidia.com/gpu.family") in ("maxwell", "pascal", "volta")
    return is_old and pod.role is roles.CUDA_TEST and version_numbers(tag(pod.image)) >= (26, 7)


def _has_loaded_closed_modules(case: Case, hit: Hit, node: Node) -> bool:
    """A node that GPU Feature Discovery has labelled has worked, so its GPU may well suit them."""
    is_closed = at(case.running_driver(node), "kernelModuleType") == "proprietary"
    return is_closed and hit.summary != NO_DEVICE.summary and PRODUCT_LABEL not in node.labels


def _uses_mig(pod: Pod, node: Node) -> bool:
    given = env(*containers(pod.spec))
    return node.is_cut or (given.get("MIG_STRATEGY") or given.get("GFD_MIG_STRATEGY")) in ("single", "mixed")


def _with_device_name(hit: Hit, pod: Pod) -> Hit:
    said, name = "".join(hit.evidence), pod.spec.get("runtimeClassName")
    if name and "management.nvidia.com/gpu=GPU-" in said:
        return WRONG_CLASS.hit(hit.subjects, *hit.evidence, name=name)
    if re.search(r"management\.nvidia\.com/gpu=\d", said):
        summary = "the pod picks GPUs itself, in NVIDIA_VISIBLE_DEVICES, and under CDI only `all` can be given so."
        return hit.worded(summary, "Remove that variable, and ask for `nvidia.com/gpu` in the container's limits.")
    return hit


def _without_management_spec(case: Case, hit: Hit, node: Node) -> Hit:
    if case.running.has(roles.TOOLKIT) and node.labels.get(roles.TOOLKIT.label) != "false":
        return hit
    fix = (
        "Let the toolkit run on the node. Or write that spec there, into /var/run/cdi, after each boot: "
        "`nvidia-ctk cdi generate --mode=management --vendor=management.nvidia.com`."
    )
    return hit.worded("the operands need the CDI spec that the operator's toolkit writes, and that is off here.", fix)


def _with_fabric_manager(case: Case, hit: Hit, node: Node) -> Hit:
    """The driver container stays Ready after its Fabric Manager has failed."""
    if node.labelled_count in _SHORT_OF_A_BOARD and not node.is_cut:
        summary = f"the node shows {node.labelled_count} GPUs, and its NVLink fabric cannot start with some missing."
        return hit.worded(summary, "Compare `lspci -d 10de:` with a node of its kind, and have the hardware checked.")
    if not (drivers := node.pods.get(roles.DRIVER)):
        return hit
    said = _FABRIC_FAILURE.findall(case.current_log(drivers[0].main))[-1:]
    hit = replace(hit, evidence=(*hit.evidence, *(line for line in said if line not in "".join(hit.evidence))))
    if "match" in "".join(said):
        summary = "this driver image has a Fabric Manager of another version than its driver."
        return hit.worded(summary, "Set another `driver.version`.")
    if re.search(r"\bB[123]00", node.labels.get(PRODUCT_LABEL, "")):
        fix = (
            "NVLink 5 needs the kernel modules mlx5_ib and ib_umad. Install the kernel's extra modules, and load "
            "both at boot. Then drain the node, and delete its driver pod."
        )
        return hit.worded(fix=fix)
    fix = (
        "The driver container should run Fabric Manager: read /var/log/fabricmanager.log in it. "
        "If it never started, set a newer `driver.version`, or use a host's driver with its `nvidia-fabricmanager`."
    )
    return hit.worded(fix=fix)


def _with_socket(case: Case, hit: Hit, pod: Pod, node: Node) -> Hit:
    wanted = socket_in(case.running.toolkit_env)
    mounted = [
        at(each, "hostPath", "path")
        for each in pod.spec.get("volumes") or ()
        if each.get("name") == "containerd-socket"
    ]
    if mounted and not wanted.startswith(str(mounted[0])):
        summary = (
            f"the toolkit is set to use containerd's socket at {wanted}, but the operator has mounted {mounted[0]}."
        )
        return hit.worded(summary, "Change the operator's version: v25.3.3 ignores the socket in `toolkit.env`.")
    right = OWN_SOCKETS.get(node.distribution or "")
    return hit.worded(fix=hit.fix.replace(causes.UNKNOWN_PATHS["socket"], right)) if right else hit


def with_xid(hit: Hit) -> Hit:
    """Name the gravest XID in the evidence, and NVIDIA's action for it."""
    if not (codes := xids_in("\n".join(hit.evidence))):
        return hit
    code = min(codes, key=lambda code: _GRAVITIES.index(xids.action_for(code).gravity))
    action = xids.action_for(code)
    steps = "Drain the node first, and test it with `gpu-platform verify --node NODE` before you uncordon it."
    if action.gravity == "harmless":
        steps = "Delete the node's device or DRA plugin pod to have the GPU offered again."
    elif action.gravity == "doubtful":
        steps += " The device plugin offers the GPU again only once its pod is deleted."
    return hit.worded(f"a GPU of this node reports {xids.named(code)}.", f"NVIDIA's action: {action.words}. {steps}")
