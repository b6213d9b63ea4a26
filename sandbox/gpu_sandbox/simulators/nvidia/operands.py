"""The DaemonSets that the GPU Operator makes of a ClusterPolicy."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from gpu_sandbox.cluster.api import Obj, manifest
from gpu_sandbox.simulators.nvidia.nfd import PREFIX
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
    Operand("nvidia-driver-daemonset", "driver", "state-driver", "driver", "nvidia-driver-ctr", ()),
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


def daemon_set(policy: Policy, operand: Operand, node_labels: Mapping[str, str]) -> Obj:
    """`node_labels` are those of any GPU node: the operator takes the OS and kernel from one."""
    name = operand.name
    labels = {**policy.get("daemonsets.labels", {}), "app": name}
    pod = _pod(policy, operand)
    strategy = {"type": policy.get("daemonsets.updateStrategy", "RollingUpdate")}
    if operand.section == "driver":
        name += _shape_driver(policy, pod, node_labels)
        precompiled = str(policy.get("driver.usePrecompiled", False)).lower()
        labels |= {"app": name, "app.kubernetes.io/component": "nvidia-driver", "nvidia.com/precompiled": precompiled}
        strategy = {"type": "OnDelete"}
    elif shape := _SHAPES.get(operand.section):
        shape(policy, pod)
    if strategy["type"] == "RollingUpdate":
        limit = str(policy.get("daemonsets.rollingUpdate.maxUnavailable", 1))
        strategy["rollingUpdate"] = {"maxUnavailable": int(limit) if limit.isdigit() else limit}
    metadata = {"labels": labels, "annotations": policy.get("daemonsets.annotations", {})}
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "updateStrategy": strategy,
        "template": {"metadata": metadata, "spec": pod},
    }
    return manifest("DaemonSet", name, policy.namespace, metadata=metadata, spec=spec)


def _pod(policy: Policy, operand: Operand) -> Obj:
    section = operand.section
    pod: Obj = {
        "nodeSelector": {DEPLOY + operand.selector: "true"},
        "tolerations": policy.get("daemonsets.tolerations")
        or [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}],
        "priorityClassName": policy.get("daemonsets.priorityClassName", "system-node-critical"),
        "imagePullSecrets": [{"name": name} for name in policy.get(f"{section}.imagePullSecrets", [])],
        "initContainers": [
            _container(policy, f"{part}-validation", "validator", f"validator.{part}" if section == "validator" else "")
            for part in operand.validations
        ],
        "containers": [_container(policy, operand.container, section, section)],
        "volumes": [],
    }
    _mount(pod, "run-nvidia-validations", "/run/nvidia/validations")
    _mount(pod, "driver-install-dir", policy.get("hostPaths.driverInstallDir", "/run/nvidia/driver"))
    if operand.state == "state-mps-control-daemon":
        pod["nodeSelector"]["nvidia.com/mps.capable"] = "true"
    if section not in ("driver", "toolkit", "nodeStatusExporter") and not policy.get("cdi.nriPluginEnabled"):
        pod["runtimeClassName"] = policy.get("operator.runtimeClass", "nvidia")
    return pod


def _container(policy: Policy, name: str, image_section: str, settings_section: str) -> Obj:
    repository, image, version = (policy.get(f"{image_section}.{key}") for key in ("repository", "image", "version"))
    if repository and version:
        image = f"{repository}/{image}{'@' if str(version).startswith('sha256:') else ':'}{version}"
    container = {"name": name, "image": image, "securityContext": {"privileged": True}}
    return container | {key: policy.get(f"{settings_section}.{key}") for key in ("env", "args", "resources")}


def _set_env(container: Obj, **env: str) -> None:
    others = [entry for entry in container["env"] or [] if entry["name"] not in env]
    container["env"] = others + [{"name": name, "value": value} for name, value in env.items()]


def _mount(pod: Obj, name: str, path: str) -> None:
    pod["volumes"].append({"name": name, "hostPath": {"path": path}})


def _mount_config(pod: Obj, name: str, config_map: str | None) -> None:
    if config_map:
        pod["volumes"].append({"name": name, "configMap": {"name": config_map}})


def _shape_driver(policy: Policy, pod: Obj, node_labels: Mapping[str, str]) -> str:
    """Also returns what a precompiled driver adds to the DaemonSet's name."""
    system = "".join(node_labels.get(f"{PREFIX}system-os_release.{key}", "") for key in ("ID", "VERSION_ID"))
    kernel = f"-{node_labels.get(f'{PREFIX}kernel-version.full')}" if policy.get("driver.usePrecompiled") else ""
    driver = pod["containers"][0]
    if "@" not in driver["image"]:
        driver["image"] += f"{kernel}-{system}"
    if (modules := policy.get("driver.kernelModuleType", "auto")) != "auto":
        _set_env(driver, KERNEL_MODULE_TYPE=modules)
    if policy.get("driver.rdma.enabled"):
        pod["containers"].append(driver | {"name": "nvidia-peermem-ctr"})
    pod["hostPID"] = True
    pod["initContainers"] = [_container(policy, "k8s-driver-manager", "driver.manager", "driver.manager")]
    _mount_config(pod, "repo-config", policy.get("driver.repoConfig.configMapName"))
    _mount_config(pod, "cert-config", policy.get("driver.certConfig.name"))
    _mount_config(pod, "kernel-module-config", policy.get("driver.kernelModuleConfig.name"))
    return kernel and f"{kernel}-{system}"


