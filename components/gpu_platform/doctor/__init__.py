"""Diagnosis, shared by `doctor`, preflight and the GPU gate.

snapshot -> `model` (what runs where, and each node's first stuck stage) -> `rules` -> `diagnosis` -> findings.
"""
