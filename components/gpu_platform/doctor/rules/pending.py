"""Why the scheduler places a GPU pod nowhere, worked out from what it asks for and what the nodes have."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from gpu_platform.charts.gpu_operator.pools.offer import GPU_CLASS, GPU_RESOURCE
from gpu_platform.cluster.objects import Object, at, condition, created, explanation, grouped, name_of, quantity, title
from gpu_platform.core.findings import closest
from gpu_platform.core.phrases import some
from gpu_platform.doctor.causes import TOO_MUCH
from gpu_platform.doctor.hits import Cause, Hit, Hits, note, warning
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.demand import GpuPod, requests_in
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.model.placement import Nodes, Placement, spelt, spelt_term, terms_of, untolerated
from gpu_platform.doctor.model.revisions import Revisions
from gpu_platform.doctor.model.scaling import answer_for
from gpu_platform.doctor.model.shares import shares_of
from gpu_platform.doctor.model.stages import STUCK_AFTER
from gpu_platform.doctor.model.wants import Supply, Want
from gpu_platform.doctor.rules import scaling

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
    "free ports": ("host port, which is taken,", "Give it another `hostPort`, or none."),
}
"""By the scheduler's words: what of the pod's keeps it away, and the fix."""
_DISCOVERED = tuple(f"nvidia.com/{name}" for name in ("gpu.product", "gpu.memory", "gpu.count", "gpu.family", "cuda."))
_CLAIM_NOT_MADE = "FailedResourceClaimCreation"
_PLACING = ("nodeSelector", "affinity", "tolerations", "schedulerName", "schedulingGates")

NOT_OFFERED = Cause(
    "resource-not-offered",
    "services",
    "the pod asks for {want}, which no node offers.",
    "{fix}",
    symptom=True,
)
NO_MATCH = Cause(
    "pod-selector",
    "services",
    "the pod's node selector or affinity asks for {term}, which no node with {want} has.",
    "Correct it to a label that the GPU nodes have, or add such nodes.",
)
TAINTED = Cause(
    "pod-lacks-toleration",
    "services",
    "the pod does not tolerate the taint {taint} of the GPU nodes that could take it.",
    "Add `{{key: {key}, operator: Exists}}` to its `tolerations`.",
)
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
_NO_SUCH_NODE = (NOT_OFFERED, NO_MATCH, TOO_MUCH)


def unbound_pods(case: Case) -> Hits:
    if case.snapshot.knows("Node"):
        scheduler = Scheduler(case)
        for alike in grouped(case.demand.waiting, scheduler.likeness).values():
            yield replace(scheduler.explain(alike[0]), subjects=tuple(title(pod.raw) for pod in alike))
        yield from map(scheduler.explain, case.demand.waiting_for_shares())


class Scheduler:
    """Its steps narrow the nodes down as Kubernetes's do. The first step that leaves none is the cause."""

    def __init__(self, case: Case) -> None:
        self._case, self._supply, self._placement = case, Supply(case), Placement(case.nodes.values())
        self._revisions = Revisions(case.demand)

    def likeness(self, pod: GpuPod) -> str:
        """Pods that agree in this get the same answer."""
        spec = pod.raw["spec"]
        claims = [claim and claim.get("spec") for claim in pod.claims.values()]
        sizes = [container.get("resources") for container in spec.get("containers") or ()]
        told = (self._said(pod), answer_for(self._case, pod.raw))
        history = (self._is_young(pod), self._revisions.has_rival(pod))
        return str([*map(spec.get, _PLACING), pod.requests, sizes, claims, told, history])

    def explain(self, pod: GpuPod) -> Hit:
        if gates := pod.raw["spec"].get("schedulingGates"):
            return _waits(
                f"the scheduling gate {some(gate.get('name') for gate in gates)} holds the pod, as a queue does"
            )
        hit = self._broken_claim(pod) or self._by_elimination(pod)
        answer = answer_for(self._case, pod.raw)
        if hit.cause is WAITS and self._is_held_by_old_pods(pod) and not (answer and answer.outcome == "adding"):
            hit = ROLLOUT_STUCK.hit([])
        elif hit.cause in _NO_SUCH_NODE and self._is_young(pod) and self._may_scale:
            hit = replace(hit.worded(f"{hit.summary} An autoscaler may yet add one."), severity="info")
        elif answer and hit.cause is WAITS:
            hit = scaling.in_full_cluster(answer) or hit
        elif answer and hit.cause in _NO_SUCH_NODE:
            hit = scaling.with_no_such_node(answer, self._has_gpus) or hit
        # An autoscaler or a queue has words of its own.
        warnings = map(explanation, self._case.warnings(pod.raw))
        others = [answer.said] if answer else [said for said in warnings if "nodes are available" not in said]
        return replace(hit, subjects=(title(pod.raw),), evidence=(*hit.evidence, self._said(pod), *others[:1]))

    def awaited(self, pod: Object) -> Nodes:
        """The GPU nodes out of service that a pod may use."""
        return self._placement.tolerated(
            pod["spec"], self._placement.selected(pod["spec"]) & (self._down | self._barren)
        )

    def _said(self, pod: GpuPod) -> str:
        said = condition(pod.raw, "PodScheduled").get("message")
        return str(said or next(map(explanation, self._case.warnings(pod.raw)), "")).partition(" preemption: ")[0]

    def _is_held_by_old_pods(self, pod: GpuPod) -> bool:
        return self._revisions.has_rival(pod) and not self._is_young(pod)

    def _is_young(self, pod: GpuPod) -> bool:
        return self._case.age(created(pod.raw)) < STUCK_AFTER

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

    def _broken_claim(self, pod: GpuPod) -> Hit | None:
        snapshot = self._case.snapshot
        refusals = (each for each in self._case.warnings(pod.raw) if each.get("reason") == _CLAIM_NOT_MADE)
        if None in pod.claims.values() and (said := next(map(explanation, refusals), None)):
            fix = "Create the ResourceClaimTemplate that it names in its namespace, or correct what the line refuses."
            return CLAIM_UNMET.hit([], said, why="Kubernetes cannot make it from its template", fix=fix)
        for name, claim in pod.claims.items():
            if claim is None and snapshot.knows("ResourceClaim") and not self._is_young(pod):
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

    def _by_elimination(self, pod: GpuPod) -> Hit:
        spec, placement = pod.raw["spec"], self._placement
        wants = list(self._supply.wants_of(pod))
        allowed = placement.selected(spec)
        usable = tolerated = placement.tolerated(spec, allowed)
        for want, count in wants:
            if not (fitting := usable & self._supply.stock(want).with_at_least(count)):
                may_recover = usable & self._barren
                return _out_of_service(may_recover) if may_recover else self._unmet(spec, want, count, allowed)
            usable = fitting
        if shares := shares_of(pod.raw):
            return self._by_other_scheduler(pod, shares)
        if wants and (beyond := _beyond_any_node(spec, usable, self._said(pod))):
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
        return self._with_gpus_free(pod, [want for want, _ in wants])

    def _unmet(self, spec: Object, want: Want, count: int, allowed: Nodes) -> Hit:
        stock = self._supply.stock(want)
        if not stock.nodes:
            return self._not_offered(want)
        if not (selected := stock.nodes & allowed):
            return self._no_match(spec, want, stock.nodes)
        if not (large := selected & stock.with_at_least(count)):
            most = max(stock.counts[node] for node in selected)
            summary = f"the pod asks for {count} of {want.name}, and no node that it may use has more than {most}."
            return TOO_MUCH.hit([]).worded(summary)
        barring = ((untolerated(spec, node.taints), node.name) for node in large)
        taints, name = min(barring, key=lambda pair: (len(pair[0]), pair[1]))
        if not taints:
            return TOO_MUCH.hit([]).worded("no one node offers all that the pod asks for.")
        return TAINTED.hit(
            [], f"{name} has {some(map(spelt, taints))}", taint=spelt(taints[0]), key=taints[0].get("key")
        )

    def _not_offered(self, want: Want) -> Hit:
        others = self._supply.offered_like(want)
        if others:
            fix = f"Ask for {others[0]}, the nearest that a node offers. Or give some nodes that layout, in `pools`."
            if "/mig-" in want.name and others[0] == GPU_RESOURCE and self._has_single_strategy:
                fix = (
                    f"Under the `single` MIG strategy, slices are offered as {GPU_RESOURCE}: ask for that, "
                    "or use `mixed`."
                )
            if (plain := want.name.removesuffix(".shared")) in others:
                fix = (
                    f"Ask for {plain}. Shares are only called `.shared` in a pool with `rename: true`. With Helm: "
                    "`renameByDefault: true` in the plugin's config, under `sharing.timeSlicing` or `sharing.mps`."
                )
        elif want.is_class and self._supply.resources:
            fix = (
                f"GPUs are offered by the device plugin here. Ask for {self._supply.resources[0]}, "
                "or set `allocation: dra`."
            )
        elif any(node.devices for node in self._case.gpu_nodes):
            fix = f"GPUs are offered by DRA here. Give the pod a ResourceClaim for the class {GPU_CLASS} instead."
        else:
            fix = "Add GPU nodes. If they should scale from zero, read the autoscaler's log."
        return NOT_OFFERED.hit([], f"on offer: {some(others, 8)}" if others else "", want=want, fix=fix)

    @cached_property
    def _has_single_strategy(self) -> bool:
        return any("-MIG-" in str(value) for value in self._placement.values_of(f"{GPU_RESOURCE}.product"))

    def _no_match(self, spec: Object, want: Want, offering: Nodes) -> Hit:
        """Blames the expression that rules out the last of the nodes."""
        for expression in terms_of(spec)[0]:
            if not (left := offering & self._placement.meeting(expression)):
                break
            offering = left
        key, values = expression["key"], expression.get("values") or []
        is_plain = expression.get("operator") == "In" and len(values) == 1
        have = sorted({value for node in offering if (value := node.labels.get(key)) is not None})
        hit = NO_MATCH.hit(
            [], f"those nodes have {some(have, 5) or 'no such label'}", term=spelt_term(expression), want=want
        )
        if not have and key.startswith(_DISCOVERED):
            fix = (
                "GPU Feature Discovery sets that label. Check that it runs, and that NFD's master accepts the "
                "namespace nvidia.com, which older ones need in `--extra-label-ns`."
            )
            return hit.worded(fix=fix)
        near = is_plain and (
            next((v for v in have if values[0].lower() in v.lower()), None) or closest(values[0], have)
        )
        return hit.worded(fix=f"Did you mean `{near}`? {hit.fix}") if near else hit

    def _by_other_scheduler(self, pod: GpuPod, shares: list[str]) -> Hit:
        """Only that scheduler knows what is free, so its words decide."""
        said = self._said(pod)
        for name in shares:
            if f"Insufficient {name}" in said and name not in self._supply.allocatable:
                fix = (
                    "That is a resource of a GPU-sharing scheduler, such as HAMi or Volcano. Check that its scheduler, "
                    "webhook and device plugin run, then recreate the pod. Without one, ask only for "
                    f"{GPU_RESOURCE}, and share GPUs in `pools`."
                )
                return NOT_OFFERED.hit([], want=name, fix=fix)
        if _NO_SHARE_LEFT.search(said):
            return _waits("the pod's scheduler finds too little room left for it")
        if self._is_young(pod):
            return _waits("the pod has only just been created")
        summary = f"the pod asks for part of a GPU, by {some(shares)}, and no scheduler has placed it."
        return UNSCHEDULED.hit([]).worded(summary).error_if(not said)

    def _with_gpus_free(self, pod: GpuPod, wants: list[Want]) -> Hit:
        said = self._said(pod)
        if unread := [text for want in wants for text in want.unread]:
            why = "no free device passes its selectors"
            fix = (
                "Compare them with the attributes in `kubectl get resourceslices -o yaml`. "
                "Those that pass may be in use."
            )
            return CLAIM_UNMET.hit([], *unread, why=why, fix=fix).error_if(False)
        for words, (what, fix) in _OTHER_REASONS.items():
            if re.search(words, said, re.IGNORECASE) and not self._is_young(pod):
                return UNSCHEDULED.hit([]).worded(f"GPUs are free, but the pod's {what} keeps it off their nodes.", fix)
        if _NO_ROOM.search(said):
            return _waits("GPUs are free, but their nodes have too little else left for the pod")
        if self._is_young(pod):
            return _waits("the pod has only just been created")
        # Hand-made snapshots may lack the pods that hold the GPUs.
        if (
            "Insufficient nvidia.com/" in said
            and not self._case.demand.on_node
            and self._case.snapshot.api_versions is None
        ):
            return UNSCHEDULED.hit([]).worded("the scheduler finds too few GPUs, although no pod was seen to hold any.")
        # A batch scheduler holds pods back on purpose.
        return UNSCHEDULED.hit([]).error_if(not said)


