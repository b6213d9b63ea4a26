"""Mokka: mock GPUs for clusters that have none."""
