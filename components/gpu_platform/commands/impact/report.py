"""A preview's impact as a whole, and what its terminal, JSON and Markdown forms share."""

import json
from dataclasses import dataclass
from typing import Any

from gpu_platform.commands.impact import pacing
from gpu_platform.commands.impact.affected import GpuPod, GpuWork
from gpu_platform.commands.impact.preview import Preview
from gpu_platform.commands.impact.resources import assess
from gpu_platform.commands.impact.verdicts import Change
from gpu_platform.core.impact import Verdict, severity, worst
from gpu_platform.core.phrases import counted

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

    @classmethod
    def of(cls, preview: Preview, work: GpuWork | None = None) -> "Report":
        changes, left_out = assess(preview)
        changes.sort(key=lambda change: -severity(change.verdict))
        return cls(preview.stack, changes, not preview.errors, left_out, work)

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
            sentences.append(f"It reaches {counted(len(pods), 'GPU pod')} on {counted(len(nodes), 'node')}.")
        return " ".join(sentences if self.is_complete else ["The preview failed.", *sentences])

    @property
    def pacing(self) -> list[str]:
        rolling = [change for change in self.changes if change.rollout]
        if not rolling or not rolling[0].rollout:
            return []
        nodes, pods = self.reach(*rolling)
        return [*pacing.describe(rolling[0].rollout, len(nodes), pods)]

    @property
    def notes(self) -> list[str]:
        notes: list[str] = []
        if self.stops_work:
            hint = "To name the nodes and pods, add `--cluster` or `--snapshot`."
            notes += self.work.blind_spots() if self.work else [hint]
        if self.left_out:
            others = counted(self.left_out, "other resource")
            notes.append(f"The verdict leaves out changes to {others} of this program.")
        return notes

    def as_json(self) -> dict[str, Any]:
        changes = [{**change.as_json(), "urn": change.urn, **self._reach_as_json(change)} for change in self.changes]
        whole = {"stack": self.stack, "complete": self.is_complete, "pacing": self.pacing, "notes": self.notes}
        return {"verdict": self.verdict, "changes": changes, **self._reach_as_json(), **whole}

    def _reach_as_json(self, *changes: Change) -> dict[str, Any]:
        """Null, unlike an empty list, says that nobody looked."""
        nodes, pods = self.reach(*changes)
        listed = [
            {key: getattr(pod, key) for key in ("namespace", "name", "node", "requests", "claims")} for pod in pods
        ]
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
