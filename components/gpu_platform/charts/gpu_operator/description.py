"""The release's description, for the settings that act through node labels and would leave no trace in a preview."""

from gpu_platform.charts.gpu_operator.pools import configs
from gpu_platform.charts.gpu_operator.settings import WithGpuOperator
from gpu_platform.core.phrases import assignments


def describe(settings: WithGpuOperator) -> str | None:
    pools = sorted(settings.pools.items())
    lists = {
        "hold": sorted(settings.rollout.hold) if settings.rollout else [],
        "allocation": [f"{name}={settings.allocation_of(pool)}" for name, pool in pools if pool.allocation],
        "drain": [name for name, pool in pools if pool.on_mig_change == "drain"],
        "select": [
            f"{name}({assignments(dict(sorted(pool.node_selector.items())), '&')})"
            for name, pool in pools
            if pool.node_selector
        ],
    }
    notes = [configs.assignment(settings), *(f"{title}: {' '.join(items)}" for title, items in lists.items() if items)]
    return "; ".join(filter(None, notes)) or None
