"""The README of an export."""

import re
from collections.abc import Iterable, Sequence

from gpu_platform.cluster.objects import Object
from gpu_platform.commands.export.text import PLACEHOLDER, as_documents
from gpu_platform.core.findings import Finding


def readme(tool: str, commands: Iterable[str], to_supply: Sequence[Object], gaps: Iterable[Finding]) -> str:
    blocks = [
        "# GPU platform",
        f"`gpu-platform export` wrote this folder for {tool}. To change it, change the stack file and export again.",
        "## Install",
        "Commit and push the folder. Then, from inside it:",
        _fenced("sh", "\n".join(commands)),
    ]
    if to_supply:
        blocks += [
            "## Secrets that you must supply",
            f"Create these outside Git, with your own value for each `{PLACEHOLDER}`. "
            "Their namespaces come with the first sync, which waits for them.",
            _fenced("yaml", as_documents(to_supply)),
        ]
    listed = "\n".join(f"- {gap.summary}\n  {gap.fix}" for gap in gaps)
    return "\n\n".join([*blocks, *(["## What this cannot do", _fenced("text", listed)] if listed else [])]) + "\n"


def _fenced(language: str, text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
