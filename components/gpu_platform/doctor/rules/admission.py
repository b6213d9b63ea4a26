"""Pods of the platform that the API server will not admit: Pod Security, quotas and other refusals."""

import re
from dataclasses import replace

from gpu_platform.cluster.objects import Object, Title, at, condition, explanation, is_true, namespace_of, title
from gpu_platform.core.phrases import some
from gpu_platform.core.steps import Namespace
from gpu_platform.doctor.hits import Cause, Hits
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case, PlannedCase
from gpu_platform.doctor.model.pods import Workload

_ENFORCE = "pod-security.kubernetes.io/enforce"

POD_SECURITY = Cause(
    "pod-security",
    "cluster",
    "admission refuses the privileged pods that the GPU stack needs, in namespace {namespace}.",
    f"Run `kubectl label namespace {{namespace}} {_ENFORCE}=privileged --overwrite`, as `pulumi up` does. "
    "With a PodSecurityPolicy, an SCC or a policy engine, exempt that namespace there.",
    "`psa.enabled=true` labels the operator's namespace.",
)
CRITICAL_QUOTA = Cause(
    "critical-pod-quota",
    "cluster",
    "pods of a critical priority class are refused in namespace {namespace}, which has no ResourceQuota for them.",
    "Set `distribution: gke`, which creates one.",
    "create a ResourceQuota on `pods` there, scoped to the PriorityClasses system-node-critical "
    "and system-cluster-critical.",
)
QUOTA = Cause(
    "quota-exceeded",
    "cluster",
    "a ResourceQuota or LimitRange in namespace {namespace} refuses the platform's pods.",
    "Raise or remove it. A quota on CPU or memory refuses pods that set none, as the operands do.",
)
REFUSED = Cause(
    "pods-refused",
    "cluster",
    "the API server refuses to create the pods of {part}.",
    "Fix what the message above names.",
    permanent=False,
)
_REFUSALS = (
    (CRITICAL_QUOTA, re.compile("insufficient quota to match these scopes|priorityClass is not permitted", re.I)),
    (QUOTA, re.compile("(exceeded|failed) quota|usage per (container|pod)", re.I)),
    (POD_SECURITY, re.compile("pod ?security|security context constraint|privileged|host ?(path|pid)|warden", re.I)),
)


def refusals(case: Case) -> Hits:
    for workload in [*case.all_workloads, *_unseen_owners(case)]:
        unreported = workload.raw["kind"] != "Deployment" and not workload.count("currentNumberScheduled")
        short = workload.count("currentNumberScheduled") < workload.count("desiredNumberScheduled")
        failure = condition(workload.raw, "ReplicaFailure")
        said = [explanation(e) for e in case.warnings(workload.raw) if e.get("reason") == "FailedCreate"]
        # While every pod is refused, the controller may never get to write a DaemonSet's status.
        if short or is_true(failure) or (unreported and said and not workload.count("observedGeneration")):
            cause, evidence = _refusal(case, workload, explanation(failure) or next(iter(said), ""))
            if cause:
                role, namespace = workload.role, workload.namespace
                idle = (r.node for r in case.reports.values() if r.wait or not r.node.offers_gpus)
                left = [] if role.stage == "services" else [node.name for node in idle if role not in node.pods]
                hit = cause.hit([title(workload.raw), *left], evidence, namespace=namespace, part=role.title)
                if cause is POD_SECURITY:
                    hit = hit.worded(fix=_fix_for_gatekeeper(workload, evidence))
                healing = _is_fixed_already(case, cause, evidence)
                yield replace(hit, stage=role.stage, permanent=hit.permanent and not healing)


def _fix_for_gatekeeper(workload: Workload, said: str) -> str:
    """Empty for Kubernetes's own admission, and where the words do not say what refused."""
    namespace, account = workload.namespace, workload.pod_spec.get("serviceAccountName") or "default"
    if "security context constraint" in said:
        return (
            "On OpenShift, install NVIDIA's operator from OperatorHub, which brings its SCCs. For a part installed "
            f"by itself, run `oc adm policy add-scc-to-user privileged -n {namespace} -z {account}`."
        )
    if "admission webhook" in said and "warden" not in said.lower():
        return f"Exempt the namespace {namespace} from the policy that the line names."
    return ""


