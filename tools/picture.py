"""Writes the README's picture: what `doctor` prints about the fleet stack on a sandbox, with one node broken."""

import io
import os
import subprocess
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

ROOT = Path(__file__).parents[1]
_SCRIPT = r"""
trap 'gpu-sandbox down >&2' EXIT
gpu-sandbox deploy --stack fleet --offline >&2
gpu-sandbox fault kernel-headers=dev-2
eval "$(gpu-sandbox env)"
kubectl wait node/dev-2 --for=jsonpath='{.status.allocatable.nvidia\.com/gpu}'=0 >&2
gpu-platform doctor || [ $? = 1 ]
"""
_SVG = """<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{ font-family: monospace; font-size: {char_height}px; white-space: pre }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})" class="{unique_id}-matrix">{matrix}</g>
</svg>
"""
"""Rich's own template would load a font from the internet."""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"GPU_SANDBOX_DIR": folder}
        done = subprocess.run(
            ["bash", "-ec", _SCRIPT], cwd=ROOT, env=env, stdout=subprocess.PIPE, text=True, check=True
        )
    text = Text(f"$ gpu-platform doctor\n{done.stdout.rstrip()}")
    text.highlight_regex(r"(?m)^error", "red")  # As on a terminal.
    console = Console(record=True, width=110, file=io.StringIO())
    console.print(text)
    console.save_svg(str(ROOT / "docs/doctor.svg"), title="", code_format=_SVG, unique_id="doctor")


if __name__ == "__main__":
    main()
