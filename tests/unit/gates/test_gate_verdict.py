"""The GPU gate's verdict, case by case."""

from typing import get_args

import pytest

from gpu_platform.gates.gpu_verdict import Facts, NodeState, State, first_broken, is_hopeless, reasons_to_wait


def node(state, **facts):
    return NodeState(state, facts.pop("waiting_for", state), **facts)


WORKING, UNUSABLE, COMING, FAILING, GIVEN_UP, LOST = map(node, get_args(State))
DEAD = node("given-up", ready=False)
UNSCANNED = "new: waiting for NFD to look for GPUs"


def pooled(state, pool="a", **facts):
    return node(state, pool=pool, **facts)


def dead_pool(state):
    return f"pool a has no usable node; {state}"


CASES = {  # The facts, what the gate waits for, and whether that is hopeless.
    "enough nodes work": (Facts([WORKING, LOST, GIVEN_UP, UNUSABLE]), None, False),
    "no node yet": (Facts([]), "waiting for a GPU node", False),
    "an autoscaler may add more": (Facts([WORKING], need=2), "waiting for more GPU nodes", False),
    "scaled to zero": (Facts([], need=0, policy="NoGPUNodes"), None, False),
    "just enough may still come": (Facts([COMING, LOST]), "lost", False),
    "too few are left": (Facts([WORKING, LOST], need=2), "lost", True),
    "too few are usable": (Facts([WORKING, UNUSABLE], need=2), "unusable", True),
    "a node given up on may recover": (Facts([GIVEN_UP]), "given-up", False),
    "a new spec may fix it": (Facts([LOST], unapplied=["spec"]), "spec", False),
    "working nodes may show an old spec": (Facts([WORKING], unapplied=["spec"]), "spec", False),
    "a blocker": (Facts([WORKING], blockers=["class"]), "class", True),
    "a conflict": (Facts([WORKING], conflicts=["both"]), "both", False),
    "an outage": (Facts([COMING], outage=True), "coming", True),
    "an outage, with no node needed": (Facts([], need=0, outage=True), None, False),
    "an outage that a node survives": (Facts([WORKING, COMING], need=2, outage=True), "coming", False),
    "every node is waited for": (Facts([WORKING, COMING]), "coming", False),
    "and one that fails": (Facts([WORKING, FAILING]), "failing", False),
    "but not a newcomer": (Facts([WORKING, node("coming", joined_late=True)]), None, False),
    "NFD is waited for": (Facts([WORKING], unscanned=["new"]), UNSCANNED, False),
    "a change broke a node": (Facts([WORKING, node("lost", harmed=True)]), "lost", True),
    "but it may recover": (Facts([WORKING, node("given-up", harmed=True)]), "given-up", False),
    "the node that it touched works": (Facts([node("working", harmed=True), LOST]), None, False),
    "all are broken, and none is needed": (Facts([GIVEN_UP, LOST], need=0), "lost", True),
    "the only one is broken, and may recover": (Facts([GIVEN_UP], need=0), "given-up", False),
    "the last one is being removed": (Facts([DEAD], need=0), None, False),
    "a rollout is blocked": (Facts([WORKING, COMING, LOST], blocked=True), "coming", True),
    "by a node that may recover": (Facts([WORKING, GIVEN_UP], blocked=True), "given-up", False),
    "a pool has a node": (Facts([pooled("working"), pooled("lost")]), None, False),
    "a pool may recover": (Facts([WORKING, pooled("lost"), pooled("coming")]), dead_pool("lost"), False),
    "a pool is lost": (Facts([WORKING, pooled("lost"), pooled("coming", "b")]), dead_pool("lost"), True),
    "a pool is cordoned": (Facts([WORKING, pooled("unusable")]), dead_pool("unusable"), True),
    "a pool's only node is dead": (Facts([WORKING, pooled("given-up")]), dead_pool("given-up"), False),
    "no node is needed in it": (Facts([WORKING, pooled("given-up")], need=0), None, False),
    "but its layout fails": (Facts([WORKING, pooled("lost", failing_pool=True)], need=0), dead_pool("lost"), True),
    "no operator": (Facts([WORKING], policy=None), None, False),
    "no status": (Facts([WORKING], policy=""), "waiting for ClusterPolicy (no status yet)", False),
    "a stale status": (Facts([WORKING], policy="NoGPUNodes"), "waiting for ClusterPolicy (NoGPUNodes)", False),
    "unexplained": (
        Facts([WORKING, UNUSABLE], policy="OperandNotReady"),
        "waiting for ClusterPolicy (OperandNotReady)",
        False,
    ),
    "explained by a node": (Facts([WORKING, LOST], policy="OperandNotReady"), None, False),
    "explained by a manual upgrade": (Facts([node("working", outdated=True)], policy="OperandNotReady"), None, False),
}


@pytest.mark.parametrize(("facts", "waiting", "hopeless"), CASES.values(), ids=CASES)
def test_verdict(facts, waiting, hopeless):
    assert (next(reasons_to_wait(facts), None), is_hopeless(facts)) == (waiting, hopeless)


def test_the_node_that_is_named_is_the_worst_off():
    stuck = node("coming", waiting_for="stuck", stuck=True)
    upgrading = node("coming", waiting_for="upgrading", stuck=True, upgrading=True)
    nodes = [WORKING, COMING, stuck, upgrading, GIVEN_UP, LOST]
    named = [first_broken(Facts(nodes[:count])) for count in range(1, 7)]
    assert named == [None, "coming", "stuck", "upgrading", "given-up", "lost"]
