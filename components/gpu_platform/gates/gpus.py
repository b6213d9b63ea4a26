"""The GPU gate: enough nodes work, and a change has reached them all."""

import time
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

from gpu_platform.charts.gpu_operator.common import operator_namespace
from gpu_platform.cluster.client import Client
from gpu_platform.cluster.collect import collect
from gpu_platform.cluster.objects import at, namespace_of
from gpu_platform.cluster.snapshot import Snapshot
from gpu_platform.core.findings import CannotRunError
from gpu_platform.doctor import diagnosis
from gpu_platform.doctor.hits import Cause, Hit, warning
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.stages import STUCK_AFTER
from gpu_platform.doctor.rules import controllers, rollout
from gpu_platform.gates import gpu_nodes, gpu_verdict
from gpu_platform.gates.gpu_verdict import DOWN, ON_ITS_WAY, Facts, NodeState, waiting_for_scan
from gpu_platform.gates.waiting import Clock, Poll
from gpu_platform.plan.parts import GPU_RELEASES
from gpu_platform.plan.planner import Plan

_ESSENTIAL = ("Node", "ClusterPolicy", "DaemonSet", "Pod")
_PASS_AFTER = 2
"""Seconds that success must last after a change: the operator may not have noticed one that leaves no trace here."""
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


