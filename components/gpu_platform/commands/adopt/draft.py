"""Settings in the making. Each guess is tried on the real planner, so nothing here knows what a setting becomes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from gpu_platform.cluster.records import Record
from gpu_platform.commands.adopt.install import Install
from gpu_platform.commands.impact.verdicts import Change
from gpu_platform.core.findings import Finding, FindingsError, errors
from gpu_platform.core.steps import Release, Step
from gpu_platform.core.validation import validate
from gpu_platform.core.values import KeyPath, Link, dig, flatten, merge, nest
from gpu_platform.plan.parts import PARTS
from gpu_platform.plan.planner import make_plan, unchecked_plan
from gpu_platform.plan.settings import PlatformSettings


@dataclass(frozen=True)
class Draft:
    data: dict[str, Any]

    def set(self, key: str | KeyPath, value: Any) -> Self:
        """A draft with one more setting. Nothing, as None or an empty list, sets nothing."""
        path = tuple(key.split(".")) if isinstance(key, str) else key
        return self if value is None or value == [] else type(self)(merge(self.data, nest(path, value)))

    def is_no_worse_than(self, other: Self) -> bool:
        return {*errors(self.findings)} <= {*errors(other.findings)}

    def release(self, id: str) -> Release:
        step = self.steps[id]
        assert isinstance(step, Release)
        return step

    @cached_property
    def steps(self) -> dict[str, Step]:
        """Even while the settings have errors."""
        settings, _ = validate(PlatformSettings, self.data, by_name=False)
        return unchecked_plan(settings).steps

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        try:
            return make_plan(self.data, by_name=False).warnings
        except FindingsError as invalid:
            return invalid.findings


@dataclass
class Proposal:
    settings: dict[str, Any] = field(default_factory=dict)
    """The `gpu-platform:` keys. Each secret is a Secret, with its live value."""
    imports: dict[str, str] = field(default_factory=dict)
    """The title of each adopted release and object, by step id."""
    differences: list[Change] = field(default_factory=list)
    suggestions: dict[tuple[str, str], Change] = field(default_factory=dict)
    """By the section and the line in it to delete."""
    notes: list[Finding] = field(default_factory=list)


def typed_settings(install: Install, releases: Mapping[str, Record]) -> Draft:
    """Those of these live releases. A wrong or missed guess costs only elegance, as raw values make up the rest."""
    draft, live = Draft({}), install.as_live(releases)
    for part in PARTS:
        if part.adopt:
            draft = draft.set((), part.adopt(live))
        elif any(chart.step in releases for chart in part.charts):
            draft = draft.set((), part.implies)
    for id, record in releases.items():
        draft = draft.set(f"{draft.release(id).section}.version", record.version)
    for id in sorted(releases, key=lambda id: id == "prometheus-crds"):  # Its namespace follows the stack's.
        record, ours = releases[id], draft.release(id)
        draft = draft.set(f"{ours.section}.releaseName", record.name if record.name != ours.name else None)
        draft = draft.set(f"{ours.section}.namespace", record.namespace if record.namespace != ours.namespace else None)
    if install.distribution != "generic":
        placed = Draft({"distribution": install.distribution, **draft.data})
        draft = placed if placed.is_no_worse_than(draft) else draft
    for id, record in releases.items():
        draft = _read_links(draft, id, record)
    return draft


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
