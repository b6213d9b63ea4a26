"""A working copy of a Pulumi project, set up for one stack on the sandbox. The project's own files stay unchanged."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from gpu_sandbox.errors import SandboxError
from gpu_sandbox.sandbox import Sandbox

NAMESPACE = "gpu-platform"
_REAL_PLACES = ("kubernetes:context", "kubernetes:cluster", "kubernetes:kubeconfig", f"{NAMESPACE}:charts")
_MISSING = ("setting-required", "secret-required")
# By the last part of a key. Let's Encrypt refuses example.com and the reserved top-level domains.
_THROWAWAY = {"email": "sandbox@gpu-sandbox.dev", "host": "sandbox.gpu-sandbox.dev"}


class _Text(yaml.SafeLoader):
    """Leaves numbers as they were written, so that a copy never turns 580.10 into 580.1."""


class _Number(str):
    tag: str


def _read_number(loader: yaml.SafeLoader, node: yaml.ScalarNode) -> _Number:
    number = _Number(node.value)
    number.tag = node.tag
    return number


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


for _kind in ("int", "float", "timestamp"):
    _Text.add_constructor(f"tag:yaml.org,2002:{_kind}", _read_number)
_Dumper.add_representer(_Number, lambda dumper, number: dumper.represent_scalar(number.tag, str(number)))


def read_stack(project: Path, stack: str) -> dict[str, Any]:
    """The `config` of a project's stack file, less what names its real cluster and its own source of charts."""
    path = project / f"Pulumi.{stack}.yaml"
    if not (project / "Pulumi.yaml").is_file():
        raise SandboxError(f"There is no Pulumi.yaml in {project}. Run this in the project's folder.")
    if not path.is_file():
        known = ", ".join(sorted(file.name.split(".", 1)[1][:-5] for file in project.glob("Pulumi.*.yaml")))
        raise SandboxError(f"There is no {path.name} in {project}. The stacks here: {known or 'none'}.")
    config = _read(path).get("config") or {}
    if not isinstance(config, dict):
        raise SandboxError(f"`config` in {path} must be a map of keys to values.")
    return {key: value for key, value in config.items() if key not in _REAL_PLACES}


