"""From the results of all-reduces to findings. A pair's fault is laid on a node that did well with no partner."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import median_high

from gpu_platform.cluster.objects import grouped
from gpu_platform.cluster.redact_text import redact_text
from gpu_platform.core.findings import Finding
from gpu_platform.core.phrases import counted, some
from gpu_platform.gates.nccl.published import published_for
from gpu_platform.gates.nccl.trials import Result

SLOW = 0.7
"""A node is named if its best result is below this share of what its like reach."""
_NAMED = 6
_RDMA_FIX = "Run `ibv_devinfo` on the node, and check that its ports are active. The image needs libibverbs."
_EFA_FIX = (
    "Run `fi_info -p efa` on the node. The image needs aws-ofi-nccl, and the security group must allow all traffic "
    "to itself."
)
_HARDWARE_FIX = "Take the node out of service. Look for XIDs in `dmesg`, and check its GPUs, NVLinks, NICs and cables."


def fault_of(result: Result) -> tuple[str, str] | None:
    """The code of what went wrong, and a few words on it."""
    outputs, is_pair = result.outputs.values(), len(result.test.ends) > 1
    if any(output.wrong for output in outputs):
        return "nccl-wrong-results", "the all-reduce gave wrong results"
    if is_pair and any(output.is_tcp for output in outputs):
        return "nccl-tcp-fallback", "NCCL uses TCP"
    if result.trouble:
        return "nccl-failed", result.trouble
    if len(outputs) < len(result.test.ends) or any(None in (each.wrong, each.bus_bandwidth) for each in outputs):
        return "nccl-failed", "the test printed no result"
    if is_pair and not all(output.networks for output in outputs):
        return "nccl-failed", "NCCL did not say which network it used"
    return None


def speed_of(result: Result) -> float:
    return min(output.bus_bandwidth or 0 for output in result.outputs.values())


def slow_nodes(results: Iterable[Result]) -> Iterator[tuple[str, Result, Result]]:
    """Each with its best result, and a usual one of its like."""
    for alike in grouped((each for each in results if not fault_of(each)), lambda each: each.test.likeness).values():
        best = {name: result for result in sorted(alike, key=speed_of) for name in result.test.names}
        speed = median_high(map(speed_of, best.values()))
        usual = next(result for result in alike if speed_of(result) == speed)
        yield from ((name, result, usual) for name, result in sorted(best.items()) if speed_of(result) < SLOW * speed)


def judge(results: Sequence[Result]) -> list[Finding]:
    passed = [result for result in results if not fault_of(result)]
    paired_well = {name for result in passed if len(result.test.ends) > 1 for name in result.test.names}
    failed = grouped((result for result in results if fault_of(result)), _kind_of_failure)
    found = [_failure(alike, paired_well) for alike in failed.values()]
    found += [_slow(*each) for each in slow_nodes(results)]
    return found + [_passed(alike) for alike in grouped(passed, lambda result: result.test.likeness).values()]


def _kind_of_failure(result: Result) -> object:
    return fault_of(result), len(result.test.ends), bool(result.test.devices)


def _failure(alike: list[Result], paired_well: set[str]) -> Finding:
    test = alike[0].test
    code, why = fault_of(alike[0]) or ("", "")
    names = tuple(sorted({name for result in alike for name in _culprits(result, code, paired_well)}))
    where = f"{'Across nodes, on' if len(test.ends) > 1 else 'Within'} {some(names, _NAMED)}"
    evidence = tuple(dict.fromkeys(redact_text(line) for result in alike for line in _evidence(result, names)))[:6]
    if code == "nccl-tcp-fallback" and not test.devices:
        summary, fix = f"{where}: {why}, as there is no fabric.", "To train across nodes at speed, add `fabric`."
        return Finding(code, "warning", summary, fix, names, evidence)
    if code == "nccl-tcp-fallback":
        fix = _EFA_FIX if test.ends[0].fabric.endswith("/efa") else _RDMA_FIX
        return Finding(code, "error", f"{where}: {why} in place of {test.ends[0].fabric}.", fix, names, evidence)
    fix = _HARDWARE_FIX if code == "nccl-wrong-results" else "Act on the lines above, and run `gpu-platform doctor`."
    if "image" in why:
        fix = "Let the nodes pull the image, or give a copy of it with --image or `fabric.testImage`."
    return Finding(code, "error", f"{where}: {why}.", fix, names, evidence)


def _culprits(result: Result, code: str, paired_well: set[str]) -> Sequence[str]:
    names = result.test.names
    if code == "nccl-tcp-fallback":
        names = tuple(name for name, output in result.outputs.items() if output.is_tcp)
    return [name for name in names if name not in paired_well or len(result.test.ends) == 1] or names


def _evidence(result: Result, names: Sequence[str]) -> Iterator[str]:
    for name, output in result.outputs.items():
        if name in names:
            yield from [f"{name}: {counted(output.wrong, 'wrong value')}"] if output.wrong else ()
            yield from (f"{name}: Using network {each}" for each in output.networks if len(result.test.ends) > 1)
            yield from (f"{name}: {line}" for line in output.complaints)
    if result.evidence:
        yield result.evidence


def _slow(name: str, own: Result, usual: Result) -> Finding:
    where = "with any partner" if len(own.test.ends) > 1 else "within itself"
    summary = f"{name} is slow {where}: {speed_of(own):.0f} GB/s at best, where its like reach {speed_of(usual):.0f}."
    return Finding(
        "nccl-slow-node", "warning", f"{summary} A job runs at its slowest node's pace.", _HARDWARE_FIX, (name,)
    )


def _passed(alike: list[Result]) -> Finding:
    test, speeds = alike[0].test, sorted(map(speed_of, alike))
    names = tuple(sorted({name for result in alike for name in result.test.names}))
    networks = some(name for result in alike for output in result.outputs.values() for name in output.networks)
    where = (
        f"across pairs of {some(names, _NAMED)}, over {networks}"
        if len(test.ends) > 1
        else f"within {some(names, _NAMED)}"
    )
    span = " to ".join(dict.fromkeys(f"{speed:.0f}" for speed in (speeds[0], speeds[-1])))
    figure = published_for(test)
    beside = f" Published for such hardware: {figure.bus_bandwidth} ({figure.source})." if figure else ""
    summary = f"All-reduce passed {where}, with {counted(test.gpus, 'GPU')} each: bus bandwidth {span} GB/s.{beside}"
    slowest = sorted(alike, key=speed_of)[:_NAMED]
    evidence = tuple(f"{' + '.join(result.test.names)}: {speed_of(result):.1f} GB/s" for result in slowest)
    return Finding("nccl-passed", "info", summary, "None needed.", names, evidence if len(alike) > 1 else ())
