"""What Karpenter or the Cluster Autoscaler last said of a pod that waits."""

import re
from dataclasses import dataclass
from typing import Literal

from gpu_platform.cluster.objects import Object, explanation, moment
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


def answer_for(fleet: Fleet, pod: Object) -> Answer | None:
    if not (events := list(filter(_is_autoscalers, fleet.events_about(pod)))):
        return None
    said, when = explanation(events[0]), moment(events[0].get("lastTimestamp") or events[0].get("eventTime"))
    outcome = next(key for key, words in _OUTCOMES.items() if re.search(words, said))
    if outcome == "adding" and fleet.age(when) > NODE_ARRIVES_WITHIN:
        return None
    if outcome == "failed":  # Only the failure itself says why. The back-off that follows does not.
        said = next((explanation(each) for each in events if each.get("reason") == "FailedScaleUp"), said)
    return Answer(outcome, said, _KARPENTERS in said)


def _is_autoscalers(event: Object) -> bool:
    return event.get("reason") in _REASONS or str(event.get("message")).startswith(_KARPENTERS)
