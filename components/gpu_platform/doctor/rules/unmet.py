"""What a waiting pod asks for that no node could give it, even an empty one."""

import re
from functools import cached_property

from gpu_platform.charts.gpu_operator.pools.offer import GPU_CLASS, GPU_RESOURCE
from gpu_platform.cluster.objects import Object, at, quantity
from gpu_platform.core.findings import closest
from gpu_platform.core.phrases import some
from gpu_platform.doctor.causes import TOO_MUCH
from gpu_platform.doctor.hits import Cause, Hit
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.placement import Nodes, Placement, spelt, spelt_term, terms_of, untolerated
from gpu_platform.doctor.model.wants import Supply, Want

_DISCOVERED = tuple(f"nvidia.com/{name}" for name in ("gpu.product", "gpu.memory", "gpu.count", "gpu.family", "cuda."))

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
NO_SUCH_NODE = (NOT_OFFERED, NO_MATCH, TOO_MUCH)


class Unmet:
    def __init__(self, case: Case, supply: Supply, placement: Placement) -> None:
        self._case, self._supply, self._placement = case, supply, placement

    def explain(self, spec: Object, want: Want, count: int, allowed: Nodes) -> Hit:
        """`allowed` are the nodes that the pod selects."""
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


def beyond_any_node(spec: Object, nodes: Nodes, said: str) -> Hit | None:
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
