"""What each pool offers, and the node labels that put a node in it."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import chain
from typing import Any

import yaml

from gpu_platform.charts.gpu_operator.pool_settings import Pool
from gpu_platform.charts.gpu_operator.pools.geometry import Counts, dotted, variants
from gpu_platform.charts.gpu_operator.pools.labels import (
    ALLOCATION_LABEL,
    ENTRY_PREFIX,
    KNOWN_GPU,
    MIG_LABEL,
    NO_POOL,
    PLUGIN_LABEL,
    PLUGIN_SWITCH,
    POOL_LABEL,
    TOOLKIT_SWITCH,
    WHOLE_GPUS,
)
from gpu_platform.charts.gpu_operator.settings import WithGpuOperator
from gpu_platform.charts.gpu_operator.versions import Feature
from gpu_platform.core.parsing import Parser, UnreadableError
from gpu_platform.core.phrases import amounts, assignments
from gpu_platform.core.values import dig

GPU_RESOURCE = "nvidia.com/gpu"
GPU_CLASS = "gpu.nvidia.com"
MIG_CLASS = "mig.nvidia.com"
RAW_CONFIGS = ("devicePlugin", "config", "data")


class Offer:
    def __init__(self, name: str, pool: Pool, settings: WithGpuOperator) -> None:
        self.name, self.sharing, self.nodes = name, _in_words(pool), tuple(dict.fromkeys(pool.nodes))
        self.replicas = pool.replicas or 1
        """How many pods may use each GPU or instance."""
        suffix = ".shared" if pool.rename and pool.replicas else ""
        self.possible = [
            {f"{device}{suffix}": count * self.replicas for device, count in counts.items()}
            for counts in devices(pool, settings)
        ]
        """Devices on each physical GPU, by resource name; under DRA by MIG profile, or `GPU_CLASS` for a whole GPU.

        There are several if that depends on a model that the pool does not name.
        """
        names = dict.fromkeys(device for counts in self.possible for device in counts)
        self.requests = [_request(device, settings.allocation_of(pool)) for device in names]
        """What a pod may ask for: any one of these."""
        self.profiles = tuple(dotted(profile) for counts, _ in variants(pool) for profile in counts)
        """Its MIG profiles, as labels spell them."""
        self.pool, self.allocation, self.driver = pool, settings.allocation_of(pool), settings.driver_of(pool)
        self.driver_object = _driver_object(name, pool, settings)
        """The name of its NVIDIADriver, if it has one."""
        self.layout_labels = {} if name == NO_POOL else _layout_labels(name, pool, settings)
        """Those that pick its MIG layout and its sharing config."""
        self.switches = _switches(pool, settings)
        """Those that keep an operand away, or place the DRA plugin."""
        own = ({key: value} for key, value in self.layout_labels.items() if value.startswith(ENTRY_PREFIX))
        self.node_selector = dict(pool.node_selector) or next(own, {POOL_LABEL: name})
        """Labels that only this pool's nodes carry."""
        is_default_driver = name == NO_POOL and not _has_host_drivers(settings)
        self.driver_selector = {} if is_default_driver else dict(pool.node_selector) or {POOL_LABEL: name}
        """The same, but they never follow the layout: a node that drops out of them loses its driver at once."""
        by_driver = bool(self.driver_object) and POOL_LABEL in self.driver_selector
        by_pods = name != NO_POOL and not pool.nodes and POOL_LABEL in self.node_selector
        self.needs = {**({POOL_LABEL: name} if by_driver or by_pods else {}), **self.layout_labels, **self.switches}
        """The labels without which a node does not work as it should."""
        self.labels = self.needs | (KNOWN_GPU if self.switches else {})
        """What a node should have from birth, beside the pool's `nodeSelector`."""

    def as_output(self) -> dict[str, Any]:
        return {
            "sharing": self.sharing,
            "labels": dict(self.labels),
            "nodes": list(self.nodes),
            "perGpu": dict(self.possible[0]) if len(self.possible) == 1 else None,
            "requests": list(self.requests),
            "nodeSelector": self.node_selector,
            "allocation": self.allocation,
            "driver": {
                "mode": self.driver.mode,
                "version": self.driver.version if self.driver.mode == "container" else None,
            },
        }

    def __str__(self) -> str:
        counts = amounts(self.possible[0].items())
        labels, chosen_by = assignments(self.labels), assignments(self.pool.node_selector)
        is_told = self.driver_object or self.pool.driver.model_fields_set
        version = self.driver.version or "the operator's own"
        rows = {
            "Driver": ("the node's own" if self.driver.mode == "preinstalled" else version) if is_told else "",
            "Each GPU offers": counts if len(self.possible) == 1 else "what its model allows; set `gpu` to see",
            "Pods request": " or ".join(self.requests),
            "Pods select": ", ".join(f"{key}: {value}" for key, value in self.node_selector.items()),
            "Nodes": ", ".join(self.nodes) or f"those labelled {chosen_by or labels}",
            "Give new nodes": labels if chosen_by else "",
        }
        lines = (f"  {title:<17}{text}" for title, text in rows.items() if text)
        return "\n".join([f"Pool {self.name}: {self.sharing}", *lines])


