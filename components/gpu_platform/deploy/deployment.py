"""Registering a plan's steps with Pulumi, each under its component and after what it needs."""

import asyncio
from collections.abc import Iterable, Mapping
from typing import Any

import pulumi
from pulumi.runtime.settings import get_monitor

from gpu_platform.core import steps
from gpu_platform.core.leaves import Derived, Generated, Secret, map_leaves
from gpu_platform.deploy import resources
from gpu_platform.deploy.gatekeeper import Gatekeeper
from gpu_platform.deploy.importing import Importer
from gpu_platform.plan.planner import Plan

Finished = asyncio.Future[list[pulumi.Resource]]
"""Resolves when a step is over, to the resources that a dependent should record."""


class Deployment:
    def __init__(
        self,
        plan: Plan,
        root: pulumi.ComponentResource,
        owners: Mapping[str, pulumi.ComponentResource],
        opts: pulumi.ResourceOptions,
    ) -> None:
        """`owners` holds each part's component, by the part's name."""
        self._plan = plan
        self._owners = {step.id: (part, owners[part]) for part, own in plan.steps_by_part.items() for step in own}
        # Deletion order follows only direct links, so the caller's are repeated on every child.
        self._callers = pulumi.ResourceOptions(depends_on=opts.depends_on)
        self._resources: dict[str, pulumi.CustomResource] = {}
        self._finished: dict[str, Finished] = {}
        self._keeper = Gatekeeper(plan, root) if _reaches_a_cluster() else None
        self._importer = Importer({} if _is_mocked() else plan.settings.adopt, root)
        self._preflight = asyncio.ensure_future(self._keeper.preflight() if self._keeper else asyncio.sleep(0))
        for step in plan.steps.values():
            self._register(step)

    def resolve(self, tree: Any) -> Any:
        """Plain data with each secret or late leaf made an Output. Leaf by leaf, so one does not hide the others."""
        return map_leaves(tree, self._resolve_leaf)

    def when_finished(self, ids: Iterable[str], resource: pulumi.Resource) -> pulumi.Output[pulumi.Resource]:
        """`resource`, but only once those steps are over. It can stand in `depends_on`."""

        async def wait() -> pulumi.Resource:
            await asyncio.gather(*(self._finished[id] for id in ids if id in self._finished))
            return resource

        return pulumi.Output.from_input(wait())

    def _resolve_leaf(self, leaf: Any) -> Any:
        match leaf:
            case Secret():
                return pulumi.Output.secret(self.resolve(leaf.value))
            case Derived():
                return pulumi.Output.all(*self.resolve(leaf.inputs)).apply(lambda known: leaf.function(*known))
            case Generated():
                self._register(self._plan.steps[leaf.step])
                return resources.generated_by(self._resources[leaf.step])
        return leaf

    def _register(self, step: steps.Step) -> None:
        if step.id in self._finished:
            return
        for need in self._plan.needs(step):
            self._register(need)
        part, owner = self._owners[step.id]
        needs = asyncio.ensure_future(self._needs(step))
        if isinstance(step, steps.Gate):
            self._finished[step.id] = asyncio.ensure_future(self._pass(step, owner, needs))
            return
        own = pulumi.ResourceOptions(
            parent=owner, depends_on=pulumi.Output.from_input(needs), protect=step.protect or None
        ).merge(self._importer.options(step, self.resolve))
        # An alias on a component carries over only to children whose names start with its own.
        name = f"{owner._name}{f'-{step.id}'.removeprefix(f'-{part}')}"
        resource = self._resources[step.id] = resources.create(step, name, self.resolve, self._callers.merge(own))
        self._finished[step.id] = asyncio.ensure_future(self._confirm(step, owner, needs, resource))

    async def _needs(self, step: steps.Step) -> list[pulumi.Resource]:
        await self._preflight
        finished = await asyncio.gather(*(self._finished[need.id] for need in self._plan.needs(step)))
        await self._importer.prepare(step, self._owners[step.id][1])
        return [resource for group in finished for resource in group]

    async def _confirm(
        self, step: steps.Step, owner: pulumi.Resource, needs: Finished, resource: pulumi.CustomResource
    ) -> list[pulumi.Resource]:
        if self._keeper and isinstance(step, steps.Release):
            await needs
            await self._keeper.confirm(step, owner, resource)
        return [resource]

    async def _pass(self, gate: steps.Gate, owner: pulumi.ComponentResource, needs: Finished) -> list[pulumi.Resource]:
        before = await needs
        if self._keeper:
            await self._keeper.hold(gate, owner, before)
        return before


def _reaches_a_cluster() -> bool:
    """Not in preview, and not under a unit test's mocks."""
    return not pulumi.runtime.is_dry_run() and not _is_mocked()


def _is_mocked() -> bool:
    return isinstance(get_monitor(), pulumi.runtime.mocks.MockMonitor)