def _unseen_owners(case: Case) -> list[Workload]:
    """Workloads with no pods, that a partial snapshot only shows as the subject of an event."""
    kinds = {"DaemonSet": "DaemonSet", "ReplicaSet": "Deployment"}
    unseen = [kind for kind, listed_as in kinds.items() if not case.snapshot.knows(listed_as)]
    subjects = (event.get("involvedObject") or {} for event in case.snapshot.objects("Event"))
    found = (Workload.recognise({"kind": s["kind"], "metadata": s}) for s in subjects if s.get("kind") in unseen)
    return [workload for workload in found if workload and workload.role not in case.pods]


def _is_fixed_already(case: Case, cause: Cause, said: str) -> bool:
    """`up` has labelled its namespaces and made its quotas by now, but the controller backs off before it retries."""
    if case.plan and cause is CRITICAL_QUOTA:
        return case.plan.settings.traits.critical_pod_quota
    return case.plan is not None and "violates PodSecurity" in said


def _refusal(case: Case, workload: Workload, said: str) -> tuple[Cause | None, str]:
    """Events expire within the hour. Without one, the namespace may still show why."""
    if said:
        return next((cause for cause, pattern in _REFUSALS if pattern.search(said)), REFUSED), said
    namespace = workload.namespace
    if level := _restriction(case, namespace):
        return POD_SECURITY, level
    critical = str(workload.pod_spec.get("priorityClassName")).startswith("system-")
    if critical and not workload.count("currentNumberScheduled") and _lacks_critical_quota(case, namespace):
        return CRITICAL_QUOTA, f"{title(workload.raw)} has no pods, and this is GKE"
    return None, ""


def _restriction(case: Case, namespace: str) -> str | None:
    level = case.named("Namespace", namespace).labels.get(_ENFORCE)
    return f"the namespace has {_ENFORCE}={level}" if level in ("baseline", "restricted") else None


def pod_security(case: Case) -> Hits:
    namespaces = {workload.namespace for role in roles.ON_NODES for workload in case.workloads.get(role, ())}
    return _restricted(case, namespaces if case.installed or case.plan else {"gpu-operator"})


def planned_pod_security(case: PlannedCase) -> Hits:
    steps = case.plan.steps.values()
    return _restricted(case, {step.name for step in steps if isinstance(step, Namespace) and step.privileged})


def _restricted(case: Case, namespaces: set[str]) -> Hits:
    """This only warns: pods that run stay until they are replaced, and `up` changes the label."""
    for namespace in sorted(namespaces):
        if level := _restriction(case, namespace):
            yield POD_SECURITY.hit([Title(f"Namespace {namespace}")], level, namespace=namespace).error_if(False)


def _quotas(case: Case, namespace: str) -> list[Object]:
    return [quota for quota in case.snapshot.objects("ResourceQuota") if namespace_of(quota) == namespace]


def _lacks_critical_quota(case: Case, namespace: str) -> bool:
    if namespace == "kube-system" or not any(node.distribution == "gke" for node in case.nodes.values()):
        return False
    scopes = str([at(quota, "spec", "scopeSelector") for quota in _quotas(case, namespace)])
    return "ResourceQuota" not in case.snapshot.unseen and "system-node-critical" not in scopes


def planned_quotas(case: PlannedCase) -> Hits:
    for id in sorted({"operator", "dra"} & case.plan.releases.keys()):
        namespace = case.plan.releases[id].namespace
        running = any(pod.namespace == namespace for pods in case.pods.values() for pod in pods)
        if f"{id}-quota" not in case.plan.steps and _lacks_critical_quota(case, namespace):
            hit = CRITICAL_QUOTA.hit([Title(f"Namespace {namespace}")], "this is GKE", namespace=namespace)
            yield hit.error_if(not running)
        for quota in _quotas(case, namespace):
            hard = at(quota, "spec", "hard") or {}
            no_pods = [key for key in hard if key.endswith("pods") and str(hard[key]) == "0"]
            if limited := [key for key in hard if key.endswith(("cpu", "memory")) or key in no_pods]:
                yield QUOTA.hit([title(quota)], f"it limits {some(limited)}", namespace=namespace).error_if(False)
