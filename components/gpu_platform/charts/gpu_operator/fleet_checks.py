"""Pools whose nodes, drivers, allocators or rollout cannot work beside each other."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

from gpu_platform.charts.gpu_operator.common import driver_root
from gpu_platform.charts.gpu_operator.driver_settings import DriverSettings
from gpu_platform.charts.gpu_operator.pool_settings import Pool
from gpu_platform.charts.gpu_operator.pools.labels import DRIVER_OWNER, WHOLE_GPUS
from gpu_platform.charts.gpu_operator.pools.offer import offers
from gpu_platform.charts.gpu_operator.settings import WithGpuOperator
from gpu_platform.charts.gpu_operator.versions import Feature
from gpu_platform.core.findings import Finding, conflict, did_you_mean, error, warning
from gpu_platform.core.values import dig

_OURS = ("gpu-platform/", "nvidia.com/gpu.deploy.", DRIVER_OWNER, *WHOLE_GPUS)
_NEEDS_A_DRIVER = ("nvidia.com/gpu.", "nvidia.com/cuda.", "nvidia.com/mig.")
_LONGEST_NAME = 63


def check_fleet(settings: WithGpuOperator, values: Mapping[str, Any]) -> Iterator[Finding]:
    """`values` are the operator's, merged."""
    for name, pool in settings.pools.items():
        yield from _members(f"pools.{name}", pool, settings)
        if pool.driver.model_fields_set:
            yield from _driver(f"pools.{name}.driver", pool, settings)
        yield from _allocator(f"pools.{name}.", pool, settings)
        yield from _mig_change(f"pools.{name}.onMigChange", pool, settings)
    yield from _allocator("", settings.groups[-1], settings)
    yield from _overlaps(settings)
    yield from _rollout(settings, values)
    for name, offer in offers(settings).items():
        if (excess := len(offer.driver_object or "") - _LONGEST_NAME) > 0:
            cause = "with a precompiled driver, this name is too long for the label that the operator makes of it."
            yield error("setting-invalid", f"pools.{name}", cause, f"Shorten it to {len(name) - excess} characters.")


def _members(key: str, pool: Pool, settings: WithGpuOperator) -> Iterator[Finding]:
    if pool.nodes and pool.node_selector:
        yield conflict(f"{key}.nodeSelector", "the pool also names its nodes.", "Keep one of the two.", f"{key}.nodes")
    fix = "Select by a label that the nodes have from birth, such as their node group's or their instance type."
    for label in pool.node_selector:
        if label.startswith(_OURS):
            yield conflict(f"{key}.nodeSelector", f"`up` or the operator changes the label {label}.", fix)
        elif label.startswith(_NEEDS_A_DRIVER) and label != "nvidia.com/gpu.present":
            cause = f"{label} only appears once a node's driver runs, and it changes with MIG and sharing."
            is_circular = settings.has_pool_drivers or pool.mig or pool.replicas or len(settings.allocations) > 1
            yield from [conflict(f"{key}.nodeSelector", cause, fix)] if is_circular else ()
    if isinstance(pool.min_nodes, int) and 0 < len(set(pool.nodes)) < pool.min_nodes:
        cause = f"the pool names only {len(set(pool.nodes))} of the {pool.min_nodes} nodes that this asks for."
        yield conflict(f"{key}.minNodes", cause, "Lower it, or name more.", f"{key}.nodes")


def _overlaps(settings: WithGpuOperator) -> Iterator[Finding]:
    """One selector that holds all of another takes only nodes that the other takes too."""
    selectors = [(f"pools.{name}.nodeSelector", pool.node_selector) for name, pool in settings.pools.items()]
    for pair in combinations((each for each in selectors if each[1]), 2):
        (wide_key, wide), (key, narrow) = sorted(pair, key=lambda each: len(each[1]))
        if wide.items() <= narrow.items():
            fix = "Give the two another value of one label, as a node can be in only one pool."
            yield error("pool-overlap", key, f"every node that this selects, `{wide_key}` selects too.", fix, wide_key)


