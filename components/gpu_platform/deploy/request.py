"""What a caller asks of a component: its arguments, with the facts of the components that it is linked to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from inspect import isawaitable
from typing import Any, Protocol

import pulumi

from gpu_platform.core.fields import Model
from gpu_platform.core.findings import Finding, error, warning
from gpu_platform.core.leaves import map_leaves, printable
from gpu_platform.core.parts import Part
from gpu_platform.core.shapes import as_data
from gpu_platform.core.validation import leaves_by_key, within
from gpu_platform.core.values import dig, merge, nest
from gpu_platform.deploy.args import Args
from gpu_platform.plan.settings import PlatformSettings

_DRIVER_ROOT_KEYS = ("driver.mode", "driver.root")


class Linked(Protocol):
    """What a component learns from an earlier one."""

    @property
    def _title(self) -> str: ...
    @property
    def _facts(self) -> Sequence[str]: ...
    @property
    def _request(self) -> "Request": ...
    @property
    def _planned_settings(self) -> PlatformSettings: ...


@dataclass
class Request:
    data: dict[str, Any] = field(default_factory=dict)
    """As a platform's settings."""
    links: list[Any] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    whole_platform_keys: list[str] = field(default_factory=list)
    """The keys given, if they were a whole platform's and not the component's own."""

    @classmethod
    def read(cls, given: Any, kind: type[Args] | None, part: Part[Any] | None) -> "Request":
        """`kind` and `part` are None for a whole platform."""
        request = cls()
        if not isinstance(given or {}, (Mapping, PlatformSettings, kind or Mapping)):
            name = kind.__name__ if kind else "GpuPlatformArgs"
            cause, fix = f"a {type(given).__name__} is not this component's arguments.", f"Pass a dict, or a {name}."
            request.findings.append(error("setting-invalid", "args", cause, fix))
            given = {}
        data = map_leaves(as_data(given or {}, kind or PlatformSettings), _as_output)
        if kind is None or part is None:
            request.data = data
            return request
        for key, kinds in kind.links().items():
            if isinstance(data.get(key), kinds):
                request.links.append(data.pop(key))
            elif isinstance(data.get(key), pulumi.Resource):
                cause, fix = f"this is a {type(data.pop(key)).__name__}.", f"Give it a {kinds[0].__name__}."
                request.findings.append(error("setting-invalid", key, cause, fix))
        if isinstance(given, PlatformSettings) or (not isinstance(given, Args) and kind.is_whole_platform(data)):
            request.whole_platform_keys = [key for key, value in data.items() if value is not None]
            data = as_data(data, PlatformSettings)
        else:
            data, found = kind.as_platform(data)
            request.findings += found
        request.data = merge(part.implies, data)
        return request

    def take_facts(self, link: Linked) -> None:
        for key in link._facts:
            if (value := dig(link._request.data, key)) is not None:
                self.data = merge(nest(tuple(key.split(".")), value), self.data)

    def take_defaults(self, link: Linked, kind: type[Args]) -> None:
        """A top-level argument that is left out, such as `images`, is the linked component's."""
        for key, place in kind.places().items():
            if key == place != "adopt" and self.data.get(key) is None and key in link._request.data:
                self.data[key] = link._request.data[key]

    def contradictions(self, settings: PlatformSettings, link: Linked) -> Iterator[Finding]:
        """A link that was only found in `depends_on` may be contradicted, as long as the driver is still found."""
        ours, theirs = _facts_in(settings, link._facts), _facts_in(link._planned_settings, link._facts)
        for key in [key for key in {**ours, **theirs} if ours.get(key) != theirs.get(key)]:
            report = error if link in self.links or key in _DRIVER_ROOT_KEYS else warning
            fix = f"Leave it out here, as it comes from {link._title}. To change it, change it there."
            yield report("setting-conflict", key, f"this differs from that of {link._title}.", fix)


def _as_output(leaf: Any) -> Any:
    return pulumi.Output.from_input(leaf) if isawaitable(leaf) else leaf


def _facts_in(settings: Model, facts: Sequence[str]) -> dict[str, Any]:
    leaves = leaves_by_key(settings)
    return {key: printable(leaf) for key, leaf in leaves if any(within(key, fact) for fact in facts)}
