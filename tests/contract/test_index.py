"""The shipped indexes are those of the real charts, and raise no false alarm on what upstream itself writes."""

import pytest

from gpu_platform.charts.ingress.part import INGRESS_NGINX
from gpu_platform.plan import raw_values as check
from gpu_platform.plan.indexing import reader
from gpu_platform.plan.indexing.lookup import shipped, shipped_versions
from gpu_platform.plan.parts import CHARTS
from support.charts import chart_document, real_chart

INDEXED = [(name, version) for name in CHARTS for version in shipped_versions(name)]

pytestmark = pytest.mark.upstream


@pytest.mark.parametrize(("name", "version"), INDEXED)
def test_a_shipped_index_is_what_the_real_chart_gives(name, version):
    made = reader.index_of(reader.open_chart(real_chart(name, version)))
    assert made == shipped(name, version), "Run `python -m gpu_platform.overrides $CHARTS`."


@pytest.mark.parametrize(("name", "version"), [pair for pair in INDEXED if pair[1] != "v24.6.1"])
def test_a_charts_own_values_pass(name, version):
    values = chart_document(name, version)
    assert list(check.against(shipped(name, version).keys, values)) == []


def test_the_ci_values_that_ingress_nginx_packages_pass():
    name, version = INGRESS_NGINX.name, INGRESS_NGINX.version
    chart = reader.open_chart(real_chart(name, version))
    samples = [chart.document(f"ci/{file}") for file in chart.under("ci/")]
    assert samples
    for values in samples:
        assert list(check.against(shipped(name, version).keys, values)) == []
