"""Parts of a GPU that another scheduler hands out, such as HAMi, Volcano or KAI. It keeps its own count of them."""

import re
from functools import lru_cache

from gpu_platform.cluster.gpus import requests_of
from gpu_platform.cluster.objects import Object, at

_HAMIS = re.compile(r"nvidia\.com/(gpumem|gpumem-percentage|gpucores|priority)")
_UNDER_OWN_DOMAIN = re.compile(r"(?!.*(nvi?dia|nivdia|amd\.com|intel\.com)).+/.*(gpu|vcuda).*", re.IGNORECASE)
_KAIS_ANNOTATIONS = ("gpu-fraction", "gpu-memory")


@lru_cache(maxsize=1024)
def is_share(resource: str) -> bool:
    return bool(_HAMIS.fullmatch(resource) or _UNDER_OWN_DOMAIN.fullmatch(resource))


def shares_of(pod: Object) -> list[str]:
    """The resources and annotations by which a pod asks for them."""
    annotations = at(pod, "metadata", "annotations") or {}
    return [*requests_of(pod.get("spec") or {}, is_share), *(key for key in _KAIS_ANNOTATIONS if key in annotations)]
