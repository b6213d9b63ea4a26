"""How the operator's upgrade policy will pace a roll of the driver, in sentences."""

import math
from collections.abc import Iterator, Sequence

from gpu_platform.commands.impact.affected import GpuPod
from gpu_platform.core.impact import Rollout, node_count
from gpu_platform.core.phrases import counted, some

_NAMED = 5


def describe(
    rollout: Rollout, nodes: Sequence[str], pods: Sequence[GpuPod], unavailable: Sequence[str], fleet: int
) -> Iterator[str]:
    """`fleet` counts the nodes with the operator's driver. It is 0 where no cluster was read."""
    if rollout.at_once:
        yield (
            "All nodes lose their driver at once, and the upgrade policy does not apply. "
            "A node cannot load the new driver while its GPUs are in use, so drain the GPU nodes first."
        )
        return
    if not rollout.automatic:
        when = "when its driver pod is deleted, or when it reboots"
        yield f"Driver upgrades are manual, so `up` itself evicts nothing. Each node changes {when}."
        return
    yield _speed(rollout, nodes, unavailable, fleet)
    if rollout.wait_for:
        limit = f"up to {rollout.wait_seconds} s" if rollout.wait_seconds else "with no time limit"
        yield f"Each node first waits, {limit}, for pods that match {rollout.wait_for} to finish."
    yield from _obstacles(rollout, pods)


def _obstacles(rollout: Rollout, pods: Sequence[GpuPod]) -> Iterator[str]:
    fallback = (
        "a drain of all their nodes' pods is tried instead" if rollout.drain else "their nodes end in upgrade-failed"
    )
    seen = [pod for pod in pods if rollout.sees_claims or pod.requests]
    for cause, held in {
        "Without podDeletion.force, pods that no controller owns are not deleted": [
            pod for pod in seen if not pod.controller and not rollout.force
        ],
        "Without podDeletion.deleteEmptyDir, pods with an emptyDir are not deleted": [
            pod for pod in seen if pod.has_empty_dir and not rollout.delete_empty_dir
        ],
        "The operator never deletes a DaemonSet's pods": [pod for pod in seen if pod.controller == "DaemonSet"],
    }.items():
        if held:
            yield f"{cause}, so {fallback}: {some(held, _NAMED)}"
    for budget in sorted({pod.budget for pod in seen} - {""}):
        cause = f"PodDisruptionBudget {budget} allows no eviction now, which holds up the upgrade until it fails"
        yield f"{cause}: {some((pod for pod in seen if pod.budget == budget), _NAMED)}"
    if not rollout.sees_claims and (unseen := [pod for pod in pods if not pod.requests]):
        cause = "Before v26.7 the operator does not evict pods that only hold DRA claims"
        cause += ", and the old one acts first in an upgrade" if rollout.changes_operator else ""
        yield f"{cause}. They lose their GPU, or the driver cannot unload until you stop them: {some(unseen, _NAMED)}"


def _speed(rollout: Rollout, nodes: Sequence[str], unavailable: Sequence[str], fleet: int) -> str:
    policy = f"maxParallelUpgrades {rollout.max_parallel}, maxUnavailable {rollout.max_unavailable}"
    parallel, allowed = node_count(rollout.max_parallel, fleet), node_count(rollout.max_unavailable, fleet)
    if not nodes or parallel is None or allowed is None:
        return f"The operator cordons and upgrades the nodes in turn, as its policy allows ({policy})."
    if len(unavailable) >= allowed and (waiting := [node for node in nodes if node not in unavailable]):
        cause = f"Cordoned and NotReady nodes ({some(unavailable)}) use up maxUnavailable {rollout.max_unavailable}"
        return f"{cause}, so the upgrade never starts on {some(waiting)}, and `up` fails."
    at_once = max(1, min(len(nodes), parallel, allowed - len(unavailable)))
    rounds = counted(math.ceil(len(nodes) / at_once), "round")
    return f"The operator cordons and upgrades {counted(at_once, 'node')} at a time, in {rounds} ({policy})."
