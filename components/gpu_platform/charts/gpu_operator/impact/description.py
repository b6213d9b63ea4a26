"""What a change of the release's description stands for."""

from gpu_platform.charts.gpu_operator.pools.labels import HOLD_PREFIX, ROLLOUT_MARK
from gpu_platform.core.impact import Edit, Scope, evicts, restarts, unknown
from gpu_platform.core.phrases import some


def listed(description: object, title: str) -> set[str]:
    notes = (note.partition(": ") for note in str(description).split("; "))
    return {item for name, _, items in notes if name == title for item in items.split()}


def _gone(edit: Edit, title: str) -> list[str]:
    return sorted(listed(edit.old, title) - listed(edit.new, title))


def _differs(edit: Edit, title: str) -> bool:
    return listed(edit.old, title) != listed(edit.new, title)


def _drains(edit: Edit) -> list[str]:
    """The pools that may find nodes to drain where they found none before."""
    reselected = {item.partition("(")[0] for item in listed(edit.new, "select") - listed(edit.old, "select")}
    return sorted(
        name for name in listed(edit.new, "drain") if name in reselected or name not in listed(edit.old, "drain")
    )


RULES = (
    evicts(
        "description",
        lambda edit: f"The hold on {some(_gone(edit, 'hold'))} ends, so nodes that are behind get their pool's driver.",
        lambda edit: _gone(edit, "hold"),
        lambda edit: Scope(label=ROLLOUT_MARK, among=tuple(HOLD_PREFIX + name for name in _gone(edit, "hold"))),
    ),
    unknown(
        "description",
        lambda edit: (
            f"Nodes of {some(_drains(edit))} that lack the pool's MIG layout are drained. `--cluster` names them."
        ),
        _drains,
    ),
    restarts(
        "description",
        "Idle nodes get the labels, layout and allocator of their pool. A busy one keeps its own, and `up` fails.",
        lambda edit: _differs(edit, "allocation") or _differs(edit, "select"),
    ),
)
