"""Sandboxes for tests: offline, with the real charts of CHARTS=DIR and the real operator of OPERATOR=DIR."""

import os
from contextlib import contextmanager
from pathlib import Path

from gpu_sandbox import Options, Sandbox
from gpu_sandbox.operator_folder import versions_in


def _folder(variable):
    return Path(os.environ[variable]).expanduser().absolute() if os.environ.get(variable) else None


CHARTS, OPERATOR = _folder("CHARTS"), _folder("OPERATOR")
BASE = Options(offline=True, charts=CHARTS, operator=OPERATOR)


def operator_with(*versions):
    """The real operator's folder if it holds these versions; else None, for the imitation."""
    return OPERATOR if OPERATOR and set(versions) <= set(versions_in(OPERATOR)) else None


@contextmanager
def running(folder, options):
    """A sandbox in which no simulator may crash."""
    with Sandbox.start(folder, options) as sandbox:
        yield sandbox
    log = (folder / "logs" / "sandbox.log").read_text()
    assert "Traceback" not in log, log
