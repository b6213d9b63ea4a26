"""What a values schema or a CRD adds to an index."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from gpu_platform.core.values import dig
from gpu_platform.plan.indexing.index import ANY_KEY, CLOSED, ITEM, PARTIAL, STRICT, Shape

Schema = Mapping[str, Any]

_TYPES = {"boolean": "bool", "integer": "number", "array": "list", "object": "map"}
_DEEPEST = 12
"""Schemas may refer to themselves."""


def apply_values_schema(shape: Shape, schema: Any, root: Schema, depth: int = 0) -> None:
    """Helm enforces this schema, so it overrules what the defaults suggest."""
    options = list(_options(schema, root)) if depth < _DEEPEST else []
    if not options:
        return
    if types := _types(options):
        shape.types, shape.choices = types, _choices(options)
        shape.marks.add(STRICT)
    listed = {key: child for option in options for key, child in option.get("properties", {}).items()}
    rest = [child for option in options for child in _other_keys(option)]
    if False in rest and not any(rest):
        shape.keys = {key: child for key, child in shape.keys.items() if key in listed}
        shape.marks = shape.marks - {PARTIAL} | {CLOSED}
    elif others := next((child for child in rest if isinstance(child, Mapping)), None):
        listed = dict.fromkeys([*shape.names, ANY_KEY], others) | listed
    if items := next((option["items"] for option in options if option.get("items")), None):
        listed[ITEM] = items
    for key, child in listed.items():
        if key not in shape.keys:
            shape.grow([key]).marks.add(PARTIAL)  # No template that we followed says what is in it.
        apply_values_schema(shape.grow([key]), child, root, depth + 1)


def apply_crd(shape: Shape, schema: Schema) -> None:
    """For a chart whose values mirror a custom resource. Only what it passes through whole gains the CRD's keys."""
    fields = schema.get("properties", {})
    if schema.get("type") == "array" or (schema.get("type") == "object" and ANY_KEY in shape.keys):
        exact = _exact(schema)
        shape.types, shape.marks, shape.keys = exact.types, exact.marks, exact.keys
    elif schema.get("type") in ("boolean", "integer"):
        shape.types = {"bool"} if schema["type"] == "boolean" else {"number", "numeral"}
    elif schema.get("type") == "string" and not shape.names:
        shape.types, shape.choices = {"string"}, _choices([schema])
    else:
        for key in fields.keys() & shape.keys.keys():
            apply_crd(shape.keys[key], fields[key])


def _exact(schema: Schema) -> Shape:
    keys = {key: _exact(child) for key, child in schema.get("properties", {}).items()}
    for key, field in ((ITEM, "items"), (ANY_KEY, "additionalProperties")):
        if isinstance(schema.get(field), Mapping):
            keys[key] = _exact(schema[field])
    return Shape(_types(list(_options(schema, schema))), set(), _choices([schema]), keys)


def _options(schema: Any, root: Schema) -> Iterator[Schema]:
    """A schema's alternatives, with local references followed."""
    if not isinstance(schema, Mapping):
        return
    if "/io.k8s." in str(schema.get("$ref")):  # Kubernetes' own types would be most of an index.
        yield {}
        return
    if str(schema.get("$ref")).startswith("#/"):
        yield from _options(dig(root, tuple(schema["$ref"].split("/")[1:])), root)
        return
    branches = [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
    if "type" in schema or "properties" in schema or not branches:
        yield schema
    else:
        for branch in branches:
            yield from _options(branch, root)


def _other_keys(option: Schema) -> list[Any]:
    """A pattern that an ordinary name does not match says nothing of such a key."""
    patterns = option.get("patternProperties", {}).items()
    by_pattern: list[Any] = [child if re.search(pattern, "name") else {} for pattern, child in patterns]
    return [*by_pattern, option.get("additionalProperties")]


def _types(options: list[Schema]) -> set[str]:
    if not all("type" in option for option in options):
        return set()
    named = [[option["type"]] if isinstance(option["type"], str) else option["type"] for option in options]
    return {_TYPES.get(name, name) for names in named for name in names} - {"null"}


def _choices(options: list[Schema]) -> set[str]:
    choices = {choice for option in options for choice in option.get("enum", [0]) if choice is not None}
    return choices if all(isinstance(choice, str) and " " not in choice for choice in choices) else set()
