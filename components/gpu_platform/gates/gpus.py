"""The GPU gate: enough nodes work, and the last change has reached them all."""

import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace

from gpu_platform.charts.gpu_operator.common import operator_namespace
from gpu_platform.charts.gpu_operator.pools.labels import MIG_MARK
from gpu_platform.cluster.client import Client
from gpu_platform.cluster.collect import collect
from gpu_platform.cluster.gpus import gpus_of
from gpu_platform.cluster.objects import Object, at, labels_of, name_of, namespace_of
from gpu_platform.cluster.redact import redact
from gpu_platform.cluster.snapshot import Snapshot
from gpu_platform.cluster.transport import ApiError
from gpu_platform.core.findings import CannotRunError
from gpu_platform.doctor import diagnosis
from gpu_platform.doctor.hits import Cause, Hit, Hits, warning
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.history import History
from gpu_platform.doctor.model.nodes import UPGRADE_STATE
from gpu_platform.doctor.model.stages import STUCK_AFTER
from gpu_platform.doctor.rules import allocation, applying, blockers, controllers, membership, rollout
from gpu_platform.gates import gpu_nodes, gpu_verdict
from gpu_platform.gates.gpu_verdict import DOWN, ON_ITS_WAY, Facts, NodeState, waiting_for_scan
from gpu_platform.gates.nodes.chores import Chores
from gpu_platform.gates.nodes.steward import Steward
from gpu_platform.gates.waiting import Clock, Poll
from gpu_platform.plan.parts import GPU_RELEASES
from gpu_platform.plan.planner import Plan

_ESSENTIAL = ("Node", "ClusterPolicy", "DaemonSet", "Pod")
_TELLING = ("Event", "ConfigMap", "PodDisruptionBudget")
_BLOCKERS = (allocation.NO_CLASS, rollout.STALLED, membership.OVERLAP)
_NAMED = 5
_CONFLICT_FOR = 60
"""Seconds that both allocators may offer a node's GPUs. The kubelet takes a moment to drop a plugin that has gone."""
_FAIL_AFTER = 5
"""Seconds that a hopeless state must last, as the lists of one poll are not of one moment."""
_APPLY_WITHIN = 180
"""Seconds that the operator gets to copy ClusterPolicy into DaemonSets. Admission may keep them different for ever."""
_GIVE_UP_AFTER = 120
"""Seconds that a node may stay broken for an unknown reason before the gate stops waiting for that node."""
_SLOW = 10
"""Seconds without progress after which events and logs are worth reading."""
_SCAN = 60
"""Seconds that a running NFD worker gets to label its node."""

TOO_FEW = Cause(
    "too-few-gpu-nodes",
    "layout",
    "`readiness.minNodes` is {need}, and the cluster has {found} GPU nodes.",
    "Add GPU nodes, or lower `readiness.minNodes`.",
    permanent=False,
)
UNAPPLIED = warning(
    "policy-not-applied",
    "layout",
    "the operands' DaemonSets differ from ClusterPolicy.",
    "Read the operator's log. If an admission webhook changes these DaemonSets on purpose, waive this code.",
)
NO_LEADER = Cause(
    "operator-not-leading",
    "services",
    "no current operator pod has acted on ClusterPolicy, so the nodes may run an older configuration.",
    "Look at the operator's Deployment, its pod and its log. A new pod leads about 20 seconds after the old one goes.",
    permanent=False,
)
CORDONED = Cause(
    "node-cordoned",
    "services",
    "the node is cordoned, so no new pod can use its GPUs.",
    "Once its maintenance is over, run `kubectl uncordon NODE`.",
    permanent=False,
)


