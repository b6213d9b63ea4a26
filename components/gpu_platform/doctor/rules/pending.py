"""Why the scheduler places a GPU pod nowhere, worked out from what it asks for and what the nodes have."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

from gpu_platform.charts.gpu_operator.pools.offer import GPU_RESOURCE
from gpu_platform.cluster.objects import Object, condition, created, explanation, grouped, name_of, title
from gpu_platform.core.findings import closest
from gpu_platform.core.phrases import some
from gpu_platform.doctor.hits import Cause, Hit, Hits, note, warning
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.demand import GpuPod, requests_in
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.model.placement import Nodes, Placement
from gpu_platform.doctor.model.revisions import Revisions
from gpu_platform.doctor.model.scaling import Answer, answer_for
from gpu_platform.doctor.model.shares import shares_of
from gpu_platform.doctor.model.stages import STUCK_AFTER
from gpu_platform.doctor.model.wants import Supply, Want
from gpu_platform.doctor.rules import scaling
from gpu_platform.doctor.rules.unmet import NO_SUCH_NODE, NOT_OFFERED, Unmet, beyond_any_node

_NO_ROOM = re.compile(r"Insufficient (cpu|memory|ephemeral-storage)|Too many pods")
_NO_SHARE_LEFT = re.compile(r"Insufficient|Exhausted|enough resources")
_OTHER_REASONS = {
    "anti-affinity": ("pod anti-affinity", "Loosen that rule, or add GPU nodes."),
    "pod affinity": ("required pod affinity", "Remove that rule, or move the pod that it follows to a GPU node."),
    "volume node affinity|volume zone|PersistentVolume's node": (
        "volume, which lies in another zone or on another node,",
        "Add GPU nodes where the volume is, or make it anew with a `WaitForFirstConsumer` StorageClass.",
    ),
    "PersistentVolumeClaim|persistent volumes": ("volume, which is not bound,", "Look at its PersistentVolumeClaim."),
    "topology spread": ("topology spread", "Loosen that rule, or add GPU nodes in the other domains."),
    "bind.{0,200}denied the request": (
        "binding, which an admission webhook refuses,",
        "Correct the pod that the line names, as that policy asks.",
    ),
    "free ports": ("host port, which is taken,", "Give it another `hostPort`, or none."),
}
"""By the scheduler's words: what of the pod's keeps it away, and the fix."""
_CLAIM_NOT_MADE = "FailedResourceClaimCreation"
_PLACING = ("nodeSelector", "affinity", "tolerations", "schedulerName", "schedulingGates")

CLAIM_UNMET = Cause(
    "claim-unmet",
    "services",
    "the pod's claim cannot be met: {why}.",
    "{fix}",
)
NODES_DOWN = warning(
    "pod-waits-for-node",
    "services",
    "the GPU nodes that could take the pod are out of service.",
    "See the findings about those nodes. Uncordon one whose maintenance is over.",
)
UNSCHEDULED = Cause(
    "pod-not-scheduled",
    "services",
    "GPUs are free for the pod, but something else keeps it from being scheduled.",
    "Act on the scheduler's words above. If there are none, check that the scheduler which the pod names is running.",
)
ROLLOUT_STUCK = warning(
    "rollout-needs-gpu",
    "services",
    "the pod waits for GPUs that its Deployment's old pods hold, and they stay until it is Ready.",
    "Give the Deployment `maxSurge: 0` with `maxUnavailable: 1`, or the strategy `Recreate`. "
    "Either stops an old pod first. To avoid that, add a GPU.",
)
WAITS = note(
    "pod-waiting",
    "services",
    "{why}.",
    "Nothing is broken. `gpu-platform status` shows who holds the GPUs.",
)


class _History(NamedTuple):
    """What has become of a pod so far."""

    said: str
    """By the scheduler."""
    answer: Answer | None
    is_young: bool
    has_rival: bool


def unbound_pods(case: Case) -> Hits:
    if case.snapshot.knows("Node"):
        scheduler = Scheduler(case)
        yield from scheduler.explain_all(case.demand.waiting)
        yield from map(scheduler.explain, case.demand.waiting_for_shares())


class Scheduler:
    """Its steps narrow the nodes down as Kubernetes's do. The first step that leaves none is the cause."""

    def __init__(self, case: Case) -> None:
        self._case, self._supply, self._placement = case, Supply(case), Placement(case.nodes.values())
        self._revisions, self._unmet = Revisions(case.demand), Unmet(case, self._supply, self._placement)

    def explain(self, pod: GpuPod) -> Hit:
        return self._explain([pod], self._history(pod))

    def explain_all(self, pods: Iterable[GpuPod]) -> Hits:
        """Pods that ask alike and have fared alike share one answer."""
        for (history, _), alike in grouped(pods, lambda pod: (self._history(pod), _asking(pod))).items():
            yield self._explain(alike, history)

    def awaited(self, pod: Object) -> Nodes:
        """The GPU nodes out of service that a pod may use."""
        return self._placement.tolerated(
            pod["spec"], self._placement.selected(pod["spec"]) & (self._down | self._barren)
        )

    def _history(self, pod: GpuPod) -> _History:
        case, raw = self._case, pod.raw
        said = condition(raw, "PodScheduled").get("message") or next(map(explanation, case.warnings(raw)), "")
        is_young = case.age(created(raw)) < STUCK_AFTER
        answer, has_rival = answer_for(case, raw), self._revisions.has_rival(pod)
        return _History(str(said).partition(" preemption: ")[0], answer, is_young, has_rival)

    def _explain(self, alike: list[GpuPod], history: _History) -> Hit:
        pod, subjects, answer = alike[0], tuple(title(each.raw) for each in alike), history.answer
        if gates := pod.raw["spec"].get("schedulingGates"):
            names = some(gate.get("name") for gate in gates)
            return WAITS.hit(subjects, why=f"the scheduling gate {names} holds the pod, as a queue does")
        hit = self._broken_claim(pod, history) or self._by_elimination(pod, history)
        is_held = history.has_rival and not history.is_young
        if hit.cause is WAITS and is_held and not (answer and answer.outcome == "adding"):
            hit = ROLLOUT_STUCK.hit([])
        elif history.is_young and hit.cause in NO_SUCH_NODE and self._may_scale:
            hit = replace(hit.worded(f"{hit.summary} An autoscaler may yet add one."), severity="info")
        elif answer and hit.cause is WAITS:
            hit = scaling.in_full_cluster(answer) or hit
        elif answer and hit.cause in NO_SUCH_NODE:
            hit = scaling.with_no_such_node(answer, self._has_gpus) or hit
        # An autoscaler or a queue has words of its own.
        warnings = map(explanation, self._case.warnings(pod.raw))
        others = [answer.said] if answer else [said for said in warnings if "nodes are available" not in said]
        return replace(hit, subjects=subjects, evidence=(*hit.evidence, history.said, *others[:1]))

    @cached_property
    def _may_scale(self) -> bool:
        return any(
            node.is_cloud_machine or "karpenter.sh/nodepool" in node.labels for node in self._case.nodes.values()
        )

    @cached_property
    def _has_gpus(self) -> bool:
        return any(node.offers_gpus for node in self._case.gpu_nodes)

    @cached_property
    def _down(self) -> Nodes:
        return frozenset(node for node in self._case.nodes.values() if node.cordoned or not node.ready)

    @cached_property
    def _sick(self) -> Nodes:
        return frozenset(self._case.nodes[name] for name in self._case.sick)

    @cached_property
    def _barren(self) -> Nodes:
        """GPU nodes that offer less than they will once they work."""
        stuck = (report.node for report in self._case.stuck if report.stage != "operands")
        return frozenset([*stuck, *(node for node in self._case.gpu_nodes if not node.offers_gpus)])

    def _broken_claim(self, pod: GpuPod, history: _History) -> Hit | None:
        if not pod.claims:
            return None
        snapshot = self._case.snapshot
        refusals = (each for each in self._case.warnings(pod.raw) if each.get("reason") == _CLAIM_NOT_MADE)
        if None in pod.claims.values() and (said := next(map(explanation, refusals), None)):
            fix = "Create the ResourceClaimTemplate that it names in its namespace, or correct what the line refuses."
            return CLAIM_UNMET.hit([], said, why="Kubernetes cannot make it from its template", fix=fix)
        for name, claim in pod.claims.items():
            if claim is None and snapshot.knows("ResourceClaim") and not history.is_young:
                events = map(explanation, self._case.warnings(pod.raw)[:1])
                fix = "Create it, or the ResourceClaimTemplate that the pod names, in the pod's namespace."
                return CLAIM_UNMET.hit([], *events, why=f"the ResourceClaim `{name}` does not exist", fix=fix)
            classes = list(map(name_of, snapshot.objects("DeviceClass")))
            for wanted in (request.get("deviceClassName") for request in requests_in(claim or {})):
                if snapshot.knows("DeviceClass") and wanted not in classes:
                    near = closest(str(wanted), classes)
                    fix = (
                        f"Did you mean `{near}`?" if near else "Set `allocation: dra`, which installs NVIDIA's classes."
                    )
                    return CLAIM_UNMET.hit([], why=f"there is no DeviceClass `{wanted}`", fix=fix)
        return None

    def _by_elimination(self, pod: GpuPod, history: _History) -> Hit:
        spec, placement = pod.raw["spec"], self._placement
        wants = list(self._supply.wants_of(pod))
        allowed = placement.selected(spec)
        usable = tolerated = placement.tolerated(spec, allowed)
        for want, count in wants:
            if not (fitting := usable & self._supply.stock(want).with_at_least(count)):
                may_recover = usable & self._barren
                return _out_of_service(may_recover) if may_recover else self._unmet.explain(spec, want, count, allowed)
            usable = fitting
        if shares := shares_of(pod.raw):
            return self._by_other_scheduler(shares, history)
        if wants and (beyond := beyond_any_node(spec, usable, history.said)):
            return beyond
        if usable and usable <= self._down:
            return _out_of_service(usable)
        free = up = usable - self._down
        for want, count in wants:
            free &= self._supply.stock(want).with_at_least(count, free=True)
        if wants and not free and (sick := sorted(node.name for node in (tolerated & self._sick) - self._down)):
            hit = WAITS.hit([], f"a GPU is sick on {some(sick)}", why="too few healthy GPUs are free for the pod")
            return hit.worded(fix="See the findings about those nodes. `gpu-platform status` shows who holds the rest.")
        if wants and not free:
            scattered = not up.isdisjoint(self._supply.stock(wants[0][0]).with_at_least(1, free=True))
            return _waits(
                "no node that the pod may use has enough free GPUs"
                if scattered
                else "every GPU is in use that the pod could have"
            )
        return self._with_gpus_free([want for want, _ in wants], history)

    def _by_other_scheduler(self, shares: list[str], history: _History) -> Hit:
        """Only that scheduler knows what is free, so its words decide."""
        said = history.said
        for name in shares:
            if f"Insufficient {name}" in said and name not in self._supply.allocatable:
                fix = (
                    "That is a resource of a GPU-sharing scheduler, such as HAMi or Volcano. Check that its scheduler, "
                    "webhook and device plugin run, then recreate the pod. Without one, ask only for "
                    f"{GPU_RESOURCE}, and share GPUs in `pools`."
                )
                return NOT_OFFERED.hit([], want=name, fix=fix)
            if name == "volcano.sh/vgpu-memory" and name not in self._supply.allocatable and self._has_gpus:
                fix = "Raise the `gpuMemoryFactor` of Volcano's device plugin: the kubelet refuses too long a list."
                return NOT_OFFERED.hit([], want=name, fix=fix)
        if _NO_SHARE_LEFT.search(said):
            return _waits("the pod's scheduler finds too little room left for it")
        if history.is_young:
            return _waits("the pod has only just been created")
        summary = f"the pod asks for part of a GPU, by {some(shares)}, and no scheduler has placed it."
        return UNSCHEDULED.hit([]).worded(summary).error_if(not said)

    def _with_gpus_free(self, wants: list[Want], history: _History) -> Hit:
        said = history.said
        if unread := [text for want in wants for text in want.unread]:
            why = "no free device passes its selectors"
            fix = (
                "Compare them with the attributes in `kubectl get resourceslices -o yaml`. "
                "Those that pass may be in use."
            )
            return CLAIM_UNMET.hit([], *unread, why=why, fix=fix).error_if(False)
        for words, (what, fix) in _OTHER_REASONS.items():
            if re.search(words, said, re.IGNORECASE) and not history.is_young:
                return UNSCHEDULED.hit([]).worded(f"GPUs are free, but the pod's {what} keeps it off their nodes.", fix)
        if _NO_ROOM.search(said):
            return _waits("GPUs are free, but their nodes have too little else left for the pod")
        if history.is_young:
            return _waits("the pod has only just been created")
        if "cannot allocate all claims" in said and not any(want.is_class for want in wants):
            fix = "Compare it with `kubectl get resourceslices`. If a node has no slice, read its DRA plugin's log."
            return CLAIM_UNMET.hit([], why="no node that it may use has such a device free", fix=fix).error_if(False)
        # Hand-made snapshots may lack the pods that hold the GPUs.
        if (
            "Insufficient nvidia.com/" in said
            and not self._case.demand.on_node
            and self._case.snapshot.api_versions is None
        ):
            return UNSCHEDULED.hit([]).worded("the scheduler finds too few GPUs, although no pod was seen to hold any.")
        # A batch scheduler holds pods back on purpose.
        return UNSCHEDULED.hit([]).error_if(not said)


def _asking(pod: GpuPod) -> str:
    """All in a pod that decides where it may go."""
    spec = pod.raw["spec"]
    claims = [claim and claim.get("spec") for claim in pod.claims.values()]
    sizes = [container.get("resources") for container in spec.get("containers") or ()]
    return str([*map(spec.get, _PLACING), pod.requests, sizes, claims])


@cache
def _waits(why: str) -> Hit:
    return WAITS.hit([], why=why)


def _out_of_service(nodes: Iterable[Node]) -> Hit:
    ordered = sorted(nodes, key=lambda node: node.name)
    if any(node.changing for node in ordered):
        return _waits("the GPU nodes that could take the pod are being changed")
    return NODES_DOWN.hit([], f"they are {some(node.name for node in ordered)}")
