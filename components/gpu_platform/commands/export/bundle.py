"""A plan as plain data with no secret in it: units that a GitOps tool applies, and what each comes after."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from graphlib import TopologicalSorter
from typing import Any

from gpu_platform.cluster.exported import EXPORT_LABEL
from gpu_platform.cluster.objects import Object
from gpu_platform.commands.export.text import PLACEHOLDER
from gpu_platform.core import steps
from gpu_platform.core.leaves import Derived, Generated, Secret, is_opaque, leaves_of, map_leaves
from gpu_platform.core.secrets import mark_live
from gpu_platform.core.values import dig, hashed_name, merge
from gpu_platform.plan.planner import Plan

HIDDEN = Secret(None)
"""What is left of each secret."""


@dataclass
class Unit:
    """One release, or objects of one sort."""

    name: str
    """It never follows the order, as Flux deletes the objects of a unit that is renamed."""
    after: set[str] = field(default_factory=set)
    release: steps.Release | None = None
    values: dict[str, Any] = field(default_factory=dict)
    """They may hold HIDDEN."""
    objects: list[Object] = field(default_factory=list)


@dataclass(frozen=True)
class Bundle:
    plan: Plan
    units: list[Unit]
    """Each after those that it comes after."""
    to_supply: list[Object]
    """The objects that hold a secret, and so are not written. They hold HIDDEN."""


def has_secret(tree: Any) -> bool:
    return any(map(is_opaque, leaves_of(tree)))


def _is_withheld(body: Object) -> bool:
    return body["kind"] == "Secret" or has_secret(body)


def _shape_of(key: str, value: Any) -> Any:
    """A pull Secret's reader must learn its form, its registry and its user."""
    if key != ".dockerconfigjson" or not isinstance(value, Derived):
        return HIDDEN
    host, user = (PLACEHOLDER if is_opaque(each) else each for each in value.inputs[:2])
    return json.dumps({"auths": {host: {"username": user, "password": PLACEHOLDER}}})


def bundle_of(plan: Plan, tool: str) -> Bundle:
    return _Bundler(plan, tool).bundle()


class _Bundler:
    def __init__(self, plan: Plan, tool: str) -> None:
        self._plan, self._tool = plan, tool
        self._units: dict[str, Unit] = {}
        self._to_supply: list[Object] = []
        self._namespaces: dict[str, Object] = {}
        self._units_of = cache(self._place)

    def bundle(self) -> Bundle:
        for id in sorted(self._plan.steps):
            self._units_of(id)
        order = TopologicalSorter({name: sorted(unit.after) for name, unit in sorted(self._units.items())})
        units = [self._units[name] for name in order.static_order()]
        return Bundle(self._plan, units, self._to_supply)

    def _place(self, id: str) -> frozenset[str]:
        """Put a step in its unit. One that is not written, as a gate is not, passes on what it comes after."""
        step = self._plan.steps[id]
        after = frozenset(name for need in self._plan.needs(step) for name in self._units_of(need.id))
        if isinstance(step, steps.Release):
            unit = self._units[id] = Unit(id, set(after), step, mark_live(self._resolved(step.values)))
        elif isinstance(step, steps.Namespace):
            unit = self._units.setdefault("namespaces", Unit("namespaces"))
            self._add_namespace(unit, step)
        elif isinstance(step, steps.Manifest) and not _is_withheld(body := self._body(step)):
            patterns = (pattern for part in self._plan.parts for pattern in part.step_ids.split())
            name = next(pattern for pattern in patterns if fnmatchcase(id, pattern)).replace("-*", "s")
            unit = self._units.setdefault(name, Unit(name))
            unit.after |= after
            unit.objects.append(body)
        else:
            self._to_supply += [self._body(step)] if isinstance(step, steps.Manifest) else []
            return after
        return frozenset([unit.name])

    def _add_namespace(self, unit: Unit, step: steps.Namespace) -> None:
        """Two parts may share one. Its label tells our commands that no Pulumi stack deploys here."""
        body = merge(step.patch, {"metadata": {"labels": {EXPORT_LABEL: self._tool}}})
        self._namespaces[step.name] = merge(self._namespaces.get(step.name, {}), body)
        unit.objects = [body for _, body in sorted(self._namespaces.items())]

    def _body(self, step: steps.Manifest) -> Object:
        body: Object = self._resolved(step.body)
        if body["kind"] == "Secret":
            body["stringData"] = {key: _shape_of(key, value) for key, value in step.body["stringData"].items()}
        body["metadata"].setdefault("name", self._name_for(step.id, body))
        return body

    def _name_for(self, id: str, body: Object) -> str:
        """Pods read a ConfigMap once, so its name follows its content."""
        return id if _is_withheld(body) else hashed_name(id, sorted((body.get("data") or {}).items()))

    def _resolved(self, tree: Any) -> Any:
        return map_leaves(tree, self._leaf)

    def _leaf(self, leaf: Any) -> Any:
        if isinstance(leaf, Generated) and isinstance(step := self._plan.steps.get(leaf.step), steps.Manifest):
            return dig(self._body(step), "metadata.name")
        if isinstance(leaf, Derived) and not has_secret(inputs := self._resolved(leaf.inputs)):
            return leaf.function(*inputs)
        if isinstance(leaf, Secret) and isinstance(leaf.value, Mapping | list):
            return self._resolved(leaf.value)  # A whole list that is secret only for the credentials in it.
        return HIDDEN if is_opaque(leaf) else leaf


def releases_in(bundle: Bundle) -> Iterator[tuple[Unit, steps.Release]]:
    return ((unit, unit.release) for unit in bundle.units if unit.release)
