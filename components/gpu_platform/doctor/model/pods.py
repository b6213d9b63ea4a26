"""Pods and their controllers."""

from collections.abc import Iterable
from datetime import datetime

from gpu_platform.cluster.components import workload_of
from gpu_platform.cluster.objects import LONG_AGO, Item, Object, at, condition, containers, explanation, is_true, moment
from gpu_platform.cluster.outlines import NO_OWNER, Outline
from gpu_platform.core.chart import Role
from gpu_platform.doctor.model.roles import OTHER, USER, role_of

PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
REVISION = "controller-revision-hash"


class Container:
    """One container of one pod, as the kubelet last reported it. With no name, the pod has not got that far."""

    def __init__(self, pod: "Pod", status: Object) -> None:
        self.pod, self.status = pod, status
        self.name = str(status.get("name", ""))
        self.restarts = int(status.get("restartCount") or 0)
        self.running = at(status, "state", "running") is not None
        ended = at(status, "state", "terminated") or at(status, "lastState", "terminated")
        self.crash: Object = ended if ended and not _ended_well(ended) else {}
        """How it last ended, if that was badly."""
        waiting = at(status, "state", "waiting", "reason")
        self.failing = bool(self.crash) or waiting not in (None, "PodInitializing", "ContainerCreating")
        reason = waiting or at(status, "state", "terminated", "reason")
        self.reason = str(reason or ("Running" if self.running else at(pod.raw, "status", "phase") or "Pending"))

    @property
    def image(self) -> str:
        own = (entry.get("image") for entry in containers(self.pod.spec) if entry.get("name") == self.name)
        return next(own, None) or self.status.get("image") or ""

    @property
    def messages(self) -> list[str]:
        """What the kubelet and the scheduler say of it."""
        scheduled = condition(self.pod.raw, "PodScheduled")
        said = [
            at(self.status, "state", "waiting", "message"),
            self.crash.get("message"),
            "OOMKilled" if self.crash.get("reason") == "OOMKilled" else None,
            None if is_true(scheduled) else explanation(scheduled),
            at(self.pod.raw, "status", "message"),
        ]
        return [str(text) for text in said if text and not str(text).startswith("back-off ")]

    def __str__(self) -> str:
        restarts = f", {self.restarts} restarts" if self.restarts > 1 else ""
        ending = f", exit code {self.crash.get('exitCode')}" if self.crash else ""
        which = f", container {self.name}" if self.name else ""
        return f"{self.pod.namespace}/{self.pod.name}{which}: {self.reason}{restarts}{ending}"


class Pod:
    __slots__ = ("name", "node", "outdated", "outline", "owner", "ready", "role")

    def __init__(self, outline: Outline, role: Role, owner: str) -> None:
        self.outline, self.name, self.role, self.owner = outline, outline.name, role, owner
        self.node = str(outline.node or _destined_node(self.spec))
        self.ready = is_ready(outline)
        self.outdated = False
        """Its DaemonSet has moved on to another revision."""

    @classmethod
    def recognise(cls, outline: Outline, known: dict[object, Role | None]) -> "Pod | None":
        """None for a pod that is no part of the platform, is a Helm hook, or is on its way out.

        `known` keeps the role of each DaemonSet, whose pods are all alike.
        """
        owner = outline.owners[0] if outline.owners else NO_OWNER
        kind = owner.kind
        if kind == "Job" or outline.is_ending:
            return None
        if kind == "ReplicaSet" and outline.phase == "Failed":  # Evicted, and long since replaced.
            return None
        name = (kind in ("DaemonSet", "ReplicaSet") and owner.name) or outline.name
        place = (name, outline.namespace) if kind == "DaemonSet" else None
        if place is None or place not in known:
            known[place] = role_of(name, outline.labels, outline.spec)
        return cls(outline, role, name) if (role := known[place]) else None

    @classmethod
    def without_role(cls, outline: Outline) -> "Pod":
        """One of the platform that has no place in a node's stages."""
        return cls(outline, OTHER, workload_of(outline.raw))

    @classmethod
    def of_user(cls, outline: Outline) -> "Pod":
        return cls(outline, USER, "")

    @property
    def raw(self) -> Object:
        return self.outline.raw

    @property
    def namespace(self) -> str:
        return self.outline.namespace

    @property
    def labels(self) -> dict[str, str]:
        return self.outline.labels

    @property
    def spec(self) -> Object:
        return self.raw.get("spec") or {}

    @property
    def image(self) -> str:
        """That of its first container."""
        specs = self.outline.spec.get("containers")
        return (specs and specs[0].get("image")) or self.main.image

    @property
    def part(self) -> str:
        """What a finding calls it."""
        return f"`{self.owner}`" if self.role is OTHER else self.role.title

    @property
    def ready_since(self) -> datetime:
        return moment(condition(self.raw, "Ready").get("lastTransitionTime")) if self.ready else LONG_AGO

    @property
    def restarts(self) -> int:
        return self.outline.restarts

    @property
    def main(self) -> Container:
        return Container(self, (at(self.raw, "status", "containerStatuses") or ({},))[0])

    @property
    def containers(self) -> list[Container]:
        return [Container(self, status) for status in at(self.raw, "status", "containerStatuses") or ()]

    def first_unready(self) -> Container:
        """The container that holds the pod up."""
        for status in at(self.raw, "status", "initContainerStatuses") or ():
            if not status.get("ready") and not _ended_well(at(status, "state", "terminated") or {}):
                return Container(self, status)
        unready = [container for container in self.containers if not _serves(container.status)]
        return next((container for container in unready if container.failing), unready[0] if unready else self.main)


