"""Kueue: queues that admit nothing, quotas that no node can fill, and jobs that wait."""

import re
from collections import Counter

from gpu_platform.charts.kueue.objects import QUEUE_LABEL, SCALES
from gpu_platform.cluster.gpus import bars_claims
from gpu_platform.cluster.objects import (
    Object,
    Title,
    at,
    condition,
    created,
    explanation,
    is_true,
    labels_of,
    name_of,
    namespace_of,
    title,
)
from gpu_platform.core.findings import did_you_mean
from gpu_platform.core.phrases import assignments, counted, some
from gpu_platform.doctor.hits import Cause, Hit, Hits, note, warning
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.demand import class_of
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.model.placement import spelt, untolerated
from gpu_platform.doctor.model.quotas import gpu_shares
from gpu_platform.doctor.model.stages import STUCK_AFTER

INACTIVE = Cause(
    "queue-inactive",
    "services",
    "the queue is not active, so it admits no job.",
    "Act on Kueue's words above. `gpu-platform drift --repair` brings back a flavor or a queue that was deleted.",
    permanent=False,
)
BEYOND_SUPPLY = warning(
    "quota-exceeds-pool",
    "services",
    "the teams have {quota} of {resource} in `{pool}`, and its nodes offer {supply}. "
    "Kueue admits jobs that then find no GPU.",
    "Lower the quotas, or add nodes. If the pool gets nodes as pods need them, give it `minNodes: 0`.",
)
REFUSED = Cause(
    "job-not-admitted",
    "services",
    "Kueue cannot admit the job: {why}.",
    "{fix}",
)
QUEUED = note(
    "job-queued",
    "services",
    "{why}.",
    "Nothing is broken. `gpu-platform status` shows each team's quota and use.",
)
NOT_WHOLE = warning(
    "job-did-not-start",
    "services",
    "Kueue admitted the job, but not all its pods became ready in time, so it was stopped and queued again.",
    "Run `gpu-platform doctor` during its next try, to see why a pod waits. "
    "If its image is slow to pull, raise `queues.startTimeout`.",
)
BYPASS = warning(
    "pod-bypasses-queue",
    "services",
    "the pod holds GPUs outside any queue, so Kueue counts them as free.",
    f"Give its job the label `{QUEUE_LABEL}: {{queue}}`.",
)

_QUOTA = "Ask for less, raise the team's `gpus`, or let it `borrow`."
_FOR_GOOD = {
    "ClusterQueue .* doesn't exist": ("its queue points at no ClusterQueue", "Run `gpu-platform drift --repair`."),
    "Queue .* is inactive": ("its queue is not active", "See the finding about that queue."),
    "namespace doesn't match": ("its namespace is not the team's", "Add it to the team's `namespaces`."),
    "DeviceClass .* is not mapped": (
        "it claims a device class that Kueue does not count",
        "Claim another class, or add this one to `resources.deviceClassMappings` in `queues.config`.",
    ),
    "unavailable in ClusterQueue": (
        "it asks for a resource of which the queue has no quota",
        "Add that resource to the ClusterQueue, or set Kueue's `resources.quotaCheckStrategy` to IgnoreUndeclared.",
    ),
    "maximum capacity": ("it asks for more than its team may ever use", _QUOTA),
    "doesn't match node affinity": (
        "it selects nodes outside the team's pools",
        "Correct its node selector, or give the team a quota in that pool.",
    ),
    "no topology domains at level": (
        "no node in service has every label of its flavor's Topology",
        "Give the nodes a label for each of that Topology's `levels`. The line may name another than the missing one.",
    ),
    "does not support TopologyAwareScheduling|does not contain the requested level": (
        "it asks for a topology level that its flavor does not have",
        "Name a level of the flavor's Topology in the job's kueue.x-k8s.io/podset-* annotation, or remove that.",
    ),
    "untolerated taint": ("it does not tolerate the taints of the team's pools", "Add the toleration named above."),
}
"""By Kueue's words, why waiting will not help, and the fix."""


def inactive(case: Case) -> Hits:
    """A LocalQueue is inactive whenever its ClusterQueue is, and is then not worth a word of its own."""
    stopped = set()
    for queue in (*case.snapshot.objects("ClusterQueue"), *case.snapshot.objects("LocalQueue")):
        active = condition(queue, "Active")
        if is_true(active) or at(queue, "spec", "clusterQueue") in stopped:
            continue
        stopped |= {name_of(queue)} if queue["kind"] == "ClusterQueue" else set()
        if active.get("reason") == "Stopped":
            fix = "If that is no longer wanted, set its `spec.stopPolicy` to None."
            yield (
                INACTIVE.hit([title(queue)], explanation(active)).worded("someone has stopped it.", fix).error_if(False)
            )
        elif active or case.age(created(queue)) > STUCK_AFTER:
            yield INACTIVE.hit([title(queue)], explanation(active) or "Kueue has not looked at it. Is it running?")


