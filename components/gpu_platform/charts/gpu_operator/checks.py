"""Combinations that the GPU Operator cannot work with. They are judged on the merged values, so raw ones count."""

from collections.abc import Iterator
from typing import Any

from gpu_platform.charts.gpu_operator.common import LOWEST_DRA_DRIVER
from gpu_platform.charts.gpu_operator.driver_settings import DriverSettings
from gpu_platform.charts.gpu_operator.driver_support import unsuited
from gpu_platform.charts.gpu_operator.fleet_checks import check_fleet
from gpu_platform.charts.gpu_operator.pools.checks import check_pools
from gpu_platform.charts.gpu_operator.pools.offer import toolkit_enabled
from gpu_platform.charts.gpu_operator.settings import WithGpuOperator
from gpu_platform.charts.gpu_operator.versions import CHECKED, Feature, OperatorVersion
from gpu_platform.core.chart import version_numbers
from gpu_platform.core.findings import Finding, conflict, error, warning
from gpu_platform.core.leaves import without_unset
from gpu_platform.core.registry import secret_names
from gpu_platform.core.values import dig, env_of, merge


def check_operator(settings: WithGpuOperator, values: dict[str, Any]) -> Iterator[Finding]:
    yield from _version(settings)
    yield from _driver_mode(settings)
    yield from _drivers(settings, values)
    yield from _toolkit(settings, values)
    yield from _unused_toolkit(settings)
    if secret_names(settings.images, "operator") and not settings.operator_version.has(Feature.PRUNE_JOB_PULL_SECRETS):
        cause = f"in {settings.operator_version} the Job that prunes node labels on uninstall takes no pull Secret."
        yield warning("pull-secrets-unused", "operator.version", cause, "Upgrade the operator, or log the nodes in.")
    yield from check_pools(settings, values)
    yield from check_fleet(settings, values)
    if "dra" in settings.allocations:
        yield from _dra(settings, values)
    for path, needed in {"clusterPolicy.deployCR": True, "gpuCluster.deployCR": False}.items():
        if dig(values, path, needed) != needed:
            cause = "the operator's experimental GPUCluster mode has no ClusterPolicy, toolkit or GPU labels."
            yield conflict(f"operator.values.{path}", cause, "Remove it, and use `allocation: dra`.")


def _version(settings: WithGpuOperator) -> Iterator[Finding]:
    version, key = settings.operator_version, "operator.version"
    checked = ", ".join(known for known in CHECKED if OperatorVersion(known).has(Feature.SUPPORT))
    if not version.has(Feature.KNOWN_VALUES):
        yield error("operator-version", key, f"{version} is older than any we can configure.", f"Use {checked}.")
    elif not version.has(Feature.SUPPORT):
        cause = f"{version} is long out of support. It is accepted so that an old install can be adopted."
        yield warning("operator-version", key, cause, f"Upgrade a major version at a time, to {checked}.")
    elif not version.defaults:
        yield warning("operator-version", key, f"our values were not checked against {version}.", f"Prefer {checked}.")
    elif settings.distribution == "k3s" and not version.has(Feature.K3S):
        yield warning("operator-version", key, "NVIDIA supports k3s from v26.3.0.", "Use v26.3.3 or later.")


def _driver_mode(settings: WithGpuOperator) -> Iterator[Finding]:
    driver, version = settings.driver, settings.operator_version
    if settings.installs_driver and settings.distribution == "kind":
        fix = "Use `mock`, or `preinstalled` if the machine has a GPU and its driver."
        yield conflict("driver.mode", "a kind node is a container, and cannot load a driver.", fix, "distribution")
    if driver.root and all(settings.driver_of(pool).mode != "preinstalled" for pool in settings.groups):
        cause = f"the {driver.mode} driver has a fixed place."
        yield conflict("driver.root", cause, "Remove it, or use `mode: preinstalled`.", "driver.mode")
    for name in DriverSettings.model_fields if not settings.installs_driver else ():
        if name in driver.model_fields_set - {"mode", "root"}:
            key = f"driver.{driver.key_of(name)}"
            cause = f"this has no effect, as the operator installs no driver in `{driver.mode}` mode."
            yield warning("setting-unused", key, cause, "Remove it.", "driver.mode")
    if driver.kernel_module_type and driver.mode == "container" and not version.has(Feature.KERNEL_MODULE_TYPE):
        fix = "Upgrade the operator, or set `operator.values.driver.useOpenKernelModules`."
        yield conflict("driver.kernelModuleType", f"operator {version} ignores it.", fix, "operator.version")
    if driver.mode == "mock" and settings.toolkit.enabled:
        cause = "Mokka stages its own libraries, and the toolkit then finds no driver."
        yield conflict("toolkit.enabled", cause, "Remove it.", "driver.mode")
    if driver.mode == "mock" and settings.operands.mig_manager:
        yield conflict("operands.migManager", "Mokka has no MIG devices.", "Remove it.", "driver.mode")


