"""Writes the Pulumi package's schema from the components' arguments and outputs. `make generate` runs it."""

import json
import tomllib
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from exports import ARGS, COMPONENTS, about
from pydantic.alias_generators import to_pascal

from gpu_platform.core.fields import PLAIN, Model
from gpu_platform.core.parts import EVERY_PARTS_OUTPUTS
from gpu_platform.core.shapes import alternatives, marks, model_of
from gpu_platform.deploy.package.inputs import VALUES_AS_TEXT
from gpu_platform.plan.parts import PARTS

ROOT = Path(__file__).parents[1]
TARGET = ROOT / "components/gpu_platform/deploy/package/schema.json"
Spec = dict[str, Any]

_ANY = {"$ref": "pulumi.json#/Any"}
_SCALARS = {str: "string", int: "integer", bool: "boolean", float: "number"}
_OUTPUTS: dict[str, Spec] = {
    "text": {"type": "string"},
    "secret": {"type": "string", "secret": True},
    "texts": {"type": "object", "additionalProperties": {"type": "string"}},
    "map": {"type": "object", "additionalProperties": _ANY},
}
_AS_TEXT = {
    "type": "string",
    "plain": True,
    "description": "Raw Helm values as the text of a values file. Use it for a null, which some SDKs leave out. "
    "`values` is merged over it.",
}


def _token(name: str) -> str:
    return f"gpu-platform:index:{name}"


class _Types:
    def __init__(self) -> None:
        self.types: dict[str, Spec] = {}
        self._enums: dict[tuple[str, ...], str] = {}

    def properties(self, model: type[Model]) -> dict[str, Spec]:
        """A default is only described. One that an SDK sent would count as the user's choice."""
        found = {}
        for name, field in model.model_fields.items():
            annotation, title = field.rebuild_annotation(), model.__name__.removesuffix("Settings") + to_pascal(name)
            is_secret = any("writeOnly" in (getattr(mark, "json_schema", None) or {}) for mark in marks(annotation))
            spec = {"type": "string", "secret": True} if is_secret else self._spec(annotation, title, plain=False)
            default = f" The default is `{json.dumps(field.default)}`." if isinstance(field.default, str | int) else ""
            found[model.key_of(name)] = spec | {"description": about(model, name) + default}
        return found | ({VALUES_AS_TEXT: _AS_TEXT} if "values" in found else {})

    def _spec(self, annotation: Any, title: str, *, plain: bool) -> Spec:
        plain = plain or PLAIN in marks(annotation)
        options = alternatives(annotation)
        if len(options) == 1:
            return self._of_one(options[0], title, plain=plain)
        if options[0] in COMPONENTS:  # The SDKs have no union of resources.
            return dict(_ANY)
        choices = (str if get_origin(option) is Literal else option for option in options)
        return {"oneOf": [self._of_one(choice, title, plain=plain) for choice in choices]}

    def _of_one(self, option: Any, title: str, *, plain: bool) -> Spec:
        """Sections, maps and lists decide which resources exist, so they cannot be unknown."""
        origin, inner = get_origin(option), get_args(option)
        if option is Any:
            return dict(_ANY)
        if origin is dict:
            values = self._spec(inner[1], title, plain=plain)
            return {"type": "object", "additionalProperties": values, "plain": True}
        if origin is tuple:
            return {"type": "array", "items": self._spec(inner[0], title, plain=plain), "plain": True}
        if option in COMPONENTS:
            return {"$ref": f"#/resources/{_token(option.__name__)}", "plain": True}
        if model := model_of(option):
            return {"$ref": f"#/types/{self._object(model)}", "plain": True}
        spec = {"$ref": f"#/types/{self._enum(inner, title)}"} if origin is Literal else {"type": _SCALARS[option]}
        return spec | ({"plain": True} if plain else {})

    def _object(self, model: type[Model]) -> str:
        if (token := _token(model.__name__)) not in self.types:
            required = [model.key_of(name) for name, field in model.model_fields.items() if field.is_required()]
            spec = {"type": "object", "description": _text(model.__doc__), "properties": self.properties(model)}
            self.types[token] = spec | ({"required": required} if required else {})
        return token

    def _enum(self, choices: tuple[str, ...], title: str) -> str:
        name = title.removeprefix("GpuPlatformArgs")
        is_taken = name in (kind.__name__ for kind in COMPONENTS)
        token = self._enums.setdefault(choices, _token(f"{name}Kind" if is_taken else name))
        self.types[token] = {"type": "string", "enum": [{"value": choice} for choice in choices]}
        return token


def _text(docstring: str | None) -> str:
    """Without its Python example."""
    return " ".join((docstring or "").partition("```")[0].split())


def schema() -> Spec:
    types, resources = _Types(), {}
    # The platform comes first, so that a type that several share is named for its key there.
    for kind, args in sorted(zip(COMPONENTS, ARGS, strict=True), key=lambda pair: pair[0]._part is not None):
        declared = [
            *EVERY_PARTS_OUTPUTS,
            *(each for part in PARTS if kind._part in (None, part) for each in part.declares),
        ]
        resources[_token(kind.__name__)] = {
            "description": _text(kind.__doc__),
            "isComponent": True,
            "inputProperties": types.properties(args),
            "properties": {each.name: _OUTPUTS[each.kind] | {"description": each.about} for each in declared},
            "required": [each.name for each in EVERY_PARTS_OUTPUTS],
        }
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    return {
        "name": "gpu-platform",
        "version": project["version"],
        "description": project["description"],
        "license": project["license"],
        "language": {name: {"respectSchemaVersion": True} for name in ("csharp", "go", "nodejs", "python")},
        "resources": dict(sorted(resources.items())),
        "types": dict(sorted(types.types.items())),
    }


def text() -> str:
    return json.dumps(schema(), indent=1) + "\n"


if __name__ == "__main__":
    TARGET.write_text(text(), "utf-8")
