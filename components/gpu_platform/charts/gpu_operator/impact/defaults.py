"""The GPU Operator chart's defaults, for the values whose change can stop GPU work."""

from typing import Any

from gpu_platform.charts.gpu_operator.versions import Feature, OperatorVersion
from gpu_platform.core.values import flatten

_ALWAYS: dict[str, Any] = {
    **{f"{operand}.enabled": True for operand in ("dcgmExporter", "gfd", "nfd", "toolkit")},
    **{f"{operand}.enabled": False for operand in ("dcgm", "gdrcopy", "gds", "nodeStatusExporter")},
    "daemonsets.priorityClassName": "system-node-critical",
    "daemonsets.tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}],
    "devicePlugin": {"enabled": True, "config": {"create": False, "default": "", "name": ""}},
    "driver": {"enabled": True, "repository": "nvcr.io/nvidia", "image": "driver", "usePrecompiled": False},
    "driver.imagePullPolicy": "IfNotPresent",
    "driver.imagePullSecrets": [],
    "driver.env": [],
    "driver.nvidiaDriverCRD": {"enabled": False, "deployDefaultCR": True, "driverType": "gpu"},
    "driver.rdma": {"enabled": False, "useHostMofed": False},
    "driver.certConfig.name": "",
    "driver.kernelModuleConfig.name": "",
    "driver.licensingConfig.nlsEnabled": True,
    "driver.repoConfig.configMapName": "",
    "driver.virtualTopology.config": "",
    "driver.manager": {"repository": "nvcr.io/nvidia/cloud-native", "image": "k8s-driver-manager"},
    "driver.manager.imagePullPolicy": "IfNotPresent",
    "driver.startupProbe": {"initialDelaySeconds": 60, "periodSeconds": 10, "timeoutSeconds": 60},
    "driver.startupProbe.failureThreshold": 120,
    "driver.upgradePolicy": {"autoUpgrade": True, "maxParallelUpgrades": 1, "maxUnavailable": "25%"},
    "hostPaths": {"rootFS": "/", "driverInstallDir": "/run/nvidia/driver"},
    "mig.strategy": "single",
    "migManager": {"enabled": True, "config": {"default": "all-disabled", "name": ""}},
    "operator.runtimeClass": "nvidia",
    "sandboxWorkloads": {"enabled": False, "defaultWorkload": "container"},
    "validator.imagePullSecrets": [],
}
_IN_V24: dict[str, Any] = {
    "cdi.enabled": False,
    "driver.useOpenKernelModules": False,
    "driver.licensingConfig.configMapName": "",
    "driver.manager.env": [
        {"name": "ENABLE_GPU_POD_EVICTION", "value": "true"},
        {"name": "ENABLE_AUTO_DRAIN", "value": "false"},
        {"name": "DRAIN_USE_FORCE", "value": "false"},
        {"name": "DRAIN_POD_SELECTOR_LABEL", "value": ""},
        {"name": "DRAIN_TIMEOUT_SECONDS", "value": "0s"},
        {"name": "DRAIN_DELETE_EMPTYDIR_DATA", "value": "false"},
    ],
}
_SINCE: list[tuple[tuple[int, ...], dict[str, Any]]] = [
    (Feature.CDI_BY_DEFAULT, {"cdi.enabled": True, "driver.kernelModuleType": "auto", "driver.manager.env": []}),
    (Feature.DRIVER_SECRET_ENV, {"driver.secretEnv": "", "driver.licensingConfig.secretName": ""}),
    (Feature.NRI, {"cdi.nriPluginEnabled": False, "driver.hostNetwork": False, "sandboxWorkloads.mode": "kubevirt"}),
    (Feature.GPU_CLUSTER, {"clusterPolicy.deployCR": True, "gpuCluster.deployCR": False}),
]


def defaults_of(chart_version: str | None) -> dict[str, Any]:
    """By dotted path. What differs from one release to the next is left out for a version that we have not checked."""
    version = OperatorVersion(chart_version)
    defaults = {".".join(path): value for path, value in flatten(_ALWAYS)}
    if version.has(Feature.KNOWN_VALUES) and not version.has(Feature.SLIM_DEFAULTS):
        defaults |= _IN_V24
    for feature, values in _SINCE:
        if version.has(feature):
            defaults |= values
    if own := version.defaults:
        defaults |= {"driver.version": own.driver, "driver.manager.version": own.driver_manager}
    return defaults
