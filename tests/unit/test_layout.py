"""Imports run one way. The contracts are in pyproject.toml."""

import tomllib

from importlinter.cli import lint_imports

from support.samples import ROOT

CONFIG = ROOT / "pyproject.toml"


def test_the_import_contracts_hold():
    assert lint_imports(str(CONFIG), no_cache=True) == 0


def test_they_have_no_exceptions():
    config = tomllib.loads(CONFIG.read_text())["tool"]["importlinter"]
    assert not config.get("exclude_type_checking_imports")
    assert not any("ignore_imports" in contract for contract in config["contracts"])
    assert [contract["exhaustive"] for contract in config["contracts"] if contract["type"] == "layers"] == [True]
