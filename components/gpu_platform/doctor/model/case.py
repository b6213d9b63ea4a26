"""What a rule is given."""

from collections.abc import Collection
from functools import cached_property

from gpu_platform.charts.gpu_operator.impact.drivers import driver_specs
from gpu_platform.cluster.gpus import holds_gpus
from gpu_platform.cluster.objects import Object, attracts, tolerates
from gpu_platform.cluster.snapshot import Snapshot
from gpu_platform.core.chart import Stage
from gpu_platform.doctor.model import health, layout, setup, stages
from gpu_platform.doctor.model.demand import Demand
from gpu_platform.doctor.model.fleet import Fleet
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.model.roles import DRIVER, MOKKA
from gpu_platform.doctor.model.stages import NodeReport
from gpu_platform.plan.planner import Plan


class Case(Fleet):
    """A cluster, to be judged as it runs."""

    planned = False

    def __init__(self, snapshot: Snapshot, plan: Plan | None = None, allocation: str | None = None) -> None:
        super().__init__(snapshot, plan, allocation)
        self.setup = self.running
        """The configuration to judge."""
        checks: dict[Stage, stages.Check] = {**stages.CHECKS, "layout": layout.check}
        self.reports = {node.name: stages.examine(self, node, checks) for node in self.gpu_nodes}
        self.stuck = [report for report in self.reports.values() if report.wait]

    @cached_property
    def demand(self) -> Demand:
        return Demand(self)

    @cached_property
    def sick(self) -> dict[str, list[health.Sign]]:
        return health.sick_nodes(self)

    @cached_property
    def busy_nodes(self) -> set[str]:
        """Those with GPU pods. All are taken to be, if pods were not read."""
        if not self.snapshot.knows("Pod"):
            return set(self.nodes)
        return {pod["spec"]["nodeName"] for pod in self.snapshot.objects("Pod") if holds_gpus(pod)}

    def driver_for(self, node: Node) -> Object | None:
        """The driver that the judged configuration gives a node, in the chart's keys. None if it gives none."""
        return self.running_driver(node)

    def under_dra(self, nodes: Collection[Node]) -> list[Node]:
        """Without those that are known to have a device plugin instead."""
        return [node for node in nodes if self.allocation_of(node) in (None, "dra")]

    @property
    def candidates(self) -> list[Node]:
        """The GPU nodes. Before anything has labelled them, the nodes that may turn out to be."""
        return self.gpu_nodes + self.suspects or self.unscanned

    def at_risk(self, stage: Stage) -> list[Node]:
        """The nodes that have not shown that they can pass a stage."""
        return [report.node for report in self.reports.values() if not _is_past(report, stage)]

    def cannot_spare(self, nodes: Collection[Node]) -> bool:
        """Whether losing these nodes is an error."""
        return True


class PlannedCase(Case):
    """The same cluster, to be judged by what a plan would install."""

    plan: Plan
    planned = True

    def __init__(self, case: Case, plan: Plan) -> None:
        vars(self).update(vars(case))  # A large cluster is indexed only once.
        self.plan, self.setup, self.allocation = plan, setup.planned(plan), plan.settings.allocation
        self._drivers = driver_specs(self.setup.spec)

    def driver_for(self, node: Node) -> Object | None:
        if self._drivers and (group := self.group_of(node)):
            return self._drivers.get(group.driver_object or "")
        return self.setup.get("driver", {}) if self.setup.has(DRIVER) else None

    @property
    def candidates(self) -> list[Node]:
        if not self.setup.has(MOKKA):
            return super().candidates
        mock = self.setup.pods[MOKKA][0]
        chosen = [node for node in self.nodes.values() if attracts(mock, node.labels)]
        reached = [n for n in chosen if all(tolerates(mock.get("tolerations") or (), taint) for taint in n.taints)]
        return reached or [node for node in chosen if not node.reserved] or chosen

    def at_risk(self, stage: Stage) -> list[Node]:
        return self.candidates

    def cannot_spare(self, nodes: Collection[Node]) -> bool:
        """A plan is only refused if too few GPU nodes would be left."""
        need = self.plan.settings.readiness.min_nodes
        if need != 1 and need != "all" and len(self.candidates) < max(need, 1):
            return False  # An autoscaler may add better ones.
        if not (self.gpu_nodes or self.suspects or self.setup.has(MOKKA)):
            return need != 0 and len(nodes) == len(self.nodes)
        return need == "all" or len(self.candidates) - len(nodes) < max(need, 1)


def _is_past(report: NodeReport, stage: Stage) -> bool:
    if report.node.offers_gpus and report.wait is None:
        return True
    if report.passed.get(stage) is None:
        return False
    # A Ready pod proves little until the validator has agreed, or a container that needs it has got to run.
    later_ran = bool(report.wait and report.wait.container and report.wait.container.crash)
    return later_ran or "unknown" not in (report.passed[stage], report.passed.get("cuda"))
