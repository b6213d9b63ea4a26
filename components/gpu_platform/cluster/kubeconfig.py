"""Finding a cluster and a login, as kubectl and Pulumi's Kubernetes provider do."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from gpu_platform.core.findings import CannotRunError, did_you_mean
from gpu_platform.core.parsing import Parser, UnreadableError, decode, line_of
from gpu_platform.core.phrases import some

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_PATH_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")

Entry = dict[str, Any]
_Documents = list[tuple[Entry, Path]]
"""Kubeconfigs, each with its folder."""


@dataclass(frozen=True, repr=False)
class Access:
    """A kubeconfig's `cluster` and `user` entries, with every path made absolute."""

    cluster: Entry
    user: Entry
    context: str | None = None
    file: Path | None = None
    """The kubeconfig, if the caller named a file."""

    @property
    def server(self) -> str:
        server = str(self.cluster["server"]).rstrip("/")
        return server if "://" in server else f"https://{server}"


def resolve(kubeconfig: str | Path | None = None, context: str | None = None, cluster: str | None = None) -> Access:
    """`kubeconfig` is a path, or YAML or JSON text. Without it: KUBECONFIG, ~/.kube/config, then the pod's login."""
    if isinstance(kubeconfig, str) and ("\n" in kubeconfig or kubeconfig.lstrip().startswith("{")):
        return _choose([(_parse(kubeconfig, "The kubeconfig text"), Path.cwd())], context, cluster)
    if kubeconfig:
        file = Path(kubeconfig).expanduser().absolute()
        return _choose([_read(file)], context, cluster, file)
    listed = os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")
    files = [Path(name).expanduser().absolute() for name in listed.split(os.pathsep) if name]
    documents = [_read(file) for file in files if file.exists()]
    if any(document for document, _ in documents):
        return _choose(documents, context, cluster)
    host, token = os.environ.get("KUBERNETES_SERVICE_HOST"), SERVICE_ACCOUNT / "token"
    if host and token.exists() and not context:
        port = os.environ.get("KUBERNETES_SERVICE_PORT", "443")
        server = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        authority = str(SERVICE_ACCOUNT / "ca.crt")
        return Access({"server": server, "certificate-authority": authority}, {"tokenFile": str(token)})
    fix = "Set KUBECONFIG, --kubeconfig or `kubernetes:kubeconfig`."
    raise CannotRunError(f"There is no kubeconfig at {listed}. {fix}")


def _read(file: Path) -> tuple[Entry, Path]:
    try:
        text = decode(file.read_bytes())
    except OSError as problem:
        # What was given as a path may be a kubeconfig in some encoding, which must not be echoed.
        shown = file if len(str(file)) < 256 else "that was given"
        raise CannotRunError(f"Cannot read the kubeconfig {shown}: {problem.strerror}.") from None
    return _parse(text, f"The kubeconfig {file}"), file.parent


def _parse(text: str, what: str) -> Entry:
    try:
        document = Parser().yaml_document(text)
    except UnreadableError as problem:
        raise CannotRunError(f"{what} cannot be read: {problem}.") from None
    except (yaml.YAMLError, ValueError) as problem:
        raise CannotRunError(f"{what} is not valid YAML{line_of(problem)}.") from None
    if document and not isinstance(document, dict):
        raise CannotRunError(f"{what} is not a kubeconfig: it has no clusters, users and contexts.")
    return document or {}


def _choose(documents: _Documents, context: str | None, cluster: str | None, file: Path | None = None) -> Access:
    contexts, clusters, users = (_entries(documents, section) for section in ("context", "cluster", "user"))
    name = context or next(filter(None, (document.get("current-context") for document, _ in documents)), None)
    if not name and not cluster:
        choose = "Choose one with `kubernetes:context` or --context"
        raise CannotRunError(f"The kubeconfig has no current context. {choose}: {_names(contexts)}.")
    chosen = _pick(contexts, "context", str(name)) if name else {}
    entry = _pick(clusters, "cluster", str(cluster or chosen.get("cluster", "")))
    if not entry.get("server"):
        raise CannotRunError(f"The kubeconfig gives no `server` for the cluster of context `{name}`.")
    user = _pick(users, "user", str(chosen["user"])) if chosen.get("user") else {}
    return Access(entry, user, name, file)


def _entries(documents: _Documents, section: str) -> dict[str, Entry]:
    """By name. As with kubectl, the first file that defines a name wins."""
    entries: dict[str, Entry] = {}
    for document, folder in documents:
        listed = document.get(f"{section}s")
        for item in listed if isinstance(listed, list) else ():
            if isinstance(item, dict) and "name" in item:
                entry = item.get(section)
                entries.setdefault(str(item["name"]), _anchored(entry, folder) if isinstance(entry, dict) else {})
    return entries


def _anchored(entry: Entry, folder: Path) -> Entry:
    """Relative paths start from the folder of the file that gives them."""
    entry = entry | {key: str(folder / str(entry[key])) for key in _PATH_KEYS if entry.get(key)}
    plugin = entry.get("exec")
    if isinstance(plugin, dict) and os.sep in str(plugin.get("command")):
        entry["exec"] = plugin | {"command": str(folder / plugin["command"])}
    return entry


def _pick(entries: Mapping[str, Entry], section: str, name: str) -> Entry:
    if name in entries:
        return entries[name]
    hint = did_you_mean(name, entries, f"It has: {_names(entries)}.")
    raise CannotRunError(f"The kubeconfig has no {section} `{name}`. {hint}")


def _names(names: Iterable[str]) -> str:
    return some(sorted(names), 20) or "none"
