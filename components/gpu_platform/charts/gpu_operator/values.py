"""The GPU Operator's values, for each driver mode, allocation, distribution and version."""

from gpu_platform.charts.gpu_operator import common, driver_network
from gpu_platform.charts.gpu_operator.common import operator_is_at_least
from gpu_platform.charts.gpu_operator.pools import configs
from gpu_platform.charts.gpu_operator.settings import PodDeletion, UpgradePolicy
from gpu_platform.core import scraping
from gpu_platform.core.fields import seconds
from gpu_platform.core.values import Values
from gpu_platform.plan.settings import PlatformSettings


def operator_values(settings: PlatformSettings) -> Values:
    values = Values()
    values.set("driver.enabled", settings.driver.mode == "container", by="driver.mode")
    values.set("devicePlugin.enabled", settings.allocation == "device-plugin", by="allocation")
    by_mode = {"container": _container_driver, "preinstalled": _host_driver, "mock": _mock_driver}
    by_mode[settings.driver.mode](values, settings)
    _toolkit(values, settings)
    _tolerations(values, settings)
    for operand, enabled in settings.operands.as_fields().items():
        values.set(f"{operand}.enabled", enabled, by=f"operands.{operand}")
    if settings.cluster.mig_needs_reboot and settings.driver.mode != "mock":
        values.env("migManager", WITH_REBOOT="true")
    configs.configure(values, settings)
    scraping.scrape_gpus(values, settings)
    return values


def toolkit_enabled(settings: PlatformSettings) -> bool:
    if settings.toolkit.enabled is not None:
        return settings.toolkit.enabled
    mode = settings.driver.mode
    return mode == "container" or (mode == "preinstalled" and not settings.cluster.image_has_toolkit)


def _container_driver(values: Values, settings: PlatformSettings) -> None:
    driver = settings.driver
    values.set("driver.version", driver.version, by="driver.version")
    values.set("driver.repository", driver.repository, by="driver.repository")
    values.set("driver.image", driver.image, by="driver.image")
    values.set("driver.usePrecompiled", driver.precompiled, by="driver.precompiled")
    values.set("driver.kernelModuleType", driver.kernel_module_type, by="driver.kernelModuleType")
    _upgrade_policy(values, driver.upgrade)
    driver_network.configure(values, settings)
    if settings.allocation == "dra" and settings.dra.node_label != "operator":
        # The driver manager pauses this label to move the kubelet plugin out of an upgrade's way.
        values.env("driver.manager", by="dra.nodeLabel", NODE_LABEL_FOR_GPU_POD_EVICTION=common.GUIDE_DRA_LABEL)


def _upgrade_policy(values: Values, policy: UpgradePolicy) -> None:
    def put(path: str, value: object, key: str) -> None:
        values.set(f"driver.upgradePolicy.{path}", value, by=f"driver.upgrade.{key}")

    def put_removal(path: str, removal: PodDeletion, key: str) -> None:
        put(f"{path}.force", removal.force, f"{key}.force")
        put(f"{path}.timeoutSeconds", removal.timeout and seconds(removal.timeout), f"{key}.timeout")
        put(f"{path}.deleteEmptyDir", removal.delete_empty_dir, f"{key}.deleteEmptyDir")

    wait, limit = policy.wait_for_pods, policy.max_unavailable
    put("autoUpgrade", policy.auto, "auto")
    put("maxParallelUpgrades", policy.max_parallel, "maxParallel")
    put("maxUnavailable", int(limit) if limit and limit.isdigit() else limit, "maxUnavailable")
    put("waitForCompletion.podSelector", _yaml_text(wait.selector), "waitForPods.selector")
    put("waitForCompletion.timeoutSeconds", wait.timeout and seconds(wait.timeout), "waitForPods.timeout")
    put_removal("gpuPodDeletion", policy.pod_deletion, "podDeletion")
    put_removal("drain", policy.drain, "drain")
    put("drain.enable", policy.drain.enabled, "drain.enabled")
    put("drain.podSelector", _yaml_text(policy.drain.pod_selector), "drain.podSelector")


