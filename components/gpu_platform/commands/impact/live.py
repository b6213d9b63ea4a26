"""Starting from what runs. Pulumi compares with its own state, but Helm upgrades from its last record."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from gpu_platform.charts.gpu_operator.chart import GPU_OPERATOR
from gpu_platform.cluster.gpus import operator_of
from gpu_platform.cluster.objects import Object, helm_owner, is_pulumi, labels_of, name_of, namespace_of, writers_of
from gpu_platform.cluster.records import Record, helm_histories, secret_name
from gpu_platform.cluster.snapshot import Snapshot
from gpu_platform.commands.impact import releases
from gpu_platform.commands.impact.preview import Preview, PreviewStep, State
from gpu_platform.core.leaves import SECRET, leaves_of, printable
from gpu_platform.core.values import ABSENT, KeyPath, dig, flatten, merge, nest, unflatten
from gpu_platform.drift.policy import as_values, departures

Records = Callable[[str, str], Record | None]
"""A release's last record, by namespace and name."""
_AUTOMATIC = ("driver", "upgradePolicy", "autoUpgrade")
_NO_PART_OF_ANY_POD = ("driver", "upgradePolicy")


@dataclass(frozen=True)
class Start:
    snapshot: Snapshot
    records: Records | None = None
    """A saved snapshot has none."""

    def under(self, preview: Preview) -> Preview:
        """The preview, with each update starting from the cluster."""
        return replace(
            preview, steps=tuple(self._step(step) if step.op == "update" else step for step in preview.steps)
        )

    def _step(self, step: PreviewStep) -> PreviewStep:
        if step.kind == "NodePatch":
            return self._node(step)
        if not releases.chart_of(step) or not isinstance(step.new.get("values") or {}, dict):
            return step
        place = str(step.old.get("namespace") or "default"), str(step.old.get("name"))
        record = self.records(*place) if self.records else None
        old, new = dict(step.old), dict(step.new)
        if record:
            old |= {"values": _recorded(record, step), "liveVersion": record.version}
        elif self._was_written_by_hand(*place):
            old["unseen"] = True
        policies = (each for each in self.snapshot.objects("ClusterPolicy") if helm_owner(each) in (place, None))
        if releases.chart_of(step) == GPU_OPERATOR.name and (policy := next(policies, None)):
            is_patched = record is not None or ("unseen" not in old and bool(self.snapshot.objects("Secret")))
            old, new = _with_policy(old, new, policy, is_patched=is_patched)
        return _with_inputs(step, old, new)

    def _node(self, step: PreviewStep) -> PreviewStep:
        nodes = (node for node in self.snapshot.objects("Node") if name_of(node) == dig(step.new, "metadata.name"))
        if not (node := next(nodes, None)):
            return step
        ours = dig(step.new, "metadata.labels") or {}
        labels = {key: value for key, value in labels_of(node).items() if key in ours}
        kept = {key: value for key, value in (dig(step.old, "metadata.labels") or {}).items() if key not in ours}
        return _with_inputs(step, step.old | {"metadata": step.old["metadata"] | {"labels": kept | labels}}, step.new)

    def _was_written_by_hand(self, namespace: str, name: str) -> bool:
        secrets = self.snapshot.objects("Secret")
        last = [secret_name(name, each.revision) for each in helm_histories(secrets).get((namespace, name), ())][-1:]
        found = (writers_of(each) for each in secrets if namespace_of(each) == namespace and name_of(each) in last)
        return any(writers and not any(map(is_pulumi, writers)) for writers in found)


def _recorded(record: Record, step: PreviewStep) -> Any:
    """The record's values. Where the preview hides one, it stays hidden."""
    values = printable(record.values)
    for inputs in (step.new, step.old):
        for path, leaf in flatten(inputs.get("values") or {}):
            if SECRET in leaves_of(leaf) and dig(values, path, ABSENT) is not ABSENT:
                values = merge(values, nest(path, leaf))
    return values


def _with_policy(old: Object, new: Object, policy: Object, *, is_patched: bool) -> tuple[Object, Object]:
    """Helm only writes the fields of ClusterPolicy that differ between two revisions, so a patch by hand stays.

    Without `is_patched`, a revision that we cannot read made it so, and the upgrade takes it back.
    """
    if (running := operator_of(policy)).is_release and "liveVersion" not in old:
        old = old | {"liveVersion": running.text}
    if not isinstance(old.get("values") or {}, dict):
        return old, new
    before, after = (GPU_OPERATOR.side(side.get("values") or {}, releases.version_of(side)) for side in (old, new))
    found = {path: live for path, (_, live) in departures(policy, old.get("values") or {}, before.version).items()}
    found |= _pacing(policy, before.get)
    staying = {
        path: live
        for path, live in found.items()
        if before.get(path) == after.get(path) and (is_patched or (path == _AUTOMATIC and live is True))
    }
    old_values, new_values = (
        merge(side.get("values") or {}, unflatten(leaves.items())) for side, leaves in ((old, found), (new, staying))
    )
    return old | {"values": old_values}, new | {"values": new_values}


def _pacing(policy: Object, given: Callable[[KeyPath], Any]) -> dict[KeyPath, Any]:
    """The parts of the upgrade policy that are on in the cluster, and that the values leave out."""
    live = flatten(dig(as_values(policy), _NO_PART_OF_ANY_POD) or {}, _NO_PART_OF_ANY_POD)
    return {path: leaf for path, leaf in live if leaf is True and given(path) is None}


def _with_inputs(step: PreviewStep, old: Object, new: Object) -> PreviewStep:
    def state(given: State | None, inputs: Object) -> State:
        return (given or State()).model_copy(update={"inputs": inputs})

    return step.model_copy(update={"old_state": state(step.old_state, old), "new_state": state(step.new_state, new)})
