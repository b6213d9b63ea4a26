"""The DRA driver's chart."""

from gpu_platform.core.chart import Chart, DeadKey, Images, Pods, Role
from gpu_platform.core.impact import RENAMES, Rule, Scope, turned_off

RENAMED_CHART = "oci://registry.k8s.io/dra-driver-nvidia/charts/dra-driver-nvidia-gpu"
_FAMILY = "dra-driver-(gpu|nvidia)|nvidia-dra|nvidia[/-]k8s-dra-driver"
_ROLE = Role(
    "the DRA kubelet plugin",
    "gpus",
    r".*kubelet-plugin(-\w+)?",
    container="gpus",
    family=_FAMILY,
    tolerations="kubeletPlugin.tolerations",
    kinds=("ResourceSlice", "DeviceClass"),
)

DRA_DRIVER = Chart(
    name="nvidia-dra-driver-gpu",
    repository="https://helm.ngc.nvidia.com/nvidia",
    version="25.12.0",
    release="nvidia-dra-driver-gpu",
    namespace="nvidia-dra-driver-gpu",
    step="dra",
    section="dra",
    other_names=("dra-driver-nvidia-gpu",),
    component="DraDriver",
    serves_gpus=True,
    only_one=True,
    images=Images(pull_secrets="imagePullSecrets", implied={"image": {"tag": "v{app}"}}),
    pods=Pods("nvidia-(gpu-)?dra-driver|dra-driver-nvidia-gpu", "k8s-dra-driver(-gpu)?|dra-driver-nvidia-gpu", _ROLE),
    impact=(
        RENAMES,
        Rule(
            "resources.gpus gpuResourcesEnabledOverride",
            "evicts",
            "GPUs get another allocator, which knows nothing of the pods that hold them, so those must be recreated.",
            scope=Scope(),
        ),
        Rule("resources.computeDomains", "unknown", "Jobs that span nodes in a compute domain lose it.", turned_off),
        Rule(
            "kubeletPlugin.nodeSelector kubeletPlugin.affinity",
            "restarts",
            "The kubelet plugin restarts, and on a node that it no longer selects no new claim can be prepared.",
        ),
        Rule(
            "(version) kubeletPlugin controller webhook resources image imagePullSecrets featureGates logVerbosity "
            "nvidiaDriverRoot nvidiaCDIHookPath resourceApiVersion serviceAccount",
            "restarts",
            "The DRA driver restarts; running pods keep their claims, and new ones wait for it.",
        ),
    ),
    dead_keys=(
        DeadKey(
            "controller.nodeSelector", "the chart has no selector here to clear.", when=lambda value, _: value is None
        ),
        DeadKey(
            "controller.affinity",
            "`{}` merges with the affinity that is there, and clears nothing.",
            "Remove it: the controller may already run on any Linux node.",
            when=lambda value, _: value == {},
        ),
    ),
)
