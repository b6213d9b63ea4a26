"""From the steps of a preview to changes, for the resources that belong to the GPU platform."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from gpu_platform.charts.gpu_operator.chart import GPU_OPERATOR
from gpu_platform.charts.gpu_operator.pools.offer import MIG_LABEL
from gpu_platform.commands.impact import objects, releases
from gpu_platform.commands.impact.diff import edits, shown
from gpu_platform.commands.impact.preview import Preview, PreviewStep
from gpu_platform.commands.impact.verdicts import Change, judge
from gpu_platform.core.impact import Scope, Side, Verdict
from gpu_platform.core.leaves import SECRET
from gpu_platform.core.values import dig
from gpu_platform.plan.parts import CHARTS

_OURS = "gpu-platform:index:"
_IDLE = ("same", "read", "refresh", "discard", "read-replacement", "discard-replaced", "remove-pending-replace")
_REPLACING = ("replace", "create-replacement", "import-replacement")
_DELETING = ("delete", "delete-replaced")


@dataclass(frozen=True)
class Assessment:
    changes: list[Change]
    left_out: int
    """How many of the program's other resources change."""


@dataclass(frozen=True)
class _Context:
    """What the GPU Operator's release says about the other resources."""

    operator: tuple[Side, Side]
    is_first_install: bool


def assess(preview: Preview) -> Assessment:
    moving = [step for step in preview.steps if step.op not in _IDLE and not _is_bookkeeping(step)]
    ours = [step for step in moving if _is_ours(step) or releases.hides_chart(step)]
    operators = {step.op for step in ours if releases.chart_of(step) == GPU_OPERATOR.name}
    changes = [
        Change("(preview)", "", "unknown", f"The preview failed, so changes may be missing: {_summary(error)}")
        for error in preview.errors
    ]
    context = _Context(releases.operator_values(preview.steps), operators == {"create"})
    for step in _one_for_each_replacement(ours):
        found = [*_changes(step, context)]
        changes += [replace(change, resource=step.name, urn=step.urn) for change in found or [_unexplained(step)]]
    return Assessment(changes, len({step.urn for step in moving} - {step.urn for step in ours}))


def _is_ours(step: PreviewStep) -> bool:
    """A node's MIG layout is the platform's concern, whichever part of the program picks it."""
    old, new = (dig(inputs, ("metadata", "labels", MIG_LABEL)) for inputs in (step.old, step.new))
    repartitions = _kind(step) == "NodePatch" and old != new and step.op in ("create", "update")
    return repartitions or bool(releases.chart_of(step)) or any(t.startswith(_OURS) for t in step.types[:-1])


def _is_bookkeeping(step: PreviewStep) -> bool:
    """Components, the stack and providers are nothing in a cluster. What happens to their children is."""
    return step.types[-1].startswith((_OURS, "pulumi:"))


def _summary(error: str) -> str:
    """A traceback says what went wrong at its end."""
    lines = [line.strip() for line in error.splitlines() if line.strip()]
    text = " ".join(lines[-1:] if "Traceback (most recent call last)" in error else lines)
    return str(shown((), text))


def _one_for_each_replacement(steps: list[PreviewStep]) -> list[PreviewStep]:
    """A replacement can be up to three steps. The one with the most to say stands for them all."""
    replacements: dict[str, PreviewStep] = {}
    for step in sorted((step for step in steps if step.op in _REPLACING), key=lambda step: bool(step.replace_reasons)):
        replacements[step.urn] = step
    parts = (*_REPLACING, "delete-replaced")
    return [step for step in steps if step.op not in parts or replacements.get(step.urn, step) is step]


def _kind(step: PreviewStep) -> str:
    return step.types[-1].rpartition(":")[2]


def _whole(verdict: Verdict, reason: str) -> Change:
    return Change("", "", verdict, reason)


