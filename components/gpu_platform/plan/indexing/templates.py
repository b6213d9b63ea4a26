"""Finding the values that a Go template reads, without running it.

It follows `with` blocks and variables. Where it loses track it says so, and the index then accepts more, not less.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from gpu_platform.core.values import KeyPath

Use = Literal["tested", "handed", "ranged", "dumped", "templated", "untyped"]
"""`handed` to a helper or printed, `dumped` whole as YAML, run through `tpl`, or asked for its kind."""

_ACTION = re.compile(r"\{\{-?\s*+(?:/\*.*?\*/\s*|((?>\"(?:\\.|[^\"\\\n])*+\"|`[^`]*+`|.)*?))-?\}\}", re.DOTALL)
_STRING = re.compile(r"\"(?:\\.|[^\"\\])*\"|`[^`]*`")
# A literal key is kept in <angle brackets>, as it may hold dots and dashes.
_CHAIN = r"(?:\$\w*|\.\w*)(?:\.\w+|<[^<>]*>)*"
_LOOKUP = re.compile(rf"\b(?:index|get|hasKey)\s+({_CHAIN})((?:\s+\"[^\"<>]+\")+)")
_BRACKETED = re.compile(rf"\(\s*(?:default\s+(?:dict|\(dict\))\s+)?({_CHAIN})(?:\s*\|\s*default\s+\(?dict\b\)??)?\s*\)")
_HEAD = re.compile(
    r"(else\b\s*)?(?:(if|with|range|define|block|end)\b\s*)?(?:((?:\$\w+\s*,\s*)?\$\w+)\s*:?=)?(.*)", re.S
)
_ALIASING = {"default", "dict", "merge", "mergeOverwrite", "mustMerge", "mustMergeOverwrite", "deepCopy", "coalesce"}
_USES: dict[Use, set[str]] = {
    "dumped": {"toYaml", "toJson", "toPrettyJson", "toRawJson", "mustToJson", "toToml", "keys"},
    "templated": {"tpl"},
    "untyped": {"kindIs", "kindOf", "typeIs", "typeOf"},
    "handed": {"include", "template", "dig", "index", "get", "hasKey", "pluck"},
}


@dataclass
class _Scope:
    dot: list[KeyPath]
    """The values that `.` may stand for."""
    variables: dict[str, list[KeyPath]]

    def resolve(self, chain: str) -> list[KeyPath]:
        variable = re.split(r"[.<]", chain)[0]
        keys = tuple(plain or literal for plain, literal in re.findall(r"\.(\w+)|<([^<>]*)>", chain))
        if "Values" in keys:
            return [keys[keys.index("Values") + 1 :]]
        return [(*base, *keys) for base in (self.variables.get(variable, []) if variable else self.dot)]


def reads(template: str) -> Iterator[tuple[KeyPath, Use]]:
    """Each path under `.Values` that a template reads, and how."""
    scopes = [_Scope([], {})]
    for action in filter(None, _ACTION.findall(template)):
        otherwise, keyword, variable, pipeline = _HEAD.findall(_simplified(action))[0]
        closed = scopes.pop() if (otherwise or keyword == "end") and len(scopes) > 1 else None
        scope = scopes[-1]
        paths = [path for chain in re.findall(rf"(?<![\w)>]){_CHAIN}", pipeline) for path in scope.resolve(chain)]
        functions = set(re.findall(r"(?<![\w.$])[a-z]\w+", re.sub(r"<[^<>]*>", "", pipeline)))
        aliases = paths if functions <= _ALIASING and keyword != "range" else []
        is_bound = bool(aliases and (variable or keyword == "with"))
        uses = _uses(keyword, functions, is_followed=(is_bound or keyword == "if") and ")." not in pipeline)
        yield from ((path, use) for path in paths for use in uses)
        if variable:
            # `$x = ...` in one branch adds to what `$x` may be.
            kept = [] if ":=" in action else scope.variables.get(variable, [])
            scope.variables |= {name: [*kept, *aliases] for name in re.findall(r"\$\w+", variable)}
        if keyword in ("define", "block"):
            scopes.append(_Scope([], {}))
        elif keyword in ("if", "with", "range") or (otherwise and closed):
            scopes.append(_Scope({"with": aliases, "range": []}.get(keyword, scope.dot), scope.variables))


def _simplified(action: str) -> str:
    """An action with `index .Values "a" "b"` and `(.Values.a).b` as plain chains, and other strings emptied."""
    previous = None
    while action != previous:
        previous = action
        action = _LOOKUP.sub(lambda found: found[1] + re.sub(r'\s+"([^"]+)"', r"<\1>", found[2]), action)
        action = _BRACKETED.sub(r" \1", action)
    return _STRING.sub('""', action).strip()


def _uses(keyword: str, functions: set[str], *, is_followed: bool) -> list[Use]:
    uses = [use for use, names in _USES.items() if functions & names]
    return [*uses, "ranged" if keyword == "range" else "tested" if is_followed else "handed"]