def _waits(why: str) -> Hit:
    return WAITS.hit([], why=why)


def _out_of_service(nodes: Iterable[Node]) -> Hit:
    ordered = sorted(nodes, key=lambda node: node.name)
    if any(node.changing for node in ordered):
        return _waits("the GPU nodes that could take the pod are being changed")
    return NODES_DOWN.hit([], f"they are {some(node.name for node in ordered)}")


def _beyond_any_node(spec: Object, nodes: Nodes, said: str) -> Hit | None:
    """Something beside GPUs that the scheduler finds short, and that even an empty node would lack."""
    for name in re.findall(r"Insufficient ([\w./-]*\w)", said):
        if name.startswith("nvidia.com/"):
            continue
        sizes = (each.get("resources") or {} for each in spec.get("containers") or ())
        wanted = sum(quantity(at(size, "requests", name) or at(size, "limits", name)) for size in sizes)
        amounts = {str(at(node.raw, "status", "allocatable", name) or 0) for node in nodes}
        if wanted > quantity(most := max(amounts, key=quantity)):
            if not quantity(most):
                fix = "Check that the plugin which offers it runs on the GPU nodes, and finds its devices."
                return NOT_OFFERED.hit([], want=name, fix=fix).worded(
                    f"the pod asks for {name}, which no GPU node offers."
                )
            return TOO_MUCH.hit([]).worded(f"the pod asks for more {name} than the {most} of the largest GPU node.")
    return None
