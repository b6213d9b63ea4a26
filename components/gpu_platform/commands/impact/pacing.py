"""How the operator's upgrade policy will pace a roll of the driver, in sentences."""

import math
from collections.abc import Iterator, Sequence

from gpu_platform.commands.impact.affected import GpuPod
from gpu_platform.core.impact import Rollout
from gpu_platform.core.phrases import counted, some

_NAMED = 5


def describe(rollout: Rollout, nodes: int, pods: Sequence[GpuPod]) -> Iterator[str]:
    """`nodes` is 0 where no cluster was read."""
    if not rollout.automatic:
        when = "when its driver pod is deleted, or when it reboots"
        yield f"Driver upgrades are manual, so `up` itself evicts nothing. Each node changes {when}."
        return
    yield _speed(rollout, nodes)
    if rollout.wait_for:
        limit = f"up to {rollout.wait_seconds} s" if rollout.wait_seconds else "with no time limit"
        yield f"Each node first waits, {limit}, for pods that match {rollout.wait_for} to finish."
    fallback = "a drain is tried instead" if rollout.drain else "their nodes end in upgrade-failed"
    seen = [pod for pod in pods if rollout.sees_claims or pod.requests]
    if not rollout.force and (bare := [pod for pod in seen if not pod.has_controller]):
        cause = "Without podDeletion.force, pods that no controller owns are not deleted"
        yield f"{cause}, so {fallback}: {some(bare, _NAMED)}"
    if not rollout.delete_empty_dir and (scratch := [pod for pod in seen if pod.has_empty_dir]):
        cause = "Without podDeletion.deleteEmptyDir, pods with an emptyDir are not deleted"
        yield f"{cause}, so {fallback}: {some(scratch, _NAMED)}"
    if not rollout.sees_claims and (unseen := [pod for pod in pods if not pod.requests]):
        cause = "Before v26.7 the operator does not evict pods that only hold DRA claims"
        yield f"{cause}, and the driver cannot unload until you stop them: {some(unseen, _NAMED)}"


def _speed(rollout: Rollout, nodes: int) -> str:
    policy = f"maxParallelUpgrades {rollout.max_parallel}, maxUnavailable {rollout.max_unavailable}"
    parallel, unavailable = _scaled(rollout.max_parallel, nodes), _scaled(rollout.max_unavailable, nodes)
    if not nodes or parallel is None or unavailable is None:
        return f"The operator cordons and upgrades the nodes in turn, as its policy allows ({policy})."
    at_once = max(1, min(nodes, parallel, unavailable))
    rounds = counted(math.ceil(nodes / at_once), "round")
    return f"The operator cordons and upgrades {counted(at_once, 'node')} at a time, in {rounds} ({policy})."


def _scaled(limit: object, nodes: int) -> int | None:
    """The operator rounds a percentage up."""
    limit = limit or "100%"
    number = str(limit).removesuffix("%").removesuffix(".0")
    if not number.isdecimal():
        return None
    return math.ceil(int(number) * nodes / 100) if str(limit).endswith("%") else int(number)
