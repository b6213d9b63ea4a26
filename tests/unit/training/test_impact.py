"""What a change of the fabric or the queues disturbs."""

import pytest

from gpu_platform.core.leaves import printable
from gpu_platform.core.values import merge
from gpu_platform.plan.planner import make_plan
from support.full_stacks import TEAM_POOLS, TEAMS
from support.previews import RELEASE, node, pod, report_of, step

BASE = {"pools": TEAM_POOLS, "fabric": {"kind": "infiniband", "pools": ["train"]}, "queues": {"teams": TEAMS}}
NIC = {"feature.node.kubernetes.io/pci-15b3.present": "true"}
CLUSTER = [
    merge(node("train-1"), {"metadata": {"labels": NIC | {"pool": "train"}}}),
    merge(node("infer-1"), {"metadata": {"labels": NIC | {"pool": "infer"}}}),
    merge(pod("big", "train-1"), {"metadata": {"namespace": "research"}}),
    pod("other", "train-1"),
    pod("small", "infer-1"),
]


def body(id, settings):
    return printable(make_plan(settings).steps[id].body)


def judged(id, op, change=None):
    old, new = body(id, BASE), body(id, merge(BASE, change or {}))
    sides = {"create": (None, new), "delete": (old, None), "update": (old, new)}[op]
    report = report_of(step(op, f"kubernetes:{old['apiVersion']}:{old['kind']}", *sides), cluster=CLUSTER)
    return report.verdict, [each.name for each in report.reach()[1]]


def quota(count):
    return {"queues": {"teams": {"research": {"gpus": {"train": count}}}}}


@pytest.mark.parametrize(
    ("id", "op", "change", "verdict", "pods"),
    [
        ("fabric-policy", "update", {"fabric": {"nicDriverVersion": "doca9"}}, "evicts", ["other", "big"]),
        ("fabric-policy", "update", {"fabric": {"nicDriver": "preinstalled"}}, "evicts", ["other", "big"]),
        ("fabric-policy", "update", {"fabric": {"pools": ["train", "infer"]}}, "evicts", ["small", "other", "big"]),
        ("fabric-policy", "update", {"fabric": {"shares": 8}}, "restarts", []),
        ("fabric-policy", "create", None, "evicts", ["other", "big"]),
        ("fabric-policy", "create", {"fabric": {"nicDriver": "preinstalled"}}, "harmless", []),
        ("fabric-policy", "delete", None, "destroys", ["other", "big"]),
        ("cluster-queue-research", "update", quota(16), "harmless", []),
        ("cluster-queue-research", "update", quota(4), "evicts", ["big"]),
        ("cluster-queue-research", "create", None, "harmless", []),
        ("cluster-queue-research", "delete", None, "destroys", []),
    ],
)
def test_a_change_of_an_object(id, op, change, verdict, pods):
    assert judged(id, op, change) == (verdict, pods)


def test_removing_kueue_destroys_every_queue():
    (change,) = report_of(step("delete", RELEASE, {"chart": "oci://registry.k8s.io/kueue/charts/kueue"})).changes
    assert (change.verdict, "every queue" in change.reason) == ("destroys", True)
