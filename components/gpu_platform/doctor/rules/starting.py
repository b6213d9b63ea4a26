"""GPU pods that were never admitted, or that have a node and do not run there. A program's own crash is no fault."""

import re
from dataclasses import replace

from gpu_platform.cluster.components import is_ours, names_platform
from gpu_platform.cluster.gpus import fabric_counts
from gpu_platform.cluster.objects import (
    Object,
    Title,
    at,
    created,
    explanation,
    grouped,
    name_of,
    namespace_of,
    title,
)
from gpu_platform.cluster.outlines import Outline
from gpu_platform.cluster.snapshot import LogKey
from gpu_platform.core.phrases import some
from gpu_platform.doctor import causes, unseen
from gpu_platform.doctor.hits import Cause, Hit, Hits, note, warning
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.pods import PULL_FAILURES, Container, Pod, is_ready
from gpu_platform.doctor.model.shares import shares_of
from gpu_platform.doctor.model.stages import STUCK_AFTER
from gpu_platform.doctor.reading import describe_failure, recognise
from gpu_platform.doctor.wordings import driver, programs, runtime

_OF_THE_NODE = (
    *(causes.VERSION_MISMATCH, causes.FABRIC_MANAGER, causes.GPU_LOST, causes.NO_RUNTIME, causes.NOT_REGISTERED),
    *(causes.DRIVER_MISSING, runtime.CDI_SPEC, driver.UNLICENSED, programs.CUDA_INIT),
)
"""If a team's pod shows one of these, the fault is the node's."""
_OF_GPUS = re.compile(r"nvidia|\bCDI\b|\bgpu\b", re.IGNORECASE)
_START_ERRORS = ("StartError", "ContainerCannotRun", "ContainerStatusUnknown")
_CUDA_FAILS = re.compile(r"\b(cuda|nvml|cuInit)\w*\W.{0,20}(error|fail)|CUDA_ERROR_|cudaError", re.IGNORECASE)
_OWN_MISTAKE = re.compile("out.?of.?memory|illegal|assert|invalid|misaligned", re.IGNORECASE)
_QUOTA = re.compile(r"exceeded quota: ([^,]+), requested: (.*), used: (.*), limited: (.*)")
_NO_CLASS = re.compile(r"RuntimeClass \W*([\w.-]+)\W* not found")

NOT_STARTING = warning(
    "pod-not-starting",
    "services",
    "the GPU pod has a node, but does not start.",
    "Act on the kubelet's words above. If there are none, read the kubelet's log on the node.",
)
OWN_CRASH = note(
    "pod-crashes",
    "services",
    "the pod got its GPUs, and its own program fails.",
    "Read its log. `gpu-platform doctor --pod NAMESPACE/NAME --logs` looks there for a cause in the platform.",
)
RESTARTED = note(
    "pod-ends-at-once",
    "services",
    "the pod's program ends without an error, and Kubernetes starts it again each time.",
    "Run it as a Job, or give it `restartPolicy: OnFailure`. Its GPUs are not at fault.",
)
CUDA_FAILS = warning(
    "pod-cuda-error",
    "services",
    "the program fails in CUDA, in words that do not say whether it or its GPU is at fault.",
    "Look for Xid and ECC errors on {node} with `dmesg` and `nvidia-smi -q`, above all if the same pod runs elsewhere.",
)
UNREADY = note("pod-not-ready", "services", "the GPU pod is on its way, or fails its own readiness probe.", "Wait.")
USER_NAMESPACE = Cause(
    "pod-user-namespace",
    "services",
    "the pod has a user namespace, in which the toolkit's hooks cannot add its GPUs.",
    "Remove `hostUsers: false` from it.",
)
ASKS_FOR_NONE = Cause(
    "pod-asks-for-no-gpu",
    "services",
    "the program looks for a GPU, but its pod asks for none.",
    "Add `nvidia.com/gpu: 1` to the container's `resources.limits`, or give it a claim.",
)
QUOTA = Cause(
    "gpu-quota",
    "services",
    "the ResourceQuota `{name}` refuses its GPU pods: {why}.",
    "Ask for fewer GPUs, end other GPU work in the namespace, or have its owner raise the quota.",
)
CLASS_ABSENT = Cause(
    "runtime-class-absent",
    "services",
    "its pods name the RuntimeClass `{name}`, which does not exist.",
    "Remove their `runtimeClassName` if CDI is on or the NVIDIA runtime is the default. "
    "Otherwise name or create a class "
    "whose handler the nodes have.",
)
REFUSED = Cause(
    "gpu-pods-refused",
    "services",
    "the API server refuses to create its GPU pods.",
    "Correct what the message above names. A GPU goes in `limits`, as a whole number; a request, if given, "
    "must equal it.",
)


