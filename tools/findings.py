"""Writes docs/reference/findings.md and the library's list of codes, from the causes. `make generate` runs it."""

import pkgutil
import re
import textwrap
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from string import Formatter

import yaml

from gpu_platform import doctor, gates
from gpu_platform.doctor.hits import Cause
from gpu_platform.doctor.model.roles import STAGES

ROOT = Path(__file__).parents[1]
NOTES = yaml.safe_load(Path(__file__).with_name("finding_notes.yaml").read_bytes())

_INTRODUCTION = """# Findings about a cluster

Codes from [`doctor`](../how-to/troubleshoot.md), preflight and the GPU gate.
Those about settings, Helm's records and the other commands are in [settings findings](settings-findings.md).
Each entry gives its usual severity. Before an install, an error becomes a warning if enough other GPU nodes would work.
`waive` silences a code.

`make generate` writes this page from the causes. Each entry quotes the finding, which starts with the nodes or objects
that it is about, and has your cluster's facts in place of words like PART and NAMESPACE."""
_HEADINGS = {
    "cluster": "The cluster, the operator and any pod",
    "node": "The node",
    "labels": "Finding and labelling GPU nodes",
    "driver": "The driver",
    "toolkit": "The container toolkit",
    "cuda": "CUDA",
    "gpus": "Offering GPUs",
    "operands": "The other operands",
    "layout": "Pools and rollouts",
    "services": "Metrics, certificates, workloads and notes",
}
_WHOLE_SENTENCES = ("fix", "otherwise")
"""Fields that a rule fills with a sentence. A note stands in for them."""


def causes() -> list[Cause]:
    modules = [
        import_module(module.name)
        for package in (doctor, gates)
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    ]
    found = {value for module in modules for value in vars(module).values() if isinstance(value, Cause)}
    return sorted(found, key=lambda cause: cause.code)


def page() -> str:
    every, blocks = causes(), [_INTRODUCTION]
    for stage in STAGES:
        blocks.append(f"## {_HEADINGS[stage]}")
        blocks += [block for cause in every if cause.stage == stage for block in _entry(cause)]
    return "\n\n".join(blocks) + "\n"


def _entry(cause: Cause) -> Iterator[str]:
    names = [name for _, name, _, _ in Formatter().parse(cause.summary + cause.fix + cause.helm) if name]
    hit = cause.hit([], **{name: "" if name in _WHOLE_SENTENCES else name.upper() for name in names})
    summary = hit.summary[0].upper() + hit.summary[1:]
    yield f"### `{cause.code}`"
    yield _wrapped(f"{cause.severity.title()}. {summary} {NOTES['about'].get(cause.code, '')}")
    yield _wrapped(f"**Fix.** {hit.fix} {NOTES['fix'].get(cause.code, '')}")


def codes_module() -> str:
    of_settings = re.findall(
        r"^\| `(\S+)` \|", (ROOT / "docs/reference/settings-findings.md").read_text("utf-8"), re.MULTILINE
    )
    codes = _wrapped(" ".join(sorted({*of_settings, *(cause.code for cause in causes())})))
    summary = (
        "Every finding's code, so that `waive` can be checked without the rules. `make generate` writes this file."
    )
    return f'"""{summary}"""\n\n_CODES = """\n{codes}\n"""\nCODES = frozenset(_CODES.split())\n'


def _wrapped(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), 120, break_long_words=False, break_on_hyphens=False)


def files() -> dict[Path, str]:
    return {ROOT / "docs/reference/findings.md": page(), ROOT / "components/gpu_platform/plan/codes.py": codes_module()}


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, "utf-8")
