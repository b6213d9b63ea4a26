"""Registering a plan's steps with Pulumi, each under its component and after what it needs."""

import asyncio
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, cast

import pulumi

from gpu_platform.core import steps
from gpu_platform.core.leaves import Derived, Generated, Secret, map_leaves
from gpu_platform.core.secrets import is_credential
from gpu_platform.deploy import resources, sdk
from gpu_platform.deploy.gatekeeper import Gatekeeper, warn_unchecked
from gpu_platform.deploy.importing import Importer
from gpu_platform.deploy.providers import Provider, refuse_misspelt_cluster
from gpu_platform.deploy.request import Request

S = TypeVar("S", bound=steps.Step)
Finished = asyncio.Future[list[pulumi.Resource]]
"""Resolves when a step is over, to the resources that a dependent should record."""


class Deployment:
    def __init__(
        self,
        request: Request,
        checked: pulumi.Output[None],
        root: pulumi.Resource,
        owners: Mapping[str, pulumi.Resource],
        earlier: Mapping[str, pulumi.CustomResource],
        opts: pulumi.ResourceOptions,
    ) -> None:
        """`owners` holds each part's component, by the part's name, and `earlier` the linked components' resources."""
        self._plans, self._plan, self._earlier = request.plans, request.plans.draft, earlier
        self._links = request.links
        self._owners = {step.id: (part, owners[part]) for part, own in self._plan.steps_by_part.items() for step in own}
        # Deletion order follows only direct links, so the caller's are repeated on every child.
        self._callers = pulumi.ResourceOptions(depends_on=opts.depends_on)
        if self._plans.pending:
            self._callers = self._callers.merge(pulumi.ResourceOptions(depends_on=sdk.later(self._output_sources())))
        self.resources: dict[str, pulumi.CustomResource] = {}
        self._finished: dict[str, Finished] = {}
        self._importer = Importer({} if sdk.is_mocked() else self._plan.settings.adopt, request.provider)
        self._started = asyncio.ensure_future(self._start(checked, root, request.provider))
        for step in self._plan.steps.values():
            self._register(step)

    def resolve(self, tree: Any) -> Any:
        """Plain data with each secret or deferred leaf made an Output. Leaf by leaf, so one hides no other."""
        return map_leaves(tree, self._resolve_leaf)

    def when_finished(self, ids: Iterable[str], resource: pulumi.Resource) -> pulumi.Output[pulumi.Resource]:
        """`resource`, but only once those steps are over. It can stand in `depends_on`."""

        async def wait() -> pulumi.Resource:
            await asyncio.gather(self._started, *(self._finished[id] for id in ids if id in self._finished))
            return resource

        return pulumi.Output.from_input(wait())

    def _resolve_leaf(self, leaf: Any) -> Any:
        match leaf:
            case Secret():
                return pulumi.Output.secret(self.resolve(leaf.value))
            case Derived():
                return pulumi.Output.all(*self.resolve(leaf.inputs)).apply(lambda known: leaf.function(*known))
            case Generated() if leaf.step not in self._plan.steps:
                return resources.generated_by(self._earlier[leaf.step]) if leaf.step in self._earlier else sdk.unknown()
            case Generated():
                self._register(self._plan.steps[leaf.step])
                return resources.generated_by(self.resources[leaf.step])
            case pulumi.Output():  # Only its value shows whether it is a URL with a password.
                return leaf.apply(lambda known: pulumi.Output.secret(known) if is_credential("", known) else known)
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
        inputs = self._inputs(step)
        own = pulumi.ResourceOptions(
            parent=owner, depends_on=pulumi.Output.from_input(needs), protect=step.protect or None
        ).merge(self._importer.options(step, inputs))
        # An alias on a component carries over only to children whose names start with its own.
        suffix = f"-{step.id}".removeprefix(f"-{part}")
        resource = resources.create(step, owner.pulumi_resource_name + suffix, inputs, self._callers.merge(own))
        self.resources[step.id] = resource
        self._finished[step.id] = asyncio.ensure_future(self._confirm(step, owner, needs, resource))

    def _inputs(self, step: steps.Step) -> dict[str, Any]:
        """With Outputs in the settings, each input is a future. One Output around `values` would hide its diff."""
        draft = resources.inputs(step)
        if not self._plans.pending:
            return dict(self.resolve(draft))

        async def final_input(key: str) -> Any:
            final = await self._plans.final
            return final.marked(lambda plan: resources.inputs(plan.steps.get(step.id, step)).get(key), self.resolve)

        return draft | {key: asyncio.ensure_future(final_input(key)) for key in draft.keys() - {"apiVersion", "kind"}}

    async def _start(
        self, checked: pulumi.Output[None], root: pulumi.Resource, provider: Provider
    ) -> Gatekeeper | None:
        """Gates and preflight do not run in preview, under mocks, or when `--target` leaves a setting unknown."""
        await sdk.settled(checked)
        refuse_misspelt_cluster(provider)
        final = await self._plans.final
        if pulumi.runtime.is_dry_run() or sdk.is_mocked() or final.unknown:
            return None
        keeper = Gatekeeper(final)
        await keeper.preflight(root, provider)
        return keeper

    async def _needs(self, step: steps.Step) -> list[pulumi.Resource]:
        await self._started
        finished = await asyncio.gather(*(self._finished[need.id] for need in self._plan.needs(step)))
        if not (await self._plans.final).unknown:
            await self._importer.prepare(await self._final(step), self._owners[step.id][1])
        return [resource for group in finished for resource in group]

    async def _final(self, step: S) -> S:
        return cast(S, (await self._plans.final).plan.steps.get(step.id, step))

    async def _confirm(
        self, step: steps.Step, owner: pulumi.Resource, needs: Finished, resource: pulumi.CustomResource
    ) -> list[pulumi.Resource]:
        keeper = await self._started
        if keeper and isinstance(step, steps.Release):
            await needs
            await keeper.confirm(await self._final(step), owner, resource)
        elif keeper and isinstance(step, steps.Manifest | steps.Namespace | steps.NodeLabels):
            await needs
            await keeper.confirm_object(await self._final(step), owner, resource)
        return [resource]

    async def _pass(self, gate: steps.Gate, owner: pulumi.Resource, needs: Finished) -> list[pulumi.Resource]:
        before = await needs
        if keeper := await self._started:
            await sdk.settled([link.ready for link in self._links if link._part])  # Its resources may not have.
            await keeper.hold(await self._final(gate), owner, before)
        elif not (pulumi.runtime.is_dry_run() or sdk.is_mocked()):
            warn_unchecked(gate, owner)
        return before

    async def _output_sources(self) -> list[pulumi.Resource]:
        return [source for its in (await self._plans.final).settled.values() for source in its.resources]
