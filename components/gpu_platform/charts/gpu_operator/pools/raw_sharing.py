"""Device plugin configs that come through raw values, held to the same limits as pools."""

from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from gpu_platform.charts.gpu_operator.pools import offer
from gpu_platform.charts.gpu_operator.pools.models import MOST_MPS_CLIENTS
from gpu_platform.charts.gpu_operator.settings import WithGpuOperator
from gpu_platform.core.findings import Finding, conflict
from gpu_platform.core.parsing import Parser, UnreadableError
from gpu_platform.core.values import dig, key_path

_DATA = ("devicePlugin", "config", "data")


def check_raw_sharing(settings: WithGpuOperator) -> Iterator[Finding]:
    data = dig(settings.operator.values, _DATA)
    for name, text in data.items() if isinstance(data, Mapping) else ():
        key = key_path(["operator", "values", *_DATA, str(name)])
        for cause in dict.fromkeys(_faults(_sharing(text), offer.strategy(settings))):
            yield conflict(key, cause, "Correct it, or say how nodes share GPUs with `pools`.")


def resource_name(values: Mapping[str, Any]) -> str:
    """What a pod requests on a node that no label gives a config, from the operator's merged values."""
    sharing = _sharing(dig(values, (*_DATA, str(dig(values, "devicePlugin.config.default")))))
    renamed = any(dig(sharing, f"{way}.renameByDefault") and _resources(sharing, way) for way in ("timeSlicing", "mps"))
    return offer.GPU_RESOURCE + (".shared" if renamed else "")


def _sharing(text: Any) -> Any:
    try:
        return dig(Parser().yaml_document(text), "sharing") if isinstance(text, str) else None
    except (UnreadableError, yaml.YAMLError, ValueError) as invalid:
        return invalid


def _resources(sharing: Any, way: str) -> list[Any]:
    resources = dig(sharing, f"{way}.resources")
    return resources if isinstance(resources, list) else []


def _faults(sharing: Any, strategy: str) -> Iterator[str]:
    if isinstance(sharing, UnreadableError):
        yield f"{sharing}."
    elif isinstance(sharing, Exception):
        yield "this is not YAML, so the device plugin would not start."
    sliced, mps = _resources(sharing, "timeSlicing"), _resources(sharing, "mps")
    if mps and sliced:
        yield "the device plugin cannot combine MPS with time-slicing."
    if any("/mig-" in str(dig(resource, "name")) for resource in mps):
        yield "the device plugin cannot combine MPS with MIG."
    elif mps and strategy == "mixed":
        yield "the device plugin refuses MPS under the `mixed` MIG strategy."
    for resource in [*sliced, *mps]:
        replicas = dig(resource, "replicas")
        if not isinstance(replicas, int) or replicas < 2:
            yield "`replicas` must be a whole number, 2 or more."
        elif resource in mps and replicas > MOST_MPS_CLIENTS:
            yield f"MPS serves at most {MOST_MPS_CLIENTS} clients."
