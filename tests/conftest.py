"""A wrong OPERATOR stops the run at once. With CI=true, only a test that needs upstream's files may skip."""

import os

import pytest

from gpu_sandbox import SandboxError
from gpu_sandbox.operator_folder import check_operator
from support.sandboxes import BASE


def pytest_sessionstart():
    try:
        check_operator(BASE)
    except SandboxError as error:
        raise pytest.UsageError(str(error)) from None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI") == "true" and "upstream" not in item.keywords:
        report.outcome, report.longrepr = "failed", f"Nothing may skip in CI: {report.longrepr[-1]}"
    return report
