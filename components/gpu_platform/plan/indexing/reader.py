"""Making a chart's index from its values, templates, schema and CRDs, and from those of its subcharts."""

import io
import json
import re
import tarfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from gpu_platform.core.parsing import decode
from gpu_platform.core.values import KeyPath, dig, merge, nest
from gpu_platform.plan.indexing import schemas, templates
from gpu_platform.plan.indexing.index import ANY_KEY, ITEM, PARTIAL, STRICT, ImageSlot, Index, Shape, type_of

_IMAGE_FIELDS = ("registry", "repository", "image", "name", "tag", "version", "digest", "sha", "distroless")
_TEXT_MAP = {"": "map", ANY_KEY: ""}
_TOLERATION = {"": "map", "tolerationSeconds": "number"} | dict.fromkeys(("key", "operator", "value", "effect"), "")
_KUBERNETES_FIELDS = {
    "tolerations": {"": "list", ITEM: _TOLERATION},
    "resources": {"": "map", "limits": _TEXT_MAP, "requests": _TEXT_MAP, "claims": "list"},
    "affinity": {"": "map", "nodeAffinity": "map", "podAffinity": "map", "podAntiAffinity": "map"},
    **dict.fromkeys(("nodeSelector", "annotations", "podAnnotations", "labels", "podLabels"), _TEXT_MAP),
}
"""What a value of that name must be, if the chart only copies it into an object."""


class UnreadableChartError(Exception):
    """The path holds no chart that Helm could load."""


@dataclass(frozen=True)
class ChartFiles:
    files: Mapping[str, bytes]
    """By path within the chart."""
    prefix: KeyPath = ()
    """Where a subchart's values lie in those of the top chart."""
    conditions: tuple[str, ...] = ()

    def document(self, name: str) -> dict[Any, Any]:
        return dict(yaml.load(self.files.get(name, b""), yaml.CSafeLoader) or {})

    @cached_property
    def metadata(self) -> dict[str, Any]:
        return self.document("Chart.yaml")

    def under(self, folder: str) -> dict[str, bytes]:
        return {name.removeprefix(folder): data for name, data in self.files.items() if name.startswith(folder)}

    def family(self) -> Iterator["ChartFiles"]:
        """This chart and its subcharts, each after those that it overrides."""
        inside = self.under("charts/")
        for entry in sorted({name.partition("/")[0] for name in inside}):
            sub = _unpack(inside[entry]) if entry.endswith(".tgz") else ChartFiles(self.under(f"charts/{entry}/"))
            if not (name := sub.metadata.get("name")):
                continue
            for use in [use for use in self.metadata.get("dependencies") or () if use["name"] == name] or [{}]:
                condition = [".".join([*self.prefix, use["condition"].split(",")[0]])] if "condition" in use else []
                prefix = (*self.prefix, use.get("alias", name))
                yield from ChartFiles(sub.files, prefix, (*self.conditions, *condition)).family()
        yield self


def open_chart(path: Path) -> ChartFiles:
    """A packaged or unpacked chart."""
    try:
        if path.is_dir():
            files = (file for file in path.rglob("*") if file.is_file())
            return ChartFiles({file.relative_to(path).as_posix(): file.read_bytes() for file in files})
        return _unpack(path.read_bytes())
    except (OSError, EOFError, tarfile.TarError) as problem:
        raise UnreadableChartError(f"{path}: {problem}") from None


def _unpack(archive: bytes) -> ChartFiles:
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        opened = ((member.name, tar.extractfile(member)) for member in tar if member.isfile())
        return ChartFiles({name.partition("/")[2]: file.read() for name, file in opened if file})


def index_of(chart: ChartFiles) -> Index:
    try:
        family = list(chart.family())
        defaults: dict[str, Any] = {}
        for member in family:
            defaults = merge(defaults, nest(member.prefix, member.document("values.yaml")))
        return Index(_keys(family, defaults), dict(_images(family, defaults)))
    except (yaml.YAMLError, tarfile.TarError, ValueError, TypeError, LookupError, RecursionError) as problem:
        raise UnreadableChartError(f"a file in the chart is malformed: {problem}") from None


