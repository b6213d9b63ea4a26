"""A chart, with all that the commands need to know of it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from gpu_platform.core.findings import Severity
from gpu_platform.core.impact import Rule, Side
from gpu_platform.core.leaves import is_opaque, leaves_of
from gpu_platform.core.values import dig

Fields = Mapping[str, Any]
Stage = Literal["cluster", "node", "labels", "driver", "toolkit", "cuda", "gpus", "operands", "layout", "services"]
POD_HASH = r"-[a-f]*\d\w*(-\w+)?"
"""What a Deployment adds to the names of its pods."""


@dataclass(frozen=True, eq=False)
class Role:
    """One part of the platform. A pod plays it if any of the patterns matches the whole of what it stands for."""

    title: str
    stage: Stage
    called: str = ""
    """The pod's name, an app label, or a container's name."""
    name: str = ""
    app: str = ""
    container: str = ""
    image: str = ""
    """The last two parts of an image's path, with no tag."""
    family: str = ""
    """If given, one of those must also contain this."""
    section: str = ""
    """For an operand, its key in ClusterPolicy and in the operator's values."""
    label: str = ""
    """For an operand, the node label that places it."""
    tolerations: str = "daemonsets.tolerations"
    """For a DaemonSet on the GPU nodes, the chart value that gives its tolerations."""
    kinds: tuple[str, ...] = ()
    """Where it runs, `doctor` says so if a snapshot lacks these."""


def joined_name(fields: Fields, _values: Fields) -> str:
    return "/".join(str(fields[key]) for key in ("registry", "repository", "image") if fields.get(key))


@dataclass(frozen=True, kw_only=True)
class Images:
    """How a chart names its images and pull Secrets. Its index says where they are; this says what that cannot."""

    pull_secrets: str | None = None
    """The key that takes a list of `{name}`."""
    bare_names: bool = False
    """That key takes a list of names instead."""
    operands: tuple[str, ...] = ()
    """Sections with an `imagePullSecrets` of their own, of bare names. An index knows better, if there is one."""
    registry_key: str | None = None
    """The one key that moves every image. Without one, each image is moved by its own key."""
    name: Callable[[Fields, Fields], str] = joined_name
    """An image's name, from its own fields and all of the values."""
    implied: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Defaults that only the templates know, by the image's path, or `*` for all."""
    switches: Mapping[str, str] = field(default_factory=dict)
    """By top-level section, the value that turns its images on, where that is not its own `enabled`."""
    built_per_os: tuple[str, ...] = ()
    """Paths of the images whose tags get the node's OS added."""
    untraceable: tuple[str, ...] = ()
    """Keys that make the templates choose an image that we cannot name."""
    documented: bool = True
    """We have seen the templates, and so know all the ways in which they name an image."""


@dataclass(frozen=True)
class Pods:
    """Patterns for a chart's pods, whoever installed them. A snapshot keeps their logs and settings, and no others'."""

    names: str
    """Found in the workload's name, its app label or its first container's name."""
    images: str
    """The end of its first container's image name."""
    role: Role | None = None
    """What `doctor` calls the pods that must be up for the release to work."""


@dataclass(frozen=True)
class DeadKey:
    path: str
    cause: str
    fix: str = "Remove it."
    variable: str | None = None
    """A name in the `env` list at `path`."""
    when: Callable[[Any, dict[str, Any]], bool] = lambda value, values: value is not None
    """Given the raw value, and all of the release's values."""
    since: tuple[int, ...] = ()
    severity: Severity = "warning"
    """An error if the author wanted something that will not happen."""


def on_while_off(path: str, default: bool) -> Callable[[Any, dict[str, Any]], bool]:
    return lambda value, values: value is True and dig(values, path, default) is False


def on_while_on(path: str, default: bool) -> Callable[[Any, dict[str, Any]], bool]:
    return lambda value, values: value is True and dig(values, path, default) is True


def gpu_tolerations(path: str) -> DeadKey:
    """For a list that tolerates the usual taint of GPU nodes, until a raw list replaces it."""

    def drops_the_taint(raw: Any, _values: dict[str, Any]) -> bool:
        if not isinstance(raw, list) or any(map(is_opaque, leaves_of(raw))):
            return False
        return not any(dig(entry, "key") in (None, "", "nvidia.com/gpu") for entry in raw)

    cause = "this replaces the list that was there, so its pods no longer tolerate the taint nvidia.com/gpu."
    fix = "Add `{key: nvidia.com/gpu, operator: Exists}` to it, or use the `tolerations` setting instead."
    return DeadKey(path, cause, fix, when=drops_the_taint)


@dataclass(frozen=True, kw_only=True)
class Chart:
    name: str
    repository: str
    version: str | None
    """The default. It never moves once it is released."""
    step: str
    """The id of its release in a plan."""
    section: str = ""
    """The key of that release's settings, if it is not that id."""
    release: str = ""
    """The release name and namespace that the vendor's guide uses, where they are not the chart's name."""
    namespace: str = ""
    images: Images | None = None
    """Leave this and `pods` out only if it runs nothing."""
    pods: Pods | None = None
    impact: Sequence[Rule] = ()
    side: Callable[[Any, str | None], Side] = Side
    """Its values and version, as the rules in `impact` read them."""
    dead_keys: Sequence[DeadKey] = ()
    other_names: tuple[str, ...] = ()
    """What upstream has also called it."""
    component: str | None = None
    """The component whose only release it is. By that, `impact` knows a copy of the chart under another name."""
    serves_gpus: bool = False
    """GPU work cannot go on without it."""
    lowest_kubernetes: int = 0
    """The minor version that the default chart asks for. An older chart may ask for less."""
    only_one: bool = False
    """A cluster cannot run two installs of it."""
    crd_group: str | None = None
    """The group of its CRDs, if other installs often bring those too."""
    keep_theirs: str | None = None
    """The setting that uses the cluster's own install or CRDs instead."""

    def __post_init__(self) -> None:
        for key, default in {"section": self.step, "release": self.name, "namespace": self.name}.items():
            object.__setattr__(self, key, getattr(self, key) or default)

    @classmethod
    def unknown(cls, name: str, section: str = "") -> Self:
        """A chart of which we know only the name."""
        return cls(name=name, repository="", version=None, step=name, section=section, images=Images(documented=False))

    def spelling_of(self, version: str) -> str:
        """A version as this chart's repository writes it, with or without a `v`."""
        if self.version is None:
            return version
        return ("v" if self.version.startswith("v") else "") + version.lstrip("vV")


def version_numbers(version: str) -> tuple[int, ...]:
    """`v25.10.1-rc.2` as (25, 10, 1), to compare."""
    match = re.search(r"\d+(\.\d+)*", version)
    return tuple(map(int, match[0].split("."))) if match else ()
