"""The rules. They are pure functions of old and new values, and need neither a preview nor a cluster."""

from collections.abc import Collection
from typing import Any

from gpu_platform.commands.impact.changes import Change
from gpu_platform.commands.impact.diff import UNKNOWN, Edit, Side, edits
from gpu_platform.commands.impact.rules.layouts import with_layouts_parsed
from gpu_platform.commands.impact.rules.operator_defaults import defaults_of
from gpu_platform.commands.impact.rules.releases import RULES
from gpu_platform.commands.impact.rules.table import VERSION, judge
from gpu_platform.core import charts
from gpu_platform.core.leaves import printable
from gpu_platform.core.values import Path


def assess_values(
    chart_name: str,
    old_version: str | None,
    new_version: str | None,
    old_values: Any,
    new_values: Any,
    reported: Collection[Path] = (),
) -> list[Change]:
    """What upgrading a release disturbs: a change for `version`, and one for each `values.*` leaf that differs.

    Secrets cannot be compared, so one counts as changed only if its path in the values is `reported`.
    """
    before, after = side_of(chart_name, old_version, old_values), side_of(chart_name, new_version, new_values)
    is_new_chart = (old_version or "").lstrip("v") != (new_version or "").lstrip("v") or new_version == UNKNOWN
    found = [*([Edit(VERSION, before, after)] if is_new_chart else []), *edits(before, after, reported)]
    return [judge(RULES.get(chart_name, ()), edit, chart_name, under=("values",)) for edit in found]


def side_of(chart_name: str, version: str | None, values: Any) -> Side:
    values = printable(values or {})
    if chart_name == charts.GPU_OPERATOR.name:
        return Side(with_layouts_parsed(values), version, defaults_of(version))
    return Side(values, version)
