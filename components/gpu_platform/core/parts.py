"""A part: what one component installs, as pure functions of the settings, with all the facts of its charts."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from gpu_platform.core.chart import Chart
from gpu_platform.core.fields import seconds
from gpu_platform.core.findings import Finding
from gpu_platform.core.impact import Rule
from gpu_platform.core.leaves import Secret
from gpu_platform.core.settings import CommonSettings, ReleaseSettings
from gpu_platform.core.steps import Release, Source, Step
from gpu_platform.core.values import Values, merge

S = TypeVar("S", bound=CommonSettings)
Releases = Mapping[str, Release]
"""By step id."""
Reading = tuple[str, tuple[str, ...], dict[str, Any]]
"""Of a live object: the id of its step, the key of its section, and the settings that it needs there."""


class LiveRelease(NamedTuple):
    chart: str
    values: Mapping[str, Any]
    """Over the chart's defaults."""
    ingress_class: str | None
    """The one that it made, if any."""


class Live(NamedTuple):
    """What `adopt` found in a cluster."""

    releases: Mapping[str, LiveRelease]
    """By step id."""
    ingress_classes: Mapping[str, bool]
    """By name, whether each is a default class."""
    distribution: str = "generic"


class Objects(NamedTuple):
    """Custom resources that `adopt` takes over, with settings that mirror the fields of their spec."""

    kind: str
    release: str
    """The id of the release that they come with."""
    read: Callable[[str, Mapping[str, Any]], Reading]
    """Given one's name and spec."""
    fields_at: tuple[str, ...] = ()
    """Where in the spec the mirrored fields are."""
    rank: Callable[[Mapping[str, Any]], Any] | None = None
    """If a stack has just one, which must be Ready: sorts their specs, best first."""


class Declared(NamedTuple):
    """An output, as the package's schema lists it."""

    name: str
    kind: Literal["text", "secret", "texts", "map"]
    about: str


EVERY_PARTS_OUTPUTS = (
    Declared("namespaces", "texts", "Each release's namespace: `operator`, `dra`, `ingress`, and so on."),
    Declared("versions", "texts", "Each release's chart version, by the same keys."),
)


@dataclass(frozen=True, kw_only=True)
class Part(Generic[S]):
    name: str
    """Ends the component's name inside a GpuPlatform."""
    settings: type[S]
    """The top-level keys that it reads. PlatformSettings inherits them."""
    charts: tuple[Chart, ...]
    wanted: Callable[[S], bool]
    implies: Mapping[str, Any]
    """The settings that turn it on, assumed when its component is used alone."""
    keeps_allocation: Callable[[Mapping[str, Any], Sequence[Mapping[str, Any]]], bool] = lambda *_: False
    """Whether its settings, with those of the linked components, work without the `allocation` that it implies."""
    steps: Callable[[S], Iterable[Step]]
    step_ids: str
    """All that its steps can be called, apart by spaces. `*` stands for a name that the user chose."""
    complete: Callable[[S, Release], Release] = lambda _, release: release
    """A last touch to each release, for what must be made from its final values."""
    check: Callable[[S, Releases], Iterable[Finding]] = lambda *_: ()
    check_off: Callable[[S], Iterable[Finding]] = lambda _: ()
    """Runs instead of `check` when the part is not wanted."""
    outputs: Callable[[S, Releases], Mapping[str, Any]] = lambda *_: {}
    declares: tuple[Declared, ...] = ()
    """All that `outputs` can give."""
    images: Callable[[S], Iterable[str]] = lambda _: ()
    """The images that no chart of its own names. `{os}` and `{arch}` in one stand for each node's."""
    preflight_kinds: tuple[str, ...] = ()
    """What preflight must read from the cluster to judge it."""
    object_impact: Mapping[str, Sequence[Rule]] = field(default_factory=dict)
    """What an edit of the objects that it makes disturbs, by their kind."""
    adopt: Callable[[Live], Mapping[str, Any]] | None = None
    """The settings that turn it on as it runs. By default, `implies` if one of its releases is there."""
    adopt_objects: Objects | None = None
    unadopted_kinds: tuple[str, ...] = ()
    """Kinds that come with its release, and that `adopt` says it leaves alone."""
    unadoptable: Callable[[Live], Mapping[str, str]] = lambda _: {}
    """By step id, why a live release of its charts is better left alone."""

    @property
    def folder(self) -> Path:
        return Path(inspect.getfile(self.steps)).parent

    def with_implied(self, data: Mapping[str, Any], *linked: Mapping[str, Any]) -> dict[str, Any]:
        """Settings that are not yet validated, with this part on."""
        keeps = self.keeps_allocation(data, linked)
        return dict(merge({key: leaf for key, leaf in self.implies.items() if key != "allocation" or not keeps}, data))

    def may_yield(self, step_id: str) -> bool:
        return any(fnmatchcase(step_id, pattern) for pattern in self.step_ids.split())


def release(
    chart: Chart,
    values: Values,
    own: ReleaseSettings,
    *,
    after: tuple[str, ...],
    login: tuple[str, Secret] | None = None,
    protect: bool = False,
) -> Release:
    """The release of `chart` from its vendor. The plan then points it at the stack's own sources, if there are any."""
    repository, _, name = (own.chart or f"{chart.repository}/{chart.name}").rpartition("/")
    return Release(
        chart.step,
        section=chart.section,
        chart=chart.name,
        version=chart.spelling_of(own.version) if own.version else chart.version,
        source=Source.remote(repository, name, *(login or ())),
        name=own.release_name or chart.release,
        namespace=own.namespace or chart.namespace,
        wanted=values,
        hold_back=own.hold_back,
        raw=own.values,
        unchecked=own.unchecked,
        timeout=seconds(own.timeout),
        after=after,
        protect=protect,
    )
