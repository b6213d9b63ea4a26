"""Pools: how each group of nodes shares its GPUs."""

from gpu_platform.nvidia.pools.offer import MIG_LABEL, PLUGIN_LABEL, Offer, offers

__all__ = ["MIG_LABEL", "PLUGIN_LABEL", "Offer", "offers"]
