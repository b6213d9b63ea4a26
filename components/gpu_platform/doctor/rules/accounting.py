"""Silence is never health: each pod and condition of the platform is either fine or in a finding."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from gpu_platform.cluster.components import is_ours
from gpu_platform.cluster.gpus import controller_of
from gpu_platform.cluster.log_sample import RESTLESS
from gpu_platform.cluster.objects import Object, at, created, explanation, is_bad, moment, title
from gpu_platform.core.phrases import some
from gpu_platform.doctor.hits import Cause, Hit, Hits, note, warning
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.pods import Pod
from gpu_platform.doctor.model.stages import STUCK_AFTER
from gpu_platform.doctor.reading import describe_failure, recognise, unrecognised
from gpu_platform.doctor.rules.controllers import POLICY_ERROR, POLICY_NOT_READY, diagnose_pod
from gpu_platform.doctor.rules.fabric import applied_errors, is_judged_by_node
from gpu_platform.doctor.wordings.general import FORBIDDEN

_OF_OPERANDS = ("OperandNotReady", "DriverNotReady", "NodeStatusExporterNotReady", "Error", "")
"""Reasons that only say that some pod is not ready. The rules for pods say why."""
_ERROR_LINE = re.compile(r"level=(?i:error|fatal)|^[EF]\d{4} |\b(ERROR|FATAL)\b")
_WATCH_DENIED = re.compile("Failed to watch.{0,200}is forbidden: User")

COMPLAINS = warning(
    "pod-logs-error",
    "services",
    "{part} is Ready, but its log ends in an error.",
    "Read the lines above. `gpu-platform verify --node NODE` shows whether pods get a working GPU.",
)
CONFLICT = Cause(
    "driver-selector-conflict",
    "driver",
    "these NVIDIADrivers select the same nodes, so the operator installs none of them.",
    "Make their `nodeSelector`s exclusive. One with no selector takes every GPU node.",
)
IGNORED = warning(
    "policy-ignored",
    "services",
    "the operator ignores it, so its settings have no effect.",
    "Keep one ClusterPolicy. NVIDIADrivers need `driver.nvidiaDriverCRD.enabled: true` in the operator's values.",
)
POD_STARTING = note("pod-starting", "services", "not ready yet.", "Look again in a few minutes.")
TERMINATING = warning(
    "pod-not-ending",
    "services",
    "the pod was deleted long ago and has not ended, so nothing replaces it.",
    "Look on its node for a process that hangs in the driver (`ps -eo stat,cmd | grep ^D`), "
    "and at the pod's finalizers. If the kubelet's log says that the NVIDIA runtime is missing, delete the node's "
    "toolkit pod, which restores it.",
)


def driver_conflicts(case: Case) -> Hits:
    """The operator looks again only when an object changes, so the condition can outlive the overlap."""
    every = case.snapshot.objects("NVIDIADriver")
    marked = [each for each in every if any(c.get("reason") == "ConflictingNodeSelector" for c in _bad(each))]
    if not marked:
        return
    selecting = {node: case.driver_objects(node) for node in case.gpu_nodes}
    bare = [node.name for node, found in selecting.items() if found and roles.DRIVER not in node.pods]
    hit = CONFLICT.hit([*map(title, marked), *bare], _said(marked[0]))
    if shared := [node.name for node, found in selecting.items() if len(found) > 1]:
        yield replace(hit, evidence=(*hit.evidence, f"more than one selects {some(shared)}"))
    else:
        yield hit.worded(
            "the operator still reports a conflict of NVIDIADriver selectors, which no longer overlap. "
            "The report is stale.",
            "Edit any field of each NVIDIADriver, "
            "or restart the operator with `kubectl rollout restart` of its Deployment.",
        )


def _bad(item: Object) -> list[Object]:
    return list(filter(is_bad, at(item, "status", "conditions") or ()))


def _said(item: Object) -> str:
    telling = [entry for entry in _bad(item) if entry.get("message") or entry.get("reason") != "Error"]
    return "\n".join(f"{entry.get('type')}={entry.get('status')}: {explanation(entry)}" for entry in telling)


def conditions(case: Case) -> Hits:
    """Those of NVIDIA's objects, but for what other rules say of ClusterPolicy and of conflicts."""
    for kind in ("ClusterPolicy", "NVIDIADriver", "GPUCluster", "NicClusterPolicy"):
        for item in case.snapshot.objects(kind):
            bad, state = _bad(item), at(item, "status", "state")
            reasons = {entry.get("reason") or "" for entry in bad}
            since = max([created(item), *(moment(entry.get("lastTransitionTime")) for entry in bad)])
            is_policy = item is case.policy
            if state == "error":
                said = [str(at(item, "status", "reason") or ""), *applied_errors(item)]
                yield (
                    POLICY_ERROR.hit([title(item)], *said)
                    .at("services")
                    .worded(
                        "the Network Operator cannot apply it.",
                        "Act on the message above. The operator's log says more.",
                    )
                )
            elif state in ("ignored", "disabled"):
                yield IGNORED.hit([title(item)], _said(item))
            elif "ConflictingNodeSelector" in reasons or (is_policy and "ReconcileFailed" in reasons):
                continue
            elif reasons.difference(_OF_OPERANDS) or any(entry.get("type") not in ("Ready", "Error") for entry in bad):
                hit = POLICY_ERROR.hit([title(item)], _said(item)).at("cluster" if is_policy else "driver")
                yield hit.worded(
                    f"the operator reports a fault on this {kind}.",
                    "Act on the message above. The operator's log says more.",
                )
            elif (bad or state != "ready") and case.age(since) > STUCK_AFTER and (not is_policy or state == "ready"):
                yield POLICY_NOT_READY.hit([title(item)], _said(item) or f"its state is {state}")


