"""One diagnosis for each node that is stuck, from its first stage that does not pass."""

import re
from collections import Counter
from dataclasses import replace

from gpu_platform.cluster.objects import condition, explanation, grouped, moment
from gpu_platform.doctor import causes
from gpu_platform.doctor.hits import Hit, Hits, note, symptom
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.pods import Container
from gpu_platform.doctor.model.stages import STUCK_AFTER, Holdup, NodeReport
from gpu_platform.doctor.reading import (
    COMPLAINT,
    RETRIES,
    containers_to_read,
    describe_failure,
    recognise,
    unrecognised,
)
from gpu_platform.doctor.rules.driver import HOST_DRIVER, with_safe_fix
from gpu_platform.doctor.wordings.driver import NIC_DRIVER

SETTLED = 40
"""Seconds after which a container that retries every few seconds is not merely early."""
_PREINSTALLED = re.compile("already pre-installed|driver is pre-installed on host")

STARTING = note(
    "node-starting",
    "cluster",
    "still starting, and waiting for {what}.",
    "Look again in a few minutes.",
    under_way=True,
    symptom=True,
)
NOT_READY = symptom(
    "node-not-ready",
    "node",
    "the node is not Ready, so its GPUs are out of use.",
    "Look at the kubelet and the container runtime on it, or replace it.",
)
NO_GPUS = symptom(
    "gpus-not-offered",
    "gpus",
    "the node offers no GPUs to pods, although nothing before that stage fails.",
    "Read the log of {part} on this node, then delete that pod so that it registers with the kubelet again.",
)
NOT_LABELLED = symptom(
    "node-not-labelled",
    "labels",
    "the node has not been labelled as a GPU node, so no operand runs on it.",
    "Check that NFD's worker runs on it, that NFD's master and the operator are up, and that `lspci` shows the GPU. "
    "With `operands.nfd: false`, your own NFD must set feature.node.kubernetes.io/pci-10de.present.",
    "`nfd.enabled=true`.",
    follows_outage=True,
)


def stuck_nodes(case: Case) -> Hits:
    """Logs are read on only a few nodes. The others take the diagnosis of the nodes that fail in just the same way."""
    for reports in grouped(case.stuck, _likeness).values():
        telling = (container for report in reports for container in containers_to_read(report))
        read = {container.pod.node for container in telling if case.log(container) is not None}
        hits = [with_safe_fix(case, _diagnose(case, report)) for report in reports]
        known = [hit for hit in hits if hit.subjects[0] in read and not hit.cause.symptom]
        counts = Counter(hit.cause for hit in known)
        commonest = max(known, key=lambda hit: counts[hit.cause], default=None)
        for hit in hits:
            if commonest and hit.cause.symptom and hit.severity != "info" and hit.subjects[0] not in read:
                yield replace(commonest, subjects=hit.subjects, evidence=())
            else:
                yield hit


def _likeness(report: NodeReport) -> tuple[object, ...]:
    """What nodes that are stuck in the same way have in common."""
    assert report.wait
    container, node = report.wait.container, report.node
    failure = (container.name, container.image, container.failing) if container else ()
    return (report.stage, report.wait.what, *failure, node.info("kernelVersion"))


def _diagnose(case: Case, report: NodeReport) -> Hit:
    assert report.wait and report.stage
    wait, name = report.wait, report.node.name
    if wait.hit and report.overdue:
        return wait.hit
    if report.stage == "node":
        return _not_ready(case, report)
    seen = [each for each in containers_to_read(report) if report.overdue or not _failed_early(each, report)]
    hit = recognise(case, name, seen, _settled(case, report))
    if hit and hit.cause is causes.DRIVER_MISSING and roles.DRIVER in report.node.pods:
        hit = None  # The validator's complaint is true of any driver container that has not finished.
    if hit and not hit.cause.symptom:
        return hit
    if structural := _from_structure(case, report, wait, seen):
        return structural
    failing = next((c for c in seen if c.failing and (c.restarts >= RETRIES or report.overdue)), None)
    if failing and not hit:
        hit = unrecognised(case, name, failing)
    return (hit or _waiting(case, report, wait)).at(report.stage)


