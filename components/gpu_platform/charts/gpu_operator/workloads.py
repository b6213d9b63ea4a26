"""What GreenThread's Models and Lilac's pools have in common."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from gpu_platform.core.findings import Finding, error, warning
from gpu_platform.core.values import Values, key_path

PRODUCT_LABEL = "nvidia.com/gpu.product"


def short_product_name(key: str, product: str | None) -> Iterator[Finding]:
    """GPU Feature Discovery writes the board's whole name, which starts with a brand or names its form factor."""
    if product and re.fullmatch(r"[A-Za-z]{1,3}\d+[A-Za-z]?(-\d+GB?)?", product, re.IGNORECASE):
        cause = f"no node will carry `{product}`: the label holds the full name, like `NVIDIA-{product.upper()}`."
        yield warning("gpu-product-short", key, cause, f"Copy it from `kubectl get nodes -L {PRODUCT_LABEL}`.")


def spec_clashes(location: list[str], typed: Mapping[str, Any], raw: Mapping[str, Any]) -> Iterator[Finding]:
    """Raw `spec` fields that contradict the typed ones beside them."""
    values = Values()
    for key, value in typed.items():
        values.set(key, value, by=key)
    for pin in values.contradicted_by(raw):
        key, setting = key_path([*location, "spec", *pin.path]), key_path([*location, *pin.path])
        yield error("values-clash", key, f"this contradicts `{setting}`.", "Keep one.")
