"""Remembering in the cluster that the test workload has passed on this revision."""

import hashlib
from contextlib import suppress

from gpu_platform.cluster import records
from gpu_platform.cluster.client import Client
from gpu_platform.cluster.objects import at
from gpu_platform.cluster.transport import ApiError
from gpu_platform.core.values import dig, merge, nest
from gpu_platform.plan.parts import GPU_RELEASES
from gpu_platform.plan.planner import Plan

_PASSED = ("metadata", "annotations", "gpu-platform/verified")


class Revision:
    """The GPU releases, ClusterPolicy and their DaemonSets, as they are now. A pass is noted on Helm's last record."""

    def __init__(self, client: Client, plan: Plan) -> None:
        ours = [plan.releases[id] for id in GPU_RELEASES if id in plan.releases]
        self._client = client
        self._records = [record.secret for step in ours for record in records.newest(client, step.namespace, step.name)]
        sets = (item for step in ours for item in client.list("DaemonSet", step.namespace, metadata_only=True))
        items = [*self._records, *client.list("ClusterPolicy", metadata_only=True), *sets]
        versions = sorted({f"{at(item, 'metadata', 'uid')}/{at(item, 'metadata', 'generation')}" for item in items})
        self._digest = hashlib.sha256(repr(versions).encode()).hexdigest()[:16]

    @property
    def has_passed(self) -> bool:
        return any(dig(secret, _PASSED) == self._digest for secret in self._records)

    def note_pass(self) -> None:
        for secret in self._records[-1:]:
            with suppress(ApiError):  # The next `up` then tests again.
                self._client.replace(merge(secret, nest(_PASSED, self._digest)))
