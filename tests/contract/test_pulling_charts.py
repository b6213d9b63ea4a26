"""`make charts`, with the real Helm and a chart repository on loopback."""

import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gpu_sandbox import SandboxError
from gpu_sandbox.charts import sources
from gpu_sandbox.charts.catalog import Chart
from gpu_sandbox.charts.standin import package
from support.charts import chart_document, helm, real_chart


@pytest.fixture
def repository(tmp_path, monkeypatch):
    package(Chart("published", "1.0.0"), tmp_path)
    subprocess.run([helm(), "repo", "index", tmp_path], check=True)
    for module in ("gpu_sandbox.charts.sources", "support.charts"):
        monkeypatch.setattr(f"{module}.pulled_charts", lambda: tmp_path / "cache")
    monkeypatch.setattr("support.charts.CHARTS", None)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_pulled_chart_is_where_contract_tests_look_and_a_missing_one_is_named(repository):
    charts = [Chart("published", "1.0.0", repository), Chart("published", "2.0.0", repository), Chart("private", "1")]
    with pytest.raises(SandboxError) as refusal:
        sources.pull_charts(charts)
    assert str(refusal.value).splitlines()[1:-1] == [f"  published-2.0.0.tgz from {repository}"]
    assert list(sources.pull_charts(charts[:1]).iterdir()) == [real_chart("published", "1.0.0")]
    assert chart_document("published", "1.0.0")


def test_where_charts_are_required_a_missing_one_fails(repository, monkeypatch):
    monkeypatch.setenv("REQUIRE_CHARTS", "1")
    with pytest.raises(pytest.fail.Exception, match="run `make charts`"):
        real_chart("published", "1.0.0")
