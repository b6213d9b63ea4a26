"""What each pool offers, and the node labels that put a node in it."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import yaml

from gpu_platform.charts.gpu_operator.pool_settings import Pool
from gpu_platform.charts.gpu_operator.pools.geometry import Counts, dotted, variants
from gpu_platform.charts.gpu_operator.settings import WithGpuOperator
from gpu_platform.charts.gpu_operator.versions import Feature
from gpu_platform.core.parsing import Parser, UnreadableError
from gpu_platform.core.phrases import amounts
from gpu_platform.core.values import dig

MIG_LABEL = "nvidia.com/mig.config"
PLUGIN_LABEL = "nvidia.com/device-plugin.config"
WHOLE_GPUS = {MIG_LABEL: "all-disabled", PLUGIN_LABEL: "default"}
"""What the labels mean on a node that lacks them. These values hold whichever pools exist."""
ENTRY_PREFIX = "pool-"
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
        self.requests = [_request(device, settings) for device in names]
        """What a pod may ask for: any one of these."""
        self.profiles = tuple(dotted(profile) for counts, _ in variants(pool) for profile in counts)
        """Its MIG profiles, as labels spell them."""
        # Labels name the pool and not its layout, so that node group definitions outlive a change of layout.
        # Named nodes with whole GPUs get the neutral values instead, after which their pool can be deleted.
        released = pool.nodes and not (pool.mig or pool.replicas)
        self.labels = {key: WHOLE_GPUS[key] if released else ENTRY_PREFIX + name for key in managed_labels(settings)}
        own = ({key: value} for key, value in self.labels.items() if value.startswith(ENTRY_PREFIX))
        self.node_selector = next(own, {})
        """A label that only this pool's nodes carry, if there is one."""

    def as_output(self) -> dict[str, Any]:
        return {
            "sharing": self.sharing,
            "labels": dict(self.labels),
            "nodes": list(self.nodes),
            "perGpu": dict(self.possible[0]) if len(self.possible) == 1 else None,
            "requests": list(self.requests),
            "nodeSelector": self.node_selector,
        }

    def __str__(self) -> str:
        counts = amounts(self.possible[0].items())
        labels = " ".join(f"{key}={value}" for key, value in self.labels.items())
        rows = {
            "Each GPU offers": counts if len(self.possible) == 1 else "what its model allows; set `gpu` to see",
            "Pods request": " or ".join(self.requests),
            "Pods select": ", ".join(f"{key}: {value}" for key, value in self.node_selector.items()),
            "Nodes": ", ".join(self.nodes) or (labels and f"those labelled {labels}"),
        }
        lines = (f"  {title:<17}{text}" for title, text in rows.items() if text)
        return "\n".join([f"Pool {self.name}: {self.sharing}", *lines])


def offers(settings: WithGpuOperator) -> dict[str, Offer]:
    return {name: Offer(name, pool, settings) for name, pool in settings.pools.items()}


def pool_of(pools: Collection[Offer], node: str, labels: Mapping[str, str]) -> Offer | None:
    """The pool that names a node, or else one that its labels name."""
    named = (pool for pool in pools if node in pool.nodes)
    labelled = (pool for pool in pools if ENTRY_PREFIX + pool.name in map(labels.get, pool.labels))
    return next(named, None) or next(labelled, None)


def managed_labels(settings: WithGpuOperator) -> list[str]:
    """The labels whose configs the pools write. A raw config stays in charge until a pool needs its place."""
    pools, raw = settings.pools.values(), settings.operator.values
    has_manager = settings.driver.mode != "mock" and settings.operands.mig_manager is not False
    needs = {
        PLUGIN_LABEL: settings.allocation == "device-plugin"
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
    if settings.allocation == "dra":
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


def _request(device: str, settings: WithGpuOperator) -> str:
    if settings.allocation != "dra":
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
