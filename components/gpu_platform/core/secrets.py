"""Telling credentials from other text in free-form data."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from gpu_platform.core.findings import fold
from gpu_platform.core.leaves import SECRET, Secret, is_output

_CREDENTIAL_KEY = re.compile(
    r"(password|passwd|passphrase|token|credentials|dsn|clientsecret|webhookurl|slackapiurl"
    r"|(api|secret|secretaccess|private|routing|service|licen[cs]e)key)$"
)
_SECRET_URL = re.compile(r"://([^/\s:]*:[^/\s]+@|hooks\.slack\.com/\S)")
_PROXY_LOGIN = re.compile(r"(\w+://)?+[^:]*:.+@")
"""A proxy may be given with no scheme, and people leave a `/` in its password unescaped."""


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
