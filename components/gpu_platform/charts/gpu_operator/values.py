"""The GPU Operator's values, for each driver mode, allocation, distribution and version."""

from gpu_platform.charts.gpu_operator import common, driver_network, driver_values
from gpu_platform.charts.gpu_operator.metrics import scrape_gpus
from gpu_platform.charts.gpu_operator.pools import configs
from gpu_platform.charts.gpu_operator.pools.offer import toolkit_enabled
from gpu_platform.charts.gpu_operator.settings import Operands, WithGpuOperator
from gpu_platform.charts.gpu_operator.versions import Feature
from gpu_platform.core.values import Values


def operator_values(settings: WithGpuOperator) -> Values:
    values = Values()
    values.set("driver.enabled", settings.installs_driver, by="driver.mode")
    values.set("devicePlugin.enabled", "device-plugin" in settings.allocations, by="allocation")
    if {"device-plugin", "dra"} <= settings.allocations:
        _validate_without_plugin(values)
    by_mode = {"container": _container_driver, "preinstalled": _host_driver, "mock": _mock_driver}
    by_mode["container" if settings.installs_driver else settings.driver.mode](values, settings)
    _toolkit(values, settings)
    if settings.all_tolerations:
        _tolerations(values, settings)
    for name, enabled in settings.operands:
        operand = Operands.key_of(name)
        values.link(f"{operand}.enabled", enabled, to=f"operands.{operand}")
    if _reboots_for_mig(settings):
        values.env("migManager", WITH_REBOOT="true")
    configs.configure(values, settings)
    scrape_gpus(values, settings)
    settings.match_fabric(values)
    return values


def _reboots_for_mig(settings: WithGpuOperator) -> bool:
    """A cloud VM cannot reset an A100 or A30 to change its MIG mode. The manager only reboots if that fails."""
    uses_mig = any(pool.mig for pool in settings.pools.values())
    when = settings.traits.mig_reboot
    return settings.driver.mode != "mock" and (when == "always" or (when == "with-pools" and uses_mig))


def _container_driver(values: Values, settings: WithGpuOperator) -> None:
    driver_values.configure(values, settings.driver)
    driver_network.configure(values, settings)
    values.env("driver.manager", by="dra.nodeLabel", NODE_LABEL_FOR_GPU_POD_EVICTION=settings.eviction_label)
    if settings.has_pool_drivers:
        values.set("driver.nvidiaDriverCRD", {"enabled": True, "deployDefaultCR": False}, by="pools")


def _validate_without_plugin(values: Values) -> None:
    """The validator's last step waits for the device plugin, which DRA nodes lack. The gate checks each offer."""
    values.env("validator.plugin", by="pools", COMPONENT="toolkit", NVIDIA_VISIBLE_DEVICES="all")


def _host_driver(values: Values, settings: WithGpuOperator) -> None:
    root = common.driver_root(settings)
    folder = None if root == "/" else root
    values.link("hostPaths.driverInstallDir", folder, to="driver.root", pin=bool(settings.driver.root))
    if settings.traits.host_driver_root != "/":
        values.set("toolkit.installDir", settings.traits.host_driver_root)
    if not toolkit_enabled(settings):
        values.set("operator.runtimeClass", settings.traits.host_runtime_class)


def _mock_driver(values: Values, settings: WithGpuOperator) -> None:
    """Mokka has staged a driver and CDI specs. It has no kernel module, MIG devices or CUDA."""
    values.set("cdi.enabled", True, by="driver.mode")
    if not settings.operator_version.has(Feature.CDI_BY_DEFAULT):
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


def _toolkit(values: Values, settings: WithGpuOperator) -> None:
    toolkit, traits = settings.toolkit, settings.traits
    values.link("toolkit.enabled", toolkit_enabled(settings), to="toolkit.enabled")
    values.link("cdi.nriPluginEnabled", toolkit.nri or None, to="toolkit.nri")
    if not toolkit_enabled(settings):
        return
    values.link("toolkit.version", toolkit.version, to="toolkit.version")
    if toolkit.nri:
        return
    socket = toolkit.containerd_socket or traits.containerd_socket
    values.link_env("toolkit", "CONTAINERD_SOCKET", socket, to="toolkit.containerdSocket")
    if settings.operator_version.has(Feature.RUNTIME_CONFIG_SOURCE):
        source = toolkit.config_source or traits.runtime_config_source
        values.link_env("toolkit", "RUNTIME_CONFIG_SOURCE", source, to="toolkit.configSource")


def _tolerations(values: Values, settings: WithGpuOperator) -> None:
    master, control_plane = (
        {"key": f"node-role.kubernetes.io/{role}", "operator": "Equal", "value": "", "effect": "NoSchedule"}
        for role in ("master", "control-plane")
    )
    roles = [control_plane] if settings.operator_version.has(Feature.NO_MASTER_TOLERATION) else [master, control_plane]
    common.tolerate(values, "daemonsets.tolerations", settings, common.GPU_TOLERATION)
    common.tolerate(values, "node-feature-discovery.worker.tolerations", settings, *roles, common.GPU_TOLERATION)
