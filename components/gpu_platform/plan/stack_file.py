"""Reading a Pulumi stack file as Pulumi does, with no passphrase."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import yaml

from gpu_platform.core.findings import CannotRunError, Finding, FindingsError, closest, error
from gpu_platform.core.leaves import Secret
from gpu_platform.core.parsing import Parser, UnreadableError, within_depth
from gpu_platform.core.validation import leaves_by_key

PROJECT = "gpu-platform"
ENCRYPTION_KEYS = frozenset({"encryptionsalt", "secretsprovider", "encryptedkey"})
_PROVIDER_NAMES = ("kubernetes", "k8s", "kube", "kubectl", "pulumi-kubernetes")
_CLUSTER_KEYS = {
    **dict.fromkeys(("context", "kubecontext", "contextName", "currentContext", "ctx"), "context"),
    **dict.fromkeys(("kubeconfig", "kubeconfigPath", "config", "configPath"), "kubeconfig"),
    **dict.fromkeys(("cluster", "clusterName"), "cluster"),
}
"""What people write, and the provider's key."""
_TAG = "tag:yaml.org,2002:"


@dataclass(frozen=True)
class _Respelt:
    """In place of bare text that Pulumi would change: `2026-01-01` becomes `2026-01-01 00:00:00 +0000 UTC`."""

    cause: str


class _Loader(yaml.CSafeLoader):
    """Pulumi's YAML is 1.2, where `no`, `off` and `18:00` are text. PyYAML's own is 1.1."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"the key `{key.value}` is given twice", key.start_mark)
                seen.add(key.value)
        self.flatten_mapping(node)
        return {self.construct_scalar(key): self._entry(key, value) for key, value in node.value}

    def _entry(self, key: yaml.ScalarNode, value: yaml.Node) -> Any:
        if key.tag != f"{_TAG}str" and not re.fullmatch(r"true|false|0|-?[1-9]\d{0,14}", key.value):
            return _Respelt("Pulumi would not read this key as text, and would respell it.")
        return self.construct_object(value)

    def construct_number(self, node: yaml.ScalarNode) -> Any:
        """`007` and `1_000` do not read back as written. As floats they stay numbers, and never pass for text."""
        node.value = node.value.lower()
        number = self.construct_yaml_int(node) if node.tag == f"{_TAG}int" else self.construct_yaml_float(node)
        if not abs(number) <= 2**53:
            return _Respelt("Pulumi cannot carry this number exactly.")
        return number if str(number) == node.value else float(number)


for _name, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0[oO]?[0-7_]*|[1-9][0-9_]*|0[xX][0-9a-fA-F_]+|0[bB][01_]+)",
    "float": r"[-+]?((\.[0-9]+|[0-9][0-9_]*(\.[0-9_]*)?)([eE][-+]?[0-9]+)?|\.(inf|Inf|INF|nan|NaN|NAN))",
    "timestamp": r"\d{4}-\d\d?-\d\d?([Tt ]\d\d?:\d\d?:\d\d?\S*)?",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(rf"(?:{_pattern})\Z"), None)
_Loader.add_constructor(f"{_TAG}int", _Loader.construct_number)
_Loader.add_constructor(f"{_TAG}float", _Loader.construct_number)
_Loader.add_constructor(f"{_TAG}timestamp", lambda *_: _Respelt("Pulumi would read this as a time, and respell it."))
for _name in ("binary", "set", "omap", "pairs"):  # Config is JSON, which has none of these.
    del _Loader.yaml_constructors[_TAG + _name]


@dataclass(frozen=True)
class StackFile:
    path: Path
    config: Mapping[str, Any]
    """Every key under `config:`, with its namespace, over Pulumi.yaml's. A `secure:` leaf is an unread Secret."""
    project_name: str = PROJECT

    @property
    def settings(self) -> dict[str, Any]:
        return own_keys(self.config)

    @property
    def name(self) -> str | None:
        """The stack's name, if the file is named as Pulumi names them."""
        match = re.fullmatch(r"Pulumi\.(\w[\w.-]*)\.(ya?ml|json)", self.path.name)
        return match[1] if match else None

    @property
    def project_directory(self) -> Path:
        """What relative paths start from: the folder of Pulumi.yaml."""
        return self.path.parent if (self.path.parent / "Pulumi.yaml").exists() else Path()


def own_keys(config: Mapping[str, Any]) -> dict[str, Any]:
    """Our part of a stack's config. Pulumi hands programs an empty section as "", and a whole section as JSON text."""
    ours = {key.removeprefix(f"{PROJECT}:"): value for key, value in config.items() if key.startswith(f"{PROJECT}:")}
    return {key: _decoded(value) for key, value in ours.items() if value not in (None, "")}


def misspelt_namespaces(config: Mapping[str, Any]) -> list[Finding]:
    """Keys under a namespace like `gpu_platform:`, which would be ignored without a word."""
    return [
        error("setting-unknown", key, "unknown namespace.", f"Did you mean `{PROJECT}:{key.partition(':')[2]}`?")
        for key in config
        if not key.startswith(f"{PROJECT}:") and closest(key.partition(":")[0], [PROJECT], cutoff=0.9)
    ]


