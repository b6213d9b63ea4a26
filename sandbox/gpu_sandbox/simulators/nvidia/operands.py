"""The DaemonSets that the GPU Operator makes of a ClusterPolicy, apart from the driver's."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from gpu_sandbox.cluster.api import Obj
from gpu_sandbox.simulators.nvidia import pod_parts
from gpu_sandbox.simulators.nvidia.pod_parts import container, mount, mount_config, set_env
from gpu_sandbox.simulators.nvidia.policy import DEPLOY, Policy
from gpu_sandbox.simulators.objects import env_of


@dataclass(frozen=True)
class Operand:
    name: str
    section: str
    """In the ClusterPolicy's spec."""
    state: str
    """The operator's name for this step."""
    selector: str
    container: str
    validations: tuple[str, ...] = ("toolkit",)
    on_by_default: bool = True


_VALIDATOR, _GFD, _EXPORTER = "nvidia-operator-validator", "gpu-feature-discovery", "nvidia-dcgm-exporter"
_PLUGIN, _STATUS = "nvidia-device-plugin", "node-status-exporter"
OPERANDS = (
    Operand(
        "nvidia-container-toolkit-daemonset",
        "toolkit",
        "state-container-toolkit",
        "container-toolkit",
        "nvidia-container-toolkit-ctr",
        ("driver",),
    ),
    Operand(
        _VALIDATOR,
        "validator",
        "state-operator-validation",
        "operator-validator",
        _VALIDATOR,
        ("driver", "toolkit", "cuda", "plugin"),
    ),
    Operand(f"{_PLUGIN}-daemonset", "devicePlugin", "state-device-plugin", "device-plugin", _PLUGIN),
    Operand(
        f"{_PLUGIN}-mps-control-daemon",
        "devicePlugin",
        "state-mps-control-daemon",
        "device-plugin",
        "mps-control-daemon-ctr",
    ),
    Operand("nvidia-dcgm", "dcgm", "state-dcgm", "dcgm", "nvidia-dcgm-ctr", on_by_default=False),
    Operand(_EXPORTER, "dcgmExporter", "state-dcgm-exporter", "dcgm-exporter", _EXPORTER),
    Operand(_GFD, "gfd", _GFD, _GFD, _GFD),
    Operand("nvidia-mig-manager", "migManager", "state-mig-manager", "mig-manager", "nvidia-mig-manager"),
    Operand(f"nvidia-{_STATUS}", "nodeStatusExporter", f"state-{_STATUS}", _STATUS, f"nvidia-{_STATUS}", (), False),
)


def daemon_set(policy: Policy, operand: Operand) -> Obj:
    pod = _pod(policy, operand)
    if shape := _SHAPES.get(operand.section):
        shape(policy, pod)
    strategy = {"type": policy.get("daemonsets.updateStrategy", "RollingUpdate")}
    if strategy["type"] == "RollingUpdate":
        limit = str(policy.get("daemonsets.rollingUpdate.maxUnavailable", 1))
        strategy["rollingUpdate"] = {"maxUnavailable": int(limit) if limit.isdigit() else limit}
    labels = {**policy.get("daemonsets.labels", {}), "app": operand.name}
    metadata = {"labels": labels, "annotations": policy.get("daemonsets.annotations", {})}
    return pod_parts.daemon_set(policy, operand.name, metadata, strategy, pod)


