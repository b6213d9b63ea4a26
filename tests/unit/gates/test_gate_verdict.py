"""The GPU gate's verdict, case by case."""

import pytest

from gpu_platform.gates.gpu_verdict import Facts, NodeState, first_broken, is_hopeless, reasons_to_wait


def node(state, **facts):
    return NodeState(state, facts.pop("waiting_for", state), **facts)


WORKING, COMING, FAILING, GIVEN_UP, LOST = map(node, ["working", "coming", "failing", "given-up", "lost"])
UNOBSERVED = "waiting for Kubernetes to roll out driver"
UNSCANNED = "new: waiting for NFD to look for GPUs"


def pooled(state, pool="a"):
    return node(state, failing_pool=pool)


CASES = {  # The facts, what the gate waits for, and whether that is hopeless.
    "enough nodes work": (Facts([WORKING, LOST]), None, False),
    "no node yet": (Facts([]), "waiting for a GPU node", False),
    "an autoscaler may add more": (Facts([WORKING], need=2), "waiting for more GPU nodes", False),
    "scaled to zero": (Facts([], need=0, changed=True, policy="NoGPUNodes"), None, False),
    "just enough may still come": (Facts([COMING, LOST]), "lost", False),
    "too few are left": (Facts([WORKING, LOST], need=2), "lost", True),
    "a node given up on may recover": (Facts([GIVEN_UP], changed=True), "given-up", False),
    "a new spec may fix it": (Facts([LOST], unobserved=["driver"]), "lost", False),
    "an outage": (Facts([COMING], outage=True), "coming", True),
    "an outage, with no node needed": (Facts([], need=0, outage=True), None, False),
    "an outage that a node survives": (Facts([WORKING, COMING], need=2, outage=True), "coming", False),
    "no change, no wait": (
        Facts([WORKING, COMING], unobserved=["driver"], unscanned=["new"]),
        None,
        False,
    ),
    "a change waits for every node": (Facts([WORKING, COMING], changed=True), "coming", False),
    "and for one that fails": (Facts([WORKING, FAILING], changed=True), "failing", False),
    "but not for a newcomer": (Facts([WORKING, node("coming", joined_late=True)], changed=True), None, False),
    "nor for those that were down": (Facts([WORKING, LOST, GIVEN_UP], changed=True), None, False),
    "a change waits for Kubernetes": (Facts([WORKING], changed=True, unobserved=["driver"]), UNOBSERVED, False),
    "`all` waits for NFD": (Facts([WORKING], need_all=True, unscanned=["new"]), UNSCANNED, False),
    "a change broke a node": (Facts([WORKING, node("lost", harmed=True)], changed=True), "lost", True),
    "but it may recover": (Facts([WORKING, node("given-up", harmed=True)], changed=True), "given-up", False),
    "no change broke it": (Facts([WORKING, node("lost", harmed=True)]), None, False),
    "the node that it touched works": (Facts([node("working", harmed=True), LOST], changed=True), None, False),
    "a change broke them all": (Facts([GIVEN_UP, LOST], need=0, changed=True), "lost", True),
    "all may recover, and none is needed": (Facts([GIVEN_UP], need=0, changed=True), None, False),
    "a change is blocked": (Facts([WORKING, COMING, LOST], changed=True, blocked=True), "coming", True),
    "a blocked rollout leaves too few": (Facts([COMING, LOST], blocked=True), "lost", True),
    "a blocked rollout leaves enough": (Facts([WORKING, COMING, LOST], blocked=True), None, False),
    "a pool may recover": (Facts([WORKING, pooled("lost"), pooled("coming")]), "lost", False),
    "a pool is lost": (Facts([WORKING, pooled("lost"), pooled("coming", "b")]), "lost", True),
    "no operator": (Facts([WORKING], policy=None), None, False),
    "no status": (Facts([WORKING], policy=""), "waiting for ClusterPolicy (no status yet)", False),
    "a stale status": (Facts([WORKING], policy="NoGPUNodes"), "waiting for ClusterPolicy (NoGPUNodes)", False),
    "unexplained": (Facts([WORKING], policy="OperandNotReady"), "waiting for ClusterPolicy (OperandNotReady)", False),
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
