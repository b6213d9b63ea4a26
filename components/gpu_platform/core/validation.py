"""Validation that reports every mistake at once, each with its key, cause and fix."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from gpu_platform.core.fields import InvalidError, Model
from gpu_platform.core.findings import Finding, closest, error, fold, limited, warning
from gpu_platform.core.leaves import Secret, copy_tree, is_output
from gpu_platform.core.secrets import set_command
from gpu_platform.core.values import Location, key_path, within

M = TypeVar("M", bound=Model)

_EXPECTED = {
    "dict": "a map of keys",
    "list": "a list",
    "tuple": "a list",
    "string": "text",
    "int": "a whole number",
    "bool": "true or false",
}
_RAW_KEYS = {"values": "The chart's own keys", "spec": "The object's other fields"}
_FIRST_ENTRY: dict[Any, str] = {tuple: "[0]", dict: '["KEY"]'}
"""Pulumi sets a list or a map an entry at a time."""
_SWITCH = "An optional section is on when it is there, even as `{}`, and off when it is absent or null."


def validate(model: type[M], data: Mapping[str, Any], *, by_name: bool) -> tuple[M, list[Finding]]:
    """The settings that remain once each invalid key is left out, and a finding for each such key.

    What remains lets the checks that span keys run too, so one pass shows the user everything.
    """
    remaining = copy_tree(data)
    findings: list[Finding] = []
    while True:
        try:
            return model.model_validate(remaining, by_name=by_name), findings
        except ValidationError as invalid:
            problems = limited(invalid.errors(include_url=False), "config")
        # A key may be missing, or a list too short, only because of another problem.
        for is_consequence in (False, True):
            batch = [problem for problem in problems if (problem["type"] in ("missing", "too_short")) == is_consequence]
            findings += independent_of(findings, (_finding(model, problem) for problem in batch))
        if not sum(_leave_out(remaining, problem) for problem in reversed(problems)):
            del remaining[problems[0]["loc"][0]]  # The fault lies inside something like a set.


def independent_of(invalid: Sequence[Finding], findings: Iterable[Finding]) -> list[Finding]:
    """The findings that do not rest on a key that was invalid, and so was left at its default."""
    keys = [key for finding in invalid for key in finding.subjects]

    def is_affected(subject: str) -> bool:
        # A whole section is named for being there, and a typo inside it does not change that.
        return any(within(subject, key) or (not subject.isalpha() and within(key, subject)) for key in keys)

    return [finding for finding in findings if not any(map(is_affected, finding.subjects))]


def required(key: str, purpose: str, *, secret: bool = False, entry: str = "") -> Finding:
    """A key that the user must supply, with the command that sets it, or an `entry` in it."""
    code = "secret-required" if secret else "setting-required"
    return error(code, key, f"missing. {purpose}", f"Run `{set_command(key + entry, secret=secret)}`.")


def secrets_in_clear(settings: Model) -> Iterator[Finding]:
    """A warning for each secret that was written as plain text."""
    for key, leaf in leaves_by_key(settings):
        if isinstance(leaf, Secret) and leaf.in_clear:
            fix = f"Run `{set_command(key)}`, and rotate it if the file was ever committed."
            yield warning("secret-in-clear", key, "this secret stands in clear in the stack file.", fix)


def leaves_by_key(value: Any, location: Location = ()) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Model):
        value = {value.key_of(name): item for name, item in value}
    if isinstance(value, Mapping | list | tuple):
        for part, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from leaves_by_key(item, (*location, part))
    else:
        yield key_path(location), value


def _location(problem: ErrorDetails) -> Location:
    """pydantic marks a fault in a map's key by adding `[key]`."""
    location = problem["loc"]
    return location[:-1] if location[-1] == "[key]" and problem["type"] != "extra_forbidden" else location


def _leave_out(data: Any, problem: ErrorDetails) -> bool:
    *path, last = _location(problem)[:-1] if problem["type"] == "missing" else _location(problem)
    try:
        for part in path:
            data = data[part]
        del data[last]
    except (LookupError, TypeError):
        return False  # It went with another problem's key.
    return True


