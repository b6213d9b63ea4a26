"""Making an object safe to share as it is read, so that a live cluster and its snapshot show the same."""

import re
from functools import lru_cache
from typing import Any

from gpu_platform.cluster.components import is_platform
from gpu_platform.cluster.objects import Object, container_statuses
from gpu_platform.cluster.redact_text import REDACTED, redact_text
from gpu_platform.core.leaves import SECRET, printable
from gpu_platform.core.secrets import is_credential, mark_credentials
from gpu_platform.core.values import KeyPath, dig, nest

_ALSO_SECRET = re.compile(
    r"(?i:(^|[_./-])(secrets?|pass|passw(or)?d|pwd|token|auth|authorization|cookie|credentials?|salt|licen[cs]e)"
    r"([_-](\d+|value|data|b64|base64|json|header))?$|access[_-]?key)|_KEY(_\d+)?$|[a-z]Secret$"
    r"|(^|_)(PASSW(OR)?D|SECRET|TOKEN)_|_(PAT|HEADERS)$"
)
_HELD_ELSEWHERE = re.compile(r"(?i)(pull[_-]?secrets?|name(space)?|ref|file|path|dir)$")
_COPY_OF_OBJECT = re.compile(r"last-applied(?!-hash)|/(applied|original)$|helm.*values")
_LONGEST_ANNOTATION = 4096
_WITH_WRITERS = ("ClusterPolicy", "NVIDIADriver", "Secret", "Namespace")
_OF_A_WRITE = ("manager", "time", "subresource")
_SELECTORS = frozenset({"labels", "matchLabels", "selector", "nodeSelector", "ownerReferences", "tolerations"})
_CONTAINER_LISTS = ("initContainers", "containers", "ephemeralContainers")
_USERS_CONTAINER = ("name", "image", "resources", "restartPolicy", "securityContext", "ports")
_USERS_ENV = re.compile(r"NVIDIA_(VISIBLE_DEVICES|DRIVER_CAPABILITIES|REQUIRE_\w+)|CUDA_(VISIBLE_DEVICES|VERSION)")
_KNOWN_ANNOTATION = re.compile(r"([\w.-]+\.)?(kubernetes\.io|k8s\.io|helm\.sh|nvidia\.com)/")
_USERS_VOLUMES = ("name", "emptyDir", "hostPath", "persistentVolumeClaim")


def redact(item: Object) -> Object:
    """The object without credentials, and without the bulk that nothing reads. It is changed in place."""
    kind, metadata = item["kind"], item["metadata"]
    if (entries := metadata.pop("managedFields", None)) and kind in _WITH_WRITERS:
        # Who wrote them and when tells a change by hand from ours, and whether the operator can have seen it.
        metadata["managedFields"] = [{key: entry[key] for key in _OF_A_WRITE if key in entry} for entry in entries]
    if kind in ("Secret", "CustomResourceDefinition", "ControllerRevision"):
        item = {key: item[key] for key in ("apiVersion", "kind", "metadata", "revision") if key in item}
    if kind == "Secret":
        metadata.pop("annotations", None)
    elif kind == "ResourceSlice":  # Its spec is large, and only describes devices.
        _scrub(metadata)
        return item
    elif kind == "Node":
        item.get("status", {}).pop("images", None)
    elif kind == "Workload":  # It holds a copy of each pod of a user's job.
        metadata.pop("annotations", None)
        for pods in (item.get("spec") or {}).get("podSets") or ():
            pods.pop("template", None)
    elif kind == "ConfigMap":
        item.pop("binaryData", None)
    elif kind in ("Pod", "DaemonSet", "Deployment"):
        pod = item if kind == "Pod" else item.get("spec", {}).get("template", {})
        # Charts pass on any pod annotation that they are given, secret or not, and no rule reads those.
        if annotations := (pod.get("metadata") or {}).get("annotations"):
            pod["metadata"]["annotations"] = {k: text for k, text in annotations.items() if _KNOWN_ANNOTATION.match(k)}
        if not is_platform(pod):
            _forget_users_settings(pod)
    _scrub(item)
    return item


def shown(path: KeyPath, value: Any) -> Any:
    """The value at a path, without the credentials that nobody marked as secret."""
    marked = printable(mark_credentials(nest(("inputs", *path), value)))
    return dig(redact({"kind": "Inputs", "metadata": {}, **marked}), ("inputs", *path), SECRET)


def _forget_users_settings(pod: Object) -> None:
    """No rule of thumb finds every secret in other people's workloads, so only what bears on GPUs is kept."""
    spec = pod.get("spec") or {}
    for key in _CONTAINER_LISTS:
        if spec.get(key):
            spec[key] = [_users_container(container) for container in spec[key]]
    if volumes := spec.get("volumes"):
        spec["volumes"] = [{key: volume[key] for key in _USERS_VOLUMES if key in volume} for volume in volumes]
    for container in container_statuses(pod):
        for state in ("state", "lastState"):
            ended = (container.get(state) or {}).get("terminated") or {}
            if ended.get("reason") not in ("StartError", "ContainerCannotRun"):  # Otherwise it is the pod's own output.
                ended.pop("message", None)


def _users_container(container: Object) -> Object:
    kept = {key: container[key] for key in _USERS_CONTAINER if key in container}
    if env := [entry for entry in container.get("env") or () if _USERS_ENV.fullmatch(entry["name"])]:
        kept["env"] = env
    return kept


def _scrub(tree: Object) -> None:
    for key, value in tree.items():
        if isinstance(value, str):
            name = tree.get("name") if key == "value" else None
            tree[key] = _named(name if isinstance(name, str) else key, value)
        elif key in _SELECTORS:
            continue
        elif isinstance(value, list):
            _scrub_list(value)
        elif isinstance(value, dict):
            if key == "annotations":
                tree[key] = value = {name: text for name, text in value.items() if _is_a_note(name, text)}
            _scrub(value)


def _scrub_list(items: list[Any]) -> None:
    flag = ""
    for index, item in enumerate(items):
        if isinstance(item, dict):
            _scrub(item)
        elif isinstance(item, list):
            _scrub_list(item)
        elif isinstance(item, str):  # In a command line, `--password` names the word after it.
            items[index] = _named("" if item.startswith("--") else flag, item)
            flag = item if item.startswith("-") and "=" not in item else ""


def _is_a_note(name: str, text: object) -> bool:
    return len(str(text)) <= _LONGEST_ANNOTATION and not _COPY_OF_OBJECT.search(name)


@lru_cache(maxsize=8192)
def _named(name: str, value: str) -> str:
    if name.lower().endswith("proxy"):  # Only the name shows that `me:word@host` holds a password.
        return redact_text(f"proxy={value}").removeprefix("proxy=")
    return REDACTED if _is_secret_name(name) and value.lower() not in ("", "true", "false") else redact_text(value)


@lru_cache(maxsize=8192)
def _is_secret_name(name: str) -> bool:
    return not _HELD_ELSEWHERE.search(name) and (is_credential(name, "any") or bool(_ALSO_SECRET.search(name)))
