"""The GPU gate: enough nodes work, and a change has reached them all."""

import time
from collections import defaultdict
from collections.abc import Callable, Hashable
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
from gpu_platform.gates import gpu_nodes
from gpu_platform.gates.gpu_verdict import DOWN, ON_ITS_WAY, Facts, NodeState, decide, waiting_for_scan
from gpu_platform.gates.poll import Poll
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


class _Timers:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._started: dict[Hashable, float] = {}

    def run(self, name: Hashable, running: bool = True) -> None:
        """Start a timer or let it run on, or else reset it."""
        if running:
            self._started.setdefault(name, self._clock())
        else:
            self._started.pop(name, None)

    def reached(self, name: Hashable, seconds: float) -> bool:
        return name in self._started and self._clock() - self._started[name] >= seconds


class GpuWatch:
    """One wait for working GPUs. `changed` says that this `up` changed a GPU release."""

    def __init__(self, plan: Plan, changed: bool, clock: Callable[[], float] = time.monotonic) -> None:
        self._plan, self._changed, self._timers = plan, changed, _Timers(clock)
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
        if self._troubled and not thorough and poll.done:
            return self.judge(self._read(client, True))
        return poll

    def _read(self, client: Client, thorough: bool) -> Snapshot:
        needed = [*_ESSENTIAL, "ResourceSlice"] if self._plan.settings.allocation == "dra" else _ESSENTIAL
        kinds = [*needed, "ControllerRevision"]
        if thorough:
            kinds += ["Event", "Deployment", "ConfigMap"]
        snapshot = collect(client, kinds, logs=thorough, namespaces=self._namespaces)
        if refused := [why for kind in needed if "forbidden" in (why := snapshot.unseen.get(kind, ""))]:
            raise CannotRunError(
                f"The GPU gate cannot see the cluster: {refused[0]}. Grant that, or turn off `readiness`."
            )
        # Pods are only read in our namespaces, so other workloads would seem to have none.
        ours = {
            kind: [item for item in snapshot.objects(kind) if namespace_of(item) in self._namespaces]
            for kind in ("DaemonSet", "Deployment")
            if snapshot.knows(kind)
        }
        return replace(snapshot, by_kind={**snapshot.by_kind, **ours})

    def judge(self, snapshot: Snapshot) -> Poll:
        settings, timers = self._plan.settings, self._timers
        case = Case(snapshot, self._plan, settings.allocation)
        if namespace := at(case.policy, "status", "namespace"):
            self._namespaces.add(namespace)
        hits = diagnosis.merge_symptoms(diagnosis.hits(case, diagnosis.GPUS))
        # Whoever waived a code doubts it, so it may be shown, but never ends the wait.
        hits = [replace(hit, permanent=False) if hit.cause.code in settings.waive else hit for hit in hits]
        errors = [hit for hit in hits if hit.severity == "error"]
        facts = self._facts(case, errors)
        verdict = decide(facts)
        self._troubled = self._is_troubled(case, errors)

        unapplied = list(rollout.unapplied(case)) if self._changed else []
        timers.run("unapplied", bool(unapplied))
        if unapplied and not timers.reached("unapplied", _APPLY_WITHIN) and UNAPPLIED.code not in settings.waive:
            verdict = replace(verdict, waiting=unapplied[0], hopeless=False)
        if verdict.waiting in [waiting_for_scan(name) for name in facts.unscanned]:
            timers.run(verdict.waiting)
        timers.run("hopeless", verdict.hopeless)
        timers.run("passing", verdict.waiting is None and not verdict.hopeless)
        done = timers.reached("passing", _PASS_AFTER if self._changed and not _is_first_install(snapshot) else 0)

        if unapplied:
            hits.append(UNAPPLIED.hit([], *unapplied))
        if 0 < len(facts.nodes) < facts.need:
            hits.append(TOO_FEW.hit([], need=facts.need, found=len(facts.nodes)))
        status = f"{len(facts.having('working'))} of {len(facts.nodes)} GPU nodes ready"
        if detail := verdict.first_broken if done or verdict.hopeless else verdict.waiting:
            status += f"; {detail}"
        found = tuple(diagnosis.findings(_shown(hits, done)))
        return Poll(done, status, found, timers.reached("hopeless", _FAIL_AFTER), len(self._milestones))

    def _facts(self, case: Case, errors: list[Hit]) -> Facts:
        wanted = self._plan.settings.readiness.min_nodes
        need = max(len(case.reports), 1) if isinstance(wanted, str) else wanted
        nodes = self._classify(case, errors, need)
        down = [case.nodes[name] for name, node in nodes.items() if node.state in DOWN]
        rolling = [
            case.nodes[name] for name, node in nodes.items() if node.state in ON_ITS_WAY and not node.joined_late
        ]
        scan_time = STUCK_AFTER if wanted == "all" else _SCAN
        unscanned = gpu_nodes.awaiting_scan(case)
        return Facts(
            list(nodes.values()),
            need,
            need_all=wanted == "all",
            changed=self._changed,
            policy=controllers.policy_reason(case) if case.policy or "operator" in self._plan.releases else None,
            unobserved=[workload.name for workload in case.all_workloads if not workload.observed],
            unscanned=[name for name in unscanned if not self._timers.reached(waiting_for_scan(name), scan_time)],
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
            if node.state in ON_ITS_WAY:
                self._timers.run(milestone, node.state == "failing")
                node = replace(node, state="given-up") if self._timers.reached(milestone, _GIVE_UP_AFTER) else node
            nodes[name] = node
        return nodes

    def _is_troubled(self, case: Case, errors: list[Hit]) -> bool:
        progress = len(self._milestones)
        self._timers.run(progress)
        failing = any(report.wait and report.wait.container and report.wait.container.failing for report in case.stuck)
        return failing or self._timers.reached(progress, _SLOW) or any(hit.subjects for hit in errors)


def _is_first_install(snapshot: Snapshot) -> bool:
    items = [*snapshot.objects("ClusterPolicy"), *snapshot.objects("DaemonSet")]
    return all(at(item, "metadata", "generation") == 1 for item in items)


def _shown(hits: list[Hit], done: bool) -> list[Hit]:
    """Once the gate passes, what is still broken only warns."""
    return [hit.error_if(False) if done and hit.severity == "error" else hit for hit in hits]
