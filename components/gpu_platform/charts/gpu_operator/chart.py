"""The GPU Operator's chart."""

from gpu_platform.charts.gpu_operator.impact.defaults import defaults_of
from gpu_platform.charts.gpu_operator.impact.drivers import with_drivers_by_name
from gpu_platform.charts.gpu_operator.impact.layouts import with_layouts_parsed
from gpu_platform.charts.gpu_operator.impact.rules import RULES
from gpu_platform.charts.gpu_operator.versions import DEFAULT_VERSION, Feature
from gpu_platform.core.chart import POD_HASH, Chart, DeadKey, Images, Pods, Role, gpu_tolerations
from gpu_platform.core.impact import Side
from gpu_platform.core.values import dig

_NAMES = r"""nvidia-(gpu-)?(driver-(daemonset|installer|ctr|ubuntu|rhel|rhcos)|device-plugin|container-toolkit|dcgm
        |mig-manager|(operator|cuda|sandbox)-validator|node-status-exporter|(vgpu|vfio)-|fabric-?manager)
    |gpu-feature-discovery|dcgm-exporter|node-feature-discovery|nfd-(worker|master)|gpu-operator$|^nvidia-driver$"""
_IMAGES = r"""gpu-operator(-validator)?|nvidia/driver|container-toolkit|(k8s|nvidia-gpu)-device-plugin|k8s-mig-manager
    |gpu-feature-discovery|dcgm(-exporter)?|node-feature-discovery"""
_ROLE = Role(
    "the GPU Operator", "cluster", name=rf"gpu-operator(-\w{{8,10}}(-\w{{5}})?|{POD_HASH})?", container="gpu-operator"
)
_OPERANDS = ("operator", "validator", "driver", "toolkit", "devicePlugin", "gfd", "dcgm", "dcgmExporter", "migManager")

GPU_OPERATOR = Chart(
    name="gpu-operator",
    repository="https://helm.ngc.nvidia.com/nvidia",
    version=DEFAULT_VERSION,
    step="operator",
    component="GpuOperator",
    serves_gpus=True,
    only_one=True,
    images=Images(
        pull_secrets="node-feature-discovery.imagePullSecrets",
        operands=_OPERANDS,
        built_per_os=("driver", "gds", "gdrcopy", "vgpuManager"),
    ),
    pods=Pods(_NAMES, _IMAGES, _ROLE),
    impact=RULES,
    side=lambda values, version: Side(with_drivers_by_name(with_layouts_parsed(values)), version, defaults_of(version)),
    dead_keys=(
        gpu_tolerations("daemonsets.tolerations"),
        gpu_tolerations("node-feature-discovery.worker.tolerations"),
        DeadKey("operator.defaultRuntime", "the operator detects the container runtime, and ignores this."),
        DeadKey(
            "cdi.default",
            "the operator ignores this from v25.10, where `cdi.enabled` is enough.",
            since=Feature.CDI_BY_DEFAULT,
        ),
        DeadKey(
            "toolkit.env",
            "the toolkit overwrites NVIDIA_DRIVER_ROOT with the place that the validator found.",
            "Remove it. If a preinstalled driver lies in an unusual place, set `driver.root`.",
            variable="NVIDIA_DRIVER_ROOT",
        ),
        DeadKey(
            "toolkit.env",
            "CONTAINERD_SET_AS_DEFAULT has no effect: with CDI on, the operator sets "
            "NVIDIA_RUNTIME_SET_AS_DEFAULT=false, which wins over it.",
            variable="CONTAINERD_SET_AS_DEFAULT",
            when=lambda _, values: dig(values, "cdi.enabled") is not False,
            since=Feature.CDI_BY_DEFAULT,
        ),
        DeadKey(
            "toolkit.env",
            "the operator sets CONTAINERD_RUNTIME_CLASS itself.",
            "Remove it. For a class other than `nvidia`, set `operator.values.operator.runtimeClass`.",
            variable="CONTAINERD_RUNTIME_CLASS",
        ),
        DeadKey(
            "dcgmExporter.env",
            "the exporter does not read DCGM_EXPORTER_COLLECT_INTERVAL.",
            "Rename it DCGM_EXPORTER_INTERVAL, in milliseconds.",
            variable="DCGM_EXPORTER_COLLECT_INTERVAL",
        ),
        DeadKey(
            "devicePlugin.config.name",
            "an empty name is the default, and changes nothing.",
            when=lambda _, values: dig(values, "devicePlugin.config") == {"name": ""},
        ),
    ),
)
