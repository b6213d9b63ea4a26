"""On the real charts, users' text arrives as it was written."""

import pytest

from gpu_platform.core.values import dig
from gpu_platform.plan.planner import make_plan
from support.charts import render

pytestmark = pytest.mark.upstream


@pytest.mark.parametrize("controller", ["traefik", "nginx"])
def test_a_service_annotation_is_not_run_as_a_template(controller):
    text = 'a "{{ .Release.Name }}" {{{ b'
    release = make_plan({"ingress": {"controller": controller, "annotations": {"note": text}}}).releases["ingress"]
    assert text in [dig(item, "metadata.annotations.note") for item in render(release) if item["kind"] == "Service"]


@pytest.mark.parametrize("selector", ["!batch", "app in (a, b),!c", "true", "123"])
def test_a_label_selector_is_not_read_as_yaml(selector):
    release = make_plan({"driver": {"upgrade": {"drain": {"podSelector": selector}}}}).releases["operator"]
    [policy] = [item for item in render(release) if item["kind"] == "ClusterPolicy"]
    assert dig(policy, "spec.driver.upgradePolicy.drain.podSelector") == selector
