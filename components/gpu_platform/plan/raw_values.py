"""Findings about a release's raw values. They name keys and types, and never a value, which could be secret."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gpu_platform.core.chart import version_numbers
from gpu_platform.core.findings import Finding, Severity, closest, did_you_mean, fold, limited
from gpu_platform.core.leaves import is_opaque
from gpu_platform.core.steps import Release
from gpu_platform.core.values import ABSENT, Location, dig, key_path, walk, within
from gpu_platform.plan.indexing.index import ANY_KEY, CLOSED, ITEM, PARTIAL, STRICT, Shape, type_of
from gpu_platform.plan.indexing.lookup import index_for
from gpu_platform.plan.parts import chart_named

_ENV_LISTS = ("env", "extraEnv", "extraEnvs", "extraEnvVars")
_WORDS = {"bool": "true or false", "string": "text", "number": "a number", "list": "a list", "map": "a map"}


@dataclass(frozen=True)
class Problem:
    location: Location
    code: str
    severity: Severity
    cause: str
    fix: str


def check_values(release: Release) -> Iterator[Finding]:
    """What is wrong with the raw values, but for those at or under the paths in its `unchecked`."""
    if not release.raw:
        return
    key = f"{release.section}.values"
    index = index_for(release)
    dead = list(dead_keys(release.chart, release.version, release.raw, release.values))
    unchecked = [entry.removeprefix(f"{key}.") for entry in release.unchecked]
    explained = {key_path(problem.location): problem.severity for problem in dead}
    found = [*limited(against(index.keys, release.raw) if index else (), key), *_env_values(release.raw)]
    # One finding for each key: the table's if it has one, as that knows the fix.
    by_path = {key_path(problem.location): problem for problem in [*found, *dead]}
    for path, problem in by_path.items():
        spellings = (path, ".".join(map(str, problem.location)))
        is_waived = any(within(own, waived) for own in spellings for waived in unchecked)
        # A warning about a whole list or map never hides an error inside it.
        outer = (severity for whole, severity in explained.items() if whole != path and within(path, whole))
        if not is_waived and not any(severity == "error" or problem.severity != "error" for severity in outer):
            subject = key_path([*key.split("."), *problem.location])
            escape = f" If the chart does read it, list `{path}` under `{release.section}.unchecked`."
            fix = problem.fix + (escape if problem.code == "values-unknown" else "")
            yield Finding(problem.code, problem.severity, f"{subject}: {problem.cause}", fix, (subject,))
    if index is None:
        chart = f"{release.chart} {release.version or ''}".strip()
        summary = f"{key}: these values went unchecked, as there is no index of {chart}."
        yield Finding("values-unchecked", "info", summary, "Put the chart in `charts.directory` to check them.", (key,))


def dead_keys(chart: str, version: str | None, given: Mapping[str, Any], values: dict[str, Any]) -> Iterator[Problem]:
    """The dead keys among those `given`, which are part of `values`."""
    for dead in chart_named(chart).dead_keys:
        value = dig(given, dead.path, ABSENT)
        if value is ABSENT or version_numbers(version or "") < dead.since or not dead.when(value, values):
            continue
        locations: list[Location] = [dead.path.split(".")]
        if dead.variable:
            entries = enumerate(value if isinstance(value, list) else ())
            locations = [[*locations[0], place] for place, entry in entries if dig(entry, "name") == dead.variable]
        yield from (Problem(location, "values-ignored", dead.severity, dead.cause, dead.fix) for location in locations)


def against(root: Shape, values: Mapping[str, Any]) -> Iterator[Problem]:
    """Unknown keys and wrong types."""
    return _visit(root, root, values, ())


def _visit(root: Shape, shape: Shape, value: Any, location: Location) -> Iterator[Problem]:
    if value is None or is_opaque(value):
        return
    if problem := _wrong_type(shape, value, location):
        yield problem
    elif isinstance(value, Mapping):
        for key, child in value.items():
            if inner := shape.keys.get(str(key)) or shape.keys.get(ANY_KEY):
                yield from _visit(root, inner, child, (*location, str(key)))
            elif shape.names or CLOSED in shape.marks:
                yield from _unknown(root, shape, str(key), location)
    elif isinstance(value, list | tuple) and ITEM in shape.keys:
        for place, item in enumerate(value):
            yield from _visit(root, shape.keys[ITEM], item, (*location, place))


def _wrong_type(shape: Shape, value: Any, location: Location) -> Problem | None:
    given = type_of(value)
    if shape.choices and given == "string" and value and value not in shape.choices:
        fix = did_you_mean(value, shape.choices, then=f"Use one of: {', '.join(sorted(filter(None, shape.choices)))}.")
        return Problem(location, "values-type", "error", "this is not one of the chart's choices.", fix)
    is_numeral = given == "string" and "numeral" in shape.types and value.isdecimal()
    # To a template, the text "false" is true.
    is_quoted_bool = "bool" in shape.types and STRICT not in shape.marks and value in ("true", "false")
    if not shape.types or (given in shape.types and not is_quoted_bool) or is_numeral or _clears(shape, value):
        return None
    wanted = [word for name, word in _WORDS.items() if name in ({"bool"} if is_quoted_bool else shape.types)]
    fix = f"Write {wanted[0]}."
    if "string" in shape.types and given in ("bool", "number") and not shape.types & {"map", "list"}:
        fix = "Put it in quotes."
    elif given == "string" and shape.types & {"bool", "number"}:
        fix = f"Write {wanted[0]}, without quotes."
    elif not value and STRICT in shape.marks:
        fix = "This chart's schema refuses that way of clearing a value. Write null."
    cause = f"the chart needs {' or '.join(wanted)}, not {_WORDS[given]}."
    return Problem(location, "values-type", "error", cause, fix)


def _clears(shape: Shape, value: Any) -> bool:
    """Any empty value turns off a block that is copied whole. A section that is read key by key needs its keys."""
    if value or STRICT in shape.marks or not shape.types & {"map", "list"}:
        return False
    return type_of(value) in ("map", "list") or "enabled" not in shape.keys


def _unknown(root: Shape, shape: Shape, key: str, parent: Location) -> Iterator[Problem]:
    def problem(severity: Severity, fix: str) -> Problem:
        fate = "its schema refuses it" if CLOSED in shape.marks else "it would be ignored"
        return Problem((*parent, key), "values-unknown", severity, f"the chart has no such key, so {fate}.", fix)

    guess = _near_miss(key, shape)
    if "." in key and key.partition(".")[0] in shape.names:
        yield problem("error", "Nest it: in values, a dot does not make a map.")
    elif guess:
        yield problem("error", f"Did you mean `{guess}`?")
    elif PARTIAL not in shape.marks:
        yield problem("error" if CLOSED in shape.marks else "warning", _elsewhere(root, key, parent) or "Remove it.")


def _near_miss(key: str, shape: Shape) -> str | None:
    shuffled = (name for name in shape.names if sorted(fold(name)) == sorted(fold(key)))
    guess = closest(key, shape.names, cutoff=0.8) or next(shuffled, None)
    # Where more keys exist than we know, `podLabels` beside `labels` is likely one of them.
    return None if guess and PARTIAL in shape.marks and abs(len(guess) - len(key)) > 1 else guess


def _elsewhere(root: Shape, key: str, parent: Location) -> str | None:
    """A hint for a real key at the wrong depth."""
    paths = [path for path, _ in root.walk() if path[-1:] == (key,) and ITEM not in path]
    below = [path for path in paths if path[: len(parent)] == tuple(parent)] or paths
    return f"Did you mean {' or '.join(f'`{key_path(path)}`' for path in below)}?" if 0 < len(below) <= 3 else None


def _env_values(tree: Any) -> Iterator[Problem]:
    """Kubernetes takes only text as a variable's value, whatever the chart."""
    for location, value in walk(tree):
        match location:
            case (*_, str(key), int(), "value") if key in _ENV_LISTS and isinstance(value, bool | int | float):
                cause = f"a variable's value must be text, not {_WORDS[type_of(value)]}."
                yield Problem(location, "values-type", "error", cause, "Put it in quotes.")
