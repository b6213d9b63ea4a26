"""What one look at the nodes finds to do."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from gpu_platform.cluster.objects import Object
from gpu_platform.core.findings import Finding
from gpu_platform.core.values import merge
from gpu_platform.doctor.hits import Hit
from gpu_platform.doctor.model.nodes import Node

GpuPods = Callable[[Node], list[Object]]
"""Reads the pods that hold a node's GPUs."""


@dataclass
class Chores:
    patches: dict[str, Object] = field(default_factory=dict)
    """By node."""
    evictions: list[Object] = field(default_factory=list)
    waits: list[str] = field(default_factory=list)
    """Why the gate cannot pass yet."""
    blockers: list[Hit] = field(default_factory=list)
    """Why it cannot pass at all."""
    failed_tests: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """To say once it has passed."""
    urgent: bool = False
    """The next step is near, and only a look can take it."""
    milestones: set[Hashable] = field(default_factory=set)
    """Each new one counts as progress."""

    def label(self, node: Node, labels: Mapping[str, str | None]) -> None:
        """None removes a label."""
        if changes := {key: value for key, value in labels.items() if node.labels.get(key) != value}:
            self.patch(node, {"metadata": {"labels": changes}})

    def patch(self, node: Node, changes: Mapping[str, Any]) -> None:
        self.patches[node.name] = merge(self.patches.get(node.name, {}), changes)
