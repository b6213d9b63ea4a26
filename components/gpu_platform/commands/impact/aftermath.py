"""What a change means for this cluster in particular: rollouts that it sets going, and pods that it strands."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from gpu_platform.charts.gpu_operator.impact import drivers, layouts
from gpu_platform.charts.gpu_operator.impact.rules import rollout_of
from gpu_platform.charts.gpu_operator.pools.labels import DRIVER_OWNER, MIG_LABEL, MIG_MARK, ROLLOUT_MARK
from gpu_platform.cluster.gpus import gpus_of, is_finished
from gpu_platform.cluster.objects import name_of, namespace_of
from gpu_platform.commands.impact.affected import GpuWork
from gpu_platform.commands.impact.preview import PreviewStep
from gpu_platform.commands.impact.verdicts import Change
from gpu_platform.core.impact import Edit, Scope, Side
from gpu_platform.core.phrases import some
from gpu_platform.core.values import dig, within
from gpu_platform.gates.nodes import mig_change

_PACING = ("values.driver.upgradePolicy", "spec.driver.upgradePolicy")
_NAMED = 5


def with_unfinished_rollout(changes: Sequence[Change], work: GpuWork, operator: tuple[Side, Side]) -> list[Change]:
    """A new upgrade policy starts no upgrade, but it can release the nodes that wait for one."""
    rollout = rollout_of(Edit((), *operator))
    reason = "A driver upgrade is unfinished, and this can set it going again on the nodes that it has not reached."

    def judged(change: Change) -> Change:
        if change.scope and change.scope.label == ROLLOUT_MARK:  # A hold ends.
            return replace(change, scope=replace(change.scope, names=work.behind), rollout=rollout)
        scope, policy = Scope(names=work.behind), rollout
        if own := re.match(rf"values\.{drivers.KIND}\W+([\w.-]+?)\W+upgradePolicy", change.path):
            scope = replace(scope, label=DRIVER_OWNER, among=(own[1],))
            policy = rollout_of(Edit((drivers.KIND, own[1]), *operator))
        paces = own or (any(within(change.path, path) for path in _PACING) and not drivers.has_drivers(operator[1]))
        releases = paces and work.behind and policy.automatic
        return replace(change, verdict="evicts", reason=reason, scope=scope, rollout=policy) if releases else change

    return list(map(judged, changes))


def left_to_up(work: GpuWork, changes: Sequence[Change], operator: tuple[Side, Side]) -> Iterator[Change]:
    """What `up` does to nodes although no resource changes."""
    case, reached = work.case, set(work.reach(changes)[0])
    if waiting := {name for name in work.behind - reached if ROLLOUT_MARK in work.nodes[name].labels}:
        reason = "A staged rollout has yet to reach these nodes, and `up` goes on with it."
        change = Change(
            "evicts", reason, "(nodes)", scope=Scope(names=frozenset(waiting)), rollout=rollout_of(Edit((), *operator))
        )
        yield from [change] if work.reach([change])[0] else ()
    draining = (node for node in case.gpu_nodes if (pool := case.pool_of(node)) and pool.pool.on_mig_change == "drain")
    due = {node.name for node in draining if MIG_MARK in node.labels or mig_change.is_due(case, node)}
    if due - reached:
        reason = "These nodes lack their pool's MIG layout, and `up` drains them for it."
        yield Change("evicts", reason, "(nodes)", scope=Scope(names=frozenset(due - reached)))


def stranded(work: GpuWork, reached: Sequence[str], after: Side, steps: Sequence[PreviewStep]) -> Iterator[str]:
    """Pods that ask for a MIG profile which some node offers now, and none will."""
    patches = (step.new for step in steps if step.kind == "NodePatch")
    relabelled = {dig(patch, "metadata.name"): dig(patch, ("metadata", "labels", MIG_LABEL)) for patch in patches}
    now: set[str] = set()
    later: set[str] = set()
    for node in work.nodes.values():
        offered = set(map(_profile, node.resources)) - {""}
        label = relabelled.get(node.name) or node.labels.get(MIG_LABEL)
        now |= offered
        later |= _profiles(after, label, offered) if node.name in reached else offered
    for profile in sorted(now - later):
        pods = (pod for pod in work.snapshot.objects("Pod") if not is_finished(pod))
        if asking := [f"{namespace_of(pod)}/{name_of(pod)}" for pod in pods if profile in map(_profile, gpus_of(pod))]:
            cause = f"No node will offer nvidia.com/mig-{profile}, so these pods can never be scheduled again"
            yield f"{cause}: {some(asking, _NAMED)}"


def _profile(resource: str) -> str:
    return resource.partition("/mig-")[2].removesuffix(".shared")


def _profiles(side: Side, label: str | None, offered: set[str]) -> set[str]:
    """Those that a node will offer by name. Where its layout cannot be read, it is taken to keep what it has."""
    layout: Any = layouts.partitions(side, label)
    if layout is None or side.get("mig.strategy") != "mixed" or side.get("devicePlugin.enabled") is False:
        return set()
    if isinstance(layout, str):
        return {match[1]} if (match := re.fullmatch(r"all-(\d+g\..*)", layout)) else offered
    names = {str(name) for entry in layout for name in dig(entry, "mig-devices") or ()}
    return {spelt for name in names for spelt in (name.replace("+", "."), re.sub("[-+].*", "", name))}
