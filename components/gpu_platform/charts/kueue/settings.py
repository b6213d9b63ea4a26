"""Settings of team queues."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, PlainValidator, WithJsonSchema

from gpu_platform.charts.dra.settings import WithDra
from gpu_platform.charts.gpu_operator.pool_settings import PoolName
from gpu_platform.charts.monitoring.settings import WithMonitoring
from gpu_platform.core.fields import InvalidError, Model, Name, Plain, RawMap, Timeout
from gpu_platform.core.settings import ReleaseSettings

_COUNT = {"type": "integer", "minimum": 0}


def _count(value: Any) -> int:
    if not (digits := re.fullmatch(r"\s*(\d{1,9})(\.0)?\s*", str(value), re.ASCII)):
        fix = "Write it like `8`, or by resource like `{nvidia.com/mig-1g.10gb: 7}`."
        raise InvalidError("a quota is a whole number, 0 or more.", fix)
    return int(digits[1])


def _quota(value: Any) -> int | dict[str, int]:
    return {str(key): _count(each) for key, each in value.items()} if isinstance(value, Mapping) else _count(value)


Quota = Annotated[
    int | dict[str, int],
    PlainValidator(_quota),
    WithJsonSchema({"anyOf": [_COUNT, {"type": "object", "additionalProperties": _COUNT}]}),
]


class Team(Model):
    """A team's queue. Its jobs carry the label `kueue.x-k8s.io/queue-name`, with the team's name."""

    namespaces: Plain[tuple[Name, ...]] = ()
    """Where it submits jobs. Each is created if it is missing, and never deleted. Required."""
    gpus: Plain[dict[PoolName, Quota]] = Field(default_factory=dict)
    """Its quota by pool, or under `default` if there are no pools. In a pool that offers several resources, such as
    MIG profiles, give a count for each. Required."""
    borrow: bool = False
    """Let it use other teams' idle GPUs, in the pools that `gpus` lists. A quota of 0 only borrows."""
    reclaim: bool = True
    """When it needs GPUs that it has lent, stop the borrower's jobs. If false, it waits for them to end."""


class QueuesSettings(ReleaseSettings):
    """Kueue, with a queue and a GPU quota for each team."""

    teams: dict[Name, Team] = Field(default_factory=dict)
    """By name. Required."""
    start_timeout: Timeout = "30m"
    """How long an admitted job has until all its pods are ready. Then they all stop, and it queues again."""
    config: RawMap = Field(default_factory=dict)
    """Further fields of Kueue's Configuration, merged last."""


class WithQueues(WithMonitoring, WithDra):
    queues: QueuesSettings | None = None
