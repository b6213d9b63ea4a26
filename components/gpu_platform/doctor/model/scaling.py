"""What Karpenter or the Cluster Autoscaler last said of a pod that waits."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from gpu_platform.cluster.objects import Object, at, explanation, moment, name_of, namespace_of
from gpu_platform.doctor.model.fleet import Fleet

NODE_ARRIVES_WITHIN = 900
"""Seconds. The Cluster Autoscaler itself gives a new node this long."""
_REASONS = ("TriggeredScaleUp", "NotTriggerScaleUp", "FailedScaleUp")
_KARPENTERS = "Failed to schedule pod"

Outcome = Literal["adding", "failed", "tainted", "limited", "unsuited"]
_OUTCOMES: dict[Outcome, str] = {
    "adding": "^TriggeredScaleUp",
    "failed": "^FailedScaleUp|in backoff after failed scale-up|not ready for scale-up",
    "tainted": "(untolerated taint|had taint|did not tolerate)[^,;]*gpu",
    "limited": r"max node group size|max cluster [^;]*limit|max total nodes|exceed limits|limits have been exhausted",
    "unsuited": "",
}
"""One message has a reason for each node group. The first of these that it holds is the most telling."""


@dataclass(frozen=True)
class Answer:
    outcome: Outcome
    said: str
    by_karpenter: bool


class Autoscaler:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._events: dict[tuple[str, str], list[Object]] = {}
        for event in sorted(filter(_is_autoscalers, fleet.snapshot.objects("Event")), key=_time_of, reverse=True):
            about = event.get("involvedObject") or {}
            self._events.setdefault((about.get("namespace") or "", about.get("name", "")), []).append(event)

    def answer_for(self, pod: Object) -> Answer | None:
        """A StatefulSet's pod keeps its name, so the events may be of an earlier one."""
        named = self._events.get((namespace_of(pod), name_of(pod)), ()) if self._events else ()
        uid = at(pod, "metadata", "uid")
        if not (events := [each for each in named if not uid or at(each, "involvedObject", "uid") in (None, uid)]):
            return None
        said = explanation(events[0])
        outcome = next(key for key, words in _OUTCOMES.items() if re.search(words, said))
        if outcome == "adding" and self._fleet.age(_time_of(events[0])) > NODE_ARRIVES_WITHIN:
            return None
        if outcome == "failed":  # Only the failure itself says why. The back-off that follows does not.
            said = next((explanation(each) for each in events if each.get("reason") == "FailedScaleUp"), said)
        return Answer(outcome, said, _KARPENTERS in said)


def _is_autoscalers(event: Object) -> bool:
    return event.get("reason") in _REASONS or str(event.get("message")).startswith(_KARPENTERS)


def _time_of(event: Object) -> datetime:
    return moment(event.get("lastTimestamp") or event.get("eventTime"))
