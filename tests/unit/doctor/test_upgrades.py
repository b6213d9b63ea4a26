"""What holds a driver upgrade up, and drivers that NVIDIADriver objects install."""

import pytest

from support.clusters import Cluster, alarms, state


def upgrading(at, **policy):
    cluster = Cluster()
    cluster.revise("driver")
    cluster.policy["spec"]["driver"]["upgradePolicy"] |= policy
    cluster.label("gpu-1", gpu__driver__upgrade__state=at)
    cluster.nodes["gpu-1"]["spec"]["unschedulable"] = True
    return cluster


def budget(cluster, allowed):
    spec, status = {"selector": {"matchLabels": {"app": "a"}}}, {"disruptionsAllowed": allowed}
    cluster.add("PodDisruptionBudget", "keep-one", "team", spec=spec, status=status)


@pytest.mark.parametrize(
    ("pod", "blocker", "command"),
    [
        ({"owner": "DaemonSet"}, "DaemonSet team/a holds a GPU", "kubectl -n team edit daemonset a"),
        ({"owner": None}, "team/a has no controller", "kubectl -n team delete pod a"),
        ({"volumes": [{"name": "v", "emptyDir": {}}]}, "team/a has an emptyDir", "deleteEmptyDir"),
        ({"labels": {"app": "a"}}, "PodDisruptionBudget team/keep-one", "kubectl -n team edit pdb keep-one"),
    ],
)
@pytest.mark.parametrize(
    ("at", "code"), [("pod-deletion-required", "upgrade-blocked"), ("upgrade-failed", "driver-upgrade-failed")]
)
def test_the_blocker_is_named_with_the_command_that_frees_it(at, code, pod, blocker, command):
    cluster = upgrading(at)
    budget(cluster, 0)
    cluster.job("a", "gpu-1", **pod)
    cluster.job("innocent", "gpu-1")
    first = cluster.diagnose()[0]
    assert (first.code, first.subjects) == (code, ("gpu-1",))
    assert blocker in first.summary
    assert command in first.fix
    assert "innocent" not in str(first)


def test_what_the_policy_and_the_budget_allow_is_no_blocker():
    cluster = upgrading("pod-deletion-required", podDeletion={"force": True, "deleteEmptyDir": True})
    budget(cluster, 1)
    cluster.job("a", "gpu-1", owner=None, labels={"app": "a"}, volumes=[{"name": "v", "emptyDir": {}}])
    assert alarms(cluster.diagnose()) == []


def test_a_cordoned_node_and_a_skip_label_are_named():
    cluster = upgrading("upgrade-required")
    assert "kubectl uncordon gpu-1" in cluster.diagnose()[0].fix
    cluster.label("gpu-2", gpu__driver__upgrade_skip="true")
    first = cluster.diagnose()[0]
    assert (first.code, first.subjects) == ("upgrade-held", ("gpu-2",))
    assert "nvidia.com/gpu-driver-upgrade.skip-" in first.fix


def with_driver_objects(*selectors, reason=None):
    cluster = Cluster()
    cluster.policy["spec"]["driver"]["useNvidiaDriverCRD"] = True
    status = {"state": "notReady", "conditions": [state("Error", True, reason)]} if reason else {"state": "ready"}
    for number, selector in enumerate(selectors):
        cluster.add("NVIDIADriver", f"d{number}", spec={"nodeSelector": selector}, status=status)
    return cluster


def test_a_node_that_no_driver_object_selects_keeps_its_own_in_peace():
    cluster = with_driver_objects({"kubernetes.io/hostname": "gpu-1"})
    cluster.evict("driver", "gpu-2")
    assert cluster.diagnose() == []


@pytest.mark.parametrize(
    ("second", "said"), [({}, "select the same nodes"), ({"kubernetes.io/hostname": "gpu-2"}, "stale")]
)
def test_a_conflict_of_selectors_is_told_from_a_stale_report_of_one(second, said):
    cluster = with_driver_objects({"kubernetes.io/hostname": "gpu-1"}, second, reason="ConflictingNodeSelector")
    cluster.fail("driver").evict("driver", "gpu-1", "gpu-2")
    [finding] = cluster.diagnose()
    assert (finding.code, said in finding.summary) == ("driver-selector-conflict", True)


@pytest.mark.parametrize("tolerations", [[], [{"key": "team", "operator": "Exists"}]])
def test_a_driver_object_with_no_daemon_set_is_held_to_its_own_tolerations(tolerations):
    cluster = with_driver_objects({})
    cluster.objects[-1]["spec"]["tolerations"] = tolerations
    cluster.policy["spec"]["daemonsets"]["tolerations"] = [{"operator": "Exists"}]
    for daemons in cluster.daemon_sets.values():
        daemons["spec"]["template"]["spec"]["tolerations"] = [{"operator": "Exists"}]
    cluster.fail("driver").remove(cluster.daemon_sets["driver"], *(cluster.pods["driver", f"gpu-{n}"] for n in (1, 2)))
    cluster.nodes["gpu-1"]["spec"]["taints"] = [{"key": "team", "effect": "NoSchedule"}]
    fixes = [finding.fix for finding in cluster.diagnose() if finding.code == "taint-not-tolerated"]
    assert ["the NVIDIADriver's `tolerations`" in fix for fix in fixes] == ([] if tolerations else [True])
