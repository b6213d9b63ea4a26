"""The pods that hold GPUs and do not use them, from the DCGM exporter's series in a Prometheus."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gpu_platform.charts.gpu_operator.series import DEVICE, HOLDERS, busy
from gpu_platform.core.findings import CannotRunError
from gpu_platform.doctor.model.case import Case

DAYS = 7
_RANGE = f"[{DAYS}d:5m]"
_HELD = f"max by ({DEVICE}, namespace, pod, exported_namespace, exported_pod) ({HOLDERS})"
_QUERIES = {
    "held": f"(time() - min_over_time(timestamp({_HELD}){_RANGE}) and {_HELD}) or 0 * {_HELD}",
    "now": f"max by ({DEVICE}) ({busy('5m')})",
    "since": f"time() - max_over_time(timestamp(max by ({DEVICE}) ({busy('5m')}) >= 1){_RANGE})",
}
Ask = Callable[[str], bytes]
"""From a query to the body of Prometheus's answer."""


@dataclass(frozen=True)
class IdlePod:
    namespace: str
    name: str
    node: str
    devices: int
    seconds: int
    """Since any of its GPUs last worked, or since it got them. No more than DAYS."""


def find(case: Case, ask: Ask, least_seconds: int) -> tuple[list[IdlePod], list[str]]:
    """The idle pods, longest first, and the pods of which the exporter says nothing."""
    held, now, since = (_series(ask(query)) for query in _QUERIES.values())
    load, rested = ({_device(labels): value for labels, value in series} for series in (now, since))
    spans: dict[str, list[float]] = {}
    for labels, seconds in held:
        prefix, device = "exported_" if "exported_pod" in labels else "", _device(labels)
        if device in load:
            span = 0 if load[device] >= 1 else min(seconds, rested.get(device, seconds))
            spans.setdefault(f"{labels.get(f'{prefix}namespace')}/{labels.get(f'{prefix}pod')}", []).append(span)
    idle, unmeasured = [], []
    for pod in (pod for pods in case.demand.on_node.values() for pod in pods if pod.phase == "Running"):
        if not (found := spans.get(pod.name)):
            unmeasured.append(pod.name)
        elif min(found) >= least_seconds:
            namespace, _, name = pod.name.partition("/")
            idle.append(IdlePod(namespace, name, pod.node, len(found), int(min(found))))
    return sorted(idle, key=lambda pod: (-pod.seconds, pod.namespace, pod.name)), sorted(unmeasured)


def _device(labels: dict[str, str]) -> tuple[str | None, ...]:
    return tuple(map(labels.get, DEVICE.split(", ")))


def _series(body: bytes) -> list[tuple[dict[str, str], float]]:
    try:
        answer: Any = json.loads(body)
        if answer["status"] != "success":
            raise CannotRunError(f"Prometheus refused a query: {answer.get('error')}.")
        return [(each["metric"], float(each["value"][1])) for each in answer["data"]["result"]]
    except (ValueError, LookupError, TypeError):
        raise CannotRunError("That address does not answer like a Prometheus. Check its path and its login.") from None
