"""The user's folder with NVIDIA's own operator: what it must hold, and which versions it has."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from gpu_sandbox.charts.catalog import operator_chart
from gpu_sandbox.charts.sources import is_real
from gpu_sandbox.errors import SandboxError
from gpu_sandbox.options import Options

PROGRAM = "gpu-operator"
MANIFESTS_IN_IMAGE = "/opt/gpu-operator"
_LAYOUT = (
    f"It needs a folder for each version, such as v26.7.0, that holds the program {PROGRAM} "
    "and the folders assets and manifests from NVIDIA's source of that version."
)


def versions_in(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir() if re.fullmatch(r"v\d+\.\d+\.\d+", path.name))


def check_operator(options: Options, version: str | None = None) -> None:
    """Refuse a folder that cannot run `version`, or with None, one that cannot run any."""
    folder = options.operator
    if folder is None:
        return
    if problems := list(_problems(folder)):
        raise SandboxError("\n".join([f"The operator folder {folder} cannot be used.", *problems, _LAYOUT]))
    held = versions_in(folder)
    if version and version not in held:
        raise SandboxError(
            f"The stack installs GPU Operator {version}, and {folder} has only {', '.join(held)}. "
            f"Add a folder {version}, or set operator.version to one of those."
        )
    charts = [operator_chart(each) for each in ([version] if version else held)]
    if not any(is_real(chart, options) for chart in charts):
        raise SandboxError(
            "NVIDIA's operator needs NVIDIA's chart, which grants it its rights; a stand-in does not. "
            f"Give --charts DIR (CHARTS=DIR to make) with {' or '.join(chart.file_name for chart in charts)}."
        )


def describe_operator(options: Options) -> str:
    if options.operator is None:
        return "GPU Operator: an imitation, not NVIDIA's own (--operator DIR runs that)"
    versions = ", ".join(versions_in(options.operator))
    return f"GPU Operator: real, NVIDIA's own {versions} from {options.operator}; its operands are simulated"


def _problems(folder: Path) -> Iterator[str]:
    if not folder.is_dir():
        yield "  There is no such folder."
        return
    versions = [folder / name for name in versions_in(folder)]
    if not versions:
        hint = " This looks like one version's folder: give the folder above it." if (folder / PROGRAM).exists() else ""
        yield f"  It has no version's folder.{hint}"
    for version in versions:
        program = version / PROGRAM
        if not program.is_file():
            yield f"  {version.name}/{PROGRAM} is missing."
        elif not os.access(program, os.X_OK):
            yield f"  {version.name}/{PROGRAM} is not executable."
        elif MANIFESTS_IN_IMAGE.encode() not in program.read_bytes():
            yield f"  {version.name}/{PROGRAM} is some other program."
        for part in ("assets/state-driver", "manifests/state-driver"):
            if not (version / part).is_dir():
                yield f"  {version.name}/{part} is missing."
