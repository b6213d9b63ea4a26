"""What all components share. Each is a thin shell: what it installs is decided by its part of the plan."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import pulumi
from pulumi_kubernetes.helm.v3 import Release

from gpu_platform.core.findings import Finding, errors, warning
from gpu_platform.core.parts import Part
from gpu_platform.core.validation import independent_of
from gpu_platform.deploy import reporting, sdk
from gpu_platform.deploy.args import Args
from gpu_platform.deploy.deployment import Deployment
from gpu_platform.deploy.providers import provider_in
from gpu_platform.deploy.request import Request
from gpu_platform.deploy.two_pass_plan import TwoPassPlan
from gpu_platform.plan.settings import PlatformSettings


class KnownArgument:
    """What mypy says that it expected, when a dict that is written out has a wrong key. Nothing is one."""


class UntypedDict(Protocol):
    """To a type checker, a `dict[str, Any]`. A dict that is written out does not fit, so its typos are found."""

    def __getitem__(self, key: str, /) -> KnownArgument: ...


WholePlatform = PlatformSettings | UntypedDict | None
"""Every component also takes the settings of a whole platform, and uses its share."""


@dataclass(frozen=True)
class Member:
    """The arguments of a GpuPlatform's child, which has its parent's one plan."""

    platform: "Component"


@dataclass
class _Program:
    components: list["Component"] = field(default_factory=list)
    unused_keys: set[str] = field(default_factory=set)
    """Those that were warned of."""


class Component(pulumi.ComponentResource):
    _part: ClassVar[Part[Any] | None] = None
    _args_type: ClassVar[type[Args] | None] = None
    _facts: ClassVar[tuple[str, ...]] = ()
    """The settings that it decides for a component that is linked to it."""

    outputs: dict[str, Any]
    """All outputs by their camelCase names, to pass to `pulumi.export`."""
    namespaces: dict[str, str]
    """Each release's namespace: `operator`, `dra`, `ingress`, and so on."""
    versions: dict[str, str]
    """Each release's chart version."""
    releases: dict[str, Release]
    """Each Helm release, by the same keys."""
    children: dict[str, pulumi.CustomResource]
    """Every resource, by the id that ends its name: `operator`, `operator-namespace`, and so on."""
    ready: pulumi.Output[pulumi.Resource]
    """Put this in `depends_on` to wait for everything in the component, its gates included."""

    _request: Request
    _plans: TwoPassPlan
    _cluster_provider: pulumi.ProviderResource | None
    """None is the default one. Pulumi has a `_provider` of its own."""

    def __init__(self, name: str, args: object, opts: pulumi.ResourceOptions | None) -> None:
        """Raises `pulumi.RunError`, with every mistake in `args` and its fix, before anything is registered."""
        # A caller's subclass keeps our type token.
        kind = next(cls.__name__ for cls in type(self).__mro__ if cls.__module__.startswith("gpu_platform."))
        self._title = f"{kind} `{name}`"
        if isinstance(args, Member):
            platform = args.platform
            self._request, self._plans, self._cluster_provider = (
                platform._request,
                platform._plans,
                platform._cluster_provider,
            )
            super().__init__(f"gpu-platform:index:{kind}", name, None, opts)
            return
        opts, found = self._plan(args, opts or pulumi.ResourceOptions())
        if errors(found) and not (reporting.is_asked() and self._plans.draft.parts):
            raise self._refusal(found)
        super().__init__(f"gpu-platform:index:{kind}", name, None, opts)
        members = self._make_members(name)
        earlier = {id: child for link in self._sources for id, child in link.children.items()}
        checked = sdk.later(self._check_once_known(kind, found))
        deployment = Deployment(self._plans, checked, self, members, earlier, opts)
        for component in {*members.values(), self}:
            component._publish(deployment)
        if self._request.whole_platform_keys:
            self.ready.apply(lambda _: self._warn_of_unused_keys())

    @property
    def _planned_settings(self) -> PlatformSettings:
        return self._plans.draft.settings

    @property
    def _ready_for_links(self) -> pulumi.Output[pulumi.Resource]:
        return self.ready

    def _plan(self, args: object, opts: pulumi.ResourceOptions) -> tuple[pulumi.ResourceOptions, list[Finding]]:
        """The caller's options with the links' order and provider, and what is wrong with the arguments."""
        request = self._request = Request.read(args, self._args_type, self._part)
        links: list[Component] = request.links
        self._cluster_provider = provider_in(opts)
        if links:
            opts = opts.merge(pulumi.ResourceOptions(depends_on=[link._ready_for_links for link in links]))
            if not self._cluster_provider and (provider := links[0]._cluster_provider):
                self._cluster_provider, opts = provider, opts.merge(pulumi.ResourceOptions(provider=provider))
        sources = self._sources = links or self._implicit_links(opts)
        for link in sources:
            request.take_facts(link)
        for link in links:
            request.take_defaults(link, self._args_type or Args)
        self._plans = TwoPassPlan(request.data, self._part)
        for link in sources:
            clashes = request.contradictions(self._planned_settings, link)
            request.findings += independent_of(errors(self._plans.findings), clashes)
            if link._cluster_provider is not self._cluster_provider:
                cause = f"{link._title} has another provider, so it may be on another cluster."
                request.findings.append(warning("setting-conflict", "provider", cause, "Give both the same one."))
        request.findings += self._check()
        return opts, [*request.findings, *self._plans.findings]

    def _implicit_links(self, opts: pulumi.ResourceOptions) -> Sequence["Component"]:
        """The components whose facts it needs even when it only comes after them."""
        return []

    def _comes_after(self, opts: pulumi.ResourceOptions) -> list["Component"]:
        """Our components on the same cluster that the options name, as themselves or by `ready`."""
        named = [opts.parent, *(opts.depends_on if isinstance(opts.depends_on, list | tuple) else [opts.depends_on])]
        return [
            other
            for other in sdk.for_this_run(_Program).components
            if other._cluster_provider is self._cluster_provider
            and any(each is other or each is other.ready for each in named)
        ]

    def _check(self) -> Iterable[Finding]:
        """What is wrong only when it is used apart from a platform."""
        return ()

    def _make_members(self, name: str) -> Mapping[str, "Component"]:
        """The component that owns each part's resources, by the part's name."""
        return dict.fromkeys(self._plans.draft.steps_by_part, self)

    async def _check_once_known(self, kind: str, found_at_once: list[Finding]) -> None:
        final = await self._plans.final
        found = [*self._request.findings, *map(final.without_secrets, final.findings)]
        found = list(dict.fromkeys([*errors(found_at_once), *found]))
        found = [each for each in found if each.severity == "error" or each.code not in self._planned_settings.waive]
        if reporting.is_asked():
            worded = list(map(self._worded, found))
            await reporting.report(kind, self.pulumi_resource_name, self._part, final, worded, self._cluster_provider)
        elif errors(found):
            raise self._refusal(found)
        for finding in found:
            (pulumi.log.warn if finding.severity == "warning" else pulumi.log.debug)(str(self._worded(finding)), self)

    def _worded(self, finding: Finding) -> Finding:
        return (
            self._args_type.in_own_words(finding)
            if self._args_type and not self._request.whole_platform_keys
            else finding
        )

    def _refusal(self, found: Iterable[Finding]) -> pulumi.RunError:
        mistakes = dict.fromkeys(str(self._worded(finding)) for finding in errors(found))
        return pulumi.RunError("\n\n".join([f"{self._title} cannot be installed as it is written.", *mistakes]))

    def _publish(self, deployment: Deployment) -> None:
        draft = self._plans.draft
        parts = [self._part] if self._part else draft.parts
        ids = [step.id for part in parts for step in draft.steps_by_part.get(part.name, ())]
        self._deployment = deployment
        self.children = {id: deployment.resources[id] for id in ids if id in deployment.resources}
        self.releases = {id: child for id, child in self.children.items() if isinstance(child, Release)}
        self.outputs = self._plans.outputs(lambda plan: plan.outputs(parts), deployment.resolve)
        self.namespaces, self.versions = self.outputs["namespaces"], self.outputs["versions"]
        self.ready = deployment.when_finished(ids, self)
        self.register_outputs(self.outputs)
        sdk.for_this_run(_Program).components.append(self)

    def _keys_in_use(self) -> set[str]:
        """The top-level keys of a platform's settings that can change what it does."""
        if not self._args_type:
            return set(self._request.data)
        linked: list[Any] = [kind for kinds in self._args_type.links().values() for kind in kinds]
        keys = [*self._args_type.places().values(), *(fact for kind in linked for fact in kind._facts)]
        return {key.partition(".")[0] for key in keys}

    def _warn_of_unused_keys(self) -> None:
        """One dict may serve a whole program, so a key is only lost if none of its components uses it."""
        program = sdk.for_this_run(_Program)
        used = {key for component in program.components for key in component._keys_in_use()}
        for key in self._request.whole_platform_keys:
            if key not in used | program.unused_keys and "setting-unused" not in self._planned_settings.waive:
                program.unused_keys.add(key)
                cause = f"{self._title} does not use this, and nor does any other component of the program."
                fix = "Remove it, add the component that installs it, or use GpuPlatform."
                pulumi.log.warn(str(warning("setting-unused", key, cause, fix)), self)
