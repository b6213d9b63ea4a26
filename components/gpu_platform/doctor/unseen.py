"""Why a user's pod gets a GPU from the scheduler, and its program finds none."""

from gpu_platform.cluster.objects import containers, env, title
from gpu_platform.doctor import causes
from gpu_platform.doctor.hits import Hit
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.model.pods import Pod
from gpu_platform.doctor.without_nvml import NEVER_THE_DEFAULT, lacks_runtime_class
from gpu_platform.doctor.wordings.programs import SEES_NO_GPU

SEES_NOTHING = (SEES_NO_GPU, causes.NO_NVML, causes.DRIVER_MISSING)
_GIVEN = "the pod gets a GPU from the scheduler but sees none"


def why(case: Case, pod: Pod, node: Node, hit: Hit) -> tuple[str, str] | None:
    """A summary and a fix, if the node's set-up shows the reason."""
    said = "".join(hit.evidence)
    # CUDA also calls a driver insufficient when it finds none at all.
    may_have_none = "is insufficient" in said and (not case.has_operator or node.distribution in NEVER_THE_DEFAULT)
    if not (may_have_none or hit.cause in (*SEES_NOTHING, causes.NO_RUNTIME)):
        return None
    if pod.spec.get("resourceClaims") and node.info("containerRuntimeVersion").startswith("docker:"):
        return f"{_GIVEN}, as cri-dockerd does not pass a claim's devices on.", "Run the node on containerd or CRI-O."
    is_certain = lacks_runtime_class(case, pod, node) and not may_have_none
    if lacks_runtime_class(case, pod, node) or _needs_class_without_cdi(case, pod, node):
        otherwise = " If the error stays, use an image with an older CUDA, or a newer driver." if may_have_none else ""
        summary = f"{_GIVEN}, {'as' if is_certain else 'most likely as'} the NVIDIA runtime is not the default here."
        return summary, f"Give it `runtimeClassName: nvidia`.{otherwise}"
    plugins = list(filter(_names_gpus_in_a_variable, node.pods.get(roles.PLUGIN, ())))
    if plugins and "Bottlerocket" in node.info("osImage"):
        fix = "Keep that plugin off these nodes, with `allocation: node`. Then replace or reboot them."
        return f"{_GIVEN}, as {title(plugins[0].raw)} has displaced Bottlerocket's own device plugin.", fix
    if hit.cause is causes.DRIVER_MISSING and node.offers_gpus:
        fix = (
            "Run `nvidia-smi` on the node, which creates any missing /dev/nvidia*. "
            "Then delete the node's device or DRA plugin pod, and recreate this pod."
        )
        return "the node's driver works, but the pod was given no GPU device files, or has lost them.", fix
    if hit.cause is not SEES_NO_GPU or case.running.has(roles.TOOLKIT):
        return None
    if node.distribution == "gke":
        fix = "Add /usr/local/nvidia/lib64 to its LD_LIBRARY_PATH and LIBRARY_PATH, and /usr/local/nvidia/bin to PATH."
        return "GKE mounts the driver at /usr/local/nvidia, where this image does not look for it.", fix
    by_mounts = (
        "If the host toolkit's config.toml takes GPUs from a variable only in privileged containers, "
        "give the device plugin DEVICE_LIST_STRATEGY=volume-mounts."
    )
    return (hit.summary, f"{hit.fix} {by_mounts}") if plugins else None


def _needs_class_without_cdi(case: Case, pod: Pod, node: Node) -> bool:
    """These distributions write containerd's config anew, without the default that the operator's toolkit set."""
    is_plain = not (pod.spec.get("runtimeClassName") or case.running.get("cdi.enabled"))
    return is_plain and node.distribution in NEVER_THE_DEFAULT


def _names_gpus_in_a_variable(plugin: Pod) -> bool:
    return env(*containers(plugin.spec)).get("DEVICE_LIST_STRATEGY") in (None, "envvar")
