"""ClusterPolicy, and the pods that serve the whole cluster rather than one GPU node."""

from dataclasses import replace

from gpu_platform.cluster.objects import at, attracts, condition, created, explanation, is_true, moment, title
from gpu_platform.doctor import causes
from gpu_platform.doctor.hits import Cause, Hit, Hits, symptom
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.nodes import CONTROL_PLANE
from gpu_platform.doctor.model.pods import Pod
from gpu_platform.doctor.model.stages import STUCK_AFTER
from gpu_platform.doctor.reading import RETRIES, describe_failure, recognise, unrecognised
from gpu_platform.doctor.rules.metrics import monitor_crd

CONTROL_PLANE_ONLY = Cause(
    "controller-needs-control-plane",
    "services",
    "{part} requires a control-plane node, and this cluster shows none, so it stays Pending.",
    "`pulumi up` lifts that requirement; remove any `dra.values.controller.affinity` that puts it back.",
    "`controller.affinity=null` (`{{}}` does not clear it), and tolerate CriticalAddonsOnly.",
)
UNAVAILABLE = symptom(
    "workload-unavailable",
    "cluster",
    "{part} has no pod that is ready.",
    "Look at `kubectl describe` of it and of its pods, and check that it was not scaled to zero.",
)
POLICY_ERROR = Cause(
    "policy-error",
    "cluster",
    "the operator cannot apply ClusterPolicy.",
    "If the message names a value, correct it in `operator.values`. If it is about something that the operator reads "
    "from the nodes, such as their OS, look for a later patch release. The operator's log says more.",
    permanent=False,
)
POLICY_NOT_READY = symptom(
    "policy-not-ready",
    "services",
    "the operator does not report it ready, for a reason that no rule knows.",
    "Read the operator's log, and look at the DaemonSets of the states named above.",
    last_resort=True,
)
NO_POLICY = Cause(
    "policy-missing",
    "cluster",
    "the operator runs, but there is no ClusterPolicy for it to act on.",
    "Run `gpu-platform drift --repair`, which recreates it.",
    "upgrade the operator's release again.",
    permanent=False,
)
NO_GPU_NODES = symptom(
    "no-gpu-nodes",
    "labels",
    "no node with an NVIDIA GPU was found.",
    "Add GPU nodes. If they scale from zero, set `readiness.minNodes: 0`. If they exist, check that NFD's worker "
    "runs on them; with no GPUs at all, use `driver.mode: mock`.",
    follows_outage=True,
)


def pods(case: Case) -> Hits:
    for role, found in case.pods.items():
        shared = role.stage in ("cluster", "services") or role is roles.NFD_MASTER
        for pod in (pod for pod in found if not pod.ready):
            node = case.nodes.get(pod.node)
            if pod.outdated or (node and not node.ready and not shared):
                continue
            if (shared or pod.node not in case.reports) and (hit := diagnose_pod(case, pod)):
                # On a node without GPUs, or beside a replica that works, a failing pod costs no GPU.
                spare = any(other.ready and (not shared or other.owner == pod.owner) for other in found)
                # A plugin installed with no selector lands on every node, and fails where there is no GPU to find.
                astray = spare and hit.cause is causes.NO_NVML and node and (node.scanned or node.is_cloud_machine)
                if not astray:
                    hides = spare and _hides_the_gpus(case, pod)  # GPU nodes may yet join.
                    yield replace(hit, permanent=False) if hides else hit.error_if(not spare)


def _hides_the_gpus(case: Case, pod: Pod) -> bool:
    """No GPU node was found, and this pod has yet to look at its node."""
    may_be_empty = case.plan and case.plan.settings.readiness.min_nodes == 0
    is_unscanned = pod.role is roles.NFD_WORKER and case.nodes.get(pod.node) in case.unscanned
    return is_unscanned and not (case.reports or may_be_empty)


def diagnose_pod(case: Case, pod: Pod) -> Hit | None:
    container = pod.first_unready()
    subject, overdue = title(pod.raw), case.age(created(pod.raw)) > STUCK_AFTER
    if not pod.node and (_needs_control_plane(case, pod.spec) or _has_charts_affinity(case, pod)):
        return CONTROL_PLANE_ONLY.hit([subject], *container.messages, part=pod.role.title)
    if hit := recognise(case, subject, [container], overdue):
        return hit
    if container.failing and (overdue or container.restarts >= RETRIES):
        return unrecognised(case, subject, container)
    evidence = describe_failure(case, container)
    return causes.STUCK.hit([subject], evidence, what=pod.part).at(pod.role.stage) if overdue else None