def _destined_node(pod_spec: Object) -> str:
    """A DaemonSet's pod names its node even before it is scheduled."""
    required = at(pod_spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    fields = (field for term in at(required, "nodeSelectorTerms") or () for field in term.get("matchFields") or ())
    return next((str(name) for field in fields for name in field.get("values") or ()), "")


def is_ready(pod: Outline) -> bool:
    phase = pod.phase
    if phase == "Succeeded":
        return True
    if (ready := pod.ready) is not None:
        return ready
    is_running = phase == "Running" if phase else pod.has_containers
    return is_running and all(map(_serves, at(pod.raw, "status", "containerStatuses") or ()))


def _serves(status: Object) -> bool:
    """In trimmed output that leaves `ready` out, running is all there is to go by."""
    return at(status, "state", "running") is not None if status.get("ready") is None else bool(status["ready"])


def _ended_well(ended: Object) -> bool:
    return bool(ended.get("exitCode") == 0 or ended.get("reason") == "Completed")


class Workload(Item):
    """A DaemonSet or a Deployment of the platform."""

    def __init__(self, raw: Object, role: Role) -> None:
        super().__init__(raw)
        self.role = role
        self.pod_spec: Object = at(raw, "spec", "template", "spec") or {}

    @classmethod
    def recognise(cls, raw: Object) -> "Workload | None":
        template = at(raw, "spec", "template") or {}
        role = role_of(Item(raw).name, Item(template).labels, template.get("spec") or {})
        return cls(raw, role) if role else None

    def count(self, field: str) -> int:
        return int(at(self.raw, "status", field) or 0)

    @property
    def observed(self) -> bool:
        """Whether its controller has seen its latest spec."""
        return self.count("observedGeneration") >= (at(self.raw, "metadata", "generation") or 0)

    def owns(self, pod: Pod) -> bool:
        return pod.namespace == self.namespace and pod.owner.startswith(self.name)

    def mark_outdated(self, pods: Iterable[Pod], revisions: list[Item]) -> None:
        """Mark those of a DaemonSet's pods that run an older template."""
        beside = (each for each in revisions if each.namespace == self.namespace)
        if own := [each for each in beside if each.name.rpartition("-")[0] == self.name]:
            label, current = REVISION, max(own, key=lambda each: each.raw.get("revision", 0)).labels.get(REVISION)
        elif self.count("updatedNumberScheduled") < self.count("currentNumberScheduled"):
            # Generations alone would mislead: a rollback raises them, and keeps the pods that never changed.
            label, current = "pod-template-generation", str(at(self.raw, "metadata", "generation"))
        else:
            return
        for pod in pods:
            pod.outdated = pod.labels.get(label, current) != current
