"""Our MIG geometry against the layouts that the GPU Operator ships."""

import pytest
import yaml

from gpu_platform.charts.gpu_operator.pools.models import MIG_MODELS
from gpu_platform.plan.planner import make_plan
from support.charts import built_in_mig_layouts
from support.samples import findings_of

pytestmark = pytest.mark.upstream


@pytest.fixture(scope="module")
def layouts():
    """Each layout's name, its counts, and the models it is limited to."""
    config_map = built_in_mig_layouts("v26.3.3")
    configs = yaml.safe_load(config_map["data"]["config.yaml"])["mig-configs"]
    return [
        (name, entry["mig-devices"], [m.name for m in MIG_MODELS if any(id in devices for id in m.device_ids)])
        for name, entries in configs.items()
        for entry in entries
        if entry["mig-enabled"]
        for devices in [str(entry.get("device-filter"))]
    ]


def test_every_built_in_layout_passes_by_name_and_by_counts(layouts):
    assert len(layouts) > 70
    for name, counts, models in layouts:
        for gpu in models or [None]:
            for mig in filter(None, (name, counts)):
                assert not findings_of({"pools": {"a": {"gpu": gpu, "mig": mig}}}), (gpu, mig)


def test_every_built_in_name_means_what_upstream_means(layouts):
    for name, counts, models in layouts:
        for gpu in models or [None]:
            outputs = make_plan({"allocation": "dra", "pools": {"a": {"gpu": gpu, "mig": name}}}).outputs()
            assert outputs["pools"]["a"]["perGpu"] == counts, (gpu, name)
