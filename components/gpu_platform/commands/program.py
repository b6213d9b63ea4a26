"""Running a user's program, to learn what its components were given."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from gpu_platform.core.findings import CannotRunError
from gpu_platform.core.leaves import Secret, leaves_of, printable
from gpu_platform.core.parsing import decode
from gpu_platform.core.values import dig
from gpu_platform.plan import stack_file
from gpu_platform.plan.component_report import FOLDER_VARIABLE, ComponentReport
from gpu_platform.plan.stack_file import StackFile


def components_offline(stack: StackFile) -> list[ComponentReport]:
    """Under mocks. Encrypted config is a placeholder there, and other resources' outputs are unknown."""
    root = stack.project_directory.absolute()
    project = stack_file.project(root)
    program = root / (project.get("main") or "")
    own_python = root / dig(project, "runtime.options.virtualenv", ".venv") / "bin" / "python"
    config = {key: value for key, value in stack.config.items() if value is not None}
    secret_keys = [key for key, value in config.items() if any(isinstance(leaf, Secret) for leaf in leaves_of(value))]
    python = str(own_python) if own_python.exists() else sys.executable
    module = "gpu_platform.deploy.offline_preview"
    return _reports(
        [python, "-m", module, str(program), project.get("name", ""), stack.name or stack.path.stem],
        folder=program if program.is_dir() else program.parent,
        given=json.dumps([printable(config), secret_keys]),
        fix="If it needs a login, its secrets or an ESC environment, add --preview.",
    )


def components_by_preview(stack: StackFile, name: str | None) -> list[ComponentReport]:
    command = ["pulumi", "preview", "--non-interactive", "--color=never", "--diff", "--suppress-outputs"]
    command.append(f"--stack={name}" if name else f"--config-file={stack.path.absolute()}")
    return _reports(command, folder=stack.project_directory, given="", fix="Get `pulumi preview` to pass first.")


def _reports(command: list[str], *, folder: Path, given: str, fix: str) -> list[ComponentReport]:
    with TemporaryDirectory() as reports:
        env = os.environ | {FOLDER_VARIABLE: reports}
        try:
            done = subprocess.run(command, cwd=folder, env=env, input=given.encode(), capture_output=True, check=False)
        except OSError as problem:
            raise CannotRunError(f"Cannot run `{command[0]}` in {folder}: {problem.strerror}.") from None
        found = [ComponentReport.model_validate_json(path.read_bytes()) for path in Path(reports).iterdir()]
    if done.returncode:
        raise CannotRunError(f"The program failed: {_complaint(decode(done.stdout), decode(done.stderr))}\n{fix}")
    if not found:
        raise CannotRunError("The program made no gpu-platform component. It needs this version of the library.")
    return sorted(found, key=lambda report: (report.name, report.kind))


def _complaint(printed: str, errors: str) -> str:
    """Of a traceback only the exception, as its lines of code may hold a secret."""
    said = errors.strip() or printed[printed.find("error: ") :].partition("\nResources:")[0]
    if "Traceback (most recent call last)" not in said:
        return said.strip()
    lines = said.rpartition('File "')[2].splitlines()[1:]
    return next((line.strip() for line in lines if line.split(":")[0].strip().replace(".", "").isidentifier()), "")
