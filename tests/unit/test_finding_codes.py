"""The codes of findings, and their manual."""

import ast
import re
import runpy
from pathlib import Path

from gpu_platform.plan.codes import CODES
from support.samples import ROOT

GENERATOR = runpy.run_path(str(ROOT / "tools/findings.py"))
SOURCES = [path.read_text() for path in (ROOT / "components").rglob("*.py") if path.name != "codes.py"]
MAKERS = ("Cause", "Finding", "error", "warning")


def test_the_generated_page_and_codes_are_current():
    for path, text in GENERATOR["files"]().items():
        assert path.read_text() == text, "Run `make generate`."


def test_every_released_code_still_exists():
    assert set(Path(__file__).with_name("released_codes.txt").read_text().split()) - CODES == set()


def test_each_code_has_one_cause_and_each_note_has_a_cause():
    codes = [cause.code for cause in GENERATOR["causes"]()]
    assert len(codes) == len(set(codes))
    assert {code for notes in GENERATOR["NOTES"].values() for code in notes} - set(codes) == set()
    assert {cause.gives_way_to for cause in GENERATOR["causes"]()} - {"", "*", *codes} == set()


def test_the_manual_has_every_code_in_the_source_and_none_that_is_gone():
    """A code is the first argument of whatever makes a finding."""
    trees = [ast.parse(text) for text in SOURCES if re.search(rf"\b({'|'.join(MAKERS)})\(", text)]
    calls = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call) and node.args]
    firsts = [call.args[0] for call in calls if getattr(call.func, "id", "") in MAKERS]
    assert {first.value for first in firsts if isinstance(first, ast.Constant)} - CODES == set()
    assert [code for code in CODES if not any(f'"{code}"' in text for text in SOURCES)] == []
