"""An NVIDIADriver for each pool, with the fields that the chart's own template gives its default one.

They go into the release, so that Helm switches ClusterPolicy and makes them in one step, and rolls both back together.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gpu_platform.charts.gpu_operator import driver_values
from gpu_platform.charts.gpu_operator.impact.defaults import defaults_of
from gpu_platform.charts.gpu_operator.pools.labels import POOL_LABEL
from gpu_platform.charts.gpu_operator.pools.offer import Offer, offers, unpooled
from gpu_platform.charts.gpu_operator.settings import WithGpuOperator
from gpu_platform.core.leaves import Generated, derive, map_leaves
from gpu_platform.core.steps import Release, manifest
from gpu_platform.core.values import Values, dig, merge, unflatten

_COPIED = """repository image version kernelModuleType usePrecompiled imagePullPolicy imagePullSecrets manager
    startupProbe livenessProbe readinessProbe rdma certConfig kernelModuleConfig secretEnv
    resources env args hostNetwork"""
_ADD_ON = "enabled repository image version imagePullPolicy imagePullSecrets env args"


def with_driver_objects(settings: WithGpuOperator, release: Release) -> Release:
    """The operator's release, whose values are by now merged and moved to the stack's registry."""
    if not settings.has_pool_drivers:
        return release
    defaults = unflatten((tuple(path.split(".")), leaf) for path, leaf in defaults_of(release.version).items())
    shared = merge(defaults, map_leaves(release.values, _as_text_in_a_template))
    # The default one comes last, or it would own the pools' nodes for a moment.
    pools = (offer for _, offer in sorted(offers(settings).items()))
    groups = [each for each in (*pools, unpooled(settings)) if each.driver_object]
    theirs = release.raw.get("extraObjects")
    values = release.wanted.copy()
    ours = [_driver_object(group, shared, settings) for group in groups]
    values.set("extraObjects", [*ours, *(theirs if isinstance(theirs, list) else ())])
    return replace(release, wanted=values, raw={k: leaf for k, leaf in release.raw.items() if k != "extraObjects"})


def _driver_object(group: Offer, shared: Mapping[str, Any], settings: WithGpuOperator) -> dict[str, Any]:
    own = Values()
    driver_values.configure(own, group.pool.driver)
    values = merge(shared, map_leaves(own.tree, _as_text_in_a_template))
    driver, daemons = values["driver"], values["daemonsets"]
    spec = {
        "driverType": dig(driver, "nvidiaDriverCRD.driverType"),
        "default": not group.driver_selector,
        "nodeSelector": group.driver_selector,
        "version": "{{ .Values.driver.version }}",  # Of a chart whose default we do not know.
        **_picked(driver, _COPIED),
        **_picked(daemons, "labels annotations priorityClassName"),
        "tolerations": _tolerations(daemons.get("tolerations"), group, settings),
        "upgradePolicy": _upgrade_policy(driver.get("upgradePolicy") or {}),
        "repoConfig": {"name": dig(driver, "repoConfig.configMapName")},
        "virtualTopologyConfig": {"name": dig(driver, "virtualTopology.config")},
        "licensingConfig": _licensing(driver.get("licensingConfig") or {}),
        **{name: _add_on(name, values) for name in ("gds", "gdrcopy")},
    }
    spec["version"] = str(spec["version"]) if isinstance(spec["version"], int) else spec["version"]
    labels = {POOL_LABEL: group.name}
    body = _without_blanks(spec) | ({"nodeSelector": group.driver_selector} if group.driver_selector else {})
    return manifest("nvidia.com/v1alpha1", "NVIDIADriver", group.driver_object, None, labels=labels, spec=body)


def _tolerations(merged: Any, group: Offer, settings: WithGpuOperator) -> Any:
    """Without those that only other pools need, whose change would restart this one's driver."""
    own = [each.as_fields() for each in (*settings.tolerations, *group.pool.tolerations)]
    others = [fields for each in settings.all_tolerations if (fields := each.as_fields()) not in own]
    if not isinstance(merged, list):
        return merged
    chart_own = defaults_of(None)["daemonsets.tolerations"]
    return [*(each for each in merged if each in chart_own or each not in others + own), *own]


def _upgrade_policy(policy: Mapping[str, Any]) -> dict[str, Any]:
    def unquoted(section: Any) -> Any:
        selector = dig(section, "podSelector")
        return section | {"podSelector": selector.strip('"')} if isinstance(selector, str) else section

    renamed = {"podDeletion" if key == "gpuPodDeletion" else key: section for key, section in policy.items()}
    return {key: unquoted(section) for key, section in renamed.items()}


def _licensing(config: Mapping[str, Any]) -> dict[str, Any]:
    source = _without_blanks({"secretName": config.get("secretName"), "name": config.get("configMapName")})
    return source and source | _picked(config, "nlsEnabled")


def _add_on(name: str, values: Mapping[str, Any]) -> dict[str, Any]:
    if not dig(values, f"{name}.enabled"):
        return {}
    charts_own = {
        key: f"{{{{ .Values.{name}.{key} }}}}" for key in ("repository", "image", "version", "imagePullPolicy")
    }
    return charts_own | _picked(values[name], _ADD_ON)


def _picked(section: Mapping[str, Any], keys: str) -> dict[str, Any]:
    return {key: section[key] for key in keys.split() if section.get(key) is not None}


def _without_blanks(tree: Mapping[str, Any]) -> dict[str, Any]:
    inner = {key: _without_blanks(leaf) if isinstance(leaf, Mapping) else leaf for key, leaf in tree.items()}
    return {key: leaf for key, leaf in inner.items() if leaf not in (None, "", [], {})}


def _as_text_in_a_template(leaf: Any) -> Any:
    """The chart renders `extraObjects` as templates."""

    def escaped(known: Any) -> Any:
        return known.replace("{{", "{{`{{`}}") if isinstance(known, str) else known

    return leaf if isinstance(leaf, Generated) else derive(escaped, leaf)
