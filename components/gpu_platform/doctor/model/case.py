"""What a rule is given."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar

from gpu_platform.cluster.objects import attracts, tolerates
from gpu_platform.core.chart import Stage
from gpu_platform.doctor.model import layout, setup, stages
from gpu_platform.doctor.model.fleet import Fleet
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.model.roles import MOKKA
from gpu_platform.doctor.model.setup import Setup
from gpu_platform.doctor.model.stages import NodeReport
from gpu_platform.plan.planner import Plan


@dataclass(frozen=True)
class Case:
    """A cluster, to be judged as it runs."""

    fleet: Fleet
    setup: Setup
    """The configuration to judge."""
    reports: dict[str, NodeReport]
    """Of each GPU node, by name."""
    planned: ClassVar[bool] = False

    @staticmethod
    def of(fleet: Fleet) -> "Case":
        checks: dict[Stage, stages.Check] = {**stages.CHECKS, "layout": layout.check}
        return Case(fleet, fleet.setup, {node.name: stages.examine(fleet, node, checks) for node in fleet.gpu_nodes})

    def as_planned(self, plan: Plan) -> "PlannedCase":
        return PlannedCase(self.fleet, setup.planned(plan), self.reports, plan)

    @property
    def stuck(self) -> list[NodeReport]:
        return [report for report in self.reports.values() if report.wait]

    @property
    def candidates(self) -> list[Node]:
        """The GPU nodes. Before anything has labelled them, the nodes that may turn out to be."""
        return self.fleet.gpu_nodes + self.fleet.suspects or self.fleet.unscanned

    def at_risk(self, stage: Stage) -> list[Node]:
        """The nodes that have not shown that they can pass a stage."""
        return [report.node for report in self.reports.values() if not _is_past(report, stage)]

    def cannot_spare(self, nodes: Collection[Node]) -> bool:
        """Whether losing these nodes is an error."""
        return True


@dataclass(frozen=True)
class PlannedCase(Case):
    """The same cluster, to be judged by what a plan would install."""

    plan: Plan
    planned: ClassVar[bool] = True

    @property
    def candidates(self) -> list[Node]:
        if not self.setup.has(MOKKA):
            return super().candidates
        mock = self.setup.pods[MOKKA][0]
        chosen = [node for node in self.fleet.nodes.values() if attracts(mock, node.labels)]
        reached = [n for n in chosen if all(tolerates(mock.get("tolerations") or (), taint) for taint in n.taints)]
        return reached or [node for node in chosen if not node.reserved] or chosen

    def at_risk(self, stage: Stage) -> list[Node]:
        return self.candidates

    def cannot_spare(self, nodes: Collection[Node]) -> bool:
        """A plan is only refused if too few GPU nodes would be left."""
        need = self.plan.settings.readiness.min_nodes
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
