"""When things last changed, going by the cluster's own timestamps."""

from datetime import datetime, timedelta

from gpu_platform.cluster.objects import LONG_AGO, Object, at, condition, created, grouped, moment, name_of
from gpu_platform.doctor.model.fleet import Fleet
from gpu_platform.doctor.model.pods import Pod
from gpu_platform.doctor.model.roles import STAGES
from gpu_platform.doctor.model.stages import STUCK_AFTER, NodeReport

_EARLY = timedelta(seconds=60)
"""An old pod stops before its successor is made, and others may fail meanwhile."""


def spec_written(policy: Object | None) -> datetime:
    entries = at(policy, "metadata", "managedFields") or ()
    written = (moment(entry.get("time")) for entry in entries if not entry.get("subresource"))
    return max(created(policy or {}), *written, LONG_AGO)


def last_written(fleet: Fleet) -> datetime:
    """When ClusterPolicy or an NVIDIADriver last changed."""
    return max(map(spec_written, (fleet.policy, *fleet.snapshot.objects("NVIDIADriver"))))


class History:
    def __init__(self, fleet: Fleet) -> None:
        revisions = grouped(fleet.snapshot.objects("ControllerRevision"), lambda each: name_of(each).rpartition("-")[0])
        self._revised = {name: max(map(created, own)) for name, own in revisions.items() if len(own) > 1}
        """When each DaemonSet that has ever changed last did."""
        made = (created(workload.raw) for workload in fleet.all_workloads)
        self.last_change = max(last_written(fleet), *self._revised.values(), *made, LONG_AGO)

    def broke_with_a_rollout(self, report: NodeReport) -> bool:
        """Whether a node's trouble began as a new revision reached it, at that stage or before."""
        if not (report.stage and report.wait and report.wait.container):
            return False
        began = moment(condition(report.wait.container.pod.raw, "Ready").get("lastTransitionTime"))
        suspects = (pod for pod in report.node.all_pods if STAGES.index(pod.role.stage) <= STAGES.index(report.stage))
        rolled = (created(pod.raw) for pod in suspects if self._came_by_rollout(pod, report.node.up_since))
        return any(-_EARLY <= began - arrived <= timedelta(seconds=STUCK_AFTER) for arrived in rolled)

    def _came_by_rollout(self, pod: Pod, node_up_since: datetime) -> bool:
        return not pod.outdated and pod.owner in self._revised and self._revised[pod.owner] >= node_up_since
