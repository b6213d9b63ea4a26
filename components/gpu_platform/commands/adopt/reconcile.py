"""Making a release's planned values equal its live ones, and saying what that holds back."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from gpu_platform.cluster.records import Record
from gpu_platform.commands.adopt.draft import Draft
from gpu_platform.commands.impact.verdicts import Change, assess_values
from gpu_platform.core.findings import Finding, errors
from gpu_platform.core.impact import severity
from gpu_platform.core.leaves import Generated, leaves_of, printable
from gpu_platform.core.validation import key_path, within
from gpu_platform.core.values import ABSENT, KeyPath, Values, dig, flatten, merge, nest, unflatten


@dataclass
class Reconciled:
    draft: Draft
    differences: list[Change] = field(default_factory=list)
    """What the next `up` changes."""
    suggestions: dict[tuple[str, str], Change] = field(default_factory=dict)
    """By section and `holdBack` entry: what deleting that entry would change."""
    notes: list[Finding] = field(default_factory=list)


def reconcile(draft: Draft, id: str, record: Record, live: Mapping[str, Any], *, take: bool) -> Reconciled:
    """Add the section's `values`, `holdBack` and `unchecked`. With `take`, suggestions are not held back."""
    section = draft.release(id).section
    ours = draft.set(f"{section}.values", live).release(id).ours  # Some of ours give way to raw values.
    overruled = {pin.path for pin in ours.contradicted_by(_raw(live, ours))}
    disturbing = [path for path, leaf in flatten(ours.tree) if _disturbs(path, leaf, live, record) or path in overruled]
    result, held = Reconciled(draft), []
    for path in _grouped(disturbing, ours, live):
        is_choice = any(pinned[: len(path)] == path for pinned in overruled)
        change = None if is_choice else _assess(draft.release(id).chart, record, live, path, ours)
        if change and take:
            result.differences.append(change)
        else:
            held.append(key_path(path))
            if change:
                result.suggestions[section, key_path(path)] = change
    draft = draft.set(f"{section}.holdBack", held)
    kept = draft.set(f"{section}.values", live).release(id).ours
    draft = draft.set(f"{section}.values", _raw(live, kept) or None)
    result.differences += _spelt_out(record, live, kept, disturbing)
    result.draft, result.notes = _unchecked(draft, section)
    return result


def _disturbs(path: KeyPath, ours: Any, live: Mapping[str, Any], record: Record) -> bool:
    """Whether this value of ours would alter what the chart sees."""
    merged = dig(merge(nest(path, ours), live), path, ABSENT)
    if merged is ABSENT or (merged == dig(live, path, ABSENT)):
        return _is_generated(ours)  # Live values win, and a Secret made for this value would serve nothing.
    return bool(merged != dig(record.effective, path, ABSENT))


def _is_generated(value: Any) -> bool:
    return any(isinstance(leaf, Generated) for leaf in leaves_of(value))


def _grouped(paths: list[KeyPath], ours: Values, live: Mapping[str, Any]) -> Iterable[KeyPath]:
    """Values that only make sense together, such as a ConfigMap's name and data, share one entry."""

    def group(path: KeyPath) -> KeyPath:
        for outer in (path[:depth] for depth in range(2, len(path))):
            members = [member for member, _ in flatten(dig(ours.tree, outer), outer)]
            if len(members) > 1 and set(members) <= set(paths) and dig(live, outer, ABSENT) is ABSENT:
                return outer
        return path

    return dict.fromkeys(map(group, paths))


def _assess(chart: str, record: Record, live: Mapping[str, Any], path: KeyPath, ours: Values) -> Change | None:
    """The worst that one entry's values would do. None if they would do nothing, or merely reorder an `env` list."""
    taken = merge(nest(path, dig(ours.tree, path)), live)
    changes = assess_values(chart, record.version, record.version, live, taken)
    old, new = (printable(dig(values, path)) for values in (live, taken))
    if not changes or (isinstance(old, list) and all(entry in old for entry in new)):
        return None
    gravest = max(changes, key=lambda change: severity(change.verdict))
    return Change(record.title, key_path(("values", *path)), gravest.verdict, gravest.reason, old, new)


def _raw(live: Mapping[str, Any], ours: Values) -> dict[str, Any]:
    """The live values that no typed setting gives."""
    typed = {pin.path for pin in ours.pins}
    return unflatten((path, leaf) for path, leaf in flatten(live) if path not in typed or dig(ours.tree, path) != leaf)


def _spelt_out(record: Record, live: Mapping[str, Any], ours: Values, disturbing: list[KeyPath]) -> Iterator[Change]:
    merged = merge(ours.tree, live)
    for path, leaf in flatten(ours.tree):
        if path not in disturbing and dig(live, path, ABSENT) is ABSENT and dig(merged, path, ABSENT) == leaf:
            reason = "It spells out the chart's own default."
            yield Change(record.title, key_path(("values", *path)), "harmless", reason, None, printable(leaf))


def _unchecked(draft: Draft, section: str) -> tuple[Draft, list[Finding]]:
    """Live values that `check` would refuse stay, as removing one could restart pods."""
    key = f"{section}.values"
    refused = [
        finding
        for finding in errors(draft.findings)
        if finding.code in ("values-unknown", "values-type", "values-ignored") and within(finding.subjects[0], key)
    ]
    paths = [finding.subjects[0].removeprefix(key).removeprefix(".") for finding in refused]
    kept = f"It is kept as it is live, and listed under `{section}.unchecked`. When a restart suits you:"
    notes = [Finding("adopt-unchecked", "warning", f.summary, f"{kept} {f.fix}", f.subjects) for f in refused]
    return draft.set(f"{section}.unchecked", paths), notes
