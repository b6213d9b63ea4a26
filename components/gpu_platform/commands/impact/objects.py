"""What an edit of one of our other resources disturbs, by the last part of its type."""

from collections.abc import Sequence

from gpu_platform.charts.gpu_operator.impact.layouts import NO_MIG, mps_configs, partitions
from gpu_platform.charts.gpu_operator.pools.offer import MIG_LABEL, PLUGIN_LABEL
from gpu_platform.core.impact import CHANGES_SCRAPING, METADATA, Edit, Rule, Scope, Side
from gpu_platform.plan.parts import PARTS


def _relabelled_node(edit: Edit) -> Scope:
    """The node, unless it has this label already."""
    settled = ("", NO_MIG) if edit.new in (None, NO_MIG) else (edit.new,)
    return Scope(edit.after.get("metadata.name"), edit.path[-1], unless=settled)


def rules_for(kind: str, before: Side, after: Side) -> Sequence[Rule]:
    """`before` and `after` are the GPU Operator's values, which say what a node's labels mean."""
    if kind != "NodePatch":
        return _RULES.get(kind, ())
    return (
        Rule(
            "metadata.labels",
            "evicts",
            "The node's GPUs are partitioned again, which needs every GPU pod on it to stop.",
            lambda edit: edit.path[-1] == MIG_LABEL and partitions(before, edit.old) != partitions(after, edit.new),
            _relabelled_node,
        ),
        Rule(
            "metadata.labels",
            "evicts",
            "The node's MPS control daemon stops, which breaks the pods that share a GPU through it.",
            lambda edit: edit.path[-1] == PLUGIN_LABEL and edit.old in mps_configs(before),
            _relabelled_node,
        ),
        Rule(
            "metadata.labels",
            "restarts",
            "The node's device plugin reloads how GPUs are shared; running pods keep theirs.",
            lambda edit: edit.path[-1] == PLUGIN_LABEL,
        ),
        METADATA,
    )


_RULES: dict[str, Sequence[Rule]] = {
    "NamespacePatch": (
        Rule(
            "metadata.labels",
            "unknown",
            "Running pods stay, but the cluster's default Pod Security level may refuse the next ones.",
            lambda edit: edit.old == "privileged",
        ),
        METADATA,
    ),
    "ConfigMap": (Rule("*", "harmless", "Grafana reloads the dashboard."),),
    "Secret": (Rule("*", "harmless", "The Secret gets new content; what uses it is judged by itself."),),
    "ResourceQuota": (Rule("*", "harmless", "A quota only applies to new pods."),),
    "ServiceMonitor": (Rule("*", "harmless", CHANGES_SCRAPING),),
    **{kind: rules for part in PARTS for kind, rules in part.object_impact.items()},
}

RECREATED = ("ConfigMap", "Secret")
"""The provider replaces these to edit them, and nothing is lost by that."""
