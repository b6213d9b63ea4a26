"""The platform's charts as `helm.v4.Chart` and `helm.v3.Chart` install them: a resource for each object."""

from dataclasses import replace

from gpu_platform.charts.gpu_operator.chart import GPU_OPERATOR
from gpu_platform.cluster.gpus import operator_of
from gpu_platform.cluster.objects import labels_of
from gpu_platform.commands.impact.preview import PreviewStep
from gpu_platform.commands.impact.verdicts import Change, assess_values
from gpu_platform.core.values import dig
from gpu_platform.drift.policy import as_values
from gpu_platform.plan.parts import CHARTS

_PARENTS = ("kubernetes:helm.sh/v4:Chart", "kubernetes:helm.sh/v3:Chart")


def chart_of(step: PreviewStep) -> str | None:
    """The chart of ours that an object came from, going by its labels."""
    if step.kind == "ClusterPolicy" and "nvidia.com" in step.types[-1]:
        return GPU_OPERATOR.name
    if not any(parent in _PARENTS for parent in step.types[:-1]):
        return None
    labels = [labels_of(inputs) for inputs in (step.old, step.new) if isinstance(dig(inputs, "metadata.labels"), dict)]
    named = (str(each.get("helm.sh/chart") or each.get("chart")) for each in labels)
    return next((name for label in named for name in CHARTS if label.startswith(f"{name}-")), None)


def of_policy(step: PreviewStep) -> list[Change]:
    """ClusterPolicy repeats the chart's values, so their rules hold for it."""
    if not all(isinstance(inputs.get("spec"), dict) for inputs in (step.old, step.new)):
        return [Change("unknown", "The preview does not show ClusterPolicy's fields.")]
    old, new = (
        version.text if (version := operator_of(inputs)).is_release else None for inputs in (step.old, step.new)
    )
    reported = [path[1:] for path in step.reported if path[:1] == ("spec",)]
    found = assess_values(GPU_OPERATOR.name, old, new, as_values(step.old), as_values(step.new), reported)
    return [replace(change, path=change.path.replace("values", "spec", 1)) for change in found]
