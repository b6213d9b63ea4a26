"""Typed settings for live releases. A wrong or missed guess costs only elegance, as raw values make up the rest."""

from typing import Any

from gpu_platform.cluster.records import Record
from gpu_platform.commands.adopt.draft import Draft
from gpu_platform.commands.adopt.install import Choice, Install
from gpu_platform.core.parts import Live
from gpu_platform.core.values import Link, dig, flatten, merge
from gpu_platform.plan.parts import PARTS


def describe(install: Install, choice: Choice) -> Draft:
    """Settings that turn on these releases, under their live names and versions."""
    draft = _sections(install.as_live(choice.releases))
    for id, record in choice.releases.items():
        draft = draft.set(f"{draft.release(id).section}.version", record.version)
    for id in sorted(choice.releases, key=lambda id: id == "prometheus-crds"):  # Its namespace follows the stack's.
        record, ours = choice.releases[id], draft.release(id)
        draft = draft.set(f"{ours.section}.releaseName", record.name if record.name != ours.name else None)
        draft = draft.set(f"{ours.section}.namespace", record.namespace if record.namespace != ours.namespace else None)
    if install.distribution != "generic":
        placed = Draft({"distribution": install.distribution, **draft.data})
        draft = placed if placed.is_no_worse_than(draft) else draft
    for id, record in choice.releases.items():
        draft = _read_links(draft, id, record)
    return draft


def _sections(live: Live) -> Draft:
    data: dict[str, Any] = {}
    for part in PARTS:
        if part.adopt:
            data = merge(data, part.adopt(live))
        elif any(chart.step in live.releases for chart in part.charts):
            data = merge(data, part.implies)
    return Draft(data)


def _read_links(draft: Draft, id: str, record: Record) -> Draft:
    """Try each link once. A setting that is taken can bring more of them, as turning the toolkit on does."""
    tried: set[str] = set()
    while link := next((link for link in draft.release(id).ours.links if link.setting not in tried), None):
        tried.add(link.setting)
        if dig(draft.data, link.setting) is None:
            draft = _guess(draft, id, record, link)
    return draft


def _guess(draft: Draft, id: str, record: Record, link: Link) -> Draft:
    """Take a setting if it is required, or if it changes our values and only towards what is live."""
    key, before = link.setting, draft.release(id).ours
    if any(finding.code.endswith("-required") and finding.subjects[0] == key for finding in draft.findings):
        return draft.set(key, link.setting_in(record.effective) or None)
    # A chart's default is only worth a setting where ours would differ.
    overruled = any(pin.setting == key for pin in before.missing_from(record.effective))
    value = link.setting_in(record.effective if overruled else record.values)
    if isinstance(value, dict):
        value = {name: item for name, item in value.items() if item is not None}
    if value is None:
        return draft
    tried = draft.set(key, value)
    after = tried.release(id).ours
    changed = [path for path, leaf in flatten(after.tree) if dig(before.tree, path) != leaf]
    misses = [pin for pin in after.missing_from(record.effective) if pin.setting == key or pin.path in changed]
    return tried if after.tree != before.tree and not misses and tried.is_no_worse_than(draft) else draft
