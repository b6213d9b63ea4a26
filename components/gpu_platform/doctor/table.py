"""The node-by-stage table. Nodes that fare alike share a row."""

from gpu_platform.cluster.objects import grouped
from gpu_platform.core.phrases import columns, some
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.roles import NODE_STAGES
from gpu_platform.doctor.model.stages import NodeReport

MOST_ROWS = 20
_WIDEST_NAME = 44
_MARKS = {"ok": "ok", "off": "-", "unknown": "?"}
_LEGEND = {"FAIL": "stuck here", "wait": "on its way", ".": "not reached", "-": "does not apply", "?": "not seen"}


def render(case: Case, broken: set[str]) -> str:
    """`broken` names the nodes that a finding is about. Their rows come first."""
    groups = grouped(sorted(case.reports), lambda name: _cells(case.reports[name], name in broken))
    if not groups:
        return ""
    ranked = sorted(groups.items(), key=lambda group: ("FAIL" not in group[0], "wait" not in group[0], -len(group[1])))
    rows = [("GPU NODES", *map(str.upper, NODE_STAGES), "OFFERS")]
    rows += [(_names(names), *cells) for cells, names in ranked[:MOST_ROWS]]
    lines = [columns(rows)]
    if rest := sum(len(names) for _, names in ranked[MOST_ROWS:]):
        lines.append(f"and {rest} more nodes, in {len(ranked) - MOST_ROWS} rows")
    used = {cell for row in rows for cell in row}
    legend = "; ".join(f"`{mark}` {meaning}" for mark, meaning in _LEGEND.items() if mark in used)
    working = sum(report.wait is None and report.node.offers_gpus for report in case.reports.values())
    lines.append(f"{working} of {len(case.reports)} GPU nodes offer GPUs and are not stuck. {legend}".strip())
    return "\n".join(lines)


def _cells(report: NodeReport, broken: bool) -> tuple[str, ...]:
    node = report.node
    marks = {stage: _MARKS[passed] for stage, passed in report.passed.items()}
    if report.stage:
        marks[report.stage] = "FAIL" if broken else "wait"
    counts = sorted((node.resources or node.shares).items())
    offers = [f"{count} {name.removeprefix('nvidia.com/')}" for name, count in counts]
    offers += [f"{len(node.devices)} by DRA"] if node.devices else []
    return (*(marks.get(stage, ".") for stage in NODE_STAGES), some(offers) or "nothing")


def _names(names: list[str]) -> str:
    text = ", ".join(names[:4])
    if len(names) > 4 or (len(text) > _WIDEST_NAME and len(names) > 1):
        return f"{names[0][:_WIDEST_NAME]} +{len(names) - 1}"
    return text[:_WIDEST_NAME]
