"""Helm releases in a preview: which chart each one is, and what an upgrade of it disturbs."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from gpu_platform.charts.gpu_operator.chart import GPU_OPERATOR
from gpu_platform.charts.gpu_operator.impact import description
from gpu_platform.commands.impact.preview import PreviewStep
from gpu_platform.commands.impact.verdicts import Change, assess_values, edits, judge
from gpu_platform.core.impact import UNKNOWN, Edit, Scope, Side, destroys, harmless, unknown
from gpu_platform.core.leaves import SECRET, printable
from gpu_platform.plan.parts import CHARTS, chart_named

RELEASE = "kubernetes:helm.sh/v3:Release"

_BY_COMPONENT = {f"gpu-platform:index:{chart.component}": name for name, chart in CHARTS.items() if chart.component}
"""For a copy of a chart under another name."""
_REFERENCE = re.compile(r"(?P<name>.*?)(?:[-:](?P<version>v?\d+\.\d+[^@]*?))?(?:\.tgz|\.tar\.gz)?(?:@.*)?", re.DOTALL)
_NOT_OPTIONS = ("values", "version", "resourceNames", "manifest", "__defaults", "liveVersion", "unseen")


def _parts(reference: Any) -> dict[str, Any]:
    """From a name, `repo/name`, a URL, an OCI reference, or the path of an archive or a folder."""
    last = re.split(r"[/\\]", str(reference or "").partition("?")[0].rstrip("/\\"))[-1]
    return match.groupdict() if (match := _REFERENCE.fullmatch(last)) else {}


def _name(reference: Any) -> str:
    return chart_named(_parts(reference)["name"]).name


def _swaps(edit: Edit) -> bool:
    return len({_name(edit.old), _name(edit.new)} & CHARTS.keys()) == 2


_OPTIONS = (
    destroys("chart", "Another chart takes this one's place, and Helm deletes what it installed.", _swaps),
    unknown("chart", "This may be another chart.", lambda edit: _name(edit.old) != _name(edit.new)),
    unknown("chart", "The chart's digest changes, so its content may.", lambda edit: "@" in str(edit.new)),
    harmless("chart repositoryOpts verify keyring devel", "Only where or how Helm gets the chart changes."),
    *description.RULES,
    harmless("description", "Only the release's description changes."),
    harmless("valueYamlFiles", "The provider merges these files into the values, which are judged one by one."),
    harmless(
        "timeout maxHistory skipAwait waitForJobs atomic cleanupOnFail createNamespace dependencyUpdate lint "
        "resetValues allowNullValues disableOpenapiValidation renderSubchartNotes takeOwnership",
        "This changes how Helm runs, and not what it installs.",
    ),
)


def version_of(inputs: Mapping[str, Any]) -> str | None:
    """For a local chart the provider ignores `version`, so the one in the file's name counts first."""
    given = inputs.get("liveVersion") or _parts(inputs.get("chart"))["version"] or inputs.get("version")
    return str(given) if given else None


def chart_of(step: PreviewStep) -> str | None:
    """The name of a release's chart, if it is one of those that we install."""
    if step.types[-1] != RELEASE:
        return None
    names = [_name(inputs.get("chart")) for inputs in (step.old, step.new)]
    names += [_BY_COMPONENT.get(parent, "") for parent in step.types[-2:-1]]
    return next((name for name in names if name in CHARTS), None)


def hides_chart(step: PreviewStep) -> bool:
    """Whether this is a release that exists, and could be of any chart for all that the preview shows."""
    references = (inputs.get("chart") for inputs in (step.old, step.new))
    is_hidden = all(reference in (None, SECRET, UNKNOWN) for reference in references)
    return step.types[-1] == RELEASE and step.op != "create" and is_hidden


def operator_values(steps: Iterable[PreviewStep]) -> tuple[Side, Side]:
    """The GPU Operator's values before and after. They are empty where the preview leaves its release out."""
    step = next((step for step in steps if chart_of(step) == GPU_OPERATOR.name and step.op != "refresh"), None)
    old, new = (step.old, step.new or step.old) if step else ({}, {})
    before, after = (GPU_OPERATOR.side(printable(side.get("values") or {}), version_of(side)) for side in (old, new))
    return before, after


def upgrade(step: PreviewStep) -> Iterator[Change]:
    old, new, chart = step.old, step.new, chart_of(step) or ""
    in_values = [path[1:] for path in step.reported if path[:1] == ("values",)]
    version = UNKNOWN if new.get("chart") == UNKNOWN and not version_of(new) else version_of(new)
    version = version or old.get("liveVersion")  # An unpacked chart shows none.
    changes = assess_values(chart, version_of(old), version, old.get("values"), new.get("values"), in_values)
    yield from changes
    if old.get("unseen"):
        reason = (
            "The release was last changed with helm. This undoes that, and a snapshot does not hold all its values."
        )
        yield Change("unknown", reason, scope=Scope() if CHARTS[chart].serves_gpus else None)
    # The provider fills in every option, with a value that is false where the program sets none.
    before, after = (Side({k: v for k, v in side.items() if v and k not in _NOT_OPTIONS}) for side in (old, new))
    is_new_version = any(change.path == "version" for change in changes)
    for edit in edits(before, after, step.reported):
        change = judge(_OPTIONS, edit)
        if not (edit.path == ("chart",) and is_new_version and change.verdict == "harmless"):
            yield change


def held_pools(steps: Iterable[PreviewStep]) -> set[str]:
    """Those that the operator's release says are held, once it has changed."""
    ours = (step for step in steps if chart_of(step) == GPU_OPERATOR.name and step.op != "refresh")
    return {name for step in ours for name in description.listed((step.new or step.old).get("description"), "hold")}
