"""On Kueue's real chart, no webhook can refuse a pod or a hook of the platform."""

import pytest

from gpu_platform.charts.fabric.network_operator import NETWORK_OPERATOR, POLICY_KEYS
from gpu_platform.core.labels import selects
from gpu_platform.core.values import dig
from gpu_platform.plan.planner import make_plan
from support.charts import chart_crds, render
from support.full_stacks import FULL_STACKS

pytestmark = pytest.mark.upstream


def test_webhooks_reach_only_the_teams_namespaces_and_kueues_own_kinds():
    plan = make_plan(FULL_STACKS["queues-dra"] | {"fabric": {"kind": "roce"}, "ingress": {}, "certificates": {}})
    hooks = [hook for item in render(plan.releases["kueue"]) for hook in item.get("webhooks", ())]
    general = [hook for hook in hooks if hook["rules"][0]["apiGroups"] != ["kueue.x-k8s.io"]]
    assert {"mpod.kb.io", "mjob.kb.io"} <= {hook["name"] for hook in general}
    names = {"default", "kube-system", "research", *(release.namespace for release in plan.releases.values())}
    for hook in general:
        reached = {name for name in names if selects(hook["namespaceSelector"], {"kubernetes.io/metadata.name": name})}
        assert reached == {"research"}


def test_the_policys_keys_are_those_of_its_crd():
    crd = chart_crds(NETWORK_OPERATOR.name, NETWORK_OPERATOR.version)["NicClusterPolicy"]
    spec = dig(crd["spec"]["versions"][0], "schema.openAPIV3Schema.properties.spec.properties")
    assert set(POLICY_KEYS.split()) == spec.keys()
