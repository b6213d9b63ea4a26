"""A fabric's device plugin stays Ready on a node where it has found nothing."""

from gpu_platform.cluster.components import FABRIC_PLUGIN, workload_of
from gpu_platform.cluster.gpus import fabric_counts
from gpu_platform.cluster.objects import at, created, grouped, name_of, namespace_of
from gpu_platform.doctor.hits import Hits
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.pods import is_ready
from gpu_platform.doctor.model.stages import STUCK_AFTER
from gpu_platform.doctor.wordings.operands import NO_FABRIC


def no_devices(case: Case) -> Hits:
    """It is an error once a pod waits for such a device."""
    plugins = [pod for pod in case.other_pods if FABRIC_PLUGIN.search(pod["metadata"].get("name", ""))]
    is_wanted = bool(plugins) and any(fabric_counts(pod.raw["spec"]) for pod in case.demand.waiting)
    for name, pods in grouped(plugins, lambda pod: at(pod, "spec", "nodeName")).items():
        report, pod = case.reports.get(name), pods[0]
        if report and report.node.ready and is_ready(pod) and case.age(created(pod)) > STUCK_AFTER:
            offered = (at(report.node.raw, "status", "allocatable") or {}).items()
            # SR-IOV's resources have any name that their config gives.
            others = [key for key, count in offered if "/" in key and str(count) != "0"]
            if not set(others) - set(report.node.resources):
                hit = NO_FABRIC.hit(
                    [name], f"{namespace_of(pod)}/{name_of(pod)} is Ready, and the node offers no device of it"
                )
                restart = (
                    f"If the NIC's driver loaded after `{workload_of(pod)}` had started, delete that pod: "
                    "it only looks once."
                )
                yield hit.worded(fix=f"{restart} {hit.fix}").at("layout").error_if(is_wanted)
