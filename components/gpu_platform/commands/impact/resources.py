"""From the steps of a preview to changes, for the resources that belong to the GPU platform."""

from collections.abc import Sequence
from dataclasses import replace

from gpu_platform.charts.gpu_operator.chart import GPU_OPERATOR
from gpu_platform.charts.gpu_operator.impact.layouts import node_rules
from gpu_platform.charts.gpu_operator.pools.labels import MIG_LABEL
from gpu_platform.cluster.redact import shown
from gpu_platform.commands.impact import chart_objects, releases
from gpu_platform.commands.impact.preview import Preview, PreviewStep
from gpu_platform.commands.impact.setting_names import setting_of
from gpu_platform.commands.impact.verdicts import Change, edits, judge
from gpu_platform.core.impact import CREATED, DELETED, METADATA, Edit, Rule, Scope, Side, harmless, unknown
from gpu_platform.core.leaves import SECRET
from gpu_platform.core.values import dig
from gpu_platform.plan.parts import CHARTS, PARTS

_OURS = "gpu-platform:index:"
_IDLE = ("same", "read", "refresh", "discard", "read-replacement", "discard-replaced", "remove-pending-replace")
_REPLACING = ("replace", "create-replacement", "import-replacement")
_DELETING = ("delete", "delete-replaced")
_UNLABELLED = "Running pods stay, but the cluster's default Pod Security level may refuse the next ones."
RULES: dict[str, Sequence[Rule]] = {
    "NamespacePatch": (unknown("metadata.labels", _UNLABELLED, lambda edit: edit.old == "privileged"), METADATA),
    "Secret": (harmless("*", "The Secret gets new content; what uses it is judged by itself."),),
    "SecretPatch": (harmless("*", "The Secret gets new content under the same name, so no pod changes."),),
    **{kind: rules for part in PARTS for kind, rules in part.object_impact.items()},
}
"""What an edit disturbs, by the object's kind."""
_Operator = tuple[Side, Side]
"""The GPU Operator's values before and after."""


def assess(preview: Preview) -> tuple[list[Change], int]:
    """The platform's changes, and how many of the program's other resources change."""
    # Components, the stack and providers are nothing in a cluster. What happens to their children is.
    real = [step for step in preview.steps if not step.types[-1].startswith((_OURS, "pulumi:"))]
    moving = [step for step in real if step.op not in _IDLE]
    ours = [step for step in moving if _is_ours(step) or releases.hides_chart(step)]
    operator = releases.operator_values(preview.steps)
    is_first_install = {step.op for step in ours if releases.chart_of(step) == GPU_OPERATOR.name} == {"create"}
    changes = [_failure(error) for error in preview.errors]
    for step in _one_for_each_replacement(ours):
        found = _changes(step, operator, is_first_install) or [_unexplained(step)]
        if releases.chart_of(step) == GPU_OPERATOR.name and is_of_a_component(step):
            found = [replace(change, setting=setting_of(change.path)) for change in found]
        changes += [replace(change, resource=step.name, urn=step.urn) for change in found]
    return changes, len({step.urn for step in moving} - {step.urn for step in ours})


def _is_ours(step: PreviewStep) -> bool:
    """A node's MIG layout is the platform's concern, whichever part of the program picks it."""
    old, new = (dig(inputs, ("metadata", "labels", MIG_LABEL)) for inputs in (step.old, step.new))
    repartitions = step.kind == "NodePatch" and old != new and step.op in ("create", "update")
    return repartitions or bool(releases.chart_of(step) or chart_objects.chart_of(step)) or is_of_a_component(step)


def is_of_a_component(step: PreviewStep) -> bool:
    return any(parent.startswith(_OURS) for parent in step.types[:-1])


def _failure(error: str) -> Change:
    """A traceback says what went wrong at its end."""
    lines = [line.strip() for line in error.splitlines() if line.strip()]
    text = " ".join(lines[-1:] if "Traceback (most recent call last)" in error else lines)
    return Change("unknown", f"The preview failed, so changes may be missing: {shown((), text)}", "(preview)")


def _one_for_each_replacement(steps: list[PreviewStep]) -> list[PreviewStep]:
    """A replacement can be up to three steps. The one with the most to say stands for them all."""
    quietest_first = sorted(steps, key=lambda step: bool(step.replace_reasons))
    chosen = {step.urn: step for step in quietest_first if step.op in _REPLACING}
    parts = (*_REPLACING, "delete-replaced")
    return [step for step in steps if step.op not in parts or chosen.get(step.urn, step) is step]


