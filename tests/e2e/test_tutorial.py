"""Each command of the tutorial, in one shell, prints what the page shows."""

import os
import re
import subprocess

import pytest

from gpu_sandbox import Sandbox
from support.samples import ROOT

pytestmark = pytest.mark.slow


def test_the_tutorial(tmp_path):
    blocks = re.findall(r"^```console\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.M | re.S)
    steps = [step.splitlines() for step in re.split(r"^\$ ", "".join(blocks), flags=re.M)[1:]]
    script = "".join(f'{command}\necho "@@ $?"\n' for command, *_ in steps)
    # An outer make would pass on its own variables, such as STACK.
    env = {key: value for key, value in os.environ.items() if not key.startswith("MAKE")}
    env |= {"GPU_SANDBOX_DIR": str(tmp_path), "OFFLINE": "1"}
    try:
        merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(["bash", "-c", script], cwd=ROOT, env=env, text=True, timeout=600, **merged)
    finally:
        Sandbox(tmp_path).stop()
    results = re.findall(r"(.*?)^@@ (\d+)\n", done.stdout, re.M | re.S)
    for (command, *shown), (printed, status) in zip(steps, results, strict=True):
        assert [line for line in shown if line not in printed] == [], f"{command}\n{printed}"
        assert (status != "0") == ("[kernel-headers]" in "".join(shown)), f"{command}\n{printed}"