def _shape_toolkit(policy: Policy, pod: Obj) -> None:
    toolkit = pod["containers"][0]
    env = env_of(toolkit)
    socket = PurePosixPath(env.get("RUNTIME_SOCKET") or env.get("CONTAINERD_SOCKET", "/run/containerd/containerd.sock"))
    config = PurePosixPath(env.get("RUNTIME_CONFIG") or env.get("CONTAINERD_CONFIG", "/etc/containerd/config.toml"))
    _set_env(
        toolkit,
        RUNTIME="containerd",
        CONTAINERD_RUNTIME_CLASS=policy.get("operator.runtimeClass", "nvidia"),
        **dict.fromkeys(("RUNTIME_SOCKET", "CONTAINERD_SOCKET"), f"/runtime/sock-dir/{socket.name}"),
        **dict.fromkeys(("RUNTIME_CONFIG", "CONTAINERD_CONFIG"), f"/runtime/config-dir/{config.name}"),
    )
    if policy.get("cdi.enabled"):
        _set_env(toolkit, CDI_ENABLED="true", NVIDIA_RUNTIME_SET_AS_DEFAULT="false")
    if policy.get("cdi.nriPluginEnabled"):
        _set_env(toolkit, ENABLE_NRI_PLUGIN="true")
    pod["hostPID"] = True
    _mount(pod, "containerd-socket", str(socket.parent))
    _mount(pod, "containerd-config", str(config.parent))
    _mount(pod, "toolkit-install-dir", policy.get("toolkit.installDir", "/usr/local/nvidia"))


def _shape_validator(policy: Policy, pod: Obj) -> None:
    if not policy.get("devicePlugin.enabled", True):
        pod["initContainers"].pop()


def _shape_plugin(policy: Policy, pod: Obj) -> None:
    """The device plugin and GFD share a config and a MIG strategy."""
    _set_env(pod["containers"][0], MIG_STRATEGY=policy.get("mig.strategy", "none"))
    if config := policy.get("devicePlugin.config.name"):
        _mount_config(pod, config, config)
        for group, name in (("initContainers", "config-manager-init"), ("containers", "config-manager")):
            pod[group].append(_container(policy, name, "devicePlugin", ""))
            _set_env(pod[group][-1], DEFAULT_CONFIG=policy.get("devicePlugin.config.default", ""))


def _shape_exporter(policy: Policy, pod: Obj) -> None:
    pod["containers"][0]["ports"] = [{"name": "metrics", "containerPort": 9400}]
    _mount_config(pod, "metrics-config", policy.get("dcgmExporter.config.name"))


def _shape_mig_manager(policy: Policy, pod: Obj) -> None:
    _mount_config(pod, "mig-parted-config", policy.get("migManager.config.name") or "default-mig-parted-config")


_SHAPES = {
    "toolkit": _shape_toolkit,
    "validator": _shape_validator,
    "devicePlugin": _shape_plugin,
    "gfd": _shape_plugin,
    "dcgmExporter": _shape_exporter,
    "migManager": _shape_mig_manager,
}
