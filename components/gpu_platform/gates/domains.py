"""The gate that waits for ComputeDomains beside the device plugin."""

from gpu_platform.cluster.client import Client
from gpu_platform.cluster.collect import collect
from gpu_platform.cluster.objects import created
from gpu_platform.core.findings import errors
from gpu_platform.doctor import diagnosis
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.roles import DRA_PLUGIN
from gpu_platform.doctor.rules import domains
from gpu_platform.gates.waiting import Poll
from gpu_platform.plan.planner import Plan

_KINDS = ("Node", "Pod", "ClusterPolicy", "DeviceClass", "ResourceSlice")
_PUBLISHES_WITHIN = 60
"""Seconds, from when a kubelet plugin was created."""


def poll(client: Client, plan: Plan) -> Poll:
    case = Case(collect(client, _KINDS, logs=False, namespaces={plan.releases["dra"].namespace}), plan)
    found, serving = diagnosis.findings(domains.channels(case)), domains.serving_nodes(case)
    late = (pod for pod in case.pods.get(DRA_PLUGIN, ()) if pod.node not in serving)
    is_starting = any(case.age(created(pod.raw)) < _PUBLISHES_WITHIN for pod in late)
    status = f"{len(serving)} of {len(case.gpu_nodes)} GPU nodes offer ComputeDomain channels"
    return Poll(not (errors(found) or is_starting), status, tuple(found), progress=len(serving))
