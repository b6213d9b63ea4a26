"""From the containers at a point of failure to its cause."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from gpu_platform.cluster.objects import tag
from gpu_platform.doctor import causes, signatures
from gpu_platform.doctor.hits import Cause, Hit
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.pods import PULL_FAILURES, Container
from gpu_platform.doctor.model.stages import NodeReport
from gpu_platform.doctor.refining import refined
from gpu_platform.doctor.wordings.general import WRONG_CPU

RETRIES = 3
"""After this many restarts, a failure is not just a pod that started too early."""
_LAST_LINES = 6
_EARLIER_LINES = 2
COMPLAINT = re.compile("error|fatal|panic", re.IGNORECASE)
_OWN_BUG = re.compile("^panic: runtime error", re.MULTILINE)
_CLEAN_UP = re.compile(r"^(\++ |Stopping NVIDIA .* daemon|Un(load|mount)ing NVIDIA driver ).*\n?", re.MULTILINE)
"""The driver container's shell trace, and what it prints on every exit. They would crowd out its error."""


def containers_to_read(report: NodeReport) -> list[Container]:
    """The containers that may know why a node is stuck, the likeliest first. Superseded pods know nothing."""
    wait, pods = report.wait, report.node.pods
    if wait is None:
        return []
    found = [wait.container] if wait.container else []
    # With no readiness probe, a pod is Ready between its crashes, and also while it retries.
    ready = [pod.main for pod in pods.get(wait.role, ()) if pod.ready] if wait.role else []
    found = [*(main for main in ready if main.restarts), *found, *(main for main in ready if not main.restarts)]
    if wait.role is roles.VALIDATOR:  # It only repeats that its test pod has not finished.
        tests = (pod.first_unready() for pod in pods.get(roles.PLUGIN_TEST, ()) if not pod.ready)
        # A pod that the kubelet refused has failed with no container.
        found = [*(container for container in tests if container.failing or container.reason == "Failed"), *found]
    if wait.role is roles.DRIVER:
        found = [container for container in found if container.restarts or not container.pod.ready]
        # On OpenShift the driver's container only waits, while the one beside it builds.
        found += [other for first in found for other in first.pod.containers if "driver-toolkit" in other.name]
    if report.overdue and not any(container.failing for container in found):
        others = (pod.first_unready() for pod in report.node.all_pods if not pod.ready)
        # The validator only repeats that the pod which holds the node up has not done its work.
        follows = roles.VALIDATOR if wait.container and wait.role in (roles.PLUGIN, roles.DRA_PLUGIN) else None
        found += [container for container in others if container.failing and container.pod.role is not follows]
    return [container for container in found if not container.pod.outdated]


def recognise(case: Case, subject: str, seen: Sequence[Container], settled: bool) -> Hit | None:
    """The cause that these containers show. `settled`: enough time has passed to believe a passing complaint."""
    for container in seen:
        said = case.messages_about(container)
        if container.reason in PULL_FAILURES:
            return _pull_failure(case, subject, container, said, settled)
        for signature, line in signatures.matches(container.pod.role, said, case.log(container) or ""):
            if settled or not signature.passing or container.restarts >= RETRIES:
                hit = _hit(signature.cause, subject, container, line)
                hit = hit.worded(signature.summary.replace("{part}", container.pod.part), signature.fix)
                hit = refined(case, hit, container)
                return replace(hit, permanent=hit.permanent or container.restarts >= RETRIES)
    return None


def _pull_failure(case: Case, subject: str, container: Container, said: list[str], settled: bool) -> Hit | None:
    verdict = next(filter(None, map(signatures.pull_verdict, said)), None)
    found = causes.IMAGE_PULL
    # NVIDIA's registry needs no login, so there a missing tag is the likely reason even when none is given.
    source = container.image or case.running.get("driver.repository", "nvcr.io/")
    missing = verdict == "missing" or (verdict is None and source.startswith("nvcr.io/"))
    if container.pod.role is roles.DRIVER and "manager" not in container.name and missing:
        by_kernel = case.running.get("driver.usePrecompiled") or re.match(r"\d+-|[\d.]+-\d+\.\d+", tag(container.image))
        found = causes.PRECOMPILED_IMAGE if by_kernel else causes.DRIVER_IMAGE
    if found is causes.IMAGE_PULL and re.search("no match(ing manifest)? for (linux|platform)", " ".join(said)):
        found = WRONG_CPU
    if not (verdict == "missing" or settled or container.reason != "ErrImagePull"):
        return None  # A first attempt may time out.
    lines = said[:2] or [container.image]
    if found is not causes.IMAGE_PULL and (node := case.nodes.get(container.pod.node)):
        lines.append(f"the node runs {node.info('osImage')}, kernel {node.info('kernelVersion')}")
    permanent = verdict == "missing" or (verdict == "refused" and settled) or container.reason == "InvalidImageName"
    return replace(_hit(found, subject, container, *lines), permanent=permanent)


def _hit(found: Cause, subject: str, container: Container, *lines: str) -> Hit:
    pod = container.pod
    fields = {"part": pod.part, "container": container.name, "pod": pod.name, "namespace": pod.namespace}
    hit = found.hit([subject], "\n".join([str(container), *lines]), **fields, **causes.UNKNOWN_PATHS)
    return hit.at(pod.role.stage) if found.stage == "cluster" else hit


def last_lines(case: Case, container: Container) -> list[str]:
    """All that can honestly be shown of a failure that no rule knows."""
    log = case.log(container)
    runs = groupby(_CLEAN_UP.sub("", log or "").splitlines())
    every = [line[: signatures.LONGEST_LINE] for line, _ in runs if line.strip()]
    # A program may tidy up at length after the line that matters.
    earlier = [*dict.fromkeys(filter(COMPLAINT.search, every[:-_LAST_LINES]))][-_EARLIER_LINES:]
    lines = [*(line for line in earlier if line not in every[-_LAST_LINES:]), *every[-_LAST_LINES:]]
    unread = ["(its log was not seen)"] if log is None and (container.running or container.crash) else []
    return [*case.messages_about(container)[:2], *lines, *unread]


def describe_failure(case: Case, container: Container) -> str:
    return "\n".join([str(container), *last_lines(case, container)])


def unrecognised(case: Case, subject: str, container: Container) -> Hit:
    hit = _hit(causes.POD_FAILING, subject, container, *last_lines(case, container))
    if _OWN_BUG.search("\n".join(hit.evidence)):
        other = "A panic is most often a bug of this version: try the next patch release, or the last one that worked."
        hit = hit.worded(f"{container.pod.part} panics in container `{container.name}`.", f"{other} {hit.fix}")
    return replace(hit, permanent=container.restarts > RETRIES + 1)
