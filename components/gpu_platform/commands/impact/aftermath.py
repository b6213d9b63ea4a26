"""What a change means for this cluster in particular: rollouts that it sets going, and pods that it strands."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from gpu_platform.charts.gpu_operator.impact import layouts
from gpu_platform.charts.gpu_operator.impact.rules import rollout_of
from gpu_platform.charts.gpu_operator.pools.offer import MIG_LABEL
from gpu_platform.cluster.gpus import gpus_of, is_finished
from gpu_platform.cluster.objects import name_of, namespace_of
from gpu_platform.commands.impact.affected import GpuWork
from gpu_platform.commands.impact.preview import PreviewStep
from gpu_platform.commands.impact.verdicts import Change
from gpu_platform.core.impact import Edit, Scope, Side
from gpu_platform.core.phrases import some
from gpu_platform.core.values import dig, within

_PACING = ("values.driver.upgradePolicy", "spec.driver.upgradePolicy")
_NAMED = 5


def with_unfinished_rollout(changes: Sequence[Change], work: GpuWork, operator: tuple[Side, Side]) -> list[Change]:
    """A new upgrade policy starts no upgrade, but it can release the nodes that wait for one."""
    rollout = rollout_of(Edit((), *operator))
    if not (work.behind and rollout.automatic):
        return list(changes)
    reason = "A driver upgrade is unfinished, and this can set it going again on the nodes that it has not reached."
    releasing = {"verdict": "evicts", "reason": reason, "scope": Scope(names=work.behind), "rollout": rollout}
    return [
        replace(change, **releasing) if any(within(change.path, path) for path in _PACING) else change  # type: ignore[arg-type]
        for change in changes
    ]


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
