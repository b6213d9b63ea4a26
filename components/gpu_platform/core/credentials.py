"""Finding the credentials in live values, which nobody has marked for us."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from gpu_platform.core.leaves import Secret
from gpu_platform.core.secrets import mark_credentials
from gpu_platform.core.validation import Location, key_path
from gpu_platform.core.values import walk

_PLACES = re.compile(
    r"^alertmanager\.(stringConfig$|config\..*(api_url|_secret|user_key|_configs\[\d+\]\.url)$)"
    r"|\b(extraSecret\.data|envRenderSecret|secureJsonData|secureSettings)\b"
    r"|^grafana\.(ldap\.config|(alerting|notifiers)\b.*\.settings\.(url|integrationKey))$"
    r"|(_SECRET|\.[Aa]uthorization)$"
)
"""Where charts keep a credential under a key that does not give it away."""
_TEXTS = re.compile(
    r"PRIVATE KEY-----|hooks\.slack\.com/|\b(password|token|secret_key|client_secret)\"?\s*[:=] *[^\s$]", re.IGNORECASE
)
"""A credential inside a file or a command line that is given as one string."""


def mark(values: Mapping[str, Any]) -> Any:
    """A copy in which every credential is a Secret."""
    return _mark(mark_credentials(values), (), inside_secret=False)


def secrets_in(tree: Any, location: Location = ()) -> Iterator[tuple[Location, Secret]]:
    return ((place, leaf) for place, leaf in walk(tree, location) if isinstance(leaf, Secret))


def _mark(tree: Any, location: Location, *, inside_secret: bool) -> Any:
    if isinstance(tree, Mapping):
        payload = ("data", "stringData") if tree.get("kind") == "Secret" else ()
        # An `env` entry's value goes by the entry's name.
        renamed: dict[str, str] = {"value": tree["name"]} if isinstance(tree.get("name"), str) else {}
        return {
            key: _mark(item, (*location, renamed.get(key, str(key))), inside_secret=inside_secret or key in payload)
            for key, item in tree.items()
        }
    if isinstance(tree, list):
        return [_mark(item, (*location, at), inside_secret=inside_secret) for at, item in enumerate(tree)]
    path = key_path(location)
    if isinstance(tree, str):
        is_credential = bool(tree and (inside_secret or _PLACES.search(path) or _TEXTS.search(tree)))
    else:  # `--set` makes a number of a password that is all digits.
        is_credential = type(tree) is int and path.lower().endswith("password")
    return Secret(str(tree), in_clear=True) if is_credential else tree
