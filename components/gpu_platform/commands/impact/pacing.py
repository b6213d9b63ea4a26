"""How the operator's upgrade policy will pace a roll of the driver, in sentences."""

import math
from collections.abc import Iterator, Sequence

from gpu_platform.commands.impact.affected import GpuPod
from gpu_platform.core.impact import Rollout
from gpu_platform.core.phrases import counted, some

_NAMED = 5


def describe(rollout: Rollout, nodes: int | None, pods: Sequence[GpuPod]) -> Iterator[str]:
    """`nodes` is None where no cluster was read."""
    if not rollout.automatic:
        yield (
            "Driver upgrades are manual, so `up` itself evicts nothing. Each node changes when its driver pod is "
            "deleted, or when it reboots."
        )
        return
    yield _speed(rollout, nodes)
    if rollout.wait_for:
        limit = f"up to {rollout.wait_seconds} s" if rollout.wait_seconds else "with no time limit"
        yield f"Each node first waits, {limit}, for pods that match {rollout.wait_for} to finish."
    fallback = "a drain is tried instead" if rollout.drain else "their nodes end in upgrade-failed"
    if not rollout.force and (bare := [pod for pod in pods if not pod.has_controller and _is_seen(pod, rollout)]):
        cause = "Without podDeletion.force, pods that no controller owns are not deleted"
        yield f"{cause}, so {fallback}: {some(bare, _NAMED)}"
    scratch = [pod for pod in pods if pod.has_empty_dir and _is_seen(pod, rollout)]
    if scratch and not rollout.delete_empty_dir:
        cause = "Without podDeletion.deleteEmptyDir, pods with an emptyDir are not deleted"
        yield f"{cause}, so {fallback}: {some(scratch, _NAMED)}"
    if unseen := [pod for pod in pods if not _is_seen(pod, rollout)]:
        cause = "Before v26.7 the operator does not evict pods that only hold DRA claims"
        yield f"{cause}, and the driver cannot unload until you stop them: {some(unseen, _NAMED)}"


def _is_seen(pod: GpuPod, rollout: Rollout) -> bool:
    return rollout.sees_claims or bool(pod.requests)


def _speed(rollout: Rollout, nodes: int | None) -> str:
    policy = f"maxParallelUpgrades {rollout.max_parallel}, maxUnavailable {rollout.max_unavailable}"
    limits = [
        _scaled(limit, nodes or 0) for limit in (rollout.max_parallel or "100%", rollout.max_unavailable or "100%")
    ]
    if not nodes or None in limits:
        return f"The operator cordons and upgrades the nodes in turn, as its policy allows ({policy})."
    at_once = max(1, min(nodes, *(limit for limit in limits if limit is not None)))
    rounds = counted(math.ceil(nodes / at_once), "round")
    return f"The operator cordons and upgrades {counted(at_once, 'node')} at a time, in {rounds} ({policy})."


def _scaled(limit: object, nodes: int) -> int | None:
    """The operator rounds a percentage up."""
    number = str(limit).removesuffix("%").removesuffix(".0")
    if not number.isdecimal():
        return None
    return math.ceil(int(number) * nodes / 100) if str(limit).endswith("%") else int(number)