def _finding(model: type[Model], problem: ErrorDetails) -> Finding:
    location, kind = _location(problem), problem["type"]
    key = key_path(location)
    if kind == "extra_forbidden":
        return error("setting-unknown", key, "unknown key.", *_fix_for_unknown(model, location))
    if kind == "missing":
        annotation = _keys(_model_at(model, location[:-1])).get(str(location[-1]))
        return required(key, "It has no default.", entry=_FIRST_ENTRY.get(get_origin(annotation), ""))
    return error("setting-invalid", key, *_cause_and_fix(model, problem))


def _is_optional_section(root: type[Model], location: Location) -> bool:
    field = root.model_fields.get(str(location[0])) if len(location) == 1 else None
    return field is not None and field.default is None


def _cause_and_fix(model: type[Model], problem: ErrorDetails) -> tuple[str, str]:
    kind, given = problem["type"], problem["input"]
    if isinstance(invalid := problem.get("ctx", {}).get("error"), InvalidError):
        return invalid.cause, invalid.fix
    if is_output(given) or isinstance(given, Secret):
        return "this is needed to plan the install, so it cannot be a secret or an Output.", "Write a plain value."
    if kind == "too_short":
        return "this is empty.", "Give at least one entry."
    if kind == "model_type":
        section = _model_at(model, _location(problem))
        fix = f"The keys here are: {', '.join(_keys(section))}."
        if isinstance(given, bool):
            fix = _SWITCH if _is_optional_section(model, problem["loc"]) else section.redirects.get("enabled", fix)
        return f"this must be a map of keys, not {_describe(given)}.", fix
    if (expected := _EXPECTED.get(kind.split("_")[0])) and kind != "string_too_long":
        fix = "Put it in quotes." if expected == "text" and isinstance(given, int | float) else f"Write {expected}."
        return f"this must be {expected}, not {_describe(given)}.", fix
    return f"this must {problem['msg'].partition(' should ')[2]}.", "Change it, or remove it to get the default."


def _describe(value: object) -> str:
    """The type of a value. The value itself could be a secret."""
    names = {bool: "true or false", int: "a number", float: "a number", str: "this text", list: "a list"}
    return "empty" if value is None else names.get(type(value), "a map")


def _fix_for_unknown(root: type[Model], location: Location) -> list[str]:
    """The fix, and then the key that was meant, if that is clear."""
    *section, word = location
    model = _model_at(root, section)
    if redirect := model.redirects.get(str(word)):
        return [redirect]
    keys, paths = _keys(model), list(_all_paths(root))
    if (dotted := ".".join(map(str, location))) in paths:
        command = set_command(dotted, secret=False)
        return [f"Nest it: a dot does not make a section. `{command}` does it for you.", dotted]
    if guess := closest(str(word), keys):
        return [f"Did you mean `{guess}`?", key_path([*section, guess])]
    if word == "enabled" and _is_optional_section(root, section):
        return [f"Remove it. {_SWITCH}"]
    # A key that exists elsewhere was probably written at the wrong depth.
    elsewhere = [path for path in paths if fold(path.rpartition(".")[2]) == fold(str(word))]
    if "pools" not in section[:1]:  # A pool repeats keys of the whole cluster.
        elsewhere = [path for path in elsewhere if not path.startswith("pools.")] or elsewhere
    hint = f"Did you mean `{elsewhere[0]}`? " if len(elsewhere) == 1 else ""
    raw = "".join(f" {whose} go under `{name}`." for name, whose in _RAW_KEYS.items() if name in keys)
    return [f"{hint}The keys here are: {', '.join(keys)}.{raw}"]


def _keys(model: type[Model]) -> dict[str, Any]:
    return {model.key_of(name): field.annotation for name, field in model.model_fields.items()}


def _model_in(annotation: Any) -> type[Model] | None:
    if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, Model):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _model_at(model: type[Model], location: Location) -> type[Model]:
    """The model that a location lies in. List indexes and the names in a map select no field, and are passed over."""
    for part in location:
        by_key = {fold(key): annotation for key, annotation in _keys(model).items()}
        model = _model_in(by_key.get(fold(str(part)))) or model
    return model


def _all_paths(model: type[Model], prefix: str = "") -> Iterator[str]:
    for key, annotation in _keys(model).items():
        yield prefix + key
        if inner := _model_in(annotation):
            yield from _all_paths(inner, f"{prefix}{key}{'.<name>' if get_origin(annotation) is dict else ''}.")
