"""A preview's impact as a whole, and what its terminal, JSON and Markdown forms share."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from gpu_platform.charts.gpu_operator.pools.labels import DRIVER_OWNER
from gpu_platform.cluster.objects import grouped
from gpu_platform.commands.impact import aftermath, pacing, releases
from gpu_platform.commands.impact.affected import GpuPod, GpuWork
from gpu_platform.commands.impact.live import Records, Start
from gpu_platform.commands.impact.preview import Preview
from gpu_platform.commands.impact.refusals import refusals
from gpu_platform.commands.impact.resources import assess, is_of_a_component
from gpu_platform.commands.impact.stages import Stage, describe, stages_of
from gpu_platform.commands.impact.verdicts import Change
from gpu_platform.core.findings import Finding
from gpu_platform.core.impact import Verdict, severity, worst
from gpu_platform.core.phrases import counted, some
from gpu_platform.plan.planner import Plan
from gpu_platform.plan.settings import PlatformSettings

_MEANINGS: dict[Verdict, str] = {
    "none": "Nothing in the GPU platform changes.",
    "harmless": "GPU work, operands and ingress are left alone.",
    "restarts": "Platform pods restart, and GPU work carries on.",
    "unknown": "Some of this could not be assessed, so do not take it for safe.",
    "evicts": "Running GPU work will be stopped.",
    "destroys": "Something will be deleted or replaced.",
}
_VALUE_WIDTH = 160


@dataclass(frozen=True)
class Report:
    stack: str | None
    changes: list[Change]
    """The most severe first."""
    is_complete: bool
    left_out: int
    work: GpuWork | None
    refusals: Sequence[Finding] = ()
    """Why `up` would stop before it changes anything."""
    stranded: Sequence[str] = ()
    settings: PlatformSettings | None = None
    held: Sequence[str] = ()
    """The pools that keep their driver."""

    @classmethod
    def of(
        cls, preview: Preview, work: GpuWork | None = None, records: Records | None = None, plan: Plan | None = None
    ) -> "Report":
        preview = Start(work.snapshot, records).under(preview) if work else preview
        changes, left_out = assess(preview)
        before, after = releases.operator_values(preview.steps)
        stranded: list[str] = []
        settings = plan.settings if plan else None
        held = releases.held_pools(preview.steps) | set(settings.rollout.hold if settings and settings.rollout else ())
        if work:
            work.hold(held)
            changes = aftermath.with_unfinished_rollout(changes, work, (before, after))
            changes += aftermath.left_to_up(work, changes, (before, after))
            reached = work.reach(change for change in changes if not change.rollout)[0]
            stranded += aftermath.stranded(work, reached, after, preview.steps) if after.values else ()
        changes.sort(key=lambda change: -severity(change.verdict))
        has_preflight = any(is_of_a_component(step) and releases.chart_of(step) for step in preview.steps)
        versions = (before.version, after.version) if has_preflight else (None, None)
        refused = refusals(versions, plan, work.snapshot if work else None)
        return cls(
            preview.stack, changes, not preview.errors, left_out, work, refused, stranded, settings, sorted(held)
        )

    @property
    def verdict(self) -> Verdict:
        return worst(change.verdict for change in self.changes)

    @property
    def stops_work(self) -> bool:
        return any(change.scope for change in self.changes)

    def reach(self, *changes: Change) -> tuple[list[str], list[GpuPod]]:
        """The nodes and pods of some changes, or else of all. Both are empty if no cluster was read."""
        return self.work.reach(changes or self.changes) if self.work else ([], [])

    @property
    def summary(self) -> str:
        sentences = [_MEANINGS[self.verdict]]
        if self.knows("Pod") and self.stops_work:
            nodes, pods = self.reach()
            if self.verdict == "evicts" and not pods:
                sentences = ["This stops GPU work, but none runs there now."]
            sentences.append(f"It reaches {counted(len(pods), 'GPU pod')} on {counted(len(nodes), 'node')}.")
        sentences += ["As it stands, `up` refuses this and changes nothing."] if self.refusals else []
        return " ".join(sentences if self.is_complete else ["The preview failed.", *sentences])

    @property
    def pacing(self) -> list[str]:
        rolling = grouped(
            (each for each in self.changes if each.rollout), lambda each: each.rollout.driver if each.rollout else ""
        )
        lines = describe(self.stages, self.settings) if self.settings else []
        for driver, changes in rolling.items():
            lines += (f"NVIDIADriver {driver}: {line}" if driver else line for line in self._pacing(driver, changes))
        return [*lines, *(f"Pool {name} is held, and keeps its driver." for name in self.held if rolling)]

    def _pacing(self, driver: str, changes: list[Change]) -> Iterator[str]:
        rollout = max(filter(None, (each.rollout for each in changes)), key=lambda each: each.at_once)
        served = {n.name for n in (self.work.served if self.work else ()) if driver in ("", n.labels.get(DRIVER_OWNER))}
        unavailable = [name for name in (self.work.unavailable if self.work else ()) if name in served]
        return pacing.describe(rollout, *self.reach(*changes), unavailable, len(served))

    @property
    def stages(self) -> list[Stage]:
        return stages_of(self.changes, self.settings, self.work if self.knows("Pod") else None) if self.settings else []

    @property
    def notes(self) -> list[str]:
        notes = list(self.stranded)
        if self.changes and not self.work:
            notes.append("No cluster was read, so this assumes no drift and no unfinished driver upgrade.")
        elif self.work and (due := self.work.behind - self.work.held) and not self.pacing:
            notes.append(f"A driver upgrade is already due on {some(sorted(due))}, whatever this changes.")
        if self.stops_work:
            hint = "To name the nodes and pods, add `--cluster` or `--snapshot`."
            notes += self.work.blind_spots() if self.work else [hint]
        if self.left_out:
            others = counted(self.left_out, "other resource")
            notes.append(f"The verdict leaves out changes to {others} of this program.")
        return notes

    def as_json(self) -> dict[str, Any]:
        changes = [{**change.as_json(), "urn": change.urn, **self._reach_as_json(change)} for change in self.changes]
        whole: dict[str, Any] = {
            "stack": self.stack,
            "complete": self.is_complete,
            "pacing": self.pacing,
            "stages": [stage.as_json() for stage in self.stages],
            "notes": self.notes,
        }
        whole["refusals"] = [asdict(finding) for finding in self.refusals]
        return {"verdict": self.verdict, "changes": changes, **self._reach_as_json(), **whole}

    def _reach_as_json(self, *changes: Change) -> dict[str, Any]:
        """Null, unlike an empty list, says that nobody looked."""
        nodes, pods = self.reach(*changes)
        listed = [pod.as_json() for pod in pods]
        return {"nodes": nodes if self.knows("Node") else None, "pods": listed if self.knows("Pod") else None}

    def knows(self, kind: str) -> bool:
        """Pods are found through their nodes."""
        return self.work is not None and self.work.snapshot.knows("Node") and self.work.snapshot.knows(kind)


def contrast(change: Change) -> tuple[str, str]:
    """The old and new values on one short line each. Of long lists and texts, only the parts that differ."""
    old, new = change.old, change.new
    if max(len(_as_text(old)), len(_as_text(new))) > _VALUE_WIDTH and old != new:
        if isinstance(old, str) and isinstance(new, str):
            old, new = (" … ".join(lines) for lines in _unshared(old.splitlines(), new.splitlines()))
        elif isinstance(old, list) and isinstance(new, list):
            old, new = _unshared(old, new)
    return clipped(_as_text(old), _VALUE_WIDTH), clipped(_as_text(new), _VALUE_WIDTH)


def clipped(text: str, width: int) -> str:
    """On one line, and without the lone surrogates that JSON can hold and no stream can print."""
    line = " ".join(text.encode(errors="replace").decode().split())
    return line if len(line) <= width else f"{line[: width - 1]}…"


def _unshared(old: list[Any], new: list[Any]) -> list[list[Any]]:
    if max(len(old), len(new)) == 1:
        return [old, new]
    shared = {repr(item) for item in old} & {repr(item) for item in new}
    return [[item for item in side if repr(item) not in shared] or ["…"] for side in (old, new)]


def _as_text(value: Any) -> str:
    if value is None:
        return "(unset)"
    return value if isinstance(value, str) and value.strip() else json.dumps(value, ensure_ascii=False)