class GpuWatch:
    """One wait for working GPUs. `changed` says that this `up` changed a GPU release."""

    def __init__(self, plan: Plan, changed: bool, clock: Clock = time.monotonic) -> None:
        self._plan, self._changed, self._clock = plan, changed, clock
        self._since: dict[Hashable, float] = {}
        releases = (release for id, release in plan.releases.items() if id in GPU_RELEASES)
        self._namespaces = {operator_namespace(plan.settings), *(release.namespace for release in releases)}
        self._troubled = False
        self._first_nodes: set[str] | None = None
        self._have_worked: set[str] = set()
        self._milestones: set[Hashable] = set()
        """Their number is the progress. It only grows, although a rollout makes nodes go back before they go on."""

    def poll(self, client: Client) -> Poll:
        """Events and logs are only read once a look without them has found trouble."""
        thorough = self._troubled
        poll = self.judge(self._read(client, thorough))
        return self.poll(client) if poll.done and self._troubled and not thorough else poll

    def _read(self, client: Client, thorough: bool) -> Snapshot:
        needed = [*_ESSENTIAL, "ResourceSlice"] if self._plan.settings.allocation == "dra" else _ESSENTIAL
        helpful = ["ControllerRevision", "Event", "Deployment", "ConfigMap"] if thorough else ["ControllerRevision"]
        snapshot = collect(client, [*needed, *helpful], logs=thorough, namespaces=self._namespaces)
        if refused := [why for kind in needed if "forbidden" in (why := snapshot.unseen.get(kind, ""))]:
            fix = "Grant that, or turn off `readiness`."
            raise CannotRunError(f"The GPU gate cannot see the cluster: {refused[0]}. {fix}")
        # Pods are only read in our namespaces, so other workloads would seem to have none.
        ours = {
            kind: [item for item in snapshot.objects(kind) if namespace_of(item) in self._namespaces]
            for kind in ("DaemonSet", "Deployment")
            if snapshot.knows(kind)
        }
        return replace(snapshot, by_kind={**snapshot.by_kind, **ours})

    def judge(self, snapshot: Snapshot) -> Poll:
        settings = self._plan.settings
        case = Case(snapshot, self._plan, settings.allocation)
        if namespace := at(case.policy, "status", "namespace"):
            self._namespaces.add(namespace)
        hits = diagnosis.merge_symptoms(diagnosis.hits(case, diagnosis.GPUS))
        # Whoever waived a code doubts it, so it may be shown, but never ends the wait.
        hits = [replace(hit, permanent=False) if hit.cause.code in settings.waive else hit for hit in hits]
        errors = [hit for hit in hits if hit.severity == "error"]
        facts = self._facts(case, errors)
        waiting, hopeless = next(gpu_verdict.reasons_to_wait(facts), None), gpu_verdict.is_hopeless(facts)
        self._troubled = self._is_troubled(case, errors)

        unapplied = list(rollout.unapplied(case)) if self._changed else []
        given_up = self._has_lasted("unapplied", _APPLY_WITHIN, bool(unapplied))
        if unapplied and not given_up and UNAPPLIED.code not in settings.waive:
            waiting, hopeless = unapplied[0], False
        if waiting and waiting in map(waiting_for_scan, facts.unscanned):
            self._since.setdefault(waiting, self._clock())
        settling = _PASS_AFTER if self._changed and not _is_first_install(snapshot) else 0
        done = self._has_lasted("passing", settling, waiting is None and not hopeless)

        if unapplied:
            hits.append(UNAPPLIED.hit([], *unapplied))
        if 0 < len(facts.nodes) < facts.need:
            hits.append(TOO_FEW.hit([], need=facts.need, found=len(facts.nodes)))
        status = f"{len(facts.having('working'))} of {len(facts.nodes)} GPU nodes ready"
        if detail := gpu_verdict.first_broken(facts) if done or hopeless else waiting:
            status += f"; {detail}"
        # Once the gate passes, what is still broken only warns.
        found = diagnosis.findings(hit.error_if(not done) if hit.severity == "error" else hit for hit in hits)
        fatal = self._has_lasted("hopeless", _FAIL_AFTER, hopeless)
        return Poll(done, status, tuple(found), fatal, len(self._milestones))

    def _has_lasted(self, state: Hashable, seconds: float, holds: bool = True) -> bool:
        """Whether a state has held for so long, at each look."""
        now = self._clock()
        if not holds:
            self._since.pop(state, None)
        return holds and now - self._since.setdefault(state, now) >= seconds

    def _facts(self, case: Case, errors: list[Hit]) -> Facts:
        wanted = self._plan.settings.readiness.min_nodes
        need = max(len(case.reports), 1) if isinstance(wanted, str) else wanted
        nodes = self._classify(case, errors, need)
        down = [case.nodes[name] for name, node in nodes.items() if node.state in DOWN]
        early = {name: node for name, node in nodes.items() if not node.joined_late}
        rolling = [case.nodes[name] for name, node in early.items() if node.state in ON_ITS_WAY]
        scan_time = STUCK_AFTER if wanted == "all" else _SCAN
        timed_out = {state for state, since in self._since.items() if self._clock() - since >= scan_time}
        return Facts(
            list(nodes.values()),
            need,
            need_all=wanted == "all",
            changed=self._changed,
            policy=controllers.policy_reason(case) if case.policy or "operator" in self._plan.releases else None,
            unobserved=[workload.name for workload in case.all_workloads if not workload.observed],
            unscanned=[name for name in gpu_nodes.awaiting_scan(case) if waiting_for_scan(name) not in timed_out],
            outage=any(gpu_nodes.is_outage(case, hit) for hit in errors),
            blocked=any(gpu_nodes.is_blocked(case, workload, rolling, down) for workload in case.all_workloads),
        )

    def _classify(self, case: Case, errors: list[Hit], need: int) -> dict[str, NodeState]:
        """Each node as it looks now, with what earlier looks have shown of it."""
        if self._first_nodes is None:
            self._first_nodes = set(case.nodes)
        self._have_worked |= {name for name, report in case.reports.items() if report.works}
        errors_about = defaultdict(list)
        for hit in errors:
            for subject in hit.subjects:
                errors_about[subject].append(hit)
        nodes, pools = {}, gpu_nodes.failing_pools(case)
        for name, report in case.reports.items():
            node = gpu_nodes.classify(case, report, errors_about[name], has_worked=name in self._have_worked)
            node = replace(node, joined_late=name not in self._first_nodes, failing_pool=pools.get(name))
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


def _is_first_install(snapshot: Snapshot) -> bool:
    items = [*snapshot.objects("ClusterPolicy"), *snapshot.objects("DaemonSet")]
    return all(at(item, "metadata", "generation") == 1 for item in items)