def other_pods(case: Case) -> Hits:
    """Pods of NVIDIA's, of a fabric or of our charts that have no role."""
    for outline in case.unwell_pods:
        if case.demand.includes(outline) or is_judged_by_node(case, outline):
            continue
        raw = outline.raw
        owner = controller_of(raw).get("kind")
        is_history = owner == "Job" or (owner == "ReplicaSet" and at(raw, "status", "phase") == "Failed")
        if is_history or not is_ours(raw):
            continue
        pod = Pod.without_role(outline)
        if (node := case.nodes.get(pod.node)) and not node.ready and owner == "DaemonSet":
            continue
        if deleted := raw["metadata"].get("deletionTimestamp"):
            if case.age(moment(deleted)) > STUCK_AFTER:
                yield _not_ending(case, pod, deleted)
        elif not (node and node.changing):
            yield _of_pod(case, pod)


def denied_controllers(case: Case) -> Hits:
    """One whose cache cannot fill stays Ready, and never acts on a change."""
    for role in (roles.OPERATOR, roles.DRA_CONTROLLER, roles.NFD_MASTER):
        for pod in (pod for pod in case.pods.get(role, ()) if pod.ready):
            if denied := list(filter(_WATCH_DENIED.search, case.current_log(pod.main).splitlines()[-3:])):
                hit = FORBIDDEN.hit([title(pod.raw)], denied[-1], part=pod.part)
                yield hit.worded(f"{hit.summary} It is Ready, but may act on no change.").error_if(False)


def _not_ending(case: Case, pod: Pod, deleted: str) -> Hit:
    """It is the cause if its node is stuck for want of it."""
    hit = TERMINATING.hit([title(pod.raw)], f"it was due to end at {deleted}, on {pod.node}")
    report, role = case.reports.get(pod.node), roles.role_of(pod.owner, pod.labels, pod.spec)
    if report and role in roles.ON_NODES and role.stage == report.stage != "operands" and role not in report.node.pods:
        return replace(hit, subjects=(pod.node, *hit.subjects), severity="error", permanent=False).at(role.stage)
    return hit


def _of_pod(case: Case, pod: Pod) -> Hit:
    return diagnose_pod(case, pod) or POD_STARTING.hit([title(pod.raw)], describe_failure(case, pod.first_unready()))


def remaining_pods(case: Case, found: Iterable[Hit]) -> Hits:
    """Pods with a role that are not well, and that no finding so far covers. None of them costs a GPU yet."""
    named = {subject for hit in found if hit.severity != "info" or hit.cause.under_way for subject in hit.subjects}
    for pod in (pod for pods in case.pods.values() for pod in pods if not pod.ready or pod.restarts >= RESTLESS):
        node, subject = case.nodes.get(pod.node), title(pod.raw)
        if subject in named or (pod.node in named and _follows(case, pod)) or (node and not node.ready):
            continue
        if pod.ready:
            yield from _restless(case, pod)
        elif pod.node in case.reports:
            hit = _of_pod(case, pod)
            yield hit if hit.severity == "info" else hit.error_if(False)


def _follows(case: Case, pod: Pod) -> bool:
    """Whether the finding about its node speaks for it. One that is stuck at a later stage does not."""
    report = case.reports.get(pod.node)
    return not report or pod.outdated or bool(report.stage and pod.role is not roles.NFD_WORKER) or report.node.changing


def _restless(case: Case, pod: Pod) -> Hits:
    """With no readiness probe, a pod is Ready between its crashes."""
    for container in pod.containers:
        ended = container.crash.get("finishedAt")
        if container.restarts >= RESTLESS and ended and case.age(moment(ended)) < STUCK_AFTER:
            subject = title(pod.raw)
            yield (
                recognise(case, subject, [container], settled=True) or unrecognised(case, subject, container)
            ).error_if(False)


def complaints(case: Case, found: Iterable[Hit]) -> Hits:
    """Pods that are Ready on a GPU node that works, and whose logs end in an error."""
    named = {subject for hit in found if hit.severity == "error" for subject in hit.subjects}
    for pod in _node_pods_with_logs(case):
        report, ending = case.reports.get(pod.node), "".join(case.current_log(pod.main).splitlines()[-1:])
        if report and not report.wait and pod.node not in named and pod.ready and _ERROR_LINE.search(ending):
            known = recognise(case, pod.node, [pod.main], settled=False)
            yield (known or COMPLAINS.hit([pod.node], describe_failure(case, pod.main), part=pod.part)).error_if(False)


def _node_pods_with_logs(case: Case) -> Iterator[Pod]:
    """Those of NVIDIA's stack, and the daemons without a role, such as a ComputeDomain's."""
    for node in filter(None, map(case.nodes.get, sorted(case.nodes_with_logs))):
        yield from (pod for pod in node.all_pods if pod.role.stage in roles.NODE_STAGES[2:])
    read = {key.pod for key in case.snapshot.logs}
    for each in case.other_pods if read else ():
        if each.name in read and each.controller.kind == "DaemonSet" and is_ours(each.raw):
            yield Pod.without_role(each)