def _needs_control_plane(case: Case, pod_spec: dict[str, object]) -> bool:
    asks = str([pod_spec.get("nodeSelector"), at(pod_spec, "affinity", "nodeAffinity")])
    fits = any(attracts(pod_spec, node.labels) for node in case.nodes.values())
    return any(label in asks for label in CONTROL_PLANE) and not fits


def _has_charts_affinity(case: Case, pod: Pod) -> bool:
    """The scheduler blames an affinity that trimmed output leaves out. The DRA chart's asks for the control plane."""
    if pod.role is not roles.DRA_CONTROLLER or pod.spec.get("affinity") or pod.spec.get("nodeSelector"):
        return False
    hidden = not any(label in node.labels for node in case.nodes.values() for label in CONTROL_PLANE)
    return hidden and any("node affinity" in said for said in case.messages_about(pod.main))


def deployments(case: Case) -> Hits:
    """Those whose pods tell nothing, as there are none or they were not seen."""
    for role, found in case.workloads.items():
        for workload in found:
            raw = workload.raw
            if raw["kind"] != "Deployment" or "status" not in raw or any(map(workload.owns, case.pods.get(role, ()))):
                continue
            if workload.count("availableReplicas") or workload.count("readyReplicas"):
                continue
            if case.nodes and _needs_control_plane(case, workload.pod_spec):
                yield CONTROL_PLANE_ONLY.hit([title(raw)], part=role.title)
            elif case.age(created(raw)) > STUCK_AFTER:
                said = explanation(condition(raw, "Available"))
                yield UNAVAILABLE.hit([title(raw)], said, part=role.title).at(role.stage)


def policy_reason(case: Case) -> str:
    """Why ClusterPolicy is ready, or why it is not. Empty before the operator has looked at it."""
    problem, ready = (condition(case.policy or {}, type) for type in ("Error", "Ready"))
    return str((problem if is_true(problem) else ready).get("reason") or "")


def policy(case: Case) -> Hits:
    if case.policy is None:
        is_own_dra = roles.DRA_PLUGIN in case.running.pods or case.snapshot.objects("GPUCluster")
        known = case.snapshot.knows("ClusterPolicy") and not is_own_dra
        if known and any(pod.ready for pod in case.pods.get(roles.OPERATOR, ())):
            yield NO_POLICY.hit(["ClusterPolicy"])
        return
    problem, subject = condition(case.policy, "Error"), [title(case.policy)]
    since = max(created(case.policy), moment(problem.get("lastTransitionTime")))
    explained = "ServiceMonitor" in explanation(problem) and any(monitor_crd(case))
    if policy_reason(case) == "ReconcileFailed" and not explained:
        yield POLICY_ERROR.hit(subject, explanation(problem))
    elif at(case.policy, "status", "state") != "ready" and case.age(since) > STUCK_AFTER:
        yield POLICY_NOT_READY.hit(subject, explanation(problem) or f"its status is {case.policy.get('status')}")


def gpu_nodes(case: Case) -> Hits:
    if case.reports or not case.installed or not case.snapshot.knows("Node"):
        return
    if not case.allocation and any(node.has_gpus for node in case.nodes.values()):
        return  # They are all left out, which has a note of its own.
    need = case.plan.settings.readiness.min_nodes if case.plan else None
    just_installed = case.policy and case.unscanned and case.age(created(case.policy)) < STUCK_AFTER
    if need != 0 and (case.allocation or not just_installed):
        scanned = sum(node.scanned for node in case.nodes.values())
        evidence = f"NFD has labelled {scanned} of {len(case.nodes)} nodes"
        hit = NO_GPU_NODES.hit([], evidence).error_if(need is not None)
        # With no node left that could hide a GPU, this is just how a pool that has scaled to zero looks.
        yield hit if need is not None or case.unscanned or case.suspects else replace(hit, severity="info")