def _keys(family: list[ChartFiles], defaults: dict[str, Any]) -> Shape:
    root = _from_default(defaults)
    uses: dict[KeyPath, set[templates.Use]] = {(*member.prefix, "global"): {"handed"} for member in family}
    for member in family:
        uses |= {tuple(condition.split(".")): {"tested"} for condition in member.conditions}
        for path, use in _reads(member):
            uses.setdefault(path, set()).add(use)
    for path in uses:
        root.grow(path)
    for path in sorted(uses):
        _apply_uses(root.grow(path), path[-1], uses[path], is_empty=not dig(defaults, path))
    for member in family:
        if schema := json.loads(member.files.get("values.schema.json", b"{}")):
            schemas.apply_values_schema(root.grow(member.prefix), schema, schema)
    for name, text in family[-1].under("crds/").items():
        if "clusterpolicies" in name:  # The one CRD whose spec has the same paths as the values.
            _apply_policy_crd(root, yaml.load(text, yaml.CSafeLoader), uses)
    return root


def _apply_policy_crd(root: Shape, crd: Any, uses: Mapping[KeyPath, set[templates.Use]]) -> None:
    schemas.apply_crd(root, dig(crd["spec"]["versions"][0], "schema.openAPIV3Schema.properties.spec", {}))
    for path, shape in root.walk():
        if shape.types == {"string"} and STRICT not in shape.marks and "handed" in uses.get(path, ()):
            shape.types.add("number")  # A template prints or quotes it, so a number may well arrive as text.


def _reads(member: ChartFiles) -> Iterator[tuple[KeyPath, templates.Use]]:
    """Values count too, as charts run some of them through `tpl`."""
    texts = [*member.under("templates/").values(), *member.under("files/").values()]
    defaults = json.dumps(member.document("values.yaml"), default=str).replace('\\"', '"')
    for text in [*map(decode, texts), defaults]:
        for path, use in templates.reads(text):
            if path:
                yield (*member.prefix, *path), use
            if path[:1] == ("global",):
                yield path, use


def _from_default(value: Any) -> Shape:
    """A default only hints at the type: templates print a number and a text alike, and `""` stands in for anything."""
    if isinstance(value, Mapping):
        return Shape({"map"}, keys={str(key): _from_default(child) for key, child in value.items()})
    if value in (None, "", "true", "false"):
        return Shape()
    return Shape({"string", "number"} if type_of(value) in ("string", "number") else {type_of(value)})


def _apply_uses(shape: Shape, key: str, uses: set[templates.Use], *, is_empty: bool) -> None:
    is_collection = bool(shape.types & {"map", "list"} or shape.keys or (not shape.types and "dumped" in uses))
    if "dumped" in uses and is_collection:
        for _, inner in shape.walk():
            if inner is shape or inner.keys:
                inner.grow([ANY_KEY])
    elif uses & {"handed", "ranged"}:
        for _, inner in shape.walk():
            inner.marks |= {PARTIAL} if inner.keys else set()
    if "ranged" in uses and shape.keys:
        shape.grow([ANY_KEY])
    known = Shape.from_json(_KUBERNETES_FIELDS.get(key, ""))
    if "dumped" in uses and known.types >= shape.types and known.keys and set(shape.names) <= set(known.names):
        shape.types, shape.keys = known.types, known.keys
    elif is_empty and shape.types & {"map", "list"} and not shape.names:
        shape.types |= {"map", "list"}  # Charts often write `{}` for an empty list, and the other way round.
    if shape.types == {"bool"} and is_empty and uses >= {"tested", "handed"} and not key.lower().startswith("enable"):
        shape.types |= {"string", "number"}  # As in `limit: false`, where false means "none".
    if "templated" in uses and shape.types:
        shape.types.add("string")
    if "untyped" in uses:
        shape.types = set()


def _images(family: list[ChartFiles], defaults: dict[str, Any]) -> Iterator[tuple[str, ImageSlot]]:
    for path, fields in _image_maps(defaults):
        owner = next(member for member in family if path[: len(member.prefix)] == member.prefix)
        flags = [".".join([*path[:depth], "enabled"]) for depth in range(1, len(path) + 1)]
        switches = {flag: dig(defaults, flag) for flag in (*owner.conditions, *flags)}
        own = {name: fields[name] for name in _IMAGE_FIELDS if isinstance(fields.get(name), str | int | float)}
        switches = {flag: default for flag, default in switches.items() if isinstance(default, bool)}
        yield ".".join(path), ImageSlot(own, str(owner.metadata.get("appVersion", "")), switches)


def _image_maps(tree: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Mapping[str, Any]]]:
    if not isinstance(tree, Mapping):
        return
    has_name = isinstance(tree.get("image"), str) and tree.keys() & {"tag", "repository"}
    if path and (has_name or ("repository" in tree and re.search("image", ".".join(path), re.IGNORECASE))):
        yield path, tree
    for key, child in tree.items():
        yield from _image_maps(child, (*path, str(key)))
