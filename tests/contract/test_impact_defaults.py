"""The defaults that `impact` assumes are the GPU Operator chart's own."""

import pytest

from gpu_platform.charts.gpu_operator.impact.defaults import defaults_of
from gpu_platform.charts.gpu_operator.versions import CHECKED
from gpu_platform.commands.impact.verdicts import assess_values
from gpu_platform.core.values import dig
from support.charts import chart_document

pytestmark = pytest.mark.upstream


@pytest.fixture(params=[version for version in CHECKED if version != "v24.6.1"])
def chart(request):
    """A version, and its values. The upstream files start at v24.9.0."""
    return request.param, chart_document("gpu-operator", request.param)


def test_each_default_that_we_assume_is_the_charts(chart):
    version, values = chart
    assumed = defaults_of(version)
    assert {path: dig(values, path) for path in assumed} == assumed


def test_spelling_out_all_the_charts_defaults_never_evicts(chart):
    version, values = chart
    changes = assess_values("gpu-operator", version, version, {}, values)
    assert [change.path for change in changes if change.verdict == "evicts"] == []
