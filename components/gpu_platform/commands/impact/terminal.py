"""A report as plain text."""

from collections.abc import Iterator
from itertools import groupby

from gpu_platform.commands.impact.report import Report, clipped, contrast

_WIDTH = 600


def lines(report: Report) -> Iterator[str]:
    """The verdict comes last, where the eye is when a command ends."""
    for (verdict, resource), changes in groupby(report.changes, lambda change: (change.verdict, change.resource)):
        yield f"{verdict}: {clipped(resource, _WIDTH)}"
        for reason, alike in groupby(changes, lambda change: change.reason):
            for change in alike:
                if change.path:
                    yield f"  {clipped(change.key, _WIDTH)}: {' -> '.join(contrast(change))}"
            yield f"    {clipped(reason, _WIDTH)}"
        yield ""
    nodes, pods = report.reach()
    held = {node: [*its_pods] for node, its_pods in groupby(pods, lambda pod: pod.node)}
    for node in nodes:
        is_idle = node not in held and report.knows("Pod")
        yield f"Node {clipped(node, _WIDTH)}{' (no GPU pods)' if is_idle else ''}"
        yield from (f"  {clipped(f'{pod} ({pod.holds})', _WIDTH)}" for pod in held.get(node, ()))
    if nodes:
        yield ""
    for refusal in report.refusals:
        yield from [f"Refused by `up`: {refusal}", ""]
    if remarks := [clipped(remark, _WIDTH) for remark in (*report.pacing, *report.notes)]:
        yield from [*remarks, ""]
    yield f"Verdict: {report.verdict}. {report.summary}"
