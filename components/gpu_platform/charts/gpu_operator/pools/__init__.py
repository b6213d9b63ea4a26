"""Pools: how each group of nodes shares its GPUs."""
