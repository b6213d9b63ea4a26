"""`gpu-platform schema`: a JSON Schema for stack files, or the config reference, from the types and docstrings."""

import ast
import inspect
import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from gpu_platform.commands import output
from gpu_platform.core.fields import Model
from gpu_platform.core.settings import ReleaseSettings
from gpu_platform.plan.settings import PlatformSettings
from gpu_platform.plan.stack_file import PROJECT

Schema = dict[str, Any]

_TYPES = {"string": "text", "integer": "number", "number": "number", "boolean": "bool", "object": "map"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--markdown", action="store_true", help="print the config reference instead")


def run(options: Namespace) -> int:
    root = PlatformSettings.model_json_schema(schema_generator=_WithDocstrings)
    if options.markdown:
        print(_reference(root))
    else:
        output.print_json(_stack_schema(root))
    return 0


class _WithDocstrings(GenerateJsonSchema):
    """pydantic can read field docstrings itself, but would do so on every import, and slow every preview."""

    def model_schema(self, schema: core_schema.ModelSchema) -> Schema:
        made = super().model_schema(schema)
        for name, text in field_docstrings(schema["cls"]):
            made["properties"][schema["cls"].key_of(name)]["description"] = text
        return made

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def field_docstrings(model: type[Model]) -> Iterator[tuple[str, str]]:
    for cls in reversed(model.__mro__[: model.__mro__.index(Model)]):
        (definition,) = ast.parse(inspect.getsource(cls)).body
        for pair in pairwise(ast.iter_child_nodes(definition)):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    yield name, " ".join(text.split())


def _stack_schema(root: Schema) -> Schema:
    """Editors complete and check the `gpu-platform:` keys by it, and leave all other keys alone."""
    config = {
        "type": "object",
        "properties": {f"{PROJECT}:{key}": value for key, value in root["properties"].items()},
        "patternProperties": {f"^(?!{PROJECT}:)": {}},
        "additionalProperties": False,
    }
    return {
        "$schema": GenerateJsonSchema.schema_dialect,
        "title": f"A {PROJECT} stack file",
        "type": "object",
        "properties": {"config": config},
        "$defs": root["$defs"],
    }


def _reference(root: Schema) -> str:
    """The config reference, in Markdown. The chart keys, which many sections inherit, are listed once."""
    definitions = root["$defs"]
    common = definitions[ReleaseSettings.__name__]

    def rows(key: str, field: Schema) -> Iterator[str]:
        inner, suffix = _inner_model(field, definitions)
        is_release = inner is not None and common["properties"].keys() <= inner["properties"].keys()
        about = field.get("description") or (inner or {}).get("description", "")
        default = field.get("default")
        shown = "" if default in (None, [], {}) else f"`{default if isinstance(default, str) else json.dumps(default)}`"
        also = " It takes the [chart keys](#chart-keys) too." if is_release else ""
        yield f"| `{key}` | {_type_name(field, definitions)} | {shown} | {' '.join(about.split())}{also} |"
        for name, child in inner["properties"].items() if inner else ():
            if not (is_release and name in common["properties"]):
                yield from rows(f"{key}{suffix}.{name}", child)

    def table(title: str, fields: Schema) -> str:
        lines = [row for key, field in fields.items() for row in rows(key, field)]
        return "\n".join([f"## {title}\n", "| Key | Type | Default | Meaning |", "|---|---|---|---|", *lines])

    sections = {key: field for key, field in root["properties"].items() if _inner_model(field, definitions)[0]}
    general = {key: field for key, field in root["properties"].items() if key not in sections}
    optional = [f"`{field.alias}`" for field in PlatformSettings.model_fields.values() if field.default is None]
    introduction = (
        "# Config reference\n\n`make generate` writes this page from the settings. In a stack file each top-level key "
        f"starts with `{PROJECT}:`.\nA key that is left out keeps the chart's or the vendor's default. "
        "Text of type `input` may be encrypted, or an Output,\nand so may text in `annotations`, `sources`, `values`, "
        "`config` and `spec`. All else must be plain.\n\n"
        f"{', '.join(optional[:-1])} and {optional[-1]} are on when they are there, even as `{{}}`. "
        "A key with\nnothing after it is null, and leaves its section off."
    )
    tables = [table(key, {key: field}) for key, field in sections.items()]
    return "\n\n".join([introduction, table("General", general), table("Chart keys", common["properties"]), *tables])


def _alternatives(field: Schema) -> list[Schema]:
    if "anyOf" not in field:
        return [field]
    return [leaf for option in field["anyOf"] for leaf in _alternatives(option) if leaf.get("type") != "null"]


def _inner_model(field: Schema, definitions: Schema) -> tuple[Schema | None, str]:
    """The model inside a field, and what stands between the field's key and that model's."""
    for option in _alternatives(field):
        for holder, suffix in ((option, ""), (option.get("items"), "[]"), (_map_values(option), ".<name>")):
            if isinstance(holder, dict) and "$ref" in holder:
                return definitions[holder["$ref"].rpartition("/")[2]], suffix
    return None, ""


def _map_values(option: Schema) -> Any:
    return option.get("additionalProperties") or next(iter(option.get("patternProperties", {}).values()), None)


def _type_name(field: Schema, definitions: Schema) -> str:
    if any(option.get("writeOnly") for option in [field, *field.get("anyOf", [])]):
        return "secret"
    if any("secure" in option.get("required", ()) for option in _alternatives(field)):
        return "input"
    names: list[str] = []
    for option in _alternatives(field):
        if "enum" in option or "const" in option:
            names += [f"`{choice}`" for choice in option.get("enum") or [option["const"]]]
        elif option.get("type") == "array":
            names.append(f"list of {_type_name(option['items'], definitions)}")
        elif not (names == ["text"] and option.get("type") != "object"):
            names.append("section" if "$ref" in option else _TYPES.get(option.get("type", ""), "any"))
    return ", ".join(dict.fromkeys(names))
