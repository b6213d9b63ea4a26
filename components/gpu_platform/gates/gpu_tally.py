"""Counting GPU nodes for the gate: which work, which are on their way, and which are lost."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property

from gpu_platform.charts.gpu_operator.pools.offer import pool_of
from gpu_platform.doctor.hits import Hit
from gpu_platform.doctor.model import layout, roles
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.model.objects import at, name_of
from gpu_platform.doctor.model.pods import Pod, Workload
from gpu_platform.doctor.model.stages import STUCK_AFTER, Report
from gpu_platform.doctor.rules import controllers, pools, rollout

_GIVE_UP_AFTER = 120
"""Seconds that a node may stay broken for an unknown reason before the gate stops waiting for that node."""
_SLOW = 10
"""Seconds without progress after which events and logs are worth reading."""
_SCAN = 60
"""Seconds that a running NFD worker gets to label its node."""


class Memory:
    """What the gate has seen in its earlier polls."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._since: dict[Hashable, float] = {}
        self.milestones: set[Hashable] = set()
        self.worked: set[str] = set()
        self.first_nodes: set[str] | None = None

    def lasted(self, what: Hashable, holds: bool = True) -> float:
        """For how many seconds something has held, or -1 if it does not."""
        if not holds:
            self._since.pop(what, None)
            return -1
        now = self._clock()
        return now - self._since.setdefault(what, now)

    @property
    def progress(self) -> int:
        """It only ever grows, although a rollout makes nodes go back before they go forward."""
        return len(self.milestones)


