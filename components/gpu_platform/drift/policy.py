"""ClusterPolicy read back as the chart's values, which most of its fields repeat. A snapshot has nothing else."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gpu_platform.charts.gpu_operator.impact.defaults import defaults_of
from gpu_platform.cluster.gpus import operator_of
from gpu_platform.cluster.objects import Object, labels_of, name_of
from gpu_platform.cluster.redact_text import REDACTED
from gpu_platform.cluster.snapshot import Snapshot
from gpu_platform.core.impact import PLACEHOLDERS
from gpu_platform.core.leaves import leaves_of, printable
from gpu_platform.core.steps import NodeLabels
from gpu_platform.core.values import ABSENT, KeyPath, dig, flatten, key_path, unflatten
from gpu_platform.doctor.model.fleet import Fleet
from gpu_platform.drift.differences import Difference
from gpu_platform.drift.masking import safe_pair
from gpu_platform.plan.planner import Plan

_RENAMED = {
    ("driver", "upgradePolicy", "podDeletion"): ("driver", "upgradePolicy", "gpuPodDeletion"),
    ("driver", "useNvidiaDriverCRD"): ("driver", "nvidiaDriverCRD", "enabled"),
}
_ADDED_TO_BY_THE_CHART = ("env", "labels", "imagePullSecrets")


def as_values(policy: Object) -> dict[str, Any]:
    def renamed(path: KeyPath) -> KeyPath:
        return next(((*new, *path[len(old) :]) for old, new in _RENAMED.items() if path[: len(old)] == old), path)

    return unflatten((renamed(path), leaf) for path, leaf in flatten(policy.get("spec") or {}))


def departures(policy: Object, values: Any, version: str | None) -> dict[KeyPath, tuple[Any, Any]]:
    """Where ClusterPolicy has something else than these printable values or their defaults give: theirs, then its."""
    wanted = {tuple(path.split(".")): value for path, value in defaults_of(version).items()} | dict(flatten(values))
    live, found = as_values(policy), {}
    for path, ours in wanted.items():
        theirs = dig(live, path, ABSENT)
        is_hidden = any(leaf in PLACEHOLDERS or REDACTED in str(leaf) for leaf in leaves_of([ours, theirs]))
        if theirs is not ABSENT and ours not in (None, "", {}) and not is_hidden and not _agree(path, ours, theirs):
            found[path] = ours, theirs
    return found


def _agree(path: KeyPath, ours: Any, theirs: Any) -> bool:
    """The chart quotes some numbers and unquotes some texts."""
    if isinstance(ours, list) and isinstance(theirs, list) and path[-1] in _ADDED_TO_BY_THE_CHART:
        return all(item in theirs for item in ours)
    return bool(ours == theirs) or str(ours).strip('"') == str(theirs)


def in_snapshot(snapshot: Snapshot, plan: Plan) -> list[Difference]:
    """What a snapshot can show: ClusterPolicy, and the labels of named nodes."""
    found = [*_of_policy(snapshot, plan), *_of_nodes(snapshot, plan), *of_pools(snapshot, plan)]
    return [each for each in found if not each.is_among(plan.settings.ignore_drift)]


def _of_policy(snapshot: Snapshot, plan: Plan) -> Iterator[Difference]:
    step = plan.releases.get("operator")
    for policy in snapshot.objects("ClusterPolicy") if step else ():
        assert step
        place, running = ("ClusterPolicy", "", name_of(policy)), operator_of(policy)
        if running.is_release and running.text != step.version:
            yield Difference(*place, 'metadata.labels["helm.sh/chart"]', step.version, running.text)
        elif running.is_release:
            for path, pair in departures(policy, printable(step.values), step.version).items():
                stack, cluster = safe_pair(path, *pair)
                yield Difference(*place, key_path(("spec", *path)), stack, cluster)


def _of_nodes(snapshot: Snapshot, plan: Plan) -> Iterator[Difference]:
    nodes = {name_of(node): labels_of(node) for node in snapshot.objects("Node")}
    for step in plan.steps.values():
        if isinstance(step, NodeLabels) and step.node in nodes:
            for key, wanted in step.labels.items():
                if (found := nodes[step.node].get(key)) != wanted:
                    yield Difference("Node", "", step.node, key_path(("metadata", "labels", key)), wanted, found)


def of_pools(snapshot: Snapshot, plan: Plan) -> Iterator[Difference]:
    """The labels that `up` writes with no resource. Only it knows the safe order, so they wait for it."""
    if not plan.settings.pools:
        return
    fleet = Fleet(replace(snapshot, by_kind={"Node": snapshot.objects("Node")}), plan)
    for node in fleet.gpu_nodes:
        group = fleet.group_of(node)
        for key, wanted in group.needs.items() if group else ():
            is_ours = group and (group.pool.node_selector or key not in group.layout_labels)
            if is_ours and (found := node.labels.get(key)) != wanted:
                yield Difference(
                    "Node", "", node.name, key_path(("metadata", "labels", key)), wanted, found, is_pending=True
                )