def offers(settings: WithGpuOperator) -> dict[str, Offer]:
    return {name: Offer(name, pool, settings) for name, pool in settings.pools.items()}


def unpooled(settings: WithGpuOperator) -> Offer:
    """What the nodes in no pool offer."""
    return Offer(NO_POOL, settings.groups[-1], settings)


def claims_on(pools: Collection[Offer], node: str, labels: Mapping[str, str]) -> list[Offer]:
    """The pools that name a node, and then those that select it."""
    selecting = (each for each in pools if (wanted := each.pool.node_selector) and wanted.items() <= labels.items())
    return [*(each for each in pools if node in each.nodes), *selecting]


def pool_of(pools: Collection[Offer], node: str, labels: Mapping[str, str]) -> Offer | None:
    """The pool that claims a node, or else one that our labels on it name."""
    by_label = [each for each in pools if not each.pool.node_selector]
    by_name = (each for each in by_label if not each.nodes and labels.get(POOL_LABEL) == each.name)
    by_layout = (each for each in by_label if ENTRY_PREFIX + each.name in map(labels.get, each.layout_labels))
    return next(chain(claims_on(pools, node, labels), by_layout, by_name), None)


def _layout_labels(name: str, pool: Pool, settings: WithGpuOperator) -> dict[str, str]:
    """They name the pool and not its layout, so that node group definitions outlive a change of layout."""
    managed = managed_labels(settings)
    if pool.node_selector:  # Its nodes are known without them, so they only need those that do something.
        used = {MIG_LABEL: pool.mig, PLUGIN_LABEL: pool.replicas}
        managed = [key for key in managed if used[key]]
    # Named nodes with whole GPUs get the neutral values, after which their pool can be deleted.
    released = pool.nodes and not (pool.mig or pool.replicas)
    return {key: WHOLE_GPUS[key] if released else ENTRY_PREFIX + name for key in managed}


def _switches(pool: Pool, settings: WithGpuOperator) -> dict[str, str]:
    allocation, found = settings.allocation_of(pool), {}
    if len(settings.allocations) > 1 and allocation != "device-plugin":
        found = {PLUGIN_SWITCH: "false", ALLOCATION_LABEL: allocation}
    # Where the image calls its runtime something else, the operands only start with the operator's toolkit too.
    is_spare = not needs_toolkit(pool, settings) and not settings.traits.host_runtime_class
    if is_spare and settings.toolkit.enabled is None and toolkit_enabled(settings):
        found[TOOLKIT_SWITCH] = "false"
    return found


def needs_toolkit(pool: Pool, settings: WithGpuOperator) -> bool:
    mode = settings.driver_of(pool).mode
    # GKE's own plugin mounts the driver itself, so its nodes have no runtime for the operands.
    is_behind_own_plugin = settings.allocation_of(pool) == "node" and settings.traits.host_driver_root == "/"
    has_its_own = settings.traits.image_has_toolkit or is_behind_own_plugin
    return mode == "container" or (mode == "preinstalled" and not has_its_own)


def toolkit_enabled(settings: WithGpuOperator) -> bool:
    is_needed = any(needs_toolkit(pool, settings) for pool in settings.groups)
    return is_needed if settings.toolkit.enabled is None else settings.toolkit.enabled


def _driver_object(name: str, pool: Pool, settings: WithGpuOperator) -> str | None:
    """`usePrecompiled` cannot be changed, so it takes another object."""
    driver = settings.driver_of(pool)
    if not settings.has_pool_drivers or driver.mode != "container":
        return None
    raw = dig(settings.operator.values, "driver.usePrecompiled")
    is_precompiled = (raw if driver.precompiled is None else driver.precompiled) is True
    return (name if name == NO_POOL else ENTRY_PREFIX + name) + (".precompiled" if is_precompiled else "")


