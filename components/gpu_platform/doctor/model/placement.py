"""Sets of nodes that a pod may use. Thousands of pods may wait, so each question is answered from an index."""

from collections.abc import Iterable
from functools import cached_property, reduce
from operator import and_

from gpu_platform.cluster.objects import Object, at, grouped, tolerates
from gpu_platform.core.labels import selects
from gpu_platform.doctor.model.nodes import Node

Nodes = frozenset[Node]


class Placement:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self._nodes = list(nodes)
        self.everywhere: Nodes = frozenset(self._nodes)
        self._by_label: dict[str, dict[str | None, Nodes]] = {}
        self._meeting: dict[str, Nodes] = {}

    def values_of(self, key: str) -> dict[str | None, Nodes]:
        """The nodes by their value of a label. Those that lack it are under None."""
        if key not in self._by_label:
            found = grouped(self._nodes, lambda node: node.name if key == "metadata.name" else node.labels.get(key))
            self._by_label[key] = {value: frozenset(nodes) for value, nodes in found.items()}
        return self._by_label[key]

    def meeting(self, expression: Object) -> Nodes:
        if expression.get("operator") == "In" and len(values := expression.get("values") or []) == 1:
            return self.values_of(expression["key"]).get(values[0], frozenset())
        if (text := str(expression)) not in self._meeting:
            self._meeting[text] = self._find(expression)
        return self._meeting[text]

    def _find(self, expression: Object) -> Nodes:
        key = expression["key"]
        by_value = self.values_of(key)
        if expression.get("operator") == "In":
            groups = [by_value[value] for value in expression.get("values") or () if value in by_value]
        else:
            alone = {"matchExpressions": [expression]}
            groups = [
                nodes for value, nodes in by_value.items() if selects(alone, {} if value is None else {key: value})
            ]
        return groups[0] if len(groups) == 1 else frozenset().union(*groups)

    def selected(self, pod_spec: Object) -> Nodes:
        found = [reduce(and_, map(self.meeting, term)) if term else self.everywhere for term in terms_of(pod_spec)]
        return found[0] if len(found) == 1 else frozenset().union(*found)

    @cached_property
    def _by_taints(self) -> list[tuple[list[Object], Nodes]]:
        found: dict[str, tuple[list[Object], set[Node]]] = {}
        for node in self._nodes:
            if node.taints:
                found.setdefault(str(list(map(spelt, node.taints))), (node.taints, set()))[1].add(node)
        return [(taints, frozenset(nodes)) for taints, nodes in found.values()]

    def tolerated(self, pod_spec: Object, among: Nodes) -> Nodes:
        for taints, nodes in self._by_taints:
            if untolerated(pod_spec, taints) and not among.isdisjoint(nodes):
                among -= nodes
        return among


def terms_of(pod_spec: Object) -> list[list[Object]]:
    """A pod's node selector and required affinity together. A node must meet all the expressions of any one term."""
    fixed = [
        {"key": key, "operator": "In", "values": [text]} for key, text in (pod_spec.get("nodeSelector") or {}).items()
    ]
    required = at(pod_spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    terms = at(required, "nodeSelectorTerms") or [{}]
    return [[*fixed, *(term.get("matchExpressions") or ()), *(term.get("matchFields") or ())] for term in terms]


def untolerated(pod_spec: Object, taints: Iterable[Object]) -> list[Object]:
    return [taint for taint in taints if not tolerates(pod_spec.get("tolerations") or (), taint)]


def spelt(taint: Object) -> str:
    return f"{taint.get('key')}={taint.get('value') or ''}:{taint.get('effect')}".replace("=:", ":")


def spelt_term(expression: Object) -> str:
    key, operator, values = expression["key"], expression.get("operator"), expression.get("values") or []
    return (
        f"{key}={values[0]}"
        if operator == "In" and len(values) == 1
        else f"{key} {operator} {', '.join(values)}".strip()
    )
