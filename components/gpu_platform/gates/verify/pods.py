"""The pods of one run of `verify`, which it removes whatever happens."""

import re
from collections.abc import Iterable
from contextlib import suppress

from gpu_platform.cluster.client import Client
from gpu_platform.cluster.objects import Object, name_of
from gpu_platform.cluster.transport import ApiError
from gpu_platform.core.findings import CannotRunError
from gpu_platform.gates.verify.workload import CONTAINER, LABEL

TAKEN = re.compile(r"Insufficient (nvidia\.com|rdma|vpc\.amazonaws\.com)/|cannot allocate all claims")
"""The scheduler's words when someone has taken a device since we looked."""
_STUCK = re.compile(r"ImagePull|ErrImage|InvalidImageName|Error$")


class RunPods:
    def __init__(self, client: Client, namespace: str, run: str) -> None:
        self._client, self._namespace, self._selector = client, namespace, f"{LABEL}={run}"
        self._kinds: dict[str, list[str]] = {}
        """By name, the kinds of the objects that may exist."""

    def create(self, name: str, objects: Iterable[Object]) -> None:
        """A pod, after its claim if it has one."""
        kinds = self._kinds.setdefault(name, [])
        for body in objects:
            kinds.append(body["kind"])  # Noted first: a create that is interrupted may still have arrived.
            try:
                self._client.create(body)
            except ApiError as refusal:
                if refusal.status < 500:
                    kinds.pop()
                raise CannotRunError(
                    f"Cannot create the test {body['kind']}: {refusal.message.rstrip('.')}. "
                    "Another namespace may accept it: use --namespace."
                ) from None

    def by_name(self) -> dict[str, Object]:
        return {name_of(pod): pod for pod in self._client.list("Pod", self._namespace, self._selector)}

    def warnings(self, name: str) -> str:
        with suppress(ApiError):
            about = f"type=Warning,involvedObject.name={name}"
            events = self._client.list("Event", self._namespace, field_selector=about)
            return "\n".join(event.get("message", "") for event in events)
        return ""

    def remove_all(self) -> None:
        self.remove(list(self._kinds))

    def remove(self, names: Iterable[str]) -> None:
        try:
            for name in names:
                for kind in reversed(self._kinds.get(name, ())):
                    self._client.delete(kind, name, self._namespace, grace_seconds=1)
                self._kinds.pop(name, None)
        except CannotRunError as problem:
            left = "pods,resourceclaims" if any("ResourceClaim" in each for each in self._kinds.values()) else "pods"
            self._kinds.clear()
            raise CannotRunError(
                f"{str(problem).rstrip('.')}. Test pods may be left: "
                f"`kubectl delete {left} --namespace {self._namespace} --selector {self._selector}`."
            ) from None


def state_of(status: Object) -> Object:
    states = (item.get("state", {}) for item in status.get("containerStatuses", ()) if item["name"] == CONTAINER)
    return next(states, {})


def obstacle(status: Object) -> tuple[str, str]:
    """What keeps a pod from starting, and the cluster's words for it."""
    for condition in status.get("conditions", ()):
        if condition.get("reason") == "Unschedulable":
            return "the pod could not be scheduled", condition.get("message", "")
    waiting = state_of(status).get("waiting", {})
    if _STUCK.search(reason := waiting.get("reason", "")):
        why = "the image could not be pulled" if "Image" in reason else "the container could not start"
        return why, waiting.get("message", reason)
    return "", ""