def bound_pods(case: Case) -> Hits:
    """A node can pass every stage and break afterwards. Then only the pods that start on it show that."""
    logged = {(key.namespace, key.pod) for key in case.snapshot.logs}
    names = {name for _, name in logged}
    with_logs = (pod for pod in case.other_pods if pod.name in names and is_ready(pod))
    for pod in (*case.unwell_pods, *with_logs):
        if not pod.node or pod.is_ending:
            continue
        if case.demand.includes(pod) or shares_of(pod.raw):
            hit = explain(case, pod)
        elif is_ours(pod.raw):
            continue
        else:
            hit = _of_bystander(case, pod, has_log=(pod.namespace, pod.name) in logged)
        if hit:
            yield hit


def _of_bystander(case: Case, outline: Outline, has_log: bool) -> Hit | None:
    """A pod that asks for no GPU can still be stopped by the toolkit, or expect one."""
    pod = Pod.of_user(outline)
    said = " ".join(case.messages_about(pod.first_unready()))
    is_stopped = "nvidia" in said.lower() and pod.first_unready().reason not in PULL_FAILURES
    hit = explain(case, outline) if has_log or is_stopped else None
    if hit and hit.cause in unseen.SEES_NOTHING and not pod.spec.get("runtimeClassName"):
        return ASKS_FOR_NONE.hit([title(pod.raw)], *hit.evidence).error_if(not pod.ready)
    is_launcher = hit and hit.cause in (programs.NCCL, programs.NCCL_FAILS)  # MPI's has the logs of all its workers.
    is_of_gpus = hit and (is_stopped or is_launcher or hit.cause.stage not in ("cluster", "services"))
    return hit if is_of_gpus else None


def explain(case: Case, outline: Outline) -> Hit | None:
    """None for a pod that runs well."""
    pod, subject = Pod.of_user(outline), title(outline.raw)
    container, overdue = pod.first_unready(), case.age(created(pod.raw)) > STUCK_AFTER
    seen = [container, *(other for other in pod.containers if other.name != container.name)]
    hit = None if container.reason in PULL_FAILURES else recognise(case, subject, seen, overdue)
    if hit and hit.cause is programs.ON_TCP and not fabric_counts(pod.spec):
        hit = None
    if hit and hit.cause is not causes.OUT_OF_MEMORY:
        return _placed(case, pod, hit)
    if pod.ready:
        return None
    evidence = describe_failure(case, container)
    has_ended_well = at(container.status, "lastState", "terminated") and not container.crash
    if has_ended_well and container.reason == "CrashLoopBackOff":
        return RESTARTED.hit([subject], evidence)
    has_run = container.crash and container.crash.get("reason") not in _START_ERRORS
    if has_run or "exec: " in str(container.crash.get("message")):  # The second: its command is not in its image.
        is_doubtful = _CUDA_FAILS.search(evidence) and not _OWN_MISTAKE.search(evidence)
        return CUDA_FAILS.hit([subject], evidence, node=pod.node) if is_doubtful else OWN_CRASH.hit([subject], evidence)
    if container.running or not (overdue or container.failing):
        return UNREADY.hit([subject], str(container))
    if pod.spec.get("hostUsers") is False and container.failing:
        return USER_NAMESPACE.hit([subject], evidence)
    hit = NOT_STARTING.hit([subject], f"{evidence}\non {pod.node}")
    if container.reason in PULL_FAILURES:
        return hit.worded("the GPU pod's image cannot be pulled.", "Check its name and tag, and the pod's pull Secret.")
    said = " ".join(case.messages_about(container))
    if not said and _may_hang_on_claims(case, pod):
        summary = "the pod's claim is never prepared: this kubelet hangs once its link to a DRA plugin has been idle."
        return replace(hit.worded(summary, "Restart the node's kubelet, and upgrade it to 1.34.2."), severity="error")
    return replace(hit, severity="error") if _OF_GPUS.search(said) else hit


