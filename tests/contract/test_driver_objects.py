"""A pool's NVIDIADriver fits the real CRD, and is what the real chart would make of the same values."""

import pytest

from gpu_platform.core.values import flatten, merge
from gpu_platform.plan.planner import make_plan
from support.charts import chart_crds, misfits, render
from support.full_stacks import GPUS, IMAGES, TOLERATIONS

pytestmark = pytest.mark.upstream

TEXT = "a {{ .Release.Name }} 'b' \"c\" " + "long words " * 12
RAW = {
    "driver": {"env": [{"name": "NOTE", "value": TEXT}], "rdma": {"enabled": True}, "hostNetwork": True},
    "gds": {"enabled": True},
    "daemonsets": {"labels": {"team": "gpu"}},
}
EVERYTHING = {"driver": GPUS["driver"], "tolerations": TOLERATIONS, "operator": {"values": RAW}} | IMAGES
POOL = {"pools": {"a": {"nodeSelector": {"team": "a"}, "driver": {"mode": "container"}}}}
CHARTS_OWN = {"operator": {"values": {"driver": {"nvidiaDriverCRD": {"enabled": True}}}}}


def drivers(settings):
    return [item for item in render(make_plan(settings).releases["operator"]) if item["kind"] == "NVIDIADriver"]


@pytest.mark.parametrize("settings", [{}, EVERYTHING], ids=["defaults", "everything"])
def test_it_has_all_that_the_charts_default_one_has(settings):
    ours, [theirs] = drivers(settings | POOL), drivers(merge(settings, CHARTS_OWN))
    crd = chart_crds("gpu-operator", "v26.7.0")["NVIDIADriver"]
    assert [misfits(each, crd) for each in ours] == [[], []]
    have = dict(flatten(ours[-1]["spec"]))
    lacking = {path: leaf for path, leaf in flatten(theirs["spec"]) if leaf and have.get(path) != leaf}
    # The CRD's own defaults, and the image of an add-on that is off.
    assert [
        path for path, leaf in lacking.items() if (path[-1], leaf) != ("timeoutSeconds", 300) and path[0] != "gdrcopy"
    ] == []
