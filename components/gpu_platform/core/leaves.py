"""Leaves of values and objects that are secret, or not known until Pulumi runs.

Planning stays free of Pulumi by leaving these in place; `deploy` turns them into Outputs and `printable` into text.
"""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

SECRET = "[secret]"


@dataclass(frozen=True, repr=False)
class Secret:
    """A value that is always secret in state, and never printed."""

    value: Any
    """None stands for a `secure:` value that was read without the passphrase."""
    in_clear: bool = False
    """It reached us as plain text."""

    def __repr__(self) -> str:
        return SECRET


@dataclass(frozen=True)
class Generated:
    """What another step makes: the name of a Secret, or a random password."""

    step: str


@dataclass(frozen=True)
class Derived:
    """`function(*inputs)`, to be called once the inputs are known. Secret if any of them is."""

    function: Callable[..., Any]
    inputs: tuple[Any, ...]


def is_output(value: object) -> bool:
    """Whether this is a Pulumi Output. Without Pulumi loaded there can be none, so the commands never import it."""
    pulumi = sys.modules.get("pulumi")
    return pulumi is not None and isinstance(value, pulumi.Output)


def is_opaque(value: object) -> bool:
    """Whether planning must pass this leaf along without looking at it."""
    return isinstance(value, Secret | Generated | Derived) or is_output(value)


def derive(function: Callable[..., Any], *inputs: Any) -> Any:
    """`function(*inputs)`: now if they are all plain, else when they are known."""
    return Derived(function, inputs) if any(map(is_opaque, inputs)) else function(*inputs)


def map_leaves(tree: Any, function: Callable[[Any], Any]) -> Any:
    """A copy of nested maps and lists, with `function` applied to everything else."""
    if isinstance(tree, Mapping):
        return {key: map_leaves(value, function) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return [map_leaves(item, function) for item in tree]
    return function(tree)


def copy_tree(tree: Any) -> Any:
    """Unlike `deepcopy`, this leaves each Output and Secret the very same object."""
    return map_leaves(tree, lambda leaf: leaf)


def leaves_of(tree: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(tree, found.append)
    return found


def printable(tree: Any) -> Any:
    """Plain data that is safe to show: each opaque leaf becomes a word in brackets."""
    return map_leaves(tree, _placeholder)


def _placeholder(leaf: Any) -> Any:
    if isinstance(leaf, Secret) or (isinstance(leaf, Derived) and SECRET in map(_placeholder, leaf.inputs)):
        return SECRET
    return "[generated]" if is_opaque(leaf) else leaf


def without_unset(**fields: Any) -> dict[str, Any]:
    """The fields that are not None. To Helm a null means "delete the chart's default", which is never meant here."""
    return {key: value for key, value in fields.items() if value is not None}