def quotas(case: Case) -> Hits:
    """Kueue calls a queue active whether or not any node matches its flavors."""
    snapshot, totals = case.snapshot, Counter[tuple[str, str]]()
    for share in (share for queue in snapshot.objects("ClusterQueue") for share in gpu_shares(queue)):
        totals[share.flavor, share.resource] += share.quota
    for (name, resource), quota in totals.items() if snapshot.knows("Node") else ():
        flavor = case.named("ResourceFlavor", name)
        if not flavor.raw or flavor.labels.get(SCALES) == "true":
            continue
        spec = flavor.raw.get("spec") or {}
        labels = spec.get("nodeLabels") or {}
        nodes = [node for node in case.gpu_nodes if labels.items() <= node.labels.items()]
        # Someone else's flavor may leave tolerations to the jobs.
        barred = {n.name: taints for n in nodes if SCALES in flavor.labels and (taints := untolerated(spec, n.taints))}
        if (supply := sum(_supply(node, resource) for node in nodes if node.name not in barred)) < quota:
            found = f"{counted(len(nodes), 'GPU node')} with {assignments(labels) or 'any labels'}"
            taints_named = (f"{node} has the taint {spelt(each[0])}" for node, each in barred.items())
            fields = {"quota": quota, "resource": resource, "pool": name, "supply": supply}
            yield BEYOND_SUPPLY.hit([title(flavor.raw)], found, some(taints_named), **fields)


def _supply(node: Node, resource: str) -> int:
    by_claim = sum(class_of(device) == resource and not bars_claims(device) for device in node.devices)
    return node.resources.get(resource, 0) + by_claim


def waiting_jobs(case: Case) -> Hits:
    for workload in case.snapshot.objects("Workload"):
        if not any(is_true(condition(workload, type)) for type in ("Admitted", "Finished")):
            yield _why_waiting(case, workload)


def _why_waiting(case: Case, workload: Object) -> Hit:
    owner: Object = (at(workload, "metadata", "ownerReferences") or [{"kind": "Workload", "name": name_of(workload)}])[
        0
    ]
    subject = [Title(f"{owner.get('kind')} {namespace_of(workload)}/{owner.get('name')}")]
    reserved, evicted = condition(workload, "QuotaReserved"), condition(workload, "Evicted")
    said = str(reserved.get("message") or "")
    if is_true(evicted) and "PodsReadyTimeout" in explanation(evicted):
        return NOT_WHOLE.hit(subject, explanation(evicted))
    if at(workload, "spec", "active") is False:
        return QUEUED.hit(subject, explanation(evicted), why="the job is deactivated")
    if is_true(reserved):
        return QUEUED.hit(subject, why="the job has its quota, and waits for an admission check")
    if re.search("LocalQueue .* doesn't exist", said):
        return REFUSED.hit(subject, said, why="its queue does not exist", fix=_other_queue(case, workload))
    if is_true(evicted) and evicted.get("reason") == "Preempted":
        return QUEUED.hit(subject, explanation(evicted), why="the job was stopped to free GPUs, and waits again")
    if "unused quota" in said:  # One pool that can take it later is enough.
        return QUEUED.hit(subject, said, why="the job waits for its team's quota")
    for words, (why, fix) in _FOR_GOOD.items():
        if re.search(words, said):
            return REFUSED.hit(subject, said, why=why, fix=fix)
    if case.age(created(workload)) < STUCK_AFTER:
        return QUEUED.hit(subject, said, why="the job has only just been submitted")
    if re.search("topology .* allows? to fit", said):  # Kueue says the same of full nodes as of unfit ones.
        fix = (
            "If GPUs are free, check that the job's pods tolerate the nodes' taints and fit one node each, "
            "or ask for a wider topology level."
        )
        return REFUSED.hit(subject, said, why="no topology domain has room for all its pods", fix=fix).error_if(False)
    fix = "Act on Kueue's words above. If there are none, check that Kueue runs, and look at the jobs ahead of it."
    return REFUSED.hit(subject, said, why="no rule knows the reason", fix=fix).error_if(False)


def _other_queue(case: Case, workload: Object) -> str:
    beside = [
        name_of(each) for each in case.snapshot.objects("LocalQueue") if namespace_of(each) == namespace_of(workload)
    ]
    otherwise = f"Its namespace has: {some(beside, 5)}." if beside else "Add its namespace to a team's `namespaces`."
    return did_you_mean(str(at(workload, "spec", "queueName")), beside, otherwise, then=f"`{QUEUE_LABEL}` names it.")


def bypassing_pods(case: Case) -> Hits:
    """Kueue marks each pod that it has let through."""
    queues = {namespace_of(queue): name_of(queue) for queue in case.snapshot.objects("LocalQueue")}
    for pods in case.demand.on_node.values() if queues else ():
        for pod in (pod.raw for pod in pods if pod.namespace in queues):
            marks = [*labels_of(pod), *(at(pod, "metadata", "annotations") or ())]
            if not any(mark.startswith("kueue.x-k8s.io/") for mark in marks):
                yield BYPASS.hit([title(pod)], queue=queues[namespace_of(pod)])