def _failed_early(container: Container, report: NodeReport) -> bool:
    """It last crashed while an earlier stage was still on its way, and is only waiting out its back-off."""
    ended = container.crash.get("finishedAt")
    return bool(ended) and moment(ended) < report.unblocked


def _settled(case: Case, report: NodeReport) -> bool:
    """Whether to believe complaints that a starting node also makes."""
    container = report.wait.container if report.wait else None
    # GKE installs its driver after the node has joined. Elsewhere, a driver in the image is there from the start.
    driver_may_come = report.passed.get("driver") != "ok" and report.node.distribution == "gke"
    retrying = container is not None and (container.running or container.failing)
    return report.overdue or (retrying and not driver_may_come and report.waited > SETTLED)


def _from_structure(case: Case, report: NodeReport, wait: Holdup, seen: list[Container]) -> Hit | None:
    """What the place of a failure shows by itself."""
    container, node = wait.container, report.node
    if container is None or container not in seen:
        return None
    evidence = describe_failure(case, container)
    repeats = container.failing and (container.restarts >= RETRIES or report.overdue)
    log = case.log(container) or ""
    if container.name == "k8s-driver-manager" and _PREINSTALLED.search(log) and (repeats or report.overdue):
        return replace(HOST_DRIVER.hit([node.name], evidence), severity="error")
    if container.name == "k8s-driver-manager" and repeats and not COMPLAINT.search(log):
        # Unloading the old driver is its one job, unless it says that something else went wrong.
        return replace(causes.DRIVER_IN_USE.hit([node.name], evidence), permanent=True)
    if container.name == "mofed-validation" and report.waited > STUCK_AFTER:
        return NIC_DRIVER.hit([node.name], evidence)
    if container.name.endswith("-validation") and roles.MOKKA in node.pods and repeats:
        return replace(causes.MOCK_ROOT.hit([node.name], evidence), permanent=container.restarts >= RETRIES)
    if wait.role is roles.DRA_PLUGIN and container.name == "init-container" and container.running and report.overdue:
        # Finding the driver is all that it does.
        return causes.DRA_ROOT.hit([node.name], evidence, **causes.UNKNOWN_PATHS)
    unmanaged = case.policy and (case.running_driver(node) is None or node.labels.get(roles.DRIVER.label) == "false")
    if container.name == "driver-validation" and report.stage == "driver" and unmanaged and report.overdue:
        return causes.DRIVER_MISSING.hit([node.name], evidence) if not container.failing else None
    return None


def _not_ready(case: Case, report: NodeReport) -> Hit:
    node = report.node
    said = [explanation(entry) for entry in (condition(node.raw, "Ready"), *case.warnings(node.raw)[:2])]
    if report.overdue or any(role.label for role in node.pods):
        return NOT_READY.hit([node.name], "\n".join(said))
    return STARTING.hit([node.name], what="the node to be Ready")


def _waiting(case: Case, report: NodeReport, wait: Holdup) -> Hit:
    subject = [report.node.name]
    seen = containers_to_read(report)[:1]
    evidence = [describe_failure(case, container) for container in seen]
    if not report.overdue:
        return STARTING.hit(subject, *map(str, seen), what=wait.what)
    if report.stage == "labels":
        return NOT_LABELLED.hit(subject, *evidence, f"waiting for {wait.what}")
    if wait.role and wait.container is None and wait.what != wait.role.title and report.stage == "gpus":
        return NO_GPUS.hit(subject, *evidence, f"waiting for {wait.what}", part=wait.role.title)
    if wait.container and wait.container.pod.outdated:
        evidence = [f"{wait.container}, of an older revision"]
    elif seen and seen[0].name and not (seen[0].running or seen[0].failing or case.messages_about(seen[0])):
        summary = f"a container of {wait.what} has not started, and the kubelet reports no error."
        fix = "Unless its image is still being pulled, delete that pod: a restart of the runtime can strand it."
        return causes.STUCK.hit(subject, *evidence, what=wait.what).worded(summary, fix)
    return causes.STUCK.hit(subject, *evidence or [f"no pod of {wait.what} was found"], what=wait.what)
