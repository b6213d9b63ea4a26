"""mypy catches a misspelt or mistyped argument of each component, and accepts what is right."""

import re
import runpy
import subprocess
import sys

import pytest

import gpu_platform
from support.programs import COMPONENTS
from support.samples import ROOT

HEAD = """from typing import Any
import pulumi
from gpu_platform import *
text, operator, whole = pulumi.Output.secret("a"), GpuOperator("a"), dict[str, Any]()
"""
ARGUMENTS = {  # A key, a right value and a wrong one.
    "CertManager": ("version", '"v1.21.1"', "1.21"),
    "ClusterIssuer": ("issuer", '"letsencrypt"', '"lets-encrypt"'),
    "DraDriver": ("operator", "operator", 'Mokka("a")'),
    "GpuOperator": ("driver", '{"mode": "mock"}', '{"mod": "mock"}'),
    "GpuPlatform": ("images", '{"registry": text}', '{"registry": 3}'),
    "GreenThread": ("models", '{"chat": ServedModel(model_name="a")}', '["chat"]'),
    "IngressController": ("class_name", "text", "True"),
    "Lilac": ("gpus", "operator", '"operator"'),
    "Mokka": ("count", "4", '"four"'),
    "Monitoring": ("existing", "True", "pulumi.Output.secret(True)"),
}
RIGHT = [
    'PlatformSettings(driver={"mode": "mock"})',
    'GpuOperatorArgs(driver=DriverSettings(mode="preinstalled", root=text))',
    'GpuPlatform("a", {"ingress": {"className": "a"}})',
    'GpuPlatform("a", settings_from_config())',
    'CertManager("a", PlatformSettings())',
    'CertManager("a", whole)',
    "operator.release.status",
]
WRONG = ['CertManagerArgs(driver={"mode": "mock"})', 'Mokka("a", CertManagerArgs())', "operator.relase"]


def calls(name, key, value):
    return [f'{name}("a", {{"{key}": {value}}})', f'{name}("a", {name}Args({key}={value}))']


for name in COMPONENTS:
    key, right, wrong = ARGUMENTS.get(name, ("waive", "[]", "3"))
    RIGHT += calls(name, key, right)
    WRONG += [*calls(name, key, wrong), *calls(name, key[:-1], right)]


def test_mypy_refuses_just_the_wrong_calls(tmp_path):
    lines = [*HEAD.splitlines(), *RIGHT, *WRONG]
    (tmp_path / "program.py").write_text("\n".join(lines))
    # From the repository's folder, it shares the cache of `make lint`.
    command = [sys.executable, "-m", "mypy", tmp_path / "program.py", "components/gpu_platform/__init__.py"]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    refused = {lines[int(number) - 1] for number in re.findall(r"program\.py:(\d+): error", said)}
    assert refused == set(WRONG), said


@pytest.mark.parametrize("name", COMPONENTS)
def test_a_component_is_exported_with_its_args(name):
    assert {name, f"{name}Args", f"{name}ArgsDict"} <= set(gpu_platform.__all__)


def test_the_exports_and_the_manuals_arguments_are_current():
    tool = runpy.run_path(str(ROOT / "tools" / "exports.py"))
    assert tool["EXPORTS"].read_text() == tool["exports"](), "Run `make generate`."
    assert tool["MANUAL"].read_text() == tool["manual"](), "Run `make generate`."


def test_every_argument_is_explained():
    assert re.findall(r"^\| (`\S+`) .*\|  \|$", (ROOT / "docs/reference/components.md").read_text(), re.M) == []