def _may_hang_on_claims(case: Case, pod: Pod) -> bool:
    node = case.nodes.get(pod.node)
    return bool(node and pod.spec.get("resourceClaims") and re.match(r"v1\.34\.[01]\b", node.info("kubeletVersion")))


def _placed(case: Case, pod: Pod, hit: Hit) -> Hit:
    """Whose fault it is, and whether it is still news."""
    node = case.nodes.get(pod.node)
    if node and (words := unseen.why(case, pod, node, hit)):
        return programs.SEES_NO_GPU.hit(hit.subjects, *hit.evidence).worded(*words)
    hit = replace(hit, subjects=(pod.node, *hit.subjects)) if hit.cause in _OF_THE_NODE else hit.at("services")
    if at(pod.raw, "status", "phase") not in ("Failed", "Succeeded"):
        return hit
    running = (other.raw for other in case.demand.on_node.get(pod.node, ()) if other.phase == "Running")
    return hit.error_if(not any(created(other) > created(pod.raw) for other in running))  # The node has worked since.


def lone_logs(case: Case) -> Hits:
    """A snapshot that was made by hand may have a user's log without its pod."""
    names = {key.pod for key in case.snapshot.logs if not names_platform(key.pod)}
    if names:
        names.difference_update(pod.name for pod in case.snapshot.pod_outlines())
    for key in filter(lambda key: key.pod in names, case.snapshot.logs):
        if hit := recognise(case, Title(f"Pod {key.namespace}/{key.pod}"), [_container_of(key)], settled=False):
            yield hit


def _container_of(key: LogKey) -> Container:
    raw = {"kind": "Pod", "metadata": {"name": key.pod, "namespace": key.namespace}}
    return Container(Pod.of_user(Outline.of(raw)), {"name": key.container, "state": {"running": {}}})


def refused_pods(case: Case) -> Hits:
    """Such pods never exist. Only an event on their controller tells of them."""
    failures = (event for event in case.snapshot.objects("Event") if event.get("reason") == "FailedCreate")
    for subject, events in grouped(failures, _subject_of).items():
        said = explanation(max(events, key=lambda event: str(event.get("lastTimestamp") or event.get("eventTime"))))
        if not names_platform(subject.rpartition("/")[2]) and (hit := _refusal(case, subject, said)):
            yield hit


def _subject_of(event: Object) -> Title:
    about = event.get("involvedObject") or {}
    return Title(f"{about.get('kind')} {about.get('namespace') or namespace_of(event)}/{about.get('name')}")


def _refusal(case: Case, subject: Title, said: str) -> Hit | None:
    if (absent := _NO_CLASS.search(said)) and _OF_GPUS.search(absent[1]):
        classes = list(map(name_of, case.snapshot.objects("RuntimeClass")))
        listed = f"the cluster has {some(classes)}" if classes else ""
        return None if absent[1] in classes else CLASS_ABSENT.hit([subject], said, listed, name=absent[1])
    if "nvidia.com" not in said:
        return None
    if not (quota := _QUOTA.search(said)):
        return REFUSED.hit([subject], said)
    asked, limits = (dict(re.findall(r"([^=, ]+)=(\d+)", part)) for part in (quota[2], quota[4]))
    never = any(int(count) > int(limits.get(name, count)) for name, count in asked.items())
    why = "one pod asks for more than it allows" if never else "it is used up"
    return QUOTA.hit([subject], said, name=quota[1], why=why).error_if(never)
