"""The MIG manager's and the device plugin's configs, and the labels on named nodes.

Neither program watches its ConfigMap, so each is named by its content: a change restarts their pods. The MIG manager
then compares each node with its layout, and leaves one that already matches alone.
"""

from collections.abc import Iterator
from typing import Any

import yaml

from gpu_platform.charts.gpu_operator.pool_settings import Pool
from gpu_platform.charts.gpu_operator.pools import offer
from gpu_platform.charts.gpu_operator.pools.geometry import variants
from gpu_platform.charts.gpu_operator.pools.labels import ENTRY_PREFIX, MIG_LABEL, PLUGIN_LABEL, WHOLE_GPUS
from gpu_platform.charts.gpu_operator.pools.offer import offers
from gpu_platform.charts.gpu_operator.settings import WithGpuOperator
from gpu_platform.core.steps import NodeLabels
from gpu_platform.core.values import Values, hashed_name


def configure(values: Values, settings: WithGpuOperator) -> None:
    """Add the pools to the GPU Operator's values."""
    managed = offer.managed_labels(settings)
    entries = {ENTRY_PREFIX + name: pool for name, pool in settings.pools.items()}
    if MIG_LABEL in managed:
        values.set("mig.strategy", offer.derived_strategy(settings))
        # A custom config replaces the built-in layouts, so those in use are repeated under their own names.
        built_in = {pool.mig: Pool(mig=pool.mig) for pool in entries.values() if isinstance(pool.mig, str)}
        pools = {WHOLE_GPUS[MIG_LABEL]: Pool(), **built_in, **entries}
        data = {"config.yaml": _text({"mig-configs": {name: mig_layout(pool) for name, pool in pools.items()}})}
        values.set("migManager.config", _config_map("mig-layouts", data), by="pools")
    if PLUGIN_LABEL in managed:
        pools = {WHOLE_GPUS[PLUGIN_LABEL]: Pool(), **entries}
        data = {name: _text(_sharing(pool, settings)) for name, pool in pools.items()}
        config = {**_config_map("gpu-sharing", data), "default": WHOLE_GPUS[PLUGIN_LABEL]}
        values.set("devicePlugin.config", config, by="pools")


def node_labels(settings: WithGpuOperator) -> Iterator[NodeLabels]:
    """They come after the release, as a label that names no config stops the node's device plugin."""
    for pool in offers(settings).values():
        for node in pool.nodes if pool.layout_labels else ():
            yield NodeLabels(f"node-{node}", node, pool.layout_labels, after=("operator",))


def assignment(settings: WithGpuOperator) -> str | None:
    """A digest of the named nodes' labels. On the release, it makes moving a node a change that the gate waits for."""
    labelled = sorted((step.node, sorted(step.labels.items())) for step in node_labels(settings))
    return hashed_name("pool-nodes", labelled) if labelled else None


def _config_map(prefix: str, data: dict[str, str]) -> dict[str, Any]:
    return {"create": True, "name": hashed_name(prefix, sorted(data.items())), "data": data}


def _text(config: dict[str, Any]) -> str:
    return yaml.safe_dump({"version": "v1", **config})


def mig_layout(pool: Pool) -> list[dict[str, Any]]:
    entries = []
    for counts, device_ids in variants(pool):
        models = {"device-filter": list(device_ids)} if device_ids else {}
        entries.append({"devices": "all", "mig-enabled": True, "mig-devices": dict(counts), **models})
    return entries or [{"devices": "all", "mig-enabled": False}]


def _sharing(pool: Pool, settings: WithGpuOperator) -> dict[str, Any]:
    if not pool.replicas:
        return {}
    names = sorted({name for counts in offer.devices(pool, settings) for name in counts})
    shared = {"renameByDefault": pool.rename, "resources": [{"name": n, "replicas": pool.replicas} for n in names]}
    # Two time slices are no more GPU than one, so a pod that asks for two is refused instead of misled.
    return {"sharing": {"mps": shared} if pool.mps else {"timeSlicing": {**shared, "failRequestsGreaterThanOne": True}}}
