"""The census as tables for a terminal."""

from collections.abc import Iterator, Sequence

from gpu_platform.cluster.objects import grouped
from gpu_platform.commands.status.census import Census, PoolRow
from gpu_platform.commands.status.idle import DAYS, IdlePod
from gpu_platform.core.phrases import columns, counted, some

_BAR = 20
_MOST_ROWS = 30


def render(census: Census) -> str:
    if not census.pools:
        return "\n\n".join(
            ["No GPU node was found. `gpu-platform doctor` says why.", *_teams(census), *_namespaces(census)]
        )
    rows = [
        (row.name or "-", row.resource, row.nodes, row.total, row.unusable, row.allocated, row.free, _bar(row))
        for row in census.pools
    ]
    heads = ("POOL", "RESOURCE", "NODES", "TOTAL", "UNUSABLE", "ALLOCATED", "FREE", "█ allocated ░ free x unusable")
    return "\n\n".join([columns([heads, *rows]), *_teams(census), *_namespaces(census), *_nodes(census)])


def _bar(row: PoolRow) -> str:
    """Whatever is there at all gets a mark."""
    counts = {"█": row.allocated, "░": row.free, "x": row.unusable}
    widths = {mark: max(round(_BAR * count / row.total), 1) for mark, count in counts.items() if count}
    if widths:
        widths[max(widths, key=widths.__getitem__)] += _BAR - sum(widths.values())
    return "".join(mark * width for mark, width in widths.items())


def _teams(census: Census) -> Iterator[str]:
    if rows := [tuple(vars(row).values()) for row in census.teams]:
        yield _table(("TEAM", "POOL", "RESOURCE", "QUOTA", "USED", "BORROWED", "JOBS WAITING"), rows)


def _namespaces(census: Census) -> Iterator[str]:
    ranked = sorted(census.namespaces, key=lambda row: -row.allocated - row.pending)
    rows = [(row.name, row.resource, row.allocated, row.pending) for row in ranked]
    yield (
        _table(("NAMESPACE", "RESOURCE", "ALLOCATED", "PENDING"), rows) if rows else "No pod holds or waits for a GPU."
    )


def _nodes(census: Census) -> Iterator[str]:
    alike = grouped(census.nodes, lambda row: (row.pool or "-", ", ".join(row.states), row.detail))
    if rows := [(some((row.name for row in nodes), 2), *cells) for cells, nodes in alike.items()]:
        yield _table(("NODES", "POOL", "STATE", ""), rows)


def render_idle(idle: Sequence[IdlePod], unmeasured: Sequence[str], minutes: int) -> str:
    rows = [(f"{pod.namespace}/{pod.name}", pod.node, pod.devices, _span(pod.seconds)) for pod in idle]
    nothing = f"No measured pod has left its GPUs idle for {counted(minutes, 'minute')}."
    table = _table(("IDLE POD", "NODE", "GPUS", "IDLE FOR"), rows) if rows else nothing
    return (
        f"{table}\nNot measured, as the exporter's series do not name them: {some(unmeasured)}" if unmeasured else table
    )


def _span(seconds: int) -> str:
    days, hours, minutes = seconds // 86400, seconds // 3600 % 24, seconds // 60 % 60
    if seconds > DAYS * 86400 - 600:
        return f"{DAYS}d or more"
    return f"{days}d {hours}h" if days else f"{hours}h {minutes}m" if hours else f"{minutes}m"


def _table(heads: Sequence[str], rows: Sequence[Sequence[str | int]]) -> str:
    rest = f"\nand {len(rows) - _MOST_ROWS} more rows, which --json lists" if len(rows) > _MOST_ROWS else ""
    return columns([heads, *rows[:_MOST_ROWS]]) + rest
