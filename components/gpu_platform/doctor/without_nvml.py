"""Why a container cannot load the driver's NVML library, by what the node and the pod are."""

from gpu_platform.cluster.objects import containers, env, name_of
from gpu_platform.core.distributions import GKE_DRIVER_ROOT
from gpu_platform.doctor.hits import Hit
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.model.pods import Pod

NEVER_THE_DEFAULT = ("k3s", "rke2", "k0s")
"""These add a runtime `nvidia` where they find the toolkit, and leave runc the default."""


def without_nvml(case: Case, hit: Hit, pod: Pod, node: Node) -> Hit:
    if pod.role is roles.DRA_PLUGIN:  # It needs no runtime: it loads the library from the driver root.
        fix = (
            "Check that the driver root is right, and that the first libnvidia-ml.so.1 under it is the library. "
            "A failed mount can leave an empty folder of that name, which you may remove with `rmdir`."
        )
        return hit.worded(f"{pod.part} cannot load the NVML library that it looks for under its driver root.", fix)
    if pod.role is not roles.USER and lacks_runtime_class(case, pod, node):
        fix = (
            "Give its DaemonSet `runtimeClassName: nvidia`, and GPU pods too; "
            "create that RuntimeClass if there is none. "
            "The node must have NVIDIA's container toolkit."
        )
        return hit.worded(f"{pod.part} needs `runtimeClassName`: the NVIDIA runtime is not the default here.", fix)
    is_validated = any(each.ready for each in node.pods.get(roles.VALIDATOR, ()))
    if pod.role is roles.MIG_MANAGER and pod.ready and is_validated:
        return hit.worded(
            f"{pod.part} started without the driver's libraries.", "Delete its pod: the driver works now."
        )
    if node.offers_gpus and pod.role is not roles.PLUGIN:
        summary = f"the node's driver works, but nothing gives its libraries to {pod.part}."
        on_gke = f"Mount {GKE_DRIVER_ROOT} at /usr/local/nvidia in it, and run it privileged."
        fix = "Run it with `runtimeClassName: nvidia` and NVIDIA_VISIBLE_DEVICES=all."
        if pod.role is roles.USER:  # That variable would give it other pods' GPUs.
            fix = "Run it with `runtimeClassName: nvidia`. `gpu-platform verify --node NAME` tests the node itself."
        return hit.worded(summary, on_gke if node.distribution == "gke" and pod.role is not roles.USER else fix)
    if pod.spec.get("runtimeClassName") and env(*containers(pod.spec)).get("DEVICE_LIST_STRATEGY") == "volume-mounts":
        summary = f"{pod.part} gets no driver, most likely as the toolkit trusts only a privileged pod's request."
        return hit.worded(summary, "Give its container the SYS_ADMIN capability, as its chart does from 0.16.2.")
    if node.is_gpu_machine and not case.has_operator and not node.offers_gpus:
        summary = f"{pod.part} finds no NVIDIA driver or runtime, which nothing but this node's image would supply."
        return hit.worded(summary, "Use the cloud's image for GPU nodes, or install the GPU Operator.")
    return hit


def lacks_runtime_class(case: Case, pod: Pod, node: Node) -> bool:
    """Where the operator runs the toolkit, a pod needs no class, or gets one."""
    if pod.spec.get("runtimeClassName") or case.running.has(roles.TOOLKIT):
        return False
    classes = map(name_of, case.snapshot.objects("RuntimeClass"))
    return node.distribution in NEVER_THE_DEFAULT or "nvidia" in classes or "Talos" in node.info("osImage")
