"""What a caller asks of a component: its arguments, with the facts of the components that it is linked to."""

from collections.abc import Iterable, Mapping
from inspect import isawaitable
from typing import Any

import pulumi

from gpu_platform.core.findings import Finding, error
from gpu_platform.core.leaves import map_leaves, printable
from gpu_platform.core.shapes import as_data
from gpu_platform.core.validation import leaves_by_key
from gpu_platform.core.values import dig, merge, nest, within
from gpu_platform.deploy.args import Args
from gpu_platform.deploy.providers import Provider
from gpu_platform.deploy.two_pass_plan import TwoPassPlan
from gpu_platform.plan.settings import PlatformSettings


class Request:
    """A GpuPlatform shares its own with its components, so that they have one plan."""

    data: dict[str, Any]
    """As a platform's settings."""
    plans: TwoPassPlan

    def __init__(self, given: Any, kind: type[Args] | None, provider: Provider) -> None:
        """`kind` is None for a whole platform."""
        self.provider = provider
        self.links: list[Any] = []
        self.findings: list[Finding] = []
        self.whole_platform_keys: list[str] = []
        """The keys given, if they were a whole platform's and not the component's own."""
        if not isinstance(given or {}, (Mapping, PlatformSettings, kind or Mapping)):
            name = kind.__name__ if kind else "GpuPlatformArgs"
            cause, fix = f"a {type(given).__name__} is not this component's arguments.", f"Pass a dict, or a {name}."
            self.findings.append(error("setting-invalid", "args", cause, fix))
            given = {}
        data = map_leaves(as_data(given or {}, kind or PlatformSettings), _as_output)
        self.data = self._as_platform(given, data, kind) if kind else data

    def _as_platform(self, given: Any, data: dict[str, Any], kind: type[Args]) -> Any:
        for key, kinds in kind.links().items():
            if isinstance(data.get(key), kinds):
                self.links.append(data.pop(key))
            elif isinstance(data.get(key), pulumi.Resource):
                cause, fix = f"this is a {type(data.pop(key)).__name__}.", f"Give it a {kinds[0].__name__}."
                self.findings.append(error("setting-invalid", key, cause, fix))
        if isinstance(given, PlatformSettings) or (not isinstance(given, Args) and kind.is_whole_platform(data)):
            self.whole_platform_keys = [key for key, value in data.items() if value is not None]
            return as_data(data, PlatformSettings)
        data, found = kind.as_platform(data)
        self.findings += found
        return data

    def take_facts(self, link: "Request", facts: Iterable[str]) -> None:
        for key in facts:
            if (value := dig(link.data, key)) is not None:
                self.data = merge(nest(key, value), self.data)

    def take_defaults(self, link: "Request", kind: type[Args]) -> None:
        """A top-level argument that is left out, such as `images`, is the linked component's."""
        for key, place in kind.places().items():
            if key == place != "adopt" and self.data.get(key) is None and key in link.data:
                self.data[key] = link.data[key]

    def differences(self, link: "Request", facts: Iterable[str]) -> list[str]:
        """The keys, at or under the facts, whose values are not those of the link."""
        ours, theirs = (dict(leaves_by_key(each.plans.draft.settings)) for each in (self, link))
        keys = [key for key in ours | theirs if any(within(key, fact) for fact in facts)]
        return [key for key in keys if printable(ours.get(key)) != printable(theirs.get(key))]


def _as_output(leaf: Any) -> Any:
    return pulumi.Output.from_input(leaf) if isawaitable(leaf) else leaf
