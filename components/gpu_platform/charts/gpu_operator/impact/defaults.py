"""The GPU Operator chart's defaults, for the values whose change can stop GPU work."""

from typing import Any

from gpu_platform.charts.gpu_operator.versions import Feature, OperatorVersion

_ALWAYS: dict[str, Any] = {
    "daemonsets.priorityClassName": "system-node-critical",
    "daemonsets.tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}],
    "devicePlugin.enabled": True,
    "devicePlugin.config.create": False,
    "devicePlugin.config.default": "",
    "devicePlugin.config.name": "",
    "dcgm.enabled": False,
    "dcgmExporter.enabled": True,
    "driver.enabled": True,
    "driver.repository": "nvcr.io/nvidia",
    "driver.image": "driver",
    "driver.imagePullPolicy": "IfNotPresent",
    "driver.imagePullSecrets": [],
    "driver.env": [],
    "driver.usePrecompiled": False,
    "driver.nvidiaDriverCRD.enabled": False,
    "driver.nvidiaDriverCRD.deployDefaultCR": True,
    "driver.nvidiaDriverCRD.driverType": "gpu",
    "driver.rdma.enabled": False,
    "driver.rdma.useHostMofed": False,
    "driver.certConfig.name": "",
    "driver.kernelModuleConfig.name": "",
    "driver.licensingConfig.nlsEnabled": True,
    "driver.repoConfig.configMapName": "",
    "driver.virtualTopology.config": "",
    "driver.manager.repository": "nvcr.io/nvidia/cloud-native",
    "driver.manager.image": "k8s-driver-manager",
    "driver.manager.imagePullPolicy": "IfNotPresent",
    "driver.startupProbe.initialDelaySeconds": 60,
    "driver.startupProbe.periodSeconds": 10,
    "driver.startupProbe.timeoutSeconds": 60,
    "driver.startupProbe.failureThreshold": 120,
    "driver.upgradePolicy.autoUpgrade": True,
    "driver.upgradePolicy.maxParallelUpgrades": 1,
    "driver.upgradePolicy.maxUnavailable": "25%",
    "gdrcopy.enabled": False,
    "gds.enabled": False,
    "gfd.enabled": True,
    "hostPaths.rootFS": "/",
    "hostPaths.driverInstallDir": "/run/nvidia/driver",
    "mig.strategy": "single",
    "migManager.enabled": True,
    "migManager.config.default": "all-disabled",
    "migManager.config.name": "",
    "nfd.enabled": True,
    "nodeStatusExporter.enabled": False,
    "operator.runtimeClass": "nvidia",
    "sandboxWorkloads.enabled": False,
    "sandboxWorkloads.defaultWorkload": "container",
    "toolkit.enabled": True,
    "validator.imagePullSecrets": [],
}
_IN_V24: dict[str, Any] = {
    "cdi.enabled": False,
    "driver.useOpenKernelModules": False,
    "driver.licensingConfig.configMapName": "",
    "driver.manager.env": [
        {"name": name, "value": value}
        for name, value in {
            "ENABLE_GPU_POD_EVICTION": "true",
            "ENABLE_AUTO_DRAIN": "false",
            "DRAIN_USE_FORCE": "false",
            "DRAIN_POD_SELECTOR_LABEL": "",
            "DRAIN_TIMEOUT_SECONDS": "0s",
            "DRAIN_DELETE_EMPTYDIR_DATA": "false",
        }.items()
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
    version, defaults = OperatorVersion(chart_version), dict(_ALWAYS)
    if version.has(Feature.KNOWN_VALUES) and not version.has(Feature.SLIM_DEFAULTS):
        defaults |= _IN_V24
    for feature, values in _SINCE:
        if version.has(feature):
            defaults |= values
    if own := version.defaults:
        defaults |= {"driver.version": own.driver, "driver.manager.version": own.driver_manager}
    return defaults