def _changes(step: PreviewStep, operator: _Operator, is_first_install: bool) -> list[Change]:
    is_retained = bool(step.old_state and step.old_state.retain_on_delete)
    if not _is_ours(step):
        reason = "The preview does not show this release's chart, which may be one of the platform's."
        return [Change("unknown", reason)]
    if step.op == "create":
        return _created(step, operator, is_first_install)
    if step.op == "import":
        taken = Change("harmless", f"Pulumi takes over the {step.kind} that is already in the cluster.")
        return [taken, *_edited(step, operator)] if step.old and step.new else [taken]
    if step.op == "update":
        return _edited(step, operator)
    if step.op in _DELETING and is_retained:
        return [Change("harmless", f"Pulumi forgets this {step.kind}, and leaves the cluster as it is.")]
    if step.op in _DELETING:
        return [_destroyed(step, "deleted")]
    if step.op in _REPLACING:
        return _replaced(step, operator, is_retained)
    return [Change("unknown", f"No rule knows the operation {step.op}.")]


def _created(step: PreviewStep, operator: _Operator, is_first_install: bool) -> list[Change]:
    """A new patch edits a node that exists, and has GPU work unless the operator is new too."""
    labelled = _edits(step, {}, operator) if step.kind == "NodePatch" and not is_first_install else []
    disturbing = [change for change in labelled if change.path.startswith("metadata") and change.verdict != "harmless"]
    own = None if is_first_install else _as_a_whole(step, CREATED)
    return disturbing or [own or Change("harmless", f"This {step.kind} is new.")]


def _as_a_whole(step: PreviewStep, event: str) -> Change | None:
    """What the rules of its chart or its kind say of a resource that is CREATED or DELETED, if anything."""
    chart = releases.chart_of(step)
    edit = Edit((), Side(step.old), Side(step.new if event == CREATED else {}))
    for rule in CHARTS[chart].impact if chart else RULES.get(step.kind, ()):
        if rule.paths == event and rule.when(edit):
            return Change(
                rule.verdict, str(rule.reason), scope=rule.scope(edit) if callable(rule.scope) else rule.scope
            )
    return None


def _replaced(step: PreviewStep, operator: _Operator, is_retained: bool) -> list[Change]:
    causes = step.replace_reasons or []
    providers = {state.provider for state in (step.old_state, step.new_state) if state}
    is_moved = "provider" in causes or (not causes and len(providers) > 1)
    if is_retained and step.types[-1] != releases.RELEASE:
        return _created(step, operator, is_first_install=is_moved)
    if is_retained:
        return [Change("unknown", "A second release is installed, and the old one stays beside it.")]
    if is_moved:
        return [_destroyed(step, "replaced, as its provider points at another cluster or is itself replaced")]
    if step.kind in ("ConfigMap", "Secret"):  # The provider replaces these to edit them.
        return _edited(step, operator) or [Change("harmless", f"This {step.kind} is made again, with nothing lost.")]
    if not causes:
        return [_destroyed(step, "replaced")]
    cause, change = causes[0], _destroyed(step, f"replaced, as its {' and '.join(causes)} cannot change in place")
    old, new = (shown((cause,), inputs.get(cause)) for inputs in (step.old, step.new))
    return [replace(change, path=cause, old=old, new=new)]


def _destroyed(step: PreviewStep, how: str) -> Change:
    chart = releases.chart_of(step)
    subject = f"The {chart} release" if chart else f"This {step.kind}"
    holder = chart or (chart_objects.chart_of(step) if step.kind in ("ClusterPolicy", "DaemonSet") else None)
    if holder and CHARTS[holder].serves_gpus:
        return Change("destroys", f"{subject} is {how}, and GPU work cannot go on without it.", scope=Scope())
    if own := _as_a_whole(step, DELETED):
        return replace(own, reason=f"{subject} is {how}. {own.reason}")
    return Change("destroys", f"{subject} is {how}.")


def _edited(step: PreviewStep, operator: _Operator) -> list[Change]:
    if not step.old or not step.new:
        return [Change("unknown", "The preview does not show this resource's old and new inputs.")]
    if step.kind == "ClusterPolicy":
        return chart_objects.of_policy(step)
    return [*releases.upgrade(step)] if step.types[-1] == releases.RELEASE else _edits(step, step.old, operator)


def _edits(step: PreviewStep, old: dict[str, object], operator: _Operator) -> list[Change]:
    rules = node_rules(*operator) if step.kind == "NodePatch" else RULES.get(step.kind, ())
    rules = (METADATA,) if chart_objects.chart_of(step) else rules  # Those are for the objects that we write.
    changes = [judge(rules, edit) for edit in edits(Side(old), Side(step.new), step.reported)]
    if step.kind not in ("Secret", "SecretPatch"):
        return changes
    return [c if c.path.startswith("metadata") else replace(c, old=SECRET, new=SECRET) for c in changes]


def _unexplained(step: PreviewStep) -> Change:
    """An update in which no input differs in meaning."""
    if step.reported and set(step.reported) <= {("checksum",), ("resourceNames",), ("manifest",)}:
        return Change("unknown", "The chart's content changes, under the same version and values.")
    if step.reported and step.old == step.new:
        return Change("unknown", "The inputs are the same and Pulumi finds a difference, as after a change by hand.")
    if step.reported:
        return Change("harmless", "The inputs are written differently, and mean the same.")
    return Change("unknown", "Pulumi plans an update and shows no difference, as when it retries one that failed.")
