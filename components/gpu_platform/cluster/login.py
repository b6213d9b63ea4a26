"""Credentials from a kubeconfig's `user` entry, exec plugins included."""

import base64
import json
import math
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from gpu_platform.cluster.kubeconfig import Access, Entry
from gpu_platform.cluster.redact_text import redact_text
from gpu_platform.core.findings import CannotRunError
from gpu_platform.core.parsing import decode

_PLUGIN_SECONDS = 120
_TOKEN_FILE_SECONDS = 60
_EXPIRY_MARGIN_SECONDS = 10
_CLUSTER_INFO = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url")


@dataclass(frozen=True, repr=False)
class Login:
    authorization: str | None = None
    key_pair: bytes | None = None
    """A client certificate and its key, as PEM."""
    expires: float = math.inf


def log_in(access: Access) -> Login:
    """Read the credentials afresh, running the exec plugin if there is one."""
    user = access.user
    key_pair = _pair(inline_or_file(user, "client-certificate"), inline_or_file(user, "client-key"))
    if user.get("tokenFile"):
        content = decode(_file(user["tokenFile"], "tokenFile"))
        return Login(_bearer(content), key_pair, time.time() + _TOKEN_FILE_SECONDS)
    if token := user.get("token") or ((user.get("auth-provider") or {}).get("config") or {}).get("id-token"):
        return Login(_bearer(token), key_pair)
    if user.get("username"):
        basic = base64.b64encode(f"{user['username']}:{user.get('password', '')}".encode()).decode()
        return Login(f"Basic {basic}", key_pair)
    if isinstance(user.get("exec"), dict) and not key_pair:
        return _from_plugin(user["exec"], access.cluster)
    return Login(None, key_pair)


def impersonation(user: Entry) -> list[tuple[str, str]]:
    """The headers for `as`, `as-uid`, `as-groups` and `as-user-extra`."""
    extra = user.get("as-user-extra") or {}
    if not isinstance(extra, dict):
        raise CannotRunError("The kubeconfig's `as-user-extra` must be a map of lists.")
    wanted = {"User": user.get("as"), "Uid": user.get("as-uid"), "Group": user.get("as-groups")}
    wanted |= {f"Extra-{quote(str(key), safe='')}": values for key, values in extra.items()}
    return [
        (f"Impersonate-{name}", str(value))
        for name, values in wanted.items()
        for value in (values if isinstance(values, list) else [values])
        if value not in (None, "")
    ]


def inline_or_file(entry: Entry, key: str) -> bytes | None:
    """The content of `KEY-data`, or else of the file that `KEY` names."""
    if data := entry.get(f"{key}-data"):
        try:
            return base64.b64decode(str(data))
        except ValueError:
            raise CannotRunError(f"The kubeconfig's `{key}-data` is not base64. Get a fresh kubeconfig.") from None
    return _file(entry[key], key) if entry.get(key) else None


def _file(path: str, key: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as problem:
        raise CannotRunError(f"Cannot read {path}, the kubeconfig's `{key}`: {problem.strerror}.") from None


def _pair(certificate: bytes | None, key: bytes | None) -> bytes | None:
    return certificate + b"\n" + (key or b"") if certificate else None


def _bearer(token: object) -> str:
    text = str(token).strip()
    if not (text.isascii() and text.isprintable()):  # The HTTP library would quote it in its complaint.
        raise CannotRunError("The cluster login's token has a line break or another stray character. Get a fresh one.")
    return f"Bearer {text}"


def _from_plugin(plugin: Entry, cluster: Entry) -> Login:
    command = str(plugin.get("command"))
    named = f"kubeconfig's login command `{command}`"
    interactive = plugin.get("interactiveMode") != "Never" and all(s and s.isatty() for s in (sys.stdin, sys.stderr))
    spec: Entry = {"interactive": interactive}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = _cluster_info(cluster)
    request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
    variables = {str(entry.get("name")): str(entry.get("value", "")) for entry in plugin.get("env") or ()}
    try:
        done = subprocess.run(
            [command, *map(str, plugin.get("args") or ())],
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if interactive else subprocess.PIPE,
            timeout=None if interactive else _PLUGIN_SECONDS,
        )
    except OSError as problem:
        hint = " ".join(str(plugin.get("installHint") or "Install it, or put it on PATH.").split())
        raise CannotRunError(f"Cannot run the {named}: {problem.strerror}. {hint}") from None
    except subprocess.TimeoutExpired:
        raise CannotRunError(f"The {named} did not finish. Log in again.") from None
    if done.returncode:
        said = " ".join(redact_text(decode(done.stderr or b"")).split())[-300:] or f"exit {done.returncode}"
        raise CannotRunError(f"The {named} failed ({said}). Log in again.")
    with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
        status = json.loads(done.stdout)["status"]
        token, expiry = status.get("token"), status.get("expirationTimestamp")
        certificate, key = status.get("clientCertificateData") or "", status.get("clientKeyData") or ""
        key_pair = _pair(certificate.encode(), key.encode())
        expires = datetime.fromisoformat(expiry).timestamp() - _EXPIRY_MARGIN_SECONDS if expiry else math.inf
        if token or key_pair:
            return Login(_bearer(token) if token else None, key_pair, expires)
    raise CannotRunError(f"The {named} printed no ExecCredential.")


def _cluster_info(cluster: Entry) -> Entry:
    info = {key: cluster[key] for key in _CLUSTER_INFO if key in cluster}
    if authority := inline_or_file(cluster, "certificate-authority"):
        info["certificate-authority-data"] = base64.b64encode(authority).decode()
    for extension in cluster.get("extensions") or ():
        if extension.get("name") == "client.authentication.k8s.io/exec":
            info["config"] = extension.get("extension")
    return info