def _pod(policy: Policy, operand: Operand) -> Obj:
    section, validator = policy.get(operand.section, {}), policy.get("validator", {})
    is_mps = operand.state == "state-mps-control-daemon"
    pod: Obj = {
        "nodeSelector": {DEPLOY + operand.selector: "true"},
        **pod_parts.placement(policy.get("daemonsets", {})),
        "imagePullSecrets": pod_parts.pull_secrets(section, validator if operand.validations else {}),
        "initContainers": [
            container(f"{part}-validation", validator, validator.get(part) or {}) for part in operand.validations
        ],
        "containers": [container(operand.container, section, {} if is_mps else section)],
        "volumes": [],
    }
    mount(pod, "run-nvidia-validations", "/run/nvidia/validations")
    if operand.section in ("toolkit", "validator", "devicePlugin", "migManager") and not is_mps:
        mount(pod, "driver-install-dir", policy.get("hostPaths.driverInstallDir", "/run/nvidia/driver"))
    if is_mps:
        pod["nodeSelector"]["nvidia.com/mps.capable"] = "true"
        pod["initContainers"].append(container("mps-control-daemon-mounts", section, {}))
    if operand.section not in ("toolkit", "nodeStatusExporter") and not policy.get("cdi.nriPluginEnabled"):
        pod["runtimeClassName"] = policy.get("operator.runtimeClass", "nvidia")
    return pod


def _shape_toolkit(policy: Policy, pod: Obj) -> None:
    toolkit = pod["containers"][0]
    env = env_of(toolkit)
    socket = PurePosixPath(env.get("RUNTIME_SOCKET") or env.get("CONTAINERD_SOCKET", "/run/containerd/containerd.sock"))
    config = PurePosixPath(env.get("RUNTIME_CONFIG") or env.get("CONTAINERD_CONFIG", "/etc/containerd/config.toml"))
    added = {
        "RUNTIME": "containerd",
        "CONTAINERD_RUNTIME_CLASS": policy.get("operator.runtimeClass", "nvidia"),
        **dict.fromkeys(("RUNTIME_SOCKET", "CONTAINERD_SOCKET"), f"/runtime/sock-dir/{socket.name}"),
        **dict.fromkeys(("RUNTIME_CONFIG", "CONTAINERD_CONFIG"), f"/runtime/config-dir/{config.name}"),
    }
    if policy.get("cdi.enabled"):
        added |= {"CDI_ENABLED": "true", "NVIDIA_RUNTIME_SET_AS_DEFAULT": "false"}
    if policy.get("cdi.nriPluginEnabled"):
        added["ENABLE_NRI_PLUGIN"] = "true"
    set_env(toolkit, added)
    pod["hostPID"] = True
    mount(pod, "containerd-socket", str(socket.parent))
    mount(pod, "containerd-config", str(config.parent))
    mount(pod, "toolkit-install-dir", policy.get("toolkit.installDir", "/usr/local/nvidia"))


def _shape_validator(policy: Policy, pod: Obj) -> None:
    if policy.get("devicePlugin.enabled", True):
        set_env(pod["initContainers"][-1], {"MIG_STRATEGY": policy.get("mig.strategy", "none")})
    else:
        pod["initContainers"].pop()


def _shape_plugin(policy: Policy, pod: Obj) -> None:
    """The device plugin, its MPS daemon and GFD share a config and a MIG strategy."""
    set_env(pod["containers"][0], {"MIG_STRATEGY": policy.get("mig.strategy", "none")})
    if config := policy.get("devicePlugin.config.name"):
        mount_config(pod, config, config)
        for group, name in (("initContainers", "config-manager-init"), ("containers", "config-manager")):
            manager = container(name, policy.get("devicePlugin"), {})
            set_env(manager, {"DEFAULT_CONFIG": policy.get("devicePlugin.config.default", "")})
            pod[group].append(manager)


def _shape_exporter(policy: Policy, pod: Obj) -> None:
    pod["containers"][0]["ports"] = [{"name": "metrics", "containerPort": 9400}]
    mount_config(pod, "metrics-config", policy.get("dcgmExporter.config.name"))


def _shape_mig_manager(policy: Policy, pod: Obj) -> None:
    mount_config(pod, "mig-parted-config", policy.get("migManager.config.name") or "default-mig-parted-config")


_SHAPES = {
    "toolkit": _shape_toolkit,
    "validator": _shape_validator,
    "devicePlugin": _shape_plugin,
    "gfd": _shape_plugin,
    "dcgmExporter": _shape_exporter,
    "migManager": _shape_mig_manager,
}
