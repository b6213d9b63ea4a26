"""Making both sides of a difference safe to print."""

from collections.abc import Iterable
from typing import Any

from gpu_platform.cluster.redact import shown
from gpu_platform.core.leaves import SECRET, Secret, leaves_of, map_leaves, printable
from gpu_platform.core.secrets import mark_live
from gpu_platform.core.values import ABSENT, Location, nest, walk
from gpu_platform.drift.fields import value_at


def secret_texts(wanted: Any, given: Any) -> set[str]:
    """What a release was given where the stack has a secret, and whatever else in it looks like one."""
    at_secrets = [value_at(given, place) for place, leaf in walk(wanted) if printable(leaf) == SECRET]
    suspects = [leaf.value for leaf in leaves_of(mark_live(given)) if isinstance(leaf, Secret)]
    return {str(leaf) for leaf in leaves_of([at_secrets, suspects]) if leaf is not ABSENT and leaf not in (None, "")}


def safe_pair(location: Location, wanted: Any, found: Any, secrets: Iterable[str] = (), name: str = "") -> list[Any]:
    """Both values. If one holds a secret, the other may hold its successor. `name` is that of an `env` entry."""
    path = tuple(map(str, (*location[:-1], name) if name else location))
    texts = [str(leaf) for leaf in leaves_of([printable(wanted), found]) if leaf is not ABSENT]
    pair = [None if value is ABSENT else _masked(path, value) for value in (wanted, found)]
    if any(secret in text for secret in (SECRET, *secrets) for text in texts):
        return [None if value is None else SECRET for value in pair]
    return pair


def _masked(path: tuple[str, ...], value: Any) -> Any:
    marked = mark_live(nest(path, map_leaves(value, printable)))
    return shown(path, printable(value_at(marked, path)))