def _driver(key: str, pool: Pool, settings: WithGpuOperator) -> Iterator[Finding]:
    driver, given, version = settings.driver_of(pool), pool.driver.model_fields_set, settings.operator_version
    if "mock" in (driver.mode, settings.driver.mode):
        yield conflict(key, "Mokka plays one driver for the whole cluster.", "Remove this.", "driver.mode")
        return
    if settings.has_pool_drivers and not version.has(Feature.PACED_DRIVER_CRD):
        cause = f"operator {version} drops every node's driver at once as it moves to a driver for each pool."
        yield conflict(key, cause, "Upgrade the operator to v26.7.0 first, in an `up` of its own.", "operator.version")
    for name in sorted(given & {"proxy", "package_mirror"}):
        own = DriverSettings.key_of(name)
        yield conflict(f"{key}.{own}", "all pools share this.", f"Move it to `driver.{own}`.")
    for name in sorted(given - {"mode", "root", "proxy", "package_mirror"}) if driver.mode != "container" else ():
        cause = "this has no effect, as the operator installs no driver in this pool."
        yield warning("setting-unused", f"{key}.{DriverSettings.key_of(name)}", cause, "Remove it.", f"{key}.mode")
    if pool.driver.root and driver.mode == "container":
        yield conflict(f"{key}.root", "the container driver has a fixed place.", "Remove it.", f"{key}.mode")
    yield from _root(key, driver, settings)


def _root(key: str, driver: DriverSettings, settings: WithGpuOperator) -> Iterator[Finding]:
    """The operands look in `/`, and then in one folder that holds for the whole cluster."""
    roots = {driver_root(settings, each) for each in (driver, settings.driver)} - {"/"}
    host_root = driver_root(settings, driver) if driver.mode == "preinstalled" else "/"
    if len(roots) > 1 or (host_root != "/" and (settings.installs_driver or host_root != driver_root(settings))):
        cause = f"the operator looks for a driver in / and in one other place, and that cannot be {min(roots)} here."
        fix = "Give all pools one driver mode and root, or use node images whose driver lies in /."
        yield conflict(key, cause, fix, "driver")


def _allocator(prefix: str, pool: Pool, settings: WithGpuOperator) -> Iterator[Finding]:
    key, allocation, version = f"{prefix}allocation", settings.allocation_of(pool), settings.operator_version
    if allocation != settings.allocation and not version.has(Feature.MIXED_ALLOCATORS):
        cause = f"operator {version} moves both allocators by one node label, so it cannot keep them apart safely."
        yield conflict(key, cause, "Use operator v26.7.0 or later, or one allocation for all.", "operator.version")
    elif allocation != settings.allocation and not settings.readiness.enabled:
        cause = "the gate is what moves a node from one allocator to the other, and it is off."
        yield conflict(key, cause, "Remove `readiness.enabled`.", "readiness.enabled")
    if allocation != "node":
        return
    if settings.driver_of(pool).mode != "preinstalled":
        cause = "a node with a device plugin of its own has a driver of its own too."
        yield conflict(key, cause, f"Set `{prefix}driver.mode: preinstalled`.", f"{prefix}driver.mode")
    for name, is_used in {"mig": pool.mig, "timeSlicing": pool.time_slicing, "mps": pool.mps}.items():
        if is_used:
            cause = "the node's own device plugin reads no config of ours."
            yield conflict(prefix + name, cause, "Remove it, and set it in the node group's own settings.", key)


def _mig_change(key: str, pool: Pool, settings: WithGpuOperator) -> Iterator[Finding]:
    if pool.on_mig_change != "fail" and not settings.readiness.enabled:
        cause = "the gate is what empties the nodes, and it is off."
        yield conflict(key, cause, "Remove this, or `readiness.enabled`.", "readiness.enabled")


def _rollout(settings: WithGpuOperator, values: Mapping[str, Any]) -> Iterator[Finding]:
    if not (rollout := settings.rollout):
        return
    for key, names in {"order": rollout.order, "hold": rollout.hold}.items():
        for place, name in enumerate(names):
            if name not in settings.pools:
                fix = did_you_mean(name, settings.pools, "Add it to `pools`, or remove it here.")
                yield error("setting-invalid", f"rollout.{key}[{place}]", f"there is no pool `{name}`.", fix, "pools")
            elif name in names[:place]:
                yield error("setting-invalid", f"rollout.{key}[{place}]", f"`{name}` is listed twice.", "Keep one.")
    if not settings.readiness.enabled:
        cause = "the gate is what judges each stage, and it is off."
        yield conflict("rollout", cause, "Remove `readiness.enabled`.", "readiness.enabled")
    if not settings.installs_driver:
        yield warning("setting-unused", "rollout", "the operator installs no driver to roll out.", "Remove it.")
    elif dig(values, "driver.upgradePolicy.autoUpgrade") is False and not settings.has_pool_drivers:
        cause = "with manual upgrades no stage would ever start."
        yield conflict("rollout", cause, "Remove `driver.upgrade.auto`, and use `rollout.hold`.", "driver.upgrade.auto")
