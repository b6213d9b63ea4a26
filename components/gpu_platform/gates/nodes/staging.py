"""A staged rollout. The operator's own skip label holds every node back, and `up` lifts it stage by stage."""

from collections.abc import Callable, Mapping, Sequence

from gpu_platform.charts.gpu_operator.pool_settings import RolloutSettings
from gpu_platform.charts.gpu_operator.pools.labels import HOLD_PREFIX, ROLLOUT_MARK
from gpu_platform.cluster.gpus import SKIP_UPGRADE
from gpu_platform.core.fields import seconds
from gpu_platform.core.findings import Finding
from gpu_platform.core.phrases import counted, some
from gpu_platform.doctor.hits import Cause
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.nodes import UPGRADE_STATE, Node
from gpu_platform.doctor.model.staging import pool_name, stages
from gpu_platform.doctor.rules import applying
from gpu_platform.doctor.rules.driver import gets_operators_driver
from gpu_platform.gates.gpu_verdict import NodeState
from gpu_platform.gates.nodes.chores import Chores

Test = Callable[[Sequence[str]], list[Finding]]
"""Runs the test workload on some nodes, and gives its failures."""
IN_A_STAGE = ("moving", "soaking")
_NEARLY_DONE = 3
_SURE_AFTER = 15
"""Seconds that the operator gets before nodes that are not due are let go. Not all of its changes can be foreseen."""

SICK_STAGE = Cause(
    "rollout-stopped",
    "layout",
    "the node has the new driver and a sick GPU, so the rollout goes no further.",
    "If the driver is to blame, put the old settings back. If the GPU is, take the node out of the stage with "
    f"`kubectl label node NODE {ROLLOUT_MARK}-`. Then run `pulumi up`.",
)


def _mark(node: Node) -> str:
    return node.labels.get(ROLLOUT_MARK, "")


def _is_locked(node: Node) -> bool:
    return node.labels.get(SKIP_UPGRADE) == "true"


def _is_due(case: Case, node: Node) -> bool:
    is_behind = any(pod.outdated for pod in node.pods.get(roles.DRIVER, ()))
    return is_behind and bool(case.upgrade_policy(node).get("autoUpgrade"))


def _is_broken(node: Node) -> bool:
    """Its old driver does not run, so it has no GPU work to lose."""
    return node.ready and any(pod.outdated and not pod.ready for pod in node.pods.get(roles.DRIVER, ()))


def _ours(case: Case) -> list[Node]:
    """Without the nodes that somebody else holds."""
    return [n for n in case.gpu_nodes if _mark(n) or (gets_operators_driver(case, n) and not _is_locked(n))]


def _lock(chores: Chores, node: Node, mark: str) -> None:
    chores.label(node, {SKIP_UPGRADE: "true", ROLLOUT_MARK: mark})


def lock(case: Case, rollout: RolloutSettings, chores: Chores, *, will_change: bool) -> None:
    """Before the release changes. A stage that has not passed stays marked, so that no later one can overtake it."""
    for node in (node for node in _ours(case) if not node.upgrading):
        if (pool := pool_name(case, node)) in rollout.hold:
            _lock(chores, node, f"{HOLD_PREFIX}{pool}")
        elif will_change or (not _mark(node) and _is_due(case, node)):
            _lock(chores, node, _mark(node) if _mark(node) in IN_A_STAGE else "waiting")


def release(case: Case, nodes: Sequence[Node], chores: Chores) -> None:
    """The operator would still drain a node that it found due, although the change has been taken back since."""
    for node in filter(_mark, nodes):
        chores.label(node, {SKIP_UPGRADE: None, ROLLOUT_MARK: None})
        _forget_if_current(case, node, chores)


def _forget_if_current(case: Case, node: Node, chores: Chores) -> None:
    if node.upgrade_state == "upgrade-required" and _is_locked(node) and not _is_due(case, node):
        chores.label(node, {UPGRADE_STATE: "upgrade-done"})


