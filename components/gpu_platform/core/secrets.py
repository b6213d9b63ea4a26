"""Telling credentials from other text in free-form data."""

import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from gpu_platform.core.findings import fold
from gpu_platform.core.leaves import SECRET, Secret, is_output
from gpu_platform.core.values import Location, key_path, walk

_CREDENTIAL_KEY = re.compile(
    r"(password|passwd|passphrase|token|credentials|dsn|clientsecret|webhookurl|slackapiurl"
    r"|(api|secret|secretaccess|private|routing|service|licen[cs]e)key)$"
)
_SECRET_URL = re.compile(r"://([^/\s:]*:[^/\s]+@|hooks\.slack\.com/\S)")
_PROXY_LOGIN = re.compile(r"(\w+://)?+[^:]*:.+@")
"""A proxy may be given with no scheme, and people leave a `/` in its password unescaped."""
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


def is_credential(key: str, value: object) -> bool:
    """Whether a value should be kept secret, going by its key, or by a URL that grants access."""
    if not is_output(value) and not (isinstance(value, str) and value):
        return False
    text, name = value if isinstance(value, str) else "", fold(key)
    is_proxy_login = name.endswith("proxy") and _PROXY_LOGIN.match(text)
    return bool(_CREDENTIAL_KEY.search(name) or _SECRET_URL.search(text) or is_proxy_login)


def mark_credentials(tree: Any, key: str = "") -> Any:
    """A copy in which every credential is a Secret. An `env` entry's value goes by the entry's name."""
    if isinstance(tree, Mapping):
        name = tree.get("name")
        return {
            child: mark_credentials(value, name if child == "value" and isinstance(name, str) else str(child))
            for child, value in tree.items()
        }
    if isinstance(tree, list | tuple):
        return [mark_credentials(item, key) for item in tree]
    return Secret(tree, in_clear=isinstance(tree, str)) if is_credential(key, tree) else tree


def mark_live(values: Mapping[str, Any]) -> Any:
    """`mark_credentials`, but more suspicious: nobody has marked the secrets in a cluster's values for us."""
    return _mark_by_place(mark_credentials(values), (), inside_secret=False)


def secrets_in(tree: Any, location: Location = ()) -> Iterator[tuple[Location, Secret]]:
    return ((place, leaf) for place, leaf in walk(tree, location) if isinstance(leaf, Secret))


def _mark_by_place(tree: Any, location: Location, *, inside_secret: bool) -> Any:
    if isinstance(tree, Mapping):
        payload = ("data", "stringData") if tree.get("kind") == "Secret" else ()
        # An `env` entry's value goes by the entry's name.
        renamed: dict[str, str] = {"value": tree["name"]} if isinstance(tree.get("name"), str) else {}
        return {
            key: _mark_by_place(
                item, (*location, renamed.get(key, str(key))), inside_secret=inside_secret or key in payload
            )
            for key, item in tree.items()
        }
    if isinstance(tree, list):
        return [_mark_by_place(item, (*location, at), inside_secret=inside_secret) for at, item in enumerate(tree)]
    path = key_path(location)
    if isinstance(tree, str):
        is_credential = bool(tree and (inside_secret or _PLACES.search(path) or _TEXTS.search(tree)))
    else:  # `--set` makes a number of a password that is all digits.
        is_credential = type(tree) is int and path.lower().endswith("password")
    return Secret(str(tree), in_clear=True) if is_credential else tree


def set_command(key: str, *, secret: bool = True) -> str:
    """The command that sets a key. For a secret it prompts, which keeps the value out of the shell's history."""
    path = shlex.quote(f"gpu-platform:{key}")
    return f"pulumi config set --secret --path {path}" if secret else f"pulumi config set --path {path} VALUE"


def for_stack(fix: str, stack: str | None) -> str:
    """A fix whose `set_command` names its stack. Left to itself, Pulumi would change the one that is selected."""
    return re.sub(r"(`pulumi config set .*)`", rf"\1 --stack {stack}`", fix) if stack else fix


def quoted(text: str) -> str:
    """A user's text for a message, without the login that it may hold."""
    return f"`{SECRET}@{text.rpartition('@')[2]}`" if ":" in text.rpartition("@")[0] else f"`{text}`"
