"""What a rule is given."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

from gpu_platform.core.roles import Stage
from gpu_platform.doctor.model import layout, setup, stages
from gpu_platform.doctor.model.fleet import Fleet
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.model.objects import attracts, tolerates
from gpu_platform.doctor.model.roles import MOKKA
from gpu_platform.doctor.model.setup import Setup
from gpu_platform.doctor.model.stages import NodeReport


@dataclass(frozen=True)
class Case:
    fleet: Fleet
    setup: Setup
    """The configuration to judge: what runs, or what the plan wants."""
    reports: dict[str, NodeReport]
    """Of each GPU node, by name."""

    @classmethod
    def of(cls, fleet: Fleet) -> Self:
        checks: dict[Stage, stages.Check] = {**stages.CHECKS, "layout": layout.check}
        return cls(fleet, fleet.setup, {node.name: stages.examine(fleet, node, checks) for node in fleet.gpu_nodes})

    def as_planned(self) -> Self:
        assert self.fleet.plan, "there is a plan to judge"
        return replace(self, setup=setup.planned(self.fleet.plan))

    @property
    def stuck(self) -> list[NodeReport]:
        return [report for report in self.reports.values() if report.wait]

    @property
    def candidates(self) -> list[Node]:
        """The GPU nodes. Before anything has labelled them, the nodes that may turn out to be."""
        fleet = self.fleet
        if self.setup.planned and self.setup.has(MOKKA):
            mock = self.setup.pods[MOKKA][0]
            chosen = [node for node in fleet.nodes.values() if attracts(mock, node.labels)]
            reached = [n for n in chosen if all(tolerates(mock.get("tolerations") or (), taint) for taint in n.taints)]
            return reached or [node for node in chosen if not node.reserved] or chosen
        return fleet.gpu_nodes + fleet.suspects or fleet.unscanned

    def at_risk(self, stage: Stage) -> list[Node]:
        """The nodes where a fault predicted for a stage is not refuted by the node having passed it."""
        if self.setup.planned:
            return self.candidates
        return [report.node for report in self.reports.values() if not _is_past(report, stage)]

    def cannot_spare(self, nodes: Collection[Node]) -> bool:
        """Whether losing these nodes is an error. A plan is only refused if too few GPU nodes would be left."""
        if not self.setup.planned or not self.fleet.plan:
            return True
        need = self.fleet.plan.settings.readiness.min_nodes
        if need != 1 and need != "all" and len(self.candidates) < max(need, 1):
            return False  # An autoscaler may add better ones.
        if not (self.fleet.gpu_nodes or self.fleet.suspects or self.setup.has(MOKKA)):
            return need != 0 and len(nodes) == len(self.fleet.nodes)
        return need == "all" or len(self.candidates) - len(nodes) < max(need, 1)


def _is_past(report: NodeReport, stage: Stage) -> bool:
    if report.node.offers_gpus and report.wait is None:
        return True
    if report.passed.get(stage) is None:
        return False
    # A Ready pod proves little until the validator has agreed, or a container that needs it has got to run.
    later_ran = bool(report.wait and report.wait.container and report.wait.container.crash)
    return later_ran or "unknown" not in (report.passed[stage], report.passed.get("cuda"))