@dataclass(frozen=True)
class Workspace:
    sandbox: Sandbox
    folder: Path
    stack: str

    @classmethod
    def prepare(cls, sandbox: Sandbox, project: Path, stack: str, config: dict[str, Any] | None = None) -> "Workspace":
        """Copy the program, and make the stack with `config` or else with that of the project's stack file.

        The copy takes the sandbox's cluster, charts and passphrase, and throwaway values for whatever is missing.
        Preparing the same stack again keeps its state and those values, so the next `up` shows only real changes.
        """
        config = read_stack(project, stack) if config is None else config
        workspace = cls(sandbox, sandbox.folder / "work", stack)
        workspace.folder.mkdir(exist_ok=True)
        workspace._copy_program(project)
        workspace._pulumi("stack", "select", "--create", stack)
        workspace.configure(config)
        return workspace

    @property
    def stack_file(self) -> Path:
        return self.folder / f"Pulumi.{self.stack}.yaml"

    def configure(self, config: dict[str, Any]) -> None:
        """Replace the stack's config. It gets the sandbox's charts unless it names others, and throwaway secrets."""
        kept = {f"{NAMESPACE}:charts": {"directory": str(self.sandbox.charts)}} | _without_secrets(config)
        salt = {"encryptionsalt": _read(self.stack_file)["encryptionsalt"]}
        self.stack_file.write_text(yaml.dump(salt | {"config": kept}, Dumper=_Dumper, sort_keys=False))
        self._supply_missing(_secret_paths(config))

    def run(self, *command: str, capture: bool = True) -> subprocess.CompletedProcess[str]:
        """Run a command in the copy, with the sandbox's environment. It does not raise on failure."""
        env = self.sandbox.env | {"PULUMI_PYTHON_CMD": sys.executable}
        return subprocess.run(command, cwd=self.folder, env=env, capture_output=capture, text=True, check=False)

    def ask(self, command: str) -> dict[str, Any]:
        """The JSON answer of a `gpu-platform` command about this stack."""
        result = self.run("gpu-platform", command, f"--config={self.stack_file}", "--json")
        try:
            return dict(json.loads(result.stdout))
        except ValueError:
            raise SandboxError(f"`gpu-platform {command}` failed:\n{result.stdout}{result.stderr}") from None

    def _copy_program(self, project: Path) -> None:
        for module in project.glob("*.py"):
            shutil.copyfile(module, self.folder / module.name)
        settings = _read(project / "Pulumi.yaml")
        # Without a virtualenv of its own, the copy runs in the Python that runs the sandbox.
        options = {"virtualenv": sys.prefix} if sys.prefix != sys.base_prefix else {}
        settings["runtime"] = {"name": "python", "options": options}
        settings.pop("backend", None)
        (self.folder / "Pulumi.yaml").write_text(yaml.dump(settings, Dumper=_Dumper, sort_keys=False))

    def _supply_missing(self, dropped: list[str]) -> None:
        supplied: set[str] = set()
        missing = dict.fromkeys(dropped, True)
        while True:  # A setting that is supplied can bring others to light.
            self._set({path: secret for path, secret in missing.items() if path not in supplied})
            supplied |= missing.keys()
            findings = (finding for finding in self.ask("check")["findings"] if finding["code"] in _MISSING)
            missing = {f"{NAMESPACE}:{f['subjects'][0]}": f["code"] == "secret-required" for f in findings}
            if missing.keys() <= supplied:
                return

    def _set(self, paths: dict[str, bool]) -> None:
        """`paths` says of each key whether it is secret."""
        arguments = []
        for path, secret in paths.items():
            plain = _THROWAWAY.get(re.split(r"[.:]", path)[-1], "sandbox")
            token = "throwaway-" + hashlib.sha256(f"{self.sandbox.folder}/{path}".encode()).hexdigest()[:24]
            arguments += ["--secret", f"{path}={token}"] if secret else ["--plaintext", f"{path}={plain}"]
        if arguments:
            self._pulumi("config", "set-all", "--path", f"--stack={self.stack}", *arguments)

    def _pulumi(self, *arguments: str) -> None:
        result = self.run("pulumi", *arguments, "--non-interactive")
        if result.returncode:
            raise SandboxError(f"`pulumi {' '.join(arguments[:2])}` failed:\n{result.stderr.strip()}")


def _read(path: Path) -> dict[str, Any]:
    try:
        document = yaml.load(path.read_bytes(), _Text) or {}
    except yaml.YAMLError as error:
        raise SandboxError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(document, dict):
        raise SandboxError(f"{path} must be a map of keys to values.")
    return document


def _is_secret(value: object) -> bool:
    return isinstance(value, dict) and set(value) == {"secure"}


def _without_secrets(value: Any) -> Any:
    """The sandbox cannot decrypt `secure:` values, and should not see them."""
    if isinstance(value, list):
        return ["" if _is_secret(item) else _without_secrets(item) for item in value]
    if isinstance(value, dict):
        return {key: _without_secrets(item) for key, item in value.items() if not _is_secret(item)}
    return value


def _secret_paths(value: Any, path: str = "") -> list[str]:
    """Where the `secure:` values are, as `pulumi config set --path` spells it."""
    if _is_secret(value):
        return [path]
    if isinstance(value, list):
        return [found for index, item in enumerate(value) for found in _secret_paths(item, f"{path}[{index}]")]
    if isinstance(value, dict):
        steps = {f"{path}[{json.dumps(str(key))}]" if path else key: item for key, item in value.items()}
        return [found for step, item in steps.items() for found in _secret_paths(item, step)]
    return []
