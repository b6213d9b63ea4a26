"""`verify --nccl`: from a cluster to findings."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from gpu_platform.cluster.client import Client
from gpu_platform.cluster.objects import grouped
from gpu_platform.core.findings import Finding
from gpu_platform.core.phrases import some
from gpu_platform.doctor.diagnosis import gravest_first
from gpu_platform.gates.nccl.ends import NO_DEVICES, OUTSIDE, AllReduce, End, all_reduces, end_of
from gpu_platform.gates.nccl.trials import Result, Trials
from gpu_platform.gates.nccl.verdict import fault_of, judge, slow_nodes, speed_of
from gpu_platform.gates.verify.run import PARALLEL, probe_for, read_supply
from gpu_platform.gates.verify.targets import BUSY
from gpu_platform.plan.planner import Plan

TIMEOUT = 900
"""Seconds for each test. The first on a node pulls an image of many gigabytes."""
_DOCTOR = "Run `gpu-platform doctor` with the same `--stack`, which looks for the cause."


def verify_nccl(
    client: Client,
    plan: Plan | None,
    *,
    nodes: Sequence[str] = (),
    namespace: str | None = None,
    image: str | None = None,
    parallel: int = PARALLEL,
    timeout: int = TIMEOUT,
    progress: Callable[[str], object] = lambda status: None,
) -> list[Finding]:
    """Test the free GPUs of `nodes`, or of every GPU node. Failures come first."""
    snapshot, supply = read_supply(client, nodes, progress)
    chosen = {name: end_of(supply, name, plan, is_named=bool(nodes)) for name in sorted(set(nodes)) or supply.gpu_nodes}
    probe = probe_for(snapshot, plan, namespace, image, timeout)
    trials = Trials(client, probe, plan.settings if plan else None, parallel, progress)
    results = trials.run(all_reduces(end for end in chosen.values() if isinstance(end, End)))
    results += trials.run(second_opinions(results))
    ran = [result for result in results if not result.was_taken]
    found = [*judge(ran), *_untested(chosen, results)]
    if not ran:
        fix = "It needs two free whole GPUs, on one node or on two like ones."
        found.append(Finding("verify-no-gpus", "error", "No all-reduce was run.", fix, tuple(chosen)))
    return gravest_first(found)


def second_opinions(results: Sequence[Result]) -> Iterator[AllReduce]:
    """A good node between two bad ones looks bad too, so each suspect is paired with the best node of its like."""
    pairs = [result for result in results if len(result.test.ends) > 1 and not result.was_taken]
    for alike in grouped(pairs, lambda result: result.test.likeness).values():
        slow = {name for name, _, _ in slow_nodes(alike)}
        good = [result for result in alike if not fault_of(result) and slow.isdisjoint(result.test.names)]
        cleared = {name for result in alike if not fault_of(result) for name in result.test.names} - slow
        tried = {frozenset(result.test.names) for result in alike}
        suspects = {end.name: end for result in alike for end in result.test.ends if end.name not in cleared}
        for suspect in suspects.values() if good else ():
            partners = max(good, key=speed_of).test.ends
            if all(frozenset((partner.name, suspect.name)) not in tried for partner in partners):
                yield AllReduce((partners[0], suspect))


def _untested(chosen: Mapping[str, End | str], results: Sequence[Result]) -> Iterator[Finding]:
    paired = {name for each in results if len(each.test.ends) > 1 and not each.was_taken for name in each.test.names}
    taken = {name for each in results if each.was_taken for name in each.test.names}
    reasons = {}
    for name, end in chosen.items():
        if isinstance(end, str) or name in taken:
            reasons[name] = ("Skipped", end if isinstance(end, str) else BUSY)
        elif name not in paired:
            reasons[name] = ("Not tested across nodes:", end.alone or "no other node is like it")
    for (lead, why), names in grouped(reasons, reasons.__getitem__).items():
        summary = f"{lead} {some(names, 6)}, as {why}."
        if why == OUTSIDE:
            yield Finding("verify-skipped", "info", summary, "None needed.", tuple(names))
        elif why == NO_DEVICES:
            yield Finding("nccl-failed", "error", summary, _DOCTOR, tuple(names))
        else:
            yield Finding(
                "verify-skipped", "warning", summary, "Test it with `--node` once that changes.", tuple(names)
            )
