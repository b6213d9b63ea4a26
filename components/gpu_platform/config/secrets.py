"""Telling credentials from other text in free-form data."""

import re
from collections.abc import Mapping
from typing import Any

from gpu_platform.findings import fold
from gpu_platform.leaves import Secret, is_output

_CREDENTIAL_KEY = re.compile(
    r"(password|passwd|passphrase|token|credentials|dsn|clientsecret|webhookurl"
    r"|(api|secret|secretaccess|private|routing|service|licen[cs]e)key)$"
)
_URL_WITH_PASSWORD = re.compile(r"://[^/\s:@]*:[^/\s@]+@")


def is_credential(key: str, value: object) -> bool:
    """Whether a value should be kept secret, going by its key, or by a password inside a URL."""
    if not is_output(value) and not (isinstance(value, str) and value):
        return False
    return bool(_CREDENTIAL_KEY.search(fold(key)) or (isinstance(value, str) and _URL_WITH_PASSWORD.search(value)))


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
    path = f"gpu-platform:{key}"
    quoted = path if re.fullmatch(r"[\w:.-]+", path) else "'" + path.replace("'", "'\\''") + "'"
    return f"pulumi config set --secret --path {quoted}" if secret else f"pulumi config set --path {quoted} VALUE"
