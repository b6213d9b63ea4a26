"""A cluster at one moment, as plain data."""

from collections.abc import Mapping, MutableSequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from gpu_platform.cluster.objects import Object
from gpu_platform.cluster.outlines import Outline, SavedPods


class LogKey(NamedTuple):
    namespace: str
    pod: str
    container: str
    previous: bool = False
    """The run before this one."""


@dataclass(frozen=True)
class Snapshot:
    by_kind: Mapping[str, MutableSequence[Object]]
    """A kind that is missing is not known. One that is known to have no objects has an empty list."""
    now: datetime
    unseen: Mapping[str, str] = field(default_factory=dict)
    """Why a kind could not be read. Logs that were refused are under `pods/log`."""
    logs: Mapping[LogKey, str] = field(default_factory=dict)
    server_version: str | None = None
    """Such as `v1.34.3-eks-113cf36`."""
    api_versions: frozenset[str] | None = None
    """What the server offers, such as `v1` and `resource.k8s.io/v1`."""

    def objects(self, kind: str) -> list[Object]:
        """Empty if there are none, and also if the kind is not known: ask `knows`."""
        found = self.by_kind.get(kind, [])
        return found if isinstance(found, list) else list(found)

    def pod_outlines(self) -> list[Outline]:
        """Much cheaper than `objects("Pod")` on a large snapshot."""
        pods = self.by_kind.get("Pod", [])
        return pods.outlines() if isinstance(pods, SavedPods) else list(map(Outline.of, pods))

    def knows(self, kind: str) -> bool:
        return kind in self.by_kind