def _changes(step: PreviewStep, context: _Context) -> Iterator[Change]:
    is_retained = bool(step.old_state and step.old_state.retain_on_delete)
    if not _is_ours(step):
        yield _whole("unknown", "The preview does not show this release's chart, which may be one of the platform's.")
    elif step.op == "create":
        yield from _created(step, context)
    elif step.op == "import":
        yield _whole("harmless", f"Pulumi takes over the {_kind(step)} that is already in the cluster.")
        if step.old and step.new:
            yield from _edited(step, context)
    elif step.op == "update":
        yield from _edited(step, context)
    elif step.op in _DELETING and is_retained:
        yield _whole("harmless", f"Pulumi forgets this {_kind(step)}, and leaves the cluster as it is.")
    elif step.op in _DELETING:
        yield _destroyed(step, "deleted")
    elif step.op in _REPLACING:
        yield from _replaced(step, context, is_retained)
    else:
        yield _whole("unknown", f"No rule knows the operation {step.op}.")


def _created(step: PreviewStep, context: _Context) -> list[Change]:
    """A new patch edits a node that exists, and has GPU work unless the operator is new too."""
    labelled = _edits(step, {}, context) if _kind(step) == "NodePatch" and not context.is_first_install else []
    disturbing = [change for change in labelled if change.path.startswith("metadata") and change.verdict != "harmless"]
    return disturbing or [_whole("harmless", f"This {_kind(step)} is new.")]


def _replaced(step: PreviewStep, context: _Context, is_retained: bool) -> list[Change]:
    causes = step.replace_reasons or []
    providers = {state.provider for state in (step.old_state, step.new_state) if state}
    is_moved = "provider" in causes or (not causes and len(providers) > 1)
    if is_retained and step.types[-1] != releases.RELEASE:
        return _created(step, replace(context, is_first_install=is_moved))
    if is_retained:
        return [_whole("unknown", "A second release is installed, and the old one stays beside it.")]
    if is_moved:
        return [_destroyed(step, "replaced, as its provider points at another cluster or is itself replaced")]
    if _kind(step) in objects.RECREATED:
        return _edited(step, context) or [_whole("harmless", f"This {_kind(step)} is made again, with nothing lost.")]
    if not causes:
        return [_destroyed(step, "replaced")]
    cause, change = causes[0], _destroyed(step, f"replaced, as its {' and '.join(causes)} cannot change in place")
    old, new = (shown((cause,), inputs.get(cause)) for inputs in (step.old, step.new))
    return [replace(change, path=cause, old=old, new=new)]


def _destroyed(step: PreviewStep, how: str) -> Change:
    chart = releases.chart_of(step)
    subject = f"The {chart} release" if chart else f"This {_kind(step)}"
    if chart and CHARTS[chart].serves_gpus:
        return Change("", "", "destroys", f"{subject} is {how}, and GPU work cannot go on without it.", scope=Scope())
    return _whole("destroys", f"{subject} is {how}.")


def _edited(step: PreviewStep, context: _Context) -> list[Change]:
    if not step.old or not step.new:
        return [_whole("unknown", "The preview does not show this resource's old and new inputs.")]
    return [*releases.upgrade(step)] if step.types[-1] == releases.RELEASE else _edits(step, step.old, context)


def _edits(step: PreviewStep, old: dict[str, object], context: _Context) -> list[Change]:
    rules = objects.rules_for(_kind(step), *context.operator)
    changes = [judge(rules, edit, step.name) for edit in edits(Side(old), Side(step.new), step.reported)]
    if _kind(step) != "Secret":
        return changes
    return [c if c.path.startswith("metadata") else replace(c, old=SECRET, new=SECRET) for c in changes]


def _unexplained(step: PreviewStep) -> Change:
    """An update in which no input differs in meaning."""
    if step.reported and set(step.reported) <= {("checksum",), ("resourceNames",), ("manifest",)}:
        return _whole("unknown", "The chart's content changes, under the same version and values.")
    if step.reported and step.old == step.new:
        return _whole("unknown", "The inputs are the same and Pulumi finds a difference, as after a change by hand.")
    if step.reported:
        return _whole("harmless", "The inputs are written differently, and mean the same.")
    return _whole("unknown", "Pulumi plans an update and shows no difference, as when it retries one that failed.")
