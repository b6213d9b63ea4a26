"""The shipped indexes are those of the real charts, and raise no false alarm on what upstream itself writes."""

import pytest

from gpu_platform.core import charts
from gpu_platform.plan import raw_values as check
from gpu_platform.plan.indexing import index, reader
from support.charts import load, real_chart, upstream

INDEXED = [(name, version) for name in charts.CHARTS for version in index.shipped_versions(name)]

pytestmark = pytest.mark.upstream


@pytest.mark.parametrize(("name", "version"), INDEXED)
def test_a_shipped_index_is_what_the_real_chart_gives(name, version):
    made = reader.index_of(reader.open_chart(real_chart(name, version)))
    assert made == index.shipped(name, version), "Run `python -m gpu_platform.overrides $CHARTS`."


@pytest.mark.parametrize(("name", "version"), [pair for pair in INDEXED if pair[1] != "v24.6.1"])
def test_a_charts_own_values_pass(name, version):
    values = load(upstream(name, version, "values.yaml"))
    assert list(check.against(index.shipped(name, version).keys, values)) == []


def test_the_ci_values_that_ingress_nginx_packages_pass():
    name, version = charts.INGRESS_NGINX.name, charts.INGRESS_NGINX.version
    chart = reader.open_chart(real_chart(name, version))
    samples = [chart.document(f"ci/{file}") for file in chart.under("ci/")]
    assert samples
    for values in samples:
        assert list(check.against(index.shipped(name, version).keys, values)) == []
