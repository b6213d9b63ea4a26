"""Making a release's planned values equal its live ones, and saying what that holds back."""

from collections.abc import Iterator, Mapping
from typing import Any

from gpu_platform.cluster.records import Record
from gpu_platform.commands.adopt.draft import Draft, Proposal
from gpu_platform.commands.impact.verdicts import Change, assess_values
from gpu_platform.core.findings import Finding, errors
from gpu_platform.core.impact import severity
from gpu_platform.core.leaves import Generated, leaves_of, printable
from gpu_platform.core.values import ABSENT, KeyPath, Values, dig, flatten, key_path, merge, nest, unflatten, within


def reconcile(draft: Draft, id: str, record: Record, live: Mapping[str, Any], proposal: Proposal, take: bool) -> Draft:
    """Add the section's `values`, `holdBack` and `unchecked`. With `take`, suggestions are not held back."""
    section = draft.release(id).section
    ours = draft.set(f"{section}.values", live).release(id).ours  # Some of ours give way to raw values.
    overruled = {pin.path for pin in ours.contradicted_by(_raw(live, ours))}
    disturbing = [path for path, leaf in flatten(ours.tree) if _disturbs(path, leaf, live, record) or path in overruled]
    held = []
    for path in dict.fromkeys(_group(path, disturbing, ours, live) for path in disturbing):
        is_choice = any(pinned[: len(path)] == path for pinned in overruled)
        change = None if is_choice else _assess(record, live, path, ours)
        if change and take:
            proposal.differences.append(change)
        else:
            held.append(key_path(path))
            if change:
                proposal.suggestions[section, key_path(path)] = change
    draft = draft.set(f"{section}.holdBack", held)
    kept = draft.set(f"{section}.values", live).release(id).ours
    proposal.differences += _spelt_out(record, live, kept, disturbing)
    return _unchecked(draft.set(f"{section}.values", _raw(live, kept) or None), section, proposal.notes)


def _disturbs(path: KeyPath, ours: Any, live: Mapping[str, Any], record: Record) -> bool:
    """Whether this value of ours would alter what the chart sees."""
    merged = dig(merge(nest(path, ours), live), path, ABSENT)
    if merged is ABSENT or (merged == dig(live, path, ABSENT)):
        # Live values win, and a Secret made for this value would serve nothing.
        return any(isinstance(leaf, Generated) for leaf in leaves_of(ours))
    return bool(merged != dig(record.effective, path, ABSENT))


def _group(path: KeyPath, disturbing: list[KeyPath], ours: Values, live: Mapping[str, Any]) -> KeyPath:
    """Values that only make sense together, such as a ConfigMap's name and data, share one entry."""
    for outer in (path[:depth] for depth in range(2, len(path))):
        members = {member for member, _ in flatten(dig(ours.tree, outer), outer)}
        if len(members) > 1 and members <= set(disturbing) and dig(live, outer, ABSENT) is ABSENT:
            return outer
    return path


def _assess(record: Record, live: Mapping[str, Any], path: KeyPath, ours: Values) -> Change | None:
    """The worst that one entry's values would do. None if they would do nothing, or merely reorder an `env` list."""
    taken = merge(nest(path, dig(ours.tree, path)), live)
    changes = assess_values(record.chart, record.version, record.version, live, taken)
    old, new = (printable(dig(values, path)) for values in (live, taken))
    if not changes or (isinstance(old, list) and all(entry in old for entry in new)):
        return None
    gravest = max(changes, key=lambda change: severity(change.verdict))
    return Change(gravest.verdict, gravest.reason, record.title, key_path(("values", *path)), old, new)


def _raw(live: Mapping[str, Any], ours: Values) -> dict[str, Any]:
    """The live values that no typed setting gives."""
    typed = {pin.path for pin in ours.pins}
    return unflatten((path, leaf) for path, leaf in flatten(live) if path not in typed or dig(ours.tree, path) != leaf)


def _spelt_out(record: Record, live: Mapping[str, Any], ours: Values, disturbing: list[KeyPath]) -> Iterator[Change]:
    merged = merge(ours.tree, live)
    for path, leaf in flatten(ours.tree):
        if path not in disturbing and dig(live, path, ABSENT) is ABSENT and dig(merged, path, ABSENT) == leaf:
            reason = "It spells out the chart's own default."
            yield Change("harmless", reason, record.title, key_path(("values", *path)), None, printable(leaf))


def _unchecked(draft: Draft, section: str, notes: list[Finding]) -> Draft:
    """Live values that `check` would refuse stay, as removing one could restart pods."""
    key, paths = f"{section}.values", []
    kept = f"It is kept as it is live, and listed under `{section}.unchecked`. When a restart suits you:"
    for found in errors(draft.findings):
        if found.code in ("values-unknown", "values-type", "values-ignored") and within(found.subjects[0], key):
            paths.append(found.subjects[0].removeprefix(key).removeprefix("."))
            notes.append(Finding("adopt-unchecked", "warning", found.summary, f"{kept} {found.fix}", found.subjects))
    return draft.set(f"{section}.unchecked", paths)
