"""PromQL for what the DCGM exporter says of a device's load and of who holds it.

With its mapping for shared GPUs on, the exporter adds a load and a used memory for each pod, which read 0 unless it can
see the node's processes. So load is always taken for the device, and holders from a field that has no such copies.
"""

DEVICE = "UUID, GPU_I_ID"
"""The labels that tell GPUs and their MIG instances apart."""
HOLDERS = "DCGM_FI_DEV_FB_FREE"
"""It has a series for each pod that holds a device."""


def busy(window: str = "", matcher: str = "") -> str:
    """Percent, at most over a window. MIG instances have no GPU_UTIL."""

    def series(name: str, *matchers: str) -> str:
        chosen = f"{name}{{{', '.join(filter(None, matchers))}}}".removesuffix("{}")
        return f"max_over_time({chosen}[{window}])" if window else chosen

    instances = series("DCGM_FI_PROF_GR_ENGINE_ACTIVE", 'GPU_I_ID!=""', matcher)
    return f"{series('DCGM_FI_DEV_GPU_UTIL', matcher)} or {instances} * 100"