class GpuWatch:
    """One wait for working GPUs. What it remembers only says how long to be patient, and never what is green."""

    def __init__(
        self,
        plan: Plan,
        clock: Clock = time.monotonic,
        steward: Steward | None = None,
        drops_dra: Callable[[], bool] = lambda: False,
    ) -> None:
        """With no `steward` it only looks. `drops_dra` says that Pulumi deletes the DRA driver after the gate."""
        self._plan, self._clock, self._steward, self._drops_dra = plan, clock, steward, drops_dra
        self._since: dict[Hashable, float] = {}
        releases = (release for id, release in plan.releases.items() if id in GPU_RELEASES)
        self._namespaces = {operator_namespace(plan.settings), *(release.namespace for release in releases)}
        self._troubled = False
        self._milestones: set[Hashable] = set()
        """Their number is the progress. It only grows, although a rollout makes nodes go back before they go on."""

    def poll(self, client: Client) -> Poll:
        """Events and logs are only read once a look without them has found trouble."""
        thorough = self._troubled
        poll = self.judge(self._read(client, thorough))
        return self.poll(client) if poll.done and self._troubled and not thorough else poll

    def _read(self, client: Client, thorough: bool) -> Snapshot:
        needed = [*_ESSENTIAL, "ResourceSlice"] if "dra" in self._plan.settings.allocations else _ESSENTIAL
        helpful = ["ControllerRevision", "Deployment", "DeviceClass", "Lease", "NVIDIADriver", "ResourceSlice"]
        helpful += ["ConfigMap"] if self._plan.settings.pools else []
        kinds = dict.fromkeys([*needed, *helpful, *(_TELLING if thorough else ())])
        snapshot = collect(client, kinds, logs=thorough, namespaces=self._namespaces)
        if refused := [why for kind in needed if "forbidden" in (why := snapshot.unseen.get(kind, ""))]:
            fix = "Grant that, or turn off `readiness`."
            raise CannotRunError(f"The GPU gate cannot see the cluster: {refused[0]}. {fix}")
        # Pods are only read in our namespaces, so other workloads would seem to have none.
        ours = {
            kind: [item for item in snapshot.objects(kind) if namespace_of(item) in self._namespaces]
            for kind in ("DaemonSet", "Deployment")
            if snapshot.knows(kind)
        }
        if thorough and snapshot.knows("Pod"):
            ours["Pod"] = [*snapshot.objects("Pod"), *self._pods_in_the_way(client, snapshot)]
        return replace(snapshot, by_kind={**snapshot.by_kind, **ours})

    def _pods_in_the_way(self, client: Client, snapshot: Snapshot) -> list[Object]:
        """The GPU pods of a few nodes that an upgrade cannot empty."""
        states = (*blockers.EVICTING, "upgrade-failed")
        held = [name_of(node) for node in snapshot.objects("Node") if labels_of(node).get(UPGRADE_STATE) in states]
        with suppress(ApiError):  # The login may only read our namespaces.
            lists = [client.list("Pod", field_selector=f"spec.nodeName={name}", each=redact) for name in held[:_NAMED]]
            theirs = (pod for pods in lists for pod in pods if namespace_of(pod) not in self._namespaces)
            return [pod for pod in theirs if gpus_of(pod)]
        return []

    def judge(self, snapshot: Snapshot) -> Poll:
        settings = self._plan.settings
        case = Case(snapshot, self._plan, settings.allocation)
        if namespace := at(case.policy, "status", "namespace"):
            self._namespaces.add(namespace)
        hits = diagnosis.merge_symptoms(diagnosis.hits(case, diagnosis.GPUS))
        # Whoever waived a code doubts it, so it may be shown, but never ends the wait.
        hits = [replace(hit, permanent=False) if hit.cause.code in settings.waive else hit for hit in hits]
        hits = [hit for hit in hits if not (hit.cause is allocation.BOTH and self._drops_dra())]
        errors = [hit for hit in hits if hit.severity == "error"]
        facts, chores = self._tended(case, errors)
        waiting, hopeless = next(gpu_verdict.reasons_to_wait(facts), None), gpu_verdict.is_hopeless(facts)
        done = waiting is None and not hopeless
        self._troubled = self._is_troubled(case, errors)
        if waiting and waiting in map(waiting_for_scan, facts.unscanned):
            self._since.setdefault(waiting, self._clock())

        status = f"{len(facts.having('working'))} of {len(facts.nodes)} GPU nodes ready"
        others = gpu_verdict.not_working(facts)
        if done and len(others) > _NAMED:
            others = [*others[:_NAMED], f"and {len(others) - _NAMED} more"]
        status = "; ".join([status, *([*others, *chores.notes] if done else [str(waiting)])])
        hits += [*chores.blockers, *_own_hits(case, facts)]
        # Once the gate passes, what is still broken only warns.
        found = diagnosis.findings(hit.error_if(not done) if hit.severity == "error" else hit for hit in hits)
        fatal = self._has_lasted("hopeless", _FAIL_AFTER, hopeless)
        is_conflict = bool(facts.conflicts) and not facts.unapplied
        fatal |= self._has_lasted("conflict", _CONFLICT_FOR, is_conflict)
        fatal |= bool(chores.failed_tests)
        urgent = chores.urgent or bool(chores.patches) or bool(settings.rollout and facts.unapplied)
        return Poll(done, status, (*chores.failed_tests, *found), fatal, len(self._milestones), urgent)

    def _tended(self, case: Case, errors: list[Hit]) -> tuple[Facts, Chores]:
        """The facts, with what `up` has just done to the nodes and has yet to."""
        facts, states = self._facts(case, errors)
        if not self._steward:
            return facts, Chores()
        is_clear = not (facts.conflicts or gpu_verdict.is_hopeless(facts) or gpu_verdict.change_failed(facts))
        chores = self._steward.tend(case, states, is_applied=not facts.unapplied, is_clear=is_clear)
        self._milestones |= chores.milestones
        stuck = (f"{hit.subjects[0]}: {hit.summary.rstrip('.')}" for hit in chores.blockers)
        # A node that cannot be changed fails the run, but only once the others have been.
        blockers = [*facts.blockers, *(() if chores.patches else stuck)]
        return replace(facts, chores=chores.waits, blockers=blockers), chores

    def _has_lasted(self, state: Hashable, seconds: float, holds: bool = True) -> bool:
        """Whether a state has held for so long, at each look."""
        now = self._clock()
        if not holds:
            self._since.pop(state, None)
        return holds and now - self._since.setdefault(state, now) >= seconds

    def _facts(self, case: Case, errors: list[Hit]) -> tuple[Facts, dict[str, NodeState]]:
        wanted, history = self._plan.settings.readiness.min_nodes, History(case)
        need = max(len(case.reports), 1) if isinstance(wanted, str) else wanted
        nodes = self._classify(case, history, errors, need)
        down = [case.nodes[name] for name, node in nodes.items() if node.state in DOWN]
        early = {name: node for name, node in nodes.items() if not node.joined_late}
        rolling = [case.nodes[name] for name, node in early.items() if node.state in ON_ITS_WAY]
        unwaived = [hit for hit in errors if hit.cause.code not in self._plan.settings.waive]
        facts = Facts(
            list(nodes.values()),
            need,
            pool_needs=gpu_nodes.pool_needs(case),
            policy=controllers.policy_reason(case) if case.policy or "operator" in self._plan.releases else None,
            unapplied=self._unapplied(case),
            unscanned=self._unscanned(
                case, history, need_all="all" in (wanted, *(each.pool.min_nodes for each in case.pools))
            ),
            blockers=[hit.summary.rstrip(".") for hit in unwaived if hit.cause in _BLOCKERS],
            conflicts=[hit.summary.rstrip(".") for hit in unwaived if hit.cause is allocation.BOTH],
            outage=any(gpu_nodes.is_outage(case, hit) for hit in errors),
            blocked=any(gpu_nodes.is_blocked(case, workload, rolling, down) for workload in case.all_workloads),
        )
        return facts, nodes

    def _unapplied(self, case: Case) -> list[str]:
        found = [each] if (each := applying.awaited_leader(case)) else []
        if UNAPPLIED.code not in self._plan.settings.waive:
            found += applying.wrong_operands(case)
            if case.age(applying.could_act_since(case)) < _APPLY_WITHIN:
                found += applying.other_differences(case)
        unobserved = (workload.name for workload in case.all_workloads if not workload.observed)
        return [*found, *(f"waiting for Kubernetes to roll out {name}" for name in unobserved)]

    def _unscanned(self, case: Case, history: History, *, need_all: bool) -> list[str]:
        """Unless all are needed, only a recent change waits for them."""
        if not need_all and case.age(history.last_change) > STUCK_AFTER:
            return []
        seconds = STUCK_AFTER if need_all else _SCAN
        timed_out = {state for state, since in self._since.items() if self._clock() - since >= seconds}
        return [name for name in gpu_nodes.awaiting_scan(case) if waiting_for_scan(name) not in timed_out]

    def _classify(self, case: Case, history: History, errors: list[Hit], need: int) -> dict[str, NodeState]:
        errors_about = defaultdict(list)
        for hit in errors:
            for subject in hit.subjects:
                errors_about[subject].append(hit)
        nodes, in_failing_pools = {}, gpu_nodes.in_failing_pools(case)
        for name, report in case.reports.items():
            node = gpu_nodes.classify(case, history, report, errors_about[name])
            node = replace(node, failing_pool=name in in_failing_pools)
            milestone = (name, report.stage, report.node.upgrade_state, len(gpu_nodes.due(case, report.node)))
            if not node.joined_late or len(case.reports) <= need:
                self._milestones.add(milestone)  # Nodes that come and go must not keep the gate open for ever.
            if node.state in ON_ITS_WAY and self._has_lasted(milestone, _GIVE_UP_AFTER, node.state == "failing"):
                node = replace(node, state="given-up")
            nodes[name] = node
        return nodes

    def _is_troubled(self, case: Case, errors: list[Hit]) -> bool:
        stalled = self._has_lasted(len(self._milestones), _SLOW)
        failing = any(report.wait and report.wait.container and report.wait.container.failing for report in case.stuck)
        return failing or stalled or any(hit.subjects for hit in errors)


def _own_hits(case: Case, facts: Facts) -> Hits:
    """What only the gate asks of a cluster."""
    if waiting := applying.awaited_leader(case):
        yield NO_LEADER.hit([], waiting)
    elif differences := [*applying.wrong_operands(case), *applying.other_differences(case)]:
        yield UNAPPLIED.hit([], *differences)
    if 0 < len(facts.nodes) < facts.need:
        yield TOO_FEW.hit([], need=facts.need, found=len(facts.nodes))
    if cordoned := [
        node.name for node in case.gpu_nodes if node.cordoned and not (node.upgrade_state or MIG_MARK in node.labels)
    ]:
        yield CORDONED.hit(cordoned)
