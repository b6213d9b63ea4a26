"""With CI=true, only a test that needs upstream's files may skip."""

import os

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI") == "true" and "upstream" not in item.keywords:
        report.outcome, report.longrepr = "failed", f"Nothing may skip in CI: {report.longrepr[-1]}"
    return report
