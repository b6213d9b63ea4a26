"""The fabric's gate: enough nodes of each pool offer its devices, with the NIC driver that the policy names."""

import time
from collections.abc import Set

from gpu_platform.cluster.client import Client
from gpu_platform.cluster.collect import collect
from gpu_platform.cluster.objects import at
from gpu_platform.cluster.snapshot import Snapshot
from gpu_platform.core.findings import CannotRunError
from gpu_platform.core.phrases import some
from gpu_platform.doctor import diagnosis
from gpu_platform.doctor.hits import Cause, Hits
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.fabric import Group, Member, fabric_groups
from gpu_platform.doctor.rules import accounting, fabric
from gpu_platform.doctor.wordings.operands import NO_FABRIC
from gpu_platform.gates.waiting import Clock, Poll
from gpu_platform.plan.planner import Plan

_NEEDED = ("Node", "Pod", "DaemonSet")
_FAIL_AFTER = 5
"""Seconds that a hopeless state must last, as the lists of one poll are not of one moment."""
_PATIENCE = 600
"""Seconds without progress for which nodes beyond the minimum are waited for."""

TOO_FEW = Cause(
    "too-few-fabric-nodes",
    "services",
    "{group} needs {need} nodes with the fabric, and has {found} GPU nodes.",
    "Add nodes, or lower its `minNodes`.",
    permanent=False,
)
OUTDATED = Cause(
    "nic-driver-outdated",
    "services",
    "the node still runs the NIC driver that it had before.",
    "Nodes are drained and upgraded one at a time. If that has stopped, look for a node whose label "
    "nvidia.com/ofed-driver-upgrade-state is upgrade-failed, and at its driver pod.",
    permanent=False,
)


class FabricWatch:
    def __init__(self, plan: Plan, timeout: int, clock: Clock = time.monotonic) -> None:
        self._plan, self._clock = plan, clock
        self._milestones: set[tuple[str, bool, bool]] = set()
        self._progressed, self._patience = clock(), min(_PATIENCE, timeout / 2)
        self._hopeless_since: float | None = None

    def poll(self, client: Client) -> Poll:
        """Events and logs are only read once a look without them has found trouble."""
        poll = self.judge(self._read(client, thorough=False))
        return self.judge(self._read(client, thorough=True)) if poll.findings else poll

    def _read(self, client: Client, *, thorough: bool) -> Snapshot:
        kinds = [*_NEEDED, "NicClusterPolicy", "ClusterPolicy", *(["Event"] if thorough else [])]
        snapshot = collect(client, kinds, logs=thorough, namespaces={self._plan.releases["fabric"].namespace})
        if refused := [snapshot.unseen[kind] for kind in _NEEDED if kind in snapshot.unseen]:
            raise CannotRunError(f"The fabric's gate cannot see the cluster: {refused[0]}. Grant that.")
        return snapshot

    def judge(self, snapshot: Snapshot) -> Poll:
        case = Case(snapshot, self._plan)
        groups = fabric_groups(case)
        members = {member.node.name: member for group in groups for member in group.members if member.node.ready}
        hits = list(fabric.missing_devices(case))
        starting = {hit.subjects[0]: hit.summary for hit in hits if hit.cause is fabric.STARTING}
        broken = {hit.subjects[0] for hit in hits} - starting.keys()
        outdated = {name for name, member in members.items() if name not in broken and _is_outdated(case, member)}
        working = {name for name, member in members.items() if member.devices} - outdated - broken - starting.keys()
        self._note_progress({(name, name in working, bool(member.plugin)) for name, member in members.items()})

        short = [group for group in groups if _count(group, working) < group.need]
        on_their_way = members.keys() - working - broken
        # A node that fails its upgrade holds up all that come after it.
        may_work = members.keys() - broken - (outdated if _has_failed_upgrade(members, broken) else set())
        is_hopeless = any(_count(group, may_work) < group.need <= len(group.members) for group in short)
        is_patient = self._clock() - self._progressed < self._patience
        done = not short and not (on_their_way and is_patient)

        status = f"{len(working)} of {len(members)} nodes have the fabric"
        waits = [*(f"{name}: {summary.rstrip('.')}" for name, summary in starting.items())]
        waits += [f"{name}: waiting for its new NIC driver" for name in sorted(outdated)]
        lacking = f"it is missing on {some(sorted(broken))}" if broken else ""
        status = "; ".join(filter(None, [status, lacking, *waits[:1]]))
        hits = [hit for hit in hits if hit.cause is not fabric.STARTING]
        hits += [*fabric.fewer_devices(case), *self._own_hits(case, short, outdated)]
        if done:
            hits += [NO_FABRIC.hit([name]).worded(summary) for name, summary in starting.items()]
        found = diagnosis.findings(hit.error_if(not done) for hit in hits)
        return Poll(done, status, tuple(found), self._has_lasted(is_hopeless), len(self._milestones))

    def _own_hits(self, case: Case, short: list[Group], outdated: set[str]) -> Hits:
        for group in (group for group in short if len(group.members) < group.need):
            yield TOO_FEW.hit([], group=group.title, need=group.need, found=len(group.members))
        if outdated:
            yield OUTDATED.hit(sorted(outdated))
        yield from (hit for hit in accounting.conditions(case) if hit.subjects[0].startswith("NicClusterPolicy"))

    def _note_progress(self, seen: set[tuple[str, bool, bool]]) -> None:
        if not seen <= self._milestones:
            self._milestones |= seen
            self._progressed = self._clock()

    def _has_lasted(self, is_hopeless: bool) -> bool:
        if not is_hopeless or self._hopeless_since is None:
            self._hopeless_since = self._clock() if is_hopeless else None
        return self._hopeless_since is not None and self._clock() - self._hopeless_since >= _FAIL_AFTER


def _count(group: Group, names: Set[str]) -> int:
    return sum(member.node.name in names for member in group.members)


def _has_failed_upgrade(members: dict[str, Member], broken: set[str]) -> bool:
    return any((pod := members[name].nic_driver) and not pod.ready for name in broken)


def _is_outdated(case: Case, member: Member) -> bool:
    """The policy has no observed generation, so its `ready` may be about an earlier spec."""
    wanted = at(case.named("NicClusterPolicy", "nic-cluster-policy").raw, "spec", "ofedDriver") or {}
    if not (member.nic_driver and wanted):
        return bool(member.devices and (member.nic_driver or wanted))
    runs = member.nic_driver.spec["containers"][0]["image"]
    is_current = f":{wanted.get('version')}-" in runs or runs.endswith(f"@{wanted.get('version')}")
    return bool(at(wanted, "upgradePolicy", "autoUpgrade")) and not is_current