class Rollout:
    """One look at a rollout, once the operator has acted on the stack."""

    def __init__(self, case: Case, settings: RolloutSettings, chores: Chores, states: Mapping[str, NodeState]) -> None:
        self._case, self._settings, self._chores, self._states = case, settings, chores, states
        self._stage: list[Node] = []
        self._waiting: list[Node] = []
        self._rest: list[Node] = []
        self._held: list[Node] = []
        for node in _ours(case):
            self._sort(node)

    def _sort(self, node: Node) -> None:
        mark, is_due, pool = _mark(node), _is_due(self._case, node), pool_name(self._case, node)
        is_released = mark == "moving" and not _is_locked(node)
        is_failed = node.upgrade_state == "upgrade-failed"
        is_under_way = node.ready and (mark or is_due) and (node.upgrading or is_failed)
        if pool in self._settings.hold and not node.upgrading:
            self._held.append(node)
            _lock(self._chores, node, f"{HOLD_PREFIX}{pool}")
            _forget_if_current(self._case, node, self._chores)
        elif is_released or is_under_way or (is_due and _is_broken(node)):
            self._start([node])
            if is_failed and _is_broken(node):  # The operator would leave the pod that this change replaces.
                self._chores.label(node, {UPGRADE_STATE: "upgrade-required"})
        elif is_due:
            self._waiting.append(node)
            _lock(self._chores, node, "waiting")
        elif mark in IN_A_STAGE and not node.upgrade_state:
            self._stage.append(node)
        else:
            self._rest.append(node)

    def _start(self, nodes: Sequence[Node]) -> None:
        self._stage += nodes
        for node in nodes:
            self._chores.label(node, {SKIP_UPGRADE: None, ROLLOUT_MARK: "moving"})

    def advance(self, test: Test | None, *, is_clear: bool) -> None:
        """`is_clear` says that nothing else is wrong or under way."""
        if self._stage and not self._passes(test, is_clear=is_clear):
            return
        # A node that was locked again has passed with an earlier change, and so is no canary for this one.
        has_canary = any(
            not _is_locked(n) and (n in self._stage or _mark(n) == "passed") for n in self._stage + self._rest
        )
        for node in self._stage:
            self._chores.label(node, {ROLLOUT_MARK: "waiting" if _is_locked(node) else "passed"})
        reachable = (node for node in self._waiting if node.ready)
        coming = stages(self._case, self._settings, reachable, 0 if has_canary else self._settings.canary)
        if coming and is_clear:
            for node in coming[0].nodes:
                self._chores.patches.pop(node.name, None)
            self._start(coming[0].nodes)
        if coming:
            self._chores.waits.append(f"the rollout is about to start on {coming[0].title}")
            return
        if any(map(_is_locked, self._rest)) and applying.seconds_to_act(self._case) < _SURE_AFTER:
            self._chores.waits.append("making sure that the operator has no new driver to roll out")
            return
        release(self._case, self._stage + self._rest, self._chores)
        for pool in self._settings.hold:
            behind = sum(pool_name(self._case, node) == pool and _is_due(self._case, node) for node in self._held)
            self._chores.notes.append(
                f"pool {pool} is held" + (f", with {counted(behind, 'node')} on an older driver" if behind else "")
            )

    def _passes(self, test: Test | None, *, is_clear: bool) -> bool:
        title = f"rollout at {some(sorted(node.name for node in self._stage))}"
        title += f", {counted(len(self._waiting), 'node')} to follow" if self._waiting else ""
        if obstacle := self._unwell() or (not is_clear and "waiting for the other nodes") or self._untested(test):
            self._chores.waits.append(f"{title}; {obstacle}")
        return not obstacle and self._has_soaked(title)

    def _unwell(self) -> str | None:
        case = self._case
        busy = [n for n in self._stage if n.upgrade_state or _is_due(case, n) or not case.reports[n.name].works]
        self._chores.urgent = 0 < len(busy) <= _NEARLY_DONE
        if busy:
            first = min(busy, key=lambda node: (not case.reports[node.name].wait, not node.upgrading))
            return self._states[first.name].waiting_for
        unusable = (node.name for node in self._stage if self._states[node.name].state == "unusable")
        if sick := [name for name in unusable if name in case.sick]:
            self._chores.blockers.append(SICK_STAGE.hit(sick, *(case.sick[name][0].brief for name in sick)))
        return "a GPU is sick" if sick else None

    def _untested(self, test: Test | None) -> str | None:
        if test and (new := [node.name for node in self._stage if _mark(node) == "moving"]):
            self._chores.failed_tests += test(new)
        return "the test workload failed" if self._chores.failed_tests else None

    def _has_soaked(self, title: str) -> bool:
        """It counts from when the last of these pods became ready, so one that restarts begins it again."""
        pods = (pod for node in self._stage for pod in node.all_pods if pod.role.stage in roles.NODE_STAGES[2:-2])
        age = int(self._case.age(max(pod.ready_since for pod in pods)))
        if (left := seconds(self._settings.soak) - max(age, 0)) <= 0:
            return True
        for node in self._stage:
            self._chores.label(node, {ROLLOUT_MARK: "soaking"})
        self._chores.milestones.add((title, "soak", age))
        self._chores.waits.append(f"{title}; soaking for {left} s more")
        return False