def _yaml_text(selector: str | None) -> str | None:
    """The chart prints selectors unquoted, where `!batch` would be a YAML tag, and `123` a number."""
    return f'"{selector}"' if selector and (selector.startswith("!") or "=" not in selector) else selector


def _host_driver(values: Values, settings: PlatformSettings) -> None:
    root = common.driver_root(settings)
    if root != "/":
        values.set("hostPaths.driverInstallDir", root, by="driver.root" if settings.driver.root else None)
    if settings.cluster.host_driver_root != "/":
        values.set("toolkit.installDir", settings.cluster.host_driver_root)
    if not toolkit_enabled(settings):
        values.set("operator.runtimeClass", settings.cluster.host_runtime_class)


def _mock_driver(values: Values, settings: PlatformSettings) -> None:
    """Mokka has staged a driver and CDI specs. It has no kernel module, MIG devices or CUDA."""
    values.set("cdi.enabled", True, by="driver.mode")
    if not operator_is_at_least(settings, 25, 10):
        values.set("cdi.default", True)
    values.set("mig.strategy", "none", by="driver.mode")
    values.set("migManager.enabled", False, by="driver.mode")
    values.set("dcgm.enabled", False)
    values.set("nodeStatusExporter.enabled", False)
    values.env("gfd", GFD_MACHINE_TYPE_FILE="/etc/nvml-mock/machine-type")
    values.env("dcgmExporter", DCGM_EXPORTER_INTERVAL="5000")
    values.env("validator.driver", by="driver.mode", DISABLE_DEV_CHAR_SYMLINK_CREATION="true")
    values.env("validator.toolkit", NVIDIA_VISIBLE_DEVICES="all")
    values.env("validator.cuda", by="driver.mode", WITH_WORKLOAD="false")
    # The guide describes a later Mokka. The pinned chart's own tests also set these.
    for operand in ("devicePlugin", "gfd", "dcgmExporter"):
        values.env(operand, NVIDIA_DRIVER_ROOT=common.MOCK_DRIVER_ROOT)
    for check in ("validator.driver", "validator.plugin"):
        values.env(check, LD_LIBRARY_PATH=f"{common.CONTAINER_DRIVER_ROOT}/usr/lib64")


def _toolkit(values: Values, settings: PlatformSettings) -> None:
    toolkit, cluster = settings.toolkit, settings.cluster
    values.set("toolkit.enabled", toolkit_enabled(settings), by="toolkit.enabled")
    values.set("cdi.nriPluginEnabled", toolkit.nri or None, by="toolkit.nri")
    if not toolkit_enabled(settings):
        return
    values.set("toolkit.version", toolkit.version, by="toolkit.version")
    if toolkit.nri:
        return
    socket_setting = "toolkit.containerdSocket"
    values.env("toolkit", by=socket_setting, CONTAINERD_SOCKET=toolkit.containerd_socket or cluster.containerd_socket)
    if operator_is_at_least(settings, 25, 10):
        source = toolkit.config_source or cluster.runtime_config_source
        values.env("toolkit", by="toolkit.configSource", RUNTIME_CONFIG_SOURCE=source)


def _tolerations(values: Values, settings: PlatformSettings) -> None:
    if not settings.tolerations:
        return
    roles = ["control-plane"] if operator_is_at_least(settings, 26) else ["master", "control-plane"]
    control_plane = [
        {"key": f"node-role.kubernetes.io/{role}", "operator": "Equal", "value": "", "effect": "NoSchedule"}
        for role in roles
    ]
    values.set("daemonsets.tolerations", common.tolerations(settings, common.GPU_TOLERATION), by="tolerations")
    worker = common.tolerations(settings, *control_plane, common.GPU_TOLERATION)
    values.set("node-feature-discovery.worker.tolerations", worker, by="tolerations")