def _drivers(settings: WithGpuOperator, values: dict[str, Any]) -> Iterator[Finding]:
    """That of each pool, and that of the nodes in none."""
    shared = dig(values, "driver") or {}
    is_raw = dig(shared, "version") is not None and not settings.driver.version
    for name, pool in zip([*settings.pools, None], settings.groups, strict=True):
        own, key = pool.driver, "operator.values.driver.version" if is_raw else "driver.version"
        key = f"pools.{name}.driver.version" if own.version or own.precompiled is not None else key
        given = without_unset(
            version=own.version, usePrecompiled=own.precompiled, kernelModuleType=own.kernel_module_type
        )
        spec, driver = merge(shared, given), settings.driver_of(pool)
        is_dra = settings.allocation_of(pool) == "dra"
        if driver.mode == "preinstalled" and is_dra:
            yield from _too_old_for_dra(
                key, driver.version or "", "Upgrade the nodes' driver, or use the device plugin."
            )
        elif driver.mode == "container":
            yield from _driver_version(key, spec, is_dra)
            defaults = settings.operator_version.defaults
            version = dig(spec, "version", defaults and defaults.driver)
            if pool.gpu and (why := unsuited(pool.gpu, version, dig(spec, "kernelModuleType"))):
                fix = why[1].replace("`driver.", f"`pools.{name}.driver.") if settings.has_pool_drivers else why[1]
                yield error("driver-unsuited", f"pools.{name}.gpu", why[0], fix, "driver.version")


def _driver_version(key: str, spec: Any, is_dra: bool) -> Iterator[Finding]:
    version, precompiled = dig(spec, "version"), dig(spec, "usePrecompiled")
    if isinstance(version, float):
        yield error("setting-invalid", key, f"YAML read this version as the number {version}.", "Put it in quotes.")
        return
    text = str(version) if isinstance(version, str | int) else ""
    numbers = version_numbers(text) if text[:1].isdigit() else ()
    if precompiled is True and (version is None or len(numbers) > 1):
        cause = "precompiled images are tagged by driver branch, not by full version."
        yield conflict(key, cause, 'Set it to a branch, like "580".', "driver.precompiled")
    if not precompiled and len(numbers) == 1:
        cause = f"{version} is only a branch, and just the precompiled images are tagged by branch."
        fix = 'Write the whole version in quotes, like "580.105.08", or set `driver.precompiled: true`.'
        yield conflict(key, cause, fix, "driver.precompiled")
    if is_dra:
        yield from _too_old_for_dra(key, text, "Raise it, or remove it to get the operator's own.")


def _too_old_for_dra(key: str, version: str, fix: str) -> Iterator[Finding]:
    if version[:1].isdigit() and version_numbers(version) < LOWEST_DRA_DRIVER:
        yield conflict(key, f"DRA needs driver 580 or later, and this is {version}.", fix, "allocation")


def _toolkit(settings: WithGpuOperator, values: dict[str, Any]) -> Iterator[Finding]:
    if dig(values, "cdi.nriPluginEnabled") is True:
        key = "toolkit.nri" if settings.toolkit.nri else "operator.values.cdi.nriPluginEnabled"
        if not settings.operator_version.has(Feature.NRI):
            cause = f"the NRI plugin came in operator v26.3, and this is {settings.operator_version}."
            yield conflict(key, cause, "Remove it, or upgrade the operator.", "operator.version")
        if dig(values, "toolkit.enabled") is False:
            cause = "the NRI plugin is part of the toolkit, which is off."
            yield conflict(key, cause, "Remove it, or set `toolkit.enabled: true`.", "toolkit.enabled", "driver.mode")
        if dig(values, "cdi.enabled") is False:
            yield conflict(key, "the NRI plugin needs CDI, which is off.", "Remove `operator.values.cdi.enabled`.")
    config = env_of(values, "toolkit").get("CONTAINERD_CONFIG")
    if isinstance(config, str) and config.endswith(".tmpl"):
        cause = "CONTAINERD_CONFIG names a template. RKE2 and k3s then build on the toolkit's output, and can lose CNI."
        fix = "Remove it: with `distribution: rke2` or `k3s`, the socket is all the toolkit needs."
        yield warning("containerd-template", "operator.values.toolkit.env", cause, fix)


def _unused_toolkit(settings: WithGpuOperator) -> Iterator[Finding]:
    off, nri = not toolkit_enabled(settings), settings.toolkit.nri
    is_old = not settings.operator_version.has(Feature.RUNTIME_CONFIG_SOURCE)
    for keys, is_unused, why, other in (
        (("version", "containerdSocket", "configSource"), off, "while the toolkit is off", "toolkit.enabled"),
        (("containerdSocket", "configSource"), nri and not off, "with `toolkit.nri`", "toolkit.nri"),
        (("configSource",), is_old, "before operator v25.10", "operator.version"),
    ):
        for key in keys if is_unused else ():
            if key in settings.toolkit.as_fields():
                yield warning("setting-unused", f"toolkit.{key}", f"this has no effect {why}.", "Remove it.", other)


def _dra(settings: WithGpuOperator, values: dict[str, Any]) -> Iterator[Finding]:
    if not settings.operator_version.has(Feature.DRA):
        cause = f"DRA needs operator v25.10.0 or later, and this is {settings.operator_version}."
        yield conflict("operator.version", cause, "Raise it, or use the device plugin.", "allocation")
    if dig(values, "cdi.enabled") is False:
        yield conflict("operator.values.cdi.enabled", "DRA needs CDI.", "Remove it.", "allocation")
    is_off = "device-plugin" not in settings.allocations
    if is_off and any(dig(values, f"devicePlugin.config.{key}") for key in ("name", "data", "default")):
        cause = "this configures the device plugin, which is off under DRA."
        fix = "Remove it, or use `allocation: device-plugin`. Under DRA, each claim says how it shares its GPU."
        yield conflict("operator.values.devicePlugin.config", cause, fix, "allocation")
