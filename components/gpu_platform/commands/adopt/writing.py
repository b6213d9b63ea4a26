"""Writing the stack file, and handing its secrets to Pulumi."""

import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from gpu_platform.commands.adopt.draft import Proposal
from gpu_platform.core.findings import CannotRunError, Finding
from gpu_platform.core.leaves import SECRET, Secret
from gpu_platform.core.parsing import Parser, UnreadableError, decode
from gpu_platform.core.secrets import secrets_in, set_command
from gpu_platform.core.values import dig, key_path
from gpu_platform.plan.stack_file import ENCRYPTION_KEYS, PROJECT

_HEADER = """\
# Written by `gpu-platform adopt`. `holdBack` lists our defaults that this install does without.
# To take one, delete its line; the comment there says what that would disturb.
"""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Pulumi's YAML takes more for numbers than this library's does, such as `1e3`.
        needs_quotes = re.fullmatch(r"[-+.\d][\w.+-]*", data) or re.search("[\x85\u2028\u2029]", data)
        style = '"' if needs_quotes else "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def render(proposal: Proposal, context: str | None) -> str:
    """The stack file, without its secrets."""
    config = {"kubernetes:context": context} if context else {}
    config |= {f"{PROJECT}:{key}": _without_secrets(value) for key, value in proposal.settings.items()}
    text = yaml.dump({"config": config}, Dumper=_Dumper, sort_keys=False, width=2**30)
    lines, tree = text.split("\n"), yaml.compose(text)
    for (section, entry), change in proposal.suggestions.items():
        node = _node(tree, ["config", *f"{PROJECT}:{section}".split(".")])
        is_key = entry in dig(proposal.settings, section)
        found = _node(node, [entry]) if is_key else next(n for n in _node(node, ["holdBack"]).value if n.value == entry)
        lines[found.start_mark.line] += f" # {change.verdict}: {' '.join(change.reason.split())}"
    return (_HEADER if proposal.suggestions else "") + "\n".join(lines)


def _node(node: Any, keys: list[str]) -> Any:
    for key in keys:
        node = next(value for name, value in node.value if name.value == key)
    return node


def _without_secrets(tree: Any) -> Any:
    if isinstance(tree, Mapping):
        return {key: _without_secrets(item) for key, item in tree.items() if not isinstance(item, Secret)}
    if isinstance(tree, list):
        return ["" if isinstance(item, Secret) else _without_secrets(item) for item in tree]  # Others keep their place.
    return tree


def refuse_to_overwrite(path: Path) -> None:
    """`pulumi stack init` leaves a file that holds only its encryption settings. That one can be added to."""
    try:
        text = path.read_text("utf-8-sig")  # We could not append to any other encoding.
        document = Parser().yaml_document(text)
    except FileNotFoundError:
        return
    except (OSError, ValueError, UnreadableError, yaml.YAMLError):
        text, document = "", None
    if not (isinstance(document, dict) and document and set(document) <= ENCRYPTION_KEYS and not text.startswith("{")):
        raise CannotRunError(
            f"{path} exists, and is never overwritten. Move it away, or name another stack or -o FILE."
        )


def write(path: Path, text: str) -> None:
    refuse_to_overwrite(path)
    try:
        is_new = not path.exists()
        with path.open("x" if is_new else "a", encoding="utf-8") as file:
            file.write(text if is_new or path.read_bytes().endswith(b"\n") else f"\n{text}")
    except OSError as problem:
        raise CannotRunError(f"Cannot write {path}: {problem.strerror}.") from None


def store_secrets(proposal: Proposal, path: Path, stack: str | None) -> list[Finding]:
    """Have Pulumi encrypt each secret into the file. A finding for each that is still to be set."""
    pending, trouble = [], None if stack else "no --stack was named"
    for location, secret in secrets_in(proposal.settings):
        key = key_path(location)
        trouble = trouble or _set(key, secret.value, path, str(stack))
        if trouble:
            summary = f"{key}: this secret is not in {path} yet, as {trouble}."
            fix = f"Run `{set_command(key)}` before `up`. `helm get values` shows the live one."
            pending.append(Finding("adopt-secret-pending", "warning", summary, fix, (key,)))
    return pending


def _set(key: str, value: str, path: Path, stack: str) -> str | None:
    """Why Pulumi did not store it, if it did not."""
    command = ["pulumi", "config", "set", "--non-interactive", f"--stack={stack}", f"--config-file={path.resolve()}"]
    command += ["--secret", "--path", f"{PROJECT}:{key}"]
    try:
        # Pulumi takes one line end off its input.
        done = subprocess.run(command, input=f"{value}\n".encode(), capture_output=True, timeout=120, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return "`pulumi` could not be run"
    said = " ".join(decode(done.stderr).replace(value, SECRET).split()).removeprefix("error: ")
    return f"Pulumi said: {said.rstrip('.')}" if done.returncode else None
