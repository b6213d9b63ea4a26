"""What all components share. Each is a thin shell: what it installs is decided by its part of the plan."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import pulumi
from pulumi_kubernetes.helm.v3 import Release

from gpu_platform.core.findings import Finding, error, errors, warning
from gpu_platform.core.parts import Part
from gpu_platform.core.validation import independent_of
from gpu_platform.deploy import reporting, sdk
from gpu_platform.deploy.args import Args
from gpu_platform.deploy.deployment import Deployment
from gpu_platform.deploy.providers import provider_in
from gpu_platform.deploy.request import Request
from gpu_platform.deploy.two_pass_plan import TwoPassPlan
from gpu_platform.plan.settings import PlatformSettings

A = TypeVar("A")
C = TypeVar("C")
_DRIVER_ROOT_KEYS = ("driver.mode", "driver.root")


class KnownArgument:
    """What mypy says that it expected, when a dict that is written out has a wrong key. Nothing is one."""


class UntypedDict(Protocol):
    """To a type checker, a `dict[str, Any]`. A dict that is written out does not fit, so its typos are found."""

    def __getitem__(self, key: str, /) -> KnownArgument: ...


WholePlatform = PlatformSettings | UntypedDict | None
"""Every component also takes the settings of a whole platform, and uses its share."""


@dataclass
class _Program:
    components: list["Component[Any]"] = field(default_factory=list)
    unused_keys: set[str] = field(default_factory=set)
    """Those that were warned of."""


class Component(pulumi.ComponentResource, Generic[A]):
    """`A` is the type of its arguments."""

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

    def __init__(self, name: str, args: A | WholePlatform = None, opts: pulumi.ResourceOptions | None = None) -> None:
        """Raises `pulumi.RunError`, with every mistake in `args` and its fix, before anything is registered."""
        # A caller's subclass keeps our type token.
        kind = next(cls.__name__ for cls in type(self).__mro__ if cls.__module__.startswith("gpu_platform."))
        self._title = f"{kind} `{name}`"
        if isinstance(args, Request):  # From a GpuPlatform, which plans and deploys for it.
            self._request = args
            super().__init__(f"gpu-platform:index:{kind}", name, None, opts)
            return
        opts = opts or pulumi.ResourceOptions()
        request = self._request = Request(args, self._args_type, provider_in(opts))
        opts = self._after_links(opts)
        links = request.links or self._implicit_links(opts)
        self._plan(links)
        found = [*request.findings, *request.plans.findings]
        if errors(found) and not (reporting.is_asked() and request.plans.draft.parts):
            raise self._refusal(found)
        super().__init__(f"gpu-platform:index:{kind}", name, None, opts)
        members = self._make_members(name)
        earlier = {id: child for link in links for id, child in link.children.items()}
        checked = sdk.later(self._check_once_known(kind, found))
        deployment = Deployment(request, checked, self, members, earlier, opts)
        for component in {*members.values(), self}:
            component._publish(deployment)
        if request.whole_platform_keys:
            self.ready.apply(lambda _: self._warn_of_unused_keys())

    def _after_links(self, opts: pulumi.ResourceOptions) -> pulumi.ResourceOptions:
        """The caller's options, with the links' order and provider."""
        if links := self._request.links:
            opts = opts.merge(pulumi.ResourceOptions(depends_on=[self._awaited(link) for link in links]))
            if not self._request.provider:
                self._request.provider = links[0]._request.provider
                opts = opts.merge(pulumi.ResourceOptions(provider=self._request.provider))
        return opts

    def _awaited(self, link: Any) -> pulumi.Input[pulumi.Resource]:
        """What of a link its resources come after. Of a platform, that is only the GPUs."""
        awaited: pulumi.Output[pulumi.Resource] = link.ready if link._part else link.gpus_ready
        return awaited

    def _plan(self, links: Sequence["Component[Any]"]) -> None:
        request = self._request
        if self._part:
            request.data = self._part.with_implied(request.data, *(link._request.data for link in links))
        for link in links:
            request.take_facts(link._request, link._facts)
        for link in request.links:
            request.take_defaults(link._request, self._args_type or Args)
        request.plans = TwoPassPlan(request.data, self._part)
        for link in links:
            request.findings += independent_of(errors(request.plans.findings), self._contradictions(link))
            if link._request.provider is not request.provider:
                cause = f"{link._title} has another provider, so it may be on another cluster."
                request.findings.append(warning("setting-conflict", "provider", cause, "Give both the same one."))
        request.findings += self._check(links)

    def _contradictions(self, link: "Component[Any]") -> Iterator[Finding]:
        """A link that was only found in `depends_on` may be contradicted, as long as the driver is still found."""
        for key in self._request.differences(link._request, link._facts):
            report = error if link in self._request.links or key in _DRIVER_ROOT_KEYS else warning
            fix = f"Leave it out here, as it comes from {link._title}. To change it, change it there."
            yield report("setting-conflict", key, f"this differs from that of {link._title}.", fix)

    def _implicit_links(self, opts: pulumi.ResourceOptions) -> Sequence["Component[Any]"]:
        """The components whose facts it needs even when it only comes after them."""
        return []

    def _first_before(self, opts: pulumi.ResourceOptions, kind: type[C]) -> list[C]:
        """The first of a kind on the same cluster that the options name, as itself or by `ready`."""
        named = [opts.parent, *(opts.depends_on if isinstance(opts.depends_on, list | tuple) else [opts.depends_on])]
        for other in sdk.for_this_run(_Program).components:
            is_named = any(each is other or each is other.ready for each in named)
            if is_named and other._request.provider is self._request.provider and isinstance(other, kind):
                return [other]
        return []

    def _check(self, links: Sequence["Component[Any]"]) -> Iterable[Finding]:
        """What is wrong only when it is used apart from a platform."""
        return ()

    def _make_members(self, name: str) -> Mapping[str, "Component[Any]"]:
        """The component that owns each part's resources, by the part's name."""
        return dict.fromkeys(self._request.plans.draft.steps_by_part, self)

    async def _check_once_known(self, kind: str, found_at_once: list[Finding]) -> None:
        request = self._request
        final = await request.plans.final
        found = [*errors(found_at_once), *request.findings, *map(final.without_secrets, final.findings)]
        found = request.plans.draft.unwaived(found)
        if reporting.is_asked():
            await reporting.report(kind, self.pulumi_resource_name, request, list(map(self._worded, found)))
        elif errors(found):
            raise self._refusal(found)
        for finding in found:
            (pulumi.log.warn if finding.severity == "warning" else pulumi.log.debug)(str(self._worded(finding)), self)

    def _worded(self, finding: Finding) -> Finding:
        kind = self._args_type
        return kind.in_own_words(finding) if kind and not self._request.whole_platform_keys else finding

    def _refusal(self, found: Iterable[Finding]) -> pulumi.RunError:
        mistakes = dict.fromkeys(str(self._worded(finding)) for finding in errors(found))
        return pulumi.RunError("\n\n".join([f"{self._title} cannot be installed as it is written.", *mistakes]))

    def _publish(self, deployment: Deployment) -> None:
        draft = self._request.plans.draft
        parts = [self._part] if self._part else draft.parts
        ids = [step.id for part in parts for step in draft.steps_by_part.get(part.name, ())]
        self._deployment = deployment
        self.children = {id: deployment.resources[id] for id in ids if id in deployment.resources}
        self.releases = {id: child for id, child in self.children.items() if isinstance(child, Release)}
        self.outputs = self._request.plans.outputs(lambda plan: plan.outputs(parts), deployment.resolve)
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
        waived = self._request.plans.draft.settings.waive
        used = {key for component in program.components for key in component._keys_in_use()}
        for key in self._request.whole_platform_keys:
            if key not in used | program.unused_keys and "setting-unused" not in waived:
                program.unused_keys.add(key)
                cause = f"{self._title} does not use this, and nor does any other component of the program."
                fix = "Remove it, add the component that installs it, or use GpuPlatform."
                pulumi.log.warn(str(warning("setting-unused", key, cause, fix)), self)


class ChartComponent(Component[A]):
    """One that always installs its part's chart."""

    _part: ClassVar[Part[Any]]

    @cached_property
    def release(self) -> Release:
        """The Helm release."""
        return self.releases[self._part.charts[0].step]
