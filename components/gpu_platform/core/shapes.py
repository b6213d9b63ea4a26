"""Following settings through their types, before they are validated."""

from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from gpu_platform.core.fields import Model


def alternatives(annotation: Any) -> list[Any]:
    """The types that an annotation allows, without None and without what annotates them."""
    if get_origin(annotation) is Annotated:
        return alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [bare for option in get_args(annotation) for bare in alternatives(option)]
    return [] if annotation is NoneType else [annotation]


def marks(annotation: Any) -> list[Any]:
    """What annotates a type, or any of its alternatives."""
    if get_origin(annotation) is Annotated:
        return [*marks(get_args(annotation)[0]), *get_args(annotation)[1:]]
    is_union = get_origin(annotation) in (Union, UnionType)
    return [mark for option in get_args(annotation) for mark in marks(option)] if is_union else []


def model_of(annotation: Any) -> type[Model] | None:
    return next((each for each in alternatives(annotation) if isinstance(each, type) and issubclass(each, Model)), None)


def type_at(annotation: Any, key: str | int) -> Any:
    """The type of a model's key, or of a map's or a list's entries. Any, if there is none."""
    if model := model_of(annotation):
        return next((field.rebuild_annotation() for field in model.model_fields.values() if field.alias == key), Any)
    for option in alternatives(annotation):
        if get_origin(option) is dict:
            return get_args(option)[1]
        if get_origin(option) is tuple:
            return get_args(option)[0]
    return Any


def as_data(value: Any, annotation: Any) -> Any:
    """Settings as plain maps and lists with a stack file's keys, whether they came as models or in snake_case."""
    if isinstance(value, Model):
        value = {name: item for name, item in value if name in value.model_fields_set}
    if isinstance(value, list | tuple):
        return [as_data(item, type_at(annotation, 0)) for item in value]
    if not isinstance(value, Mapping):
        return value
    model, data = model_of(annotation), {}
    for name, item in value.items():
        key = model.key_of(name) if model and name in model.model_fields else name
        # A key that is given in both spellings stays so, and validation refuses it.
        data[name if key in value else key] = as_data(item, type_at(annotation, key))
    return data