def _has_host_drivers(settings: WithGpuOperator) -> bool:
    """A default NVIDIADriver would take those nodes too, and make and delete their DaemonSet without end."""
    return any(settings.driver_of(pool).mode != "container" for pool in settings.pools.values())


def managed_labels(settings: WithGpuOperator) -> list[str]:
    """The labels whose configs the pools write. A raw config stays in charge until a pool needs its place."""
    pools, raw = settings.pools.values(), settings.operator.values
    has_manager = settings.driver.mode != "mock" and settings.operands.mig_manager is not False
    needs = {
        PLUGIN_LABEL: "device-plugin" in settings.allocations
        and (any(pool.replicas for pool in pools) or not dig(raw, "devicePlugin.config.name")),
        MIG_LABEL: has_manager and (any(pool.mig for pool in pools) or not dig(raw, "migManager.config.name")),
    }
    return [label for label, needed in needs.items() if needed and pools]


def derived_strategy(settings: WithGpuOperator) -> str | None:
    """`mixed` names a slice by its profile, so no pod gets one in place of a GPU. But MPS refuses to run under it."""
    pools = settings.pools.values()
    if not any(pool.mig for pool in pools):
        return None
    return "single" if any(pool.mps for pool in pools) else "mixed"


def strategy(settings: WithGpuOperator) -> Any:
    """The cluster's MIG strategy, which raw values may choose. The chart's default is `single`."""
    return dig(settings.operator.values, "mig.strategy") or derived_strategy(settings) or "single"


def devices(pool: Pool, settings: WithGpuOperator) -> list[Counts]:
    """What one GPU is cut into before any time-slicing or MPS, for each of the pool's variants."""
    layouts = [counts for counts, _ in variants(pool)]
    if settings.allocation_of(pool) == "dra":
        return layouts or [{GPU_CLASS: 1}]
    if strategy(settings) == "single":
        return [{GPU_RESOURCE: sum(counts.values())} for counts in layouts] or [{GPU_RESOURCE: 1}]
    return [_by_resource(counts, settings) for counts in layouts] or [{GPU_RESOURCE: 1}]


def _by_resource(counts: Counts, settings: WithGpuOperator) -> Counts:
    keeps_suffix = settings.operator_version.has(Feature.MIG_SUFFIX_IN_NAME)
    found: Counter[str] = Counter()
    for profile, count in counts.items():
        name = dotted(profile) if keeps_suffix else re.sub("[-+].*", "", profile)
        found[f"nvidia.com/mig-{name}"] += count
    return dict(found)


def resource_name(values: Mapping[str, Any]) -> str:
    """What a pod requests on a node that no label gives a config, from the operator's merged values."""
    sharing = raw_sharing(dig(values, (*RAW_CONFIGS, str(dig(values, "devicePlugin.config.default")))))
    renamed = any(dig(sharing, f"{way}.renameByDefault") and shared_by(way, sharing) for way in ("timeSlicing", "mps"))
    return GPU_RESOURCE + (".shared" if renamed else "")


def raw_sharing(text: Any) -> Any:
    """The `sharing` of a device plugin config, or the exception that says why it cannot be read."""
    try:
        return dig(Parser().yaml_document(text), "sharing") if isinstance(text, str) else None
    except (UnreadableError, yaml.YAMLError, ValueError) as invalid:
        return invalid


def shared_by(way: str, sharing: Any) -> list[Any]:
    resources = dig(sharing, f"{way}.resources")
    return resources if isinstance(resources, list) else []


def _request(device: str, allocation: str) -> str:
    if allocation != "dra":
        return f"{device}: 1"
    if device == GPU_CLASS:
        return f"a claim on class {GPU_CLASS}"
    return f"a claim on class {MIG_CLASS} where device.attributes['{GPU_CLASS}'].profile == '{device}'"


def _in_words(pool: Pool) -> str:
    mig = amounts(pool.mig.items()) if isinstance(pool.mig, Mapping) else pool.mig
    ways = {
        f"MIG {mig}": mig,
        f"time-sliced {pool.time_slicing} ways": pool.time_slicing,
        f"MPS for {pool.mps} clients": pool.mps,
    }
    return ", ".join(words for words, used in ways.items() if used) or "whole GPUs"
