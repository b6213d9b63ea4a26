"""The GPU gate: enough nodes work, and a change has reached them all."""

import time
from collections.abc import Callable
from dataclasses import replace

from gpu_platform.charts.gpu_operator.common import operator_namespace
from gpu_platform.cluster.client import Client
from gpu_platform.cluster.collect import collect
from gpu_platform.cluster.snapshot import Snapshot
from gpu_platform.core.findings import CannotRunError
from gpu_platform.doctor import diagnosis
from gpu_platform.doctor.hits import Cause, Hit
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.fleet import Fleet
from gpu_platform.doctor.model.objects import at, namespace_of
from gpu_platform.doctor.rules import rollout
from gpu_platform.gates.gpu_tally import Memory, Tally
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

TOO_FEW = Cause(
    "too-few-gpu-nodes",
    "layout",
    "`readiness.minNodes` is {need}, and the cluster has {found} GPU nodes.",
    "Add GPU nodes, or lower `readiness.minNodes`.",
    permanent=False,
)
UNAPPLIED = Cause(
    "policy-not-applied",
    "layout",
    "the operands' DaemonSets differ from ClusterPolicy.",
    "Read the operator's log. If an admission webhook changes these DaemonSets on purpose, waive this code.",
    severity="warning",
    permanent=False,
)


class GpuWatch:
    """One wait for working GPUs. `changed` says that this `up` changed a GPU release."""

    def __init__(self, plan: Plan, changed: bool, clock: Callable[[], float] = time.monotonic) -> None:
        self._plan, self._changed, self._memory = plan, changed, Memory(clock)
        releases = (release for id, release in plan.releases.items() if id in GPU_RELEASES)
        self._namespaces = {operator_namespace(plan.settings), *(release.namespace for release in releases)}
        self._troubled = False

    def poll(self, client: Client) -> Poll:
        """Events and logs are only read once a look without them has found trouble."""
        thorough = self._troubled
        poll = self.judge(self._read(client, thorough))
        if self._troubled and not thorough and poll.done:
            return self.judge(self._read(client, True))
        return poll

    def _read(self, client: Client, thorough: bool) -> Snapshot:
        needed = [*_ESSENTIAL, *["ResourceSlice"] * (self._plan.settings.allocation == "dra")]
        kinds = [*needed, "ControllerRevision", *["Event", "Deployment", "ConfigMap"] * thorough]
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
        settings, lasted = self._plan.settings, self._memory.lasted
        case = Case.of(Fleet(snapshot, self._plan, settings.allocation))
        if namespace := at(case.fleet.policy, "status", "namespace"):
            self._namespaces.add(namespace)
        hits = diagnosis.merge_symptoms(diagnosis.hits(case, diagnosis.GPUS))
        # Whoever waived a code doubts it, so it may be shown, but never ends the wait.
        hits = [replace(hit, permanent=False) if hit.cause.code in settings.waive else hit for hit in hits]
        tally = Tally(case, hits, self._changed, self._memory)
        self._troubled = tally.troubled

        unapplied = list(rollout.unapplied(case.fleet)) if self._changed else []
        stale = 0 <= lasted("unapplied", bool(unapplied)) < _APPLY_WITHIN and UNAPPLIED.code not in settings.waive
        waiting = unapplied[0] if stale else tally.waiting
        hopeless = not stale and tally.hopeless
        fatal = lasted("hopeless", hopeless) >= _FAIL_AFTER
        quiet = _PASS_AFTER if self._changed and not _is_first_install(snapshot) else 0
        done = lasted("passing", waiting is None and not hopeless) >= quiet

        hits += [UNAPPLIED.hit([], *unapplied)] if unapplied else []
        if 0 < len(case.reports) < tally.need:
            hits.append(TOO_FEW.hit([], need=tally.need, found=len(case.reports)))
        status = f"{len(tally.working)} of {len(case.reports)} GPU nodes ready"
        detail = tally.first_broken if done or hopeless else waiting
        found = diagnosis.findings(_shown(hits, done))
        return Poll(done, f"{status}; {detail}" if detail else status, tuple(found), fatal, self._memory.progress)


def _is_first_install(snapshot: Snapshot) -> bool:
    items = [*snapshot.objects("ClusterPolicy"), *snapshot.objects("DaemonSet")]
    return all(at(item, "metadata", "generation") == 1 for item in items)


def _shown(hits: list[Hit], done: bool) -> list[Hit]:
    """Once the gate passes, what is still broken only warns."""
    return [hit.error_if(False) if done and hit.severity == "error" else hit for hit in hits]