def misspelt_cluster_keys(keys: Iterable[str], project_name: str) -> Iterator[Finding]:
    """Pulumi ignores a key like `kubernetes:contex`, and deploys to whatever context is current."""
    for key in keys:
        namespace, _, name = key.partition(":")
        meant = closest(name, _CLUSTER_KEYS, cutoff=0.8)
        is_for_provider = namespace != project_name and closest(namespace, _PROVIDER_NAMES, cutoff=0.8)
        if meant and is_for_provider and key != (right := f"kubernetes:{_CLUSTER_KEYS[meant]}"):
            cause = "Pulumi ignores this key, and would deploy to whichever cluster is current."
            yield error("setting-unknown", key, cause, f"Did you mean `{right}`?")


def path_of(stack: str) -> Path:
    """The file of a stack in this folder. `org/project/prod` is `prod`."""
    name = stack.rpartition("/")[2]
    paths = [Path(f"Pulumi.{name}.{suffix}") for suffix in ("yaml", "yml", "json")]
    return next((path for path in paths if path.exists()), paths[0])


def project(folder: Path) -> dict[str, Any]:
    """The folder's Pulumi.yaml."""
    if not (folder / "Pulumi.yaml").exists():
        raise CannotRunError(f"There is no Pulumi.yaml in {folder}. Run this in your Pulumi project's folder.")
    return _document(folder / "Pulumi.yaml")


def read(path: Path, *, may_be_missing: bool = False) -> StackFile:
    beside = path.parent / "Pulumi.yaml"
    document = {} if may_be_missing and not path.exists() else _document(path)
    project = _document(beside) if beside.exists() else {}
    if stray := [key for key in document if key.startswith(f"{PROJECT}:")]:
        cause = f"`{stray[0]}` is outside `config:`, so Pulumi ignores it."
        raise _unreadable(path, cause, "Indent it under `config:`.")
    if "config" not in document and document.keys() - ENCRYPTION_KEYS - {"environment"}:
        fix = "Put settings under `config:`. Helm values go in a section's `values`, such as `operator.values`."
        raise _unreadable(path, "this is not a stack file, as it has no `config:`.", fix)
    defaults = {key: _default(declared) for key, declared in (project.get("config") or {}).items()}
    config = {
        key if ":" in key else f"{project.get('name', PROJECT)}:{key}": value
        for key, value in [*defaults.items(), *(document.get("config") or {}).items()]
    }
    stack = StackFile(path, config, project.get("name", PROJECT))
    if respelt := {key: leaf.cause for key, leaf in leaves_by_key(stack.settings) if isinstance(leaf, _Respelt)}:
        raise FindingsError(error("setting-invalid", key, cause, "Put it in quotes.") for key, cause in respelt.items())
    return stack


def _document(path: Path) -> dict[str, Any]:
    try:
        content = path.read_bytes()
        document = unread_secrets(Parser().yaml_document(content, _Loader) or {})
    except OSError as problem:
        names = (StackFile(file, {}).name for file in Path().glob("Pulumi.*"))
        stacks = ", ".join(sorted(filter(None, names))) or "none"
        raise CannotRunError(f"Cannot read {path}: {problem.strerror}. Stacks in this folder: {stacks}.") from None
    except yaml.MarkedYAMLError as problem:
        line = f"line {problem.problem_mark.line + 1}: " if problem.problem_mark else ""
        raise _unreadable(path, f"{line}{problem.problem}.", _yaml_fix(content)) from None
    except yaml.YAMLError:
        raise _unreadable(path, "this is not UTF-8 text.", "Save it as UTF-8.") from None
    except (ValueError, LookupError, OverflowError):
        raise _unreadable(path, "a value is not the number or bool that it seems.", "Put it in quotes.") from None
    except UnreadableError as problem:
        fix = "Use fewer aliases and levels, and quote text that starts with `*`."
        raise _unreadable(path, f"{problem}.", fix) from None
    if not isinstance(document, dict) or not isinstance(document.get("config") or {}, dict):
        raise _unreadable(path, "this is not a stack file.", "It needs a `config:` map of `gpu-platform:` keys.")
    return document


def _yaml_fix(content: bytes) -> str:
    before, found, _ = content.partition("\N{NO-BREAK SPACE}".encode())
    line = before.count(b"\n") + 1
    pasted = f" Line {line} has a no-break space, which YAML takes for text." if found else ""
    return f"Correct the YAML there, or just above. Indent with spaces, and put one after each key's colon.{pasted}"


def _default(declared: Any) -> Any:
    """In Pulumi.yaml, a map declares a key, and anything else is its value."""
    return declared.get("value", declared.get("default")) if isinstance(declared, dict) else declared


def _unreadable(path: Path, cause: str, fix: str) -> FindingsError:
    return FindingsError([error("stack-file-invalid", str(path), cause, fix)])


def _decoded(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError, UnreadableError):  # As text, it is refused for its type.
            return within_depth([json.loads(value)])[0]
    return value


def unread_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return Secret(None) if set(value) == {"secure"} else {key: unread_secrets(item) for key, item in value.items()}
    return [unread_secrets(item) for item in value] if isinstance(value, list) else value