class Tally:
    def __init__(self, case: Case, hits: list[Hit], changed: bool, memory: Memory) -> None:
        assert case.fleet.plan
        self._case, self._fleet, self._hits, self._changed, self._memory = case, case.fleet, hits, changed, memory
        self._plan = case.fleet.plan
        wanted = self._plan.settings.readiness.min_nodes
        self._all = wanted == "all"
        self.need = max(len(case.reports), 1) if isinstance(wanted, str) else wanted
        if memory.first_nodes is None:
            memory.first_nodes = set(case.fleet.nodes)
        self._errors = {name: hit for hit in hits if hit.severity == "error" for name in hit.subjects}
        self._permanent = {name for hit in hits if hit.severity == "error" and hit.permanent for name in hit.subjects}
        gone = (hit for hit in hits if hit.cause is pools.LAYOUT_GONE and hit.severity == "error")
        self._stranded = {name for hit in gone for name in hit.subjects}
        """Nodes whose layout is gone. They look well until their MIG manager or plugin next starts."""
        self.working: list[Report] = []
        self._lost: list[Report] = []
        """Nodes whose fault will not heal."""
        self._given_up: list[Report] = []
        """Nodes that have been broken for a while, but might yet recover."""
        self._coming: list[Report] = []
        for report in case.reports.values():
            self._place(report).append(report)

    def _due(self, node: Node) -> list[Pod]:
        """Its pods that a controller is going to replace."""
        failed = node.upgrade_state == "upgrade-failed"
        return [
            pod
            for pod in rollout.outdated(node)
            if not rollout.is_manual(self._fleet, node, pod) and not (failed and pod.role is roles.DRIVER)
        ]

    def _place(self, report: Report) -> list[Report]:
        node, memory = report.node, self._memory
        due = self._due(node)
        state = (node.name, report.stage, node.upgrade_state, len(due))
        if node.name in (memory.first_nodes or ()) or len(self._case.reports) <= self.need:
            memory.milestones.add(state)  # Nodes that come and go must not keep the gate open for ever.
        if report.works:
            memory.worked.add(node.name)
        if node.name in self._stranded:
            return self._lost
        if report.works and not due and (not node.upgrade_state or not self._upgrades_automatically(node)):
            return self.working
        if not node.ready and report.overdue and node.name not in self._permanent:
            return self._given_up
        if node.ready and any(pod.role is roles.DRIVER or not report.works for pod in due):
            return self._coming  # What is wrong with it may be what this `up` mends.
        if node.name in self._permanent:
            return self._lost
        broken_for = memory.lasted(state, node.name in self._errors)
        return self._given_up if broken_for >= _GIVE_UP_AFTER else self._coming

    def _upgrades_automatically(self, node: Node) -> bool:
        return any(not rollout.is_manual(self._fleet, node, pod) for pod in node.pods.get(roles.DRIVER, ()))

    @cached_property
    def _rolling(self) -> list[Report]:
        """The nodes that the rollout has yet to finish with. Those that joined since began with the new revision."""
        return [report for report in self._coming if report.node.name in (self._memory.first_nodes or ())]

    @cached_property
    def _failing_pools(self) -> list[list[Report]]:
        """The Ready nodes of each pool in which none works and one is held up by its layout."""
        members = defaultdict(list)
        for report in self._case.reports.values():
            if report.node.ready and (pool := pool_of(self._fleet.pools, report.node.name, report.node.labels)):
                members[pool.name].append(report)
        return [pool for pool in members.values() if not any(r.works for r in pool) and any(map(layout.holds_up, pool))]

    @property
    def troubled(self) -> bool:
        stuck = self._case.stuck
        failing = any(report.wait and report.wait.container and report.wait.container.failing for report in stuck)
        slow = self._memory.lasted(("progress", self._memory.progress)) > _SLOW
        return failing or slow or any(hit.severity == "error" and hit.subjects for hit in self._hits)

    @property
    def hopeless(self) -> bool:
        if any(not workload.observed for found in self._fleet.workloads.values() for workload in found):
            return False
        shared = (hit for hit in self._hits if hit.stage in ("cluster", "labels") and hit.severity == "error")
        if self.waiting and any(hit.permanent and self._holds_up_all(hit) for hit in shared):
            return True
        if self._lost and len(self._case.reports) - len(self._lost) < self.need:
            return True
        if self._lost and len(self.working) < self.need and self._blocked:
            return True
        if any(all(report in self._lost for report in pool) for pool in self._failing_pools):
            return True
        return self._changed and bool(self._lost) and self._change_failed

    def _holds_up_all(self, hit: Hit) -> bool:
        return not self.working and not any(subject in self._fleet.nodes for subject in hit.subjects[:1])

    @cached_property
    def _change_failed(self) -> bool:
        """Whether the nodes that are down were brought down by the change, or keep it from the others."""
        down = [*self._lost, *self._given_up]
        if down and len(down) == len(self._case.reports) and self._lost:
            return True
        for report in down:
            node = report.node
            if layout.is_ours(self._fleet, node) and (layout.holds_up(report) or node.name in self._stranded):
                return True
            mended = any(pod.outdated and not pod.ready for pod in node.pods.get(roles.DRIVER, ()))
            if (node.name in self._memory.worked and node.ready) or (node.ready and node.upgrade_state and not mended):
                return True
        return self._blocked

    @property
    def _blocked(self) -> bool:
        down = [*self._lost, *self._given_up]
        return any(self._blocks(workload, down) for found in self._fleet.workloads.values() for workload in found)

    def _blocks(self, workload: Workload, down: list[Report]) -> bool:
        """Whether nodes that are down use up all the unavailability that a rollout is allowed."""
        role = workload.role
        if not any(pod.role is role and pod.ready for report in self._rolling for pod in self._due(report.node)):
            return False
        if role is roles.DRIVER:
            limit = int(self._fleet.setup.get("driver.upgradePolicy.maxParallelUpgrades", len(self._case.reports)))
            return sum(report.node.upgrade_state == "upgrade-failed" for report in down) >= limit
        allowed = str(at(workload.raw, "spec", "updateStrategy", "rollingUpdate", "maxUnavailable") or 1)
        share = workload.count("desiredNumberScheduled") / 100 if allowed.endswith("%") else 1
        unavailable = sum(any(not pod.ready for pod in report.node.pods.get(role, ())) for report in down)
        return unavailable >= math.ceil(int(allowed.rstrip("%")) * share)

    @cached_property
    def waiting(self) -> str | None:
        """What the gate still waits for, if anything."""
        return next(self._reasons(), None)

    def _reasons(self) -> Iterator[str]:
        fleet, reason = self._fleet, controllers.policy_reason(self._fleet)
        if len(self.working) < self.need:
            yield self.first_broken or ("waiting for more GPU nodes" if self.working else "waiting for a GPU node")
        yield from (self._describe(pool[0]) for pool in self._failing_pools)
        if self._changed:
            yield from map(self._describe, self._rolling)
            if self._change_failed:
                yield str(self.first_broken)
        if self._changed or self._all:
            yield from self._unsettled()
        # With a node that is down or awaits a manual upgrade, ClusterPolicy is not ready either, and says no more.
        behind = len(self.working) < len(self._case.reports) or any(rollout.outdated(r.node) for r in self.working)
        excused = reason == "OperandNotReady" and behind
        accepted = ("Reconciled", "NoGPUNodes") if not self._case.reports else ("Reconciled",)
        if (fleet.policy or "operator" in self._plan.releases) and reason not in accepted and not excused:
            yield f"waiting for ClusterPolicy ({reason or 'no status yet'})"

    def _unsettled(self) -> Iterator[str]:
        fleet = self._fleet
        for workload in (workload for found in fleet.workloads.values() for workload in found):
            if not workload.observed:
                yield f"waiting for Kubernetes to roll out {name_of(workload.raw)}"
        patience = STUCK_AFTER if self._all else _SCAN
        for node in fleet.nodes.values():
            if node.name in self._case.reports or not node.ready:
                continue
            if not node.scanned and self._will_be_scanned(node) and self._memory.lasted(node.name) < patience:
                yield f"{node.name}: waiting for NFD to look for GPUs"

    def _will_be_scanned(self, node: Node) -> bool:
        workers = self._fleet.workloads.get(roles.NFD_WORKER, ())
        short = any(w.count("currentNumberScheduled") < w.count("desiredNumberScheduled") for w in workers)
        return roles.NFD_WORKER in node.pods or short or (not workers and not node.taints)

    @property
    def first_broken(self) -> str | None:
        """The node most worth naming: one that is lost, else the one that a rollout is at."""
        coming = sorted(self._coming, key=lambda report: (report.wait is None, not report.node.upgrading))
        return next(map(self._describe, [*self._lost, *self._given_up, *coming]), None)

    def _describe(self, report: Report) -> str:
        node = report.node
        upgrade = f" (driver {node.upgrade_state})" if node.upgrade_state else ""
        if report.wait:
            return f"{node.name}: waiting for {report.wait.what}{upgrade}"
        unknown = next((stage for stage, passed in report.passed.items() if passed == "unknown"), None)
        old = next((f"the new revision of {pod.role.title}" for pod in self._due(node)), "the upgrade to end")
        return f"{node.name}: waiting for {f'its {unknown} stage' if unknown else old}{upgrade}"
