"""The values of the driver container. A pool's own driver is told in the same terms."""

from collections.abc import Callable
from typing import Any

from gpu_platform.charts.gpu_operator.driver_settings import DriverSettings, PodDeletion, UpgradePolicy
from gpu_platform.core.fields import seconds
from gpu_platform.core.values import Values


def configure(values: Values, driver: DriverSettings) -> None:
    values.link("driver.version", driver.version, to="driver.version")
    values.link("driver.repository", driver.repository, to="driver.repository")
    values.link("driver.image", driver.image, to="driver.image")
    values.link("driver.usePrecompiled", driver.precompiled, to="driver.precompiled")
    values.link("driver.kernelModuleType", driver.kernel_module_type, to="driver.kernelModuleType")
    _upgrade_policy(values, driver.upgrade)


def _upgrade_policy(values: Values, policy: UpgradePolicy) -> None:
    def link(path: str, value: object, key: str, read: Callable[[Any], Any] | None = None) -> None:
        values.link(f"driver.upgradePolicy.{path}", value, to=f"driver.upgrade.{key}", read=read)

    def link_timeout(path: str, timeout: str | None, key: str) -> None:
        link(f"{path}.timeoutSeconds", timeout and seconds(timeout), f"{key}.timeout", lambda count: f"{count}s")

    def link_removal(path: str, removal: PodDeletion, key: str) -> None:
        link(f"{path}.force", removal.force, f"{key}.force")
        link_timeout(path, removal.timeout, key)
        link(f"{path}.deleteEmptyDir", removal.delete_empty_dir, f"{key}.deleteEmptyDir")

    wait, limit = policy.wait_for_pods, policy.max_unavailable
    link("autoUpgrade", policy.auto, "auto")
    link("maxParallelUpgrades", policy.max_parallel, "maxParallel")
    link("maxUnavailable", int(limit) if limit and limit.isdigit() else limit, "maxUnavailable")
    link("waitForCompletion.podSelector", _yaml_text(wait.selector), "waitForPods.selector")
    link_timeout("waitForCompletion", wait.timeout, "waitForPods")
    link_removal("gpuPodDeletion", policy.pod_deletion, "podDeletion")
    link_removal("drain", policy.drain, "drain")
    link("drain.enable", policy.drain.enabled, "drain.enabled")
    link("drain.podSelector", _yaml_text(policy.drain.pod_selector), "drain.podSelector")


def _yaml_text(selector: str | None) -> str | None:
    """The chart prints selectors unquoted, where `!batch` would be a YAML tag, and `123` a number."""
    return f'"{selector}"' if selector and (selector.startswith("!") or "=" not in selector) else selector
