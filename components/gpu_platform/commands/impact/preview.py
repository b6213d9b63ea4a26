"""Reading what `pulumi preview --json` prints, or running it."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, ValidationError
from pydantic.alias_generators import to_camel

from gpu_platform.core.findings import CannotRunError
from gpu_platform.core.impact import UNKNOWN
from gpu_platform.core.leaves import SECRET
from gpu_platform.core.parsing import MAX_DEPTH, UnreadableError, decode, within_depth
from gpu_platform.core.values import KeyPath

_UNKNOWN_IN_PULUMI = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
_SIGNATURE = "4dabf18193072939515e22adb298388d"
_SECRET_SIGNATURE = "1b47061264138c4ac30d75fd1eb44270"
_ESCAPES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|<\{%.*?%\}>")


class _Printed(BaseModel, alias_generator=to_camel, frozen=True):
    """Pulumi prints more fields than we read."""


def _with_placeholders(tree: Any) -> Any:
    """With `--show-secrets`, a secret is a signed map that holds its text."""
    if isinstance(tree, dict):
        is_secret = tree.get(_SIGNATURE) == _SECRET_SIGNATURE
        return SECRET if is_secret else {key: _with_placeholders(value) for key, value in tree.items()}
    if isinstance(tree, list):
        return [_with_placeholders(item) for item in tree]
    return UNKNOWN if tree == _UNKNOWN_IN_PULUMI else tree


class State(_Printed, frozen=True):
    inputs: Annotated[dict[str, Any] | None, BeforeValidator(_with_placeholders)] = None
    retain_on_delete: bool | None = None
    provider: str | None = None


class PreviewStep(_Printed, frozen=True):
    op: str
    urn: str = Field(pattern=r"(?s)^urn:pulumi:.*::.*::.*::")
    old_state: State | None = None
    new_state: State | None = None
    diff_reasons: list[str] | None = None
    replace_reasons: list[str] | None = None
    detailed_diff: dict[str, Any] | None = None

    @property
    def types(self) -> list[str]:
        """Its ancestors' types, and then its own."""
        return self.urn.split("::", 3)[2].split("$")

    @property
    def kind(self) -> str:
        return self.types[-1].rpartition(":")[2]

    @property
    def name(self) -> str:
        return self.urn.split("::", 3)[3]

    @property
    def old(self) -> dict[str, Any]:
        return (self.old_state and self.old_state.inputs) or {}

    @property
    def new(self) -> dict[str, Any]:
        return (self.new_state and self.new_state.inputs) or {}

    @property
    def providers(self) -> set[str | None]:
        """The names of its old and new provider. None is a default one."""
        references = [state.provider for state in (self.old_state, self.new_state) if state and state.provider]
        names = [reference.rpartition("::")[0].rpartition("::")[2] for reference in references]
        return {None if re.fullmatch(r"default(_\d.*)?", name) else name for name in names}

    @property
    def reported(self) -> list[KeyPath]:
        """Where the provider says that the inputs differ."""
        return [_parse_path(path) for path in self.detailed_diff or self.diff_reasons or ()]


class _Diagnostic(_Printed, frozen=True):
    message: str = ""
    severity: str = ""


class _Document(_Printed, frozen=True):
    steps: list[PreviewStep] | None = None
    diagnostics: list[_Diagnostic] | None = None
    change_summary: dict[str, int] | None = None


@dataclass(frozen=True)
class Preview:
    steps: tuple[PreviewStep, ...]
    errors: tuple[str, ...] = ()
    """Why it stopped early. If there are any, steps are missing."""

    @property
    def stack(self) -> str | None:
        return self.steps[0].urn.split("::")[0].removeprefix("urn:pulumi:") if self.steps else None

    def without_providers(self, others: set[str | None]) -> "Preview":
        """Less the steps that touch only these providers' clusters."""
        return Preview(tuple(step for step in self.steps if not step.providers or step.providers - others), self.errors)


def parse(data: bytes, source: str) -> Preview:
    """`source` names where the data came from, for messages."""
    text, fix = decode(data), "Make one with `pulumi preview --json`."
    try:
        document = _Document.model_validate(within_depth([_find_document(text)])[0])
    except (UnreadableError, RecursionError):
        raise CannotRunError(f"{source} nests deeper than the limit of {MAX_DEPTH} levels. {fix}") from None
    except ValidationError:
        cause = "is not a whole Pulumi preview" if text.strip() else "is empty"
        raise CannotRunError(f"{source} {cause}. {fix}") from None
    errors = [_plain(entry.message) for entry in document.diagnostics or () if entry.severity == "error"]
    steps = tuple(document.steps or ())
    listed = {step.op for step in steps}
    for op in ("update", "delete"):
        if (document.change_summary or {}).get(op) and not listed & {op, "refresh", "import"}:
            errors.append(f"Its summary counts resources to {op}, but it lists none.")
    return Preview(steps, tuple(dict.fromkeys(errors)))


def run(stack: str | None, config: Path | None) -> Preview:
    """Preview the project in this folder."""
    command = ["pulumi", "preview", "--json", "--non-interactive"]
    command += [f"--{flag}={value}" for flag, value in {"stack": stack, "config-file": config}.items() if value]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as problem:
        raise CannotRunError(f"Cannot run `pulumi`: {problem.strerror}. Install it, or give a saved preview.") from None
    complaints = [_plain(line) for line in decode(done.stderr).splitlines() if "error" in line.lower()]
    complaint = " ".join(complaints) or f"it exited with code {done.returncode}."
    try:
        preview = parse(done.stdout, "What `pulumi preview` printed")
    except CannotRunError:
        if done.returncode:
            raise CannotRunError(f"`pulumi preview` could not run: {complaint}") from None
        raise
    return Preview(preview.steps, (complaint,)) if done.returncode and not preview.errors else preview


def _find_document(text: str) -> Any:
    """Warnings may come before and after the JSON, when both streams went to one file."""
    for start in re.finditer(r'\{\s*"(config|steps|diagnostics|duration|changeSummary)"|^\{', text, re.MULTILINE):
        try:
            found = json.JSONDecoder().raw_decode(text, start.start())[0]
        except ValueError:
            if start[1]:  # Looking further could take something inside a preview that was cut short for a whole one.
                return None
            continue
        if found.keys() & {"steps", "changeSummary", "diagnostics"}:
            return found
    return None


def _plain(message: str) -> str:
    return _ESCAPES.sub("", message).strip().removeprefix("error: ")


def _parse_path(text: str) -> KeyPath:
    """The keys in a path of Pulumi's, up to the first list index."""
    keys = []
    for quoted, index, plain in re.findall(r'\["((?:[^"\\]|\\.)*)"\]|\[(\d+)\]|([^.\[]+)', text):
        if index:
            break
        keys.append(plain or re.sub(r"\\(.)", r"\1", quoted))
    return tuple(keys)
