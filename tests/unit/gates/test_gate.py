"""The GPU gate's verdicts, on a clock of its own."""

from itertools import count

import pytest

from gpu_platform.gates.gpus import GpuWatch
from gpu_platform.plan.planner import make_plan
from support.clusters import DAY, Cluster, ago, state

NO_HEADERS = "Could not resolve Linux kernel version"


class Gate:
    """Each look is `step` seconds after the one before."""

    def __init__(self, *, need=1, step=10, **settings):
        self._ticks, self._now = count(0, step), 0
        self._watch = GpuWatch(make_plan({"readiness": {"minNodes": need}} | settings), lambda: self._now)

    def look(self, cluster, times=2):
        for _ in range(times):
            self._now = next(self._ticks)
            self.poll = self._watch.judge(cluster.snapshot())
        return "fails" if self.poll.fatal else "passes" if self.poll.done else "waits"

    @property
    def findings(self):
        return [f"{finding.severity} {finding.code}" for finding in self.poll.findings]


def written(cluster, seconds=0):
    """ClusterPolicy's spec was written so long ago."""
    cluster.policy["metadata"]["managedFields"] = [{"manager": "helm", "time": ago(seconds)}]
    return cluster


def upgrade(cluster, **states):
    for node, name in states.items():
        cluster.label(node.replace("_", "-"), gpu__driver__upgrade__state=name)


@pytest.mark.parametrize("need", [0, 2, "all"])
def test_working_nodes_pass_at_the_first_look(need):
    gate = Gate(need=need)
    assert gate.look(Cluster(), times=1) == "passes"
    assert (gate.poll.status, gate.findings) == ("2 of 2 GPU nodes ready", [])


@pytest.mark.parametrize(
    ("need", "reason", "verdict"),
    [
        (1, "NoGPUNodes", "waits"),
        ("all", "NoGPUNodes", "waits"),
        (0, "NFDLabelsMissing", "waits"),
        (0, "NoGPUNodes", "passes"),
    ],
)
def test_a_ready_policy_with_no_gpu_nodes_passes_only_at_scale_to_zero(need, reason, verdict):
    cluster, gate = Cluster(0), Gate(need=need)
    cluster.report(reason)
    assert gate.look(cluster, times=20) == verdict
    assert gate.findings == ["error no-gpu-nodes"] * bool(need)


def test_too_few_nodes_wait_for_an_autoscaler():
    gate = Gate(need=3)
    assert (gate.look(Cluster(), times=20), gate.findings) == ("waits", ["error too-few-gpu-nodes"])


def test_all_waits_for_a_node_that_nfd_has_yet_to_label():
    cluster = Cluster()
    cluster.start(cluster.daemon_sets["nfd"], cluster.add_node("late", served=False)["metadata"]["name"])
    assert (Gate(need="all").look(cluster), Gate().look(cluster)) == ("waits", "passes")


def test_allocatable_gpus_are_no_evidence_under_dra():
    assert Gate(allocation="dra").look(Cluster(age=30)) == "waits"
    assert Gate(allocation="dra").look(Cluster(on=["dra"], off=["devicePlugin"])) == "passes"


def test_a_node_that_is_starting_is_waited_for_unless_it_came_after_the_last_change():
    cluster, gate = Cluster(3, age=60).fail("driver", how="running", nodes=["gpu-3"]), Gate()
    assert gate.look(cluster, times=30) == "waits"
    assert gate.poll.status == "2 of 3 GPU nodes ready; gpu-3: waiting for the driver"
    cluster.nodes["gpu-3"]["status"]["conditions"] = [state("Ready", True, age=30)]
    assert Gate().look(cluster) == "passes"


def test_a_cause_that_will_not_heal_fails_within_seconds_but_not_at_one_look():
    cluster, gate = Cluster(age=60).fail("driver", log=NO_HEADERS), Gate()
    assert [gate.look(cluster, times=1) for _ in range(2)] == ["waits", "fails"]
    assert gate.findings == ["error kernel-headers"]


def test_an_operator_that_can_never_start_fails_before_any_node_is_labelled():
    cluster = Cluster(0)
    operator = next(
        item for item in cluster.objects if item["kind"] == "Pod" and "gpu-operator" in item["metadata"]["name"]
    )
    cluster.hold(operator, how="pull", message="manifest unknown")
    gate = Gate()
    assert (gate.look(cluster), gate.findings) == ("fails", ["error image-pull"])


def test_a_waived_cause_never_ends_the_wait():
    assert Gate(waive=["kernel-headers"]).look(Cluster(age=60).fail("driver", log=NO_HEADERS), times=10) == "waits"


def test_a_change_stops_waiting_for_a_node_that_has_failed_for_two_minutes_for_no_known_reason():
    cluster, gate = Cluster(3, age=100).fail("toolkit", nodes=["gpu-3"], log="?", restarts=3), Gate()
    assert gate.look(cluster, times=12) == "waits"
    assert (gate.look(cluster, times=1), gate.findings) == ("passes", ["warning pod-failing"])


def test_a_node_that_nfd_never_labels_holds_up_a_change_for_a_minute():
    cluster, gate = written(Cluster()), Gate()
    cluster.start(cluster.daemon_sets["nfd"], cluster.add_node("late", served=False)["metadata"]["name"])
    assert gate.look(cluster, times=6) == "waits"
    assert gate.look(cluster, times=1) == "passes"


def test_a_first_install_passes_with_a_warning_about_one_hopeless_node():
    cluster, gate = Cluster(3).fail("driver", nodes=["gpu-3"], log=NO_HEADERS), Gate()
    assert (gate.look(cluster), gate.findings) == ("passes", ["warning kernel-headers"])
    assert Gate(need="all").look(cluster) == "fails"


def test_a_change_that_breaks_a_node_that_worked_fails():
    cluster, gate = Cluster(), Gate()
    cluster.revise("devicePlugin", "gpu-1")
    assert gate.look(cluster) == "waits"
    cluster.revise("devicePlugin", "gpu-2")
    assert gate.look(cluster.fail("devicePlugin", nodes=["gpu-2"], log="invalid MIG configuration")) == "fails"


def test_a_rollout_held_up_by_its_first_broken_node_fails():
    cluster = Cluster(3).fail("devicePlugin", nodes=["gpu-2"], log="invalid MIG configuration")
    cluster.revise("devicePlugin", "gpu-1", "gpu-2")
    assert Gate().look(cluster) == "fails"


def test_a_change_that_breaks_every_node_fails_even_at_scale_to_zero():
    assert Gate(need=0).look(Cluster().fail("driver", log=NO_HEADERS)) == "fails"


@pytest.mark.parametrize(
    ("section", "change"),
    [
        ("driver", {"version": "580.126.20"}),
        ("toolkit", {"env": [{"name": "ACCEPT_NVIDIA_VISIBLE_DEVICES_AS_VOLUME_MOUNTS", "value": "true"}]}),
        ("daemonsets", {"labels": {"helm.sh/chart": "gpu-operator-v26.7.0"}}),
        ("daemonsets", {"tolerations": [{"key": "dedicated", "operator": "Exists"}]}),
        ("devicePlugin", {"config": {"name": "sharing-1a2b"}}),
        ("gfd", {"enabled": False}),
    ],
)
def test_a_stale_ready_does_not_pass_before_the_operator_has_applied_the_change(section, change):
    cluster, gate = written(Cluster(), 170), Gate()
    cluster.policy["spec"][section] |= change
    assert gate.look(cluster, times=30) == "waits"
    # A webhook may keep the lesser differences for ever.
    verdict = "waits" if section in ("driver", "gfd") else "passes"
    assert (gate.look(written(cluster, 190)), gate.findings) == (verdict, ["warning policy-not-applied"])


def test_a_mended_socket_is_given_time_to_reach_the_toolkit():
    cluster = Cluster().fail("toolkit", log="unable to dial")
    mount = {"name": "containerd-socket", "hostPath": {"path": "/run/containerd"}}
    cluster.daemon_sets["toolkit"]["spec"]["template"]["spec"]["volumes"] = [mount]
    assert Gate().look(cluster) == "fails"
    cluster.policy["spec"]["toolkit"]["env"] = [{"name": "CONTAINERD_SOCKET", "value": "/run/own/containerd.sock"}]
    assert Gate().look(written(cluster), times=10) == "waits"


def test_a_daemon_set_that_kubernetes_has_not_looked_at_does_not_pass():
    cluster = Cluster()
    cluster.daemon_sets["toolkit"]["metadata"]["generation"] = 2
    assert Gate().look(cluster) == "waits"


def test_a_driver_upgrade_passes_once_every_node_is_done_and_each_step_is_progress():
    cluster, gate, progress = Cluster(), Gate(), []
    cluster.revise("driver", "gpu-1")
    for step in ("upgrade-required", "pod-deletion-required", "validation-required"):
        upgrade(cluster, gpu_2=step)
        if step == "validation-required":
            cluster.revise("driver", "gpu-2")
        assert gate.look(cluster, times=20) == "waits"
        assert step in gate.poll.status
        progress.append(gate.poll.progress)
    upgrade(cluster, gpu_2="upgrade-done")
    assert gate.look(cluster) == "passes"
    assert progress == sorted(set(progress))


def test_a_failed_driver_upgrade_fails_with_its_cause_although_other_nodes_work():
    cluster, gate = Cluster().fail("driver", nodes=["gpu-2"], log="Key was rejected by service"), Gate()
    cluster.revise("driver", "gpu-1", "gpu-2")
    upgrade(cluster, gpu_2="upgrade-failed")
    assert (gate.look(cluster), gate.findings) == ("fails", ["error secure-boot", "error driver-upgrade-failed"])


def test_running_up_again_after_a_failed_upgrade_fails_at_once_too():
    cluster = Cluster().fail("driver", "k8s-driver-manager", nodes=["gpu-1"], log="driver is in use")
    cluster.revise("driver", "gpu-1")
    upgrade(cluster, gpu_1="upgrade-failed", gpu_2="upgrade-required")
    assert Gate().look(cluster) == "fails"


def test_manual_upgrades_warn_instead_of_waiting():
    cluster, gate = Cluster(), Gate(need="all")
    cluster.policy["spec"]["driver"]["upgradePolicy"]["autoUpgrade"] = False
    cluster.revise("driver")
    cluster.report("OperandNotReady")  # The operator says so for as long as a driver pod is out of date.
    assert (gate.look(cluster), gate.findings) == ("passes", ["warning upgrade-manual"])


def test_the_up_that_mends_a_fault_is_not_failed_by_superseded_pods():
    cluster, gate = Cluster().fail("driver", log=NO_HEADERS), Gate()
    cluster.policy["spec"]["driver"]["version"] = "580.126.20"
    assert gate.look(cluster, times=10) == "waits"
    cluster.policy["spec"]["driver"]["version"] = "580.105.08"
    cluster.revise("driver")
    assert gate.look(cluster, times=30) == "waits"
    assert "error kernel-headers" not in gate.findings


def test_a_crashing_pod_that_the_operator_will_never_replace_fails_with_the_command_that_does():
    cluster, gate = Cluster(1).fail("driver", log=NO_HEADERS), Gate()
    cluster.revise("driver")
    upgrade(cluster, gpu_1="upgrade-failed")
    assert (gate.look(cluster), gate.findings) == ("fails", ["error pod-not-replaced"])
    assert "kubectl -n gpu-operator delete pod nvidia-driver-daemonset-gpu-1" in str(gate.poll.findings[0])


def test_a_node_that_has_long_been_down_does_not_hold_up_a_change():
    cluster, gate = Cluster(), Gate()
    cluster.nodes["gpu-2"]["status"]["conditions"] = [state("Ready", "Unknown")]
    assert (gate.look(cluster), gate.findings) == ("passes", ["warning node-not-ready"])


def test_nodes_that_join_during_the_wait_do_not_prolong_it():
    cluster, gate = Cluster(), Gate()
    cluster.revise("gfd", "gpu-1")
    assert gate.look(cluster) == "waits"
    cluster.add_node("new", age=5)
    cluster.revise("gfd", "gpu-2", "new")
    assert gate.look(cluster.fail("driver", how="running", nodes=["new"])) == "passes"


def lease(cluster, holder, *, acquired=DAY, renewed=0):
    spec = {"holderIdentity": f"{holder}_1f0c", "acquireTime": ago(acquired), "renewTime": ago(renewed)}
    cluster.add("Lease", "53822513.nvidia.com", "gpu-operator", spec=spec)
    return cluster


@pytest.mark.parametrize(
    ("holder", "times", "policy_age", "verdict"),
    [
        ("gpu-operator-cpu-1", {}, 10, "passes"),
        ("gpu-operator-gone", {}, 10, "waits"),
        ("gpu-operator-cpu-1", {"acquired": 1}, 10, "waits"),
        ("gpu-operator-cpu-1", {}, 1, "waits"),
        ("gpu-operator-cpu-1", {"renewed": 20}, 10, "waits"),
    ],
    ids=["it has acted", "the old pod's lease", "just elected", "just changed", "it hangs"],
)
def test_a_current_leader_must_have_seen_the_policy(holder, times, policy_age, verdict):
    gate = Gate()
    assert gate.look(lease(written(Cluster(), policy_age), holder, **times)) == verdict
    assert gate.findings == ["error operator-not-leading"] * (verdict == "waits")


def cordon(cluster, *nodes):
    for node in nodes:
        cluster.nodes[node]["spec"]["unschedulable"] = True
    return cluster


def test_a_cordoned_node_is_named_and_does_not_count():
    gate = Gate()
    assert gate.look(cordon(Cluster(), "gpu-1")) == "passes"
    assert gate.poll.status == "1 of 2 GPU nodes ready; gpu-1: cordoned"
    assert (gate.look(cordon(Cluster(), "gpu-1", "gpu-2")), gate.findings) == ("fails", ["error node-cordoned"])


@pytest.mark.parametrize(
    ("status", "why"),
    [
        ({"allocatable": {"nvidia.com/gpu": "1"}}, "only 1 of its 8 GPUs are allocatable"),
        ({"allocatable": {"nvidia.com/gpu": "7"}}, "only 7 of its 8 GPUs are allocatable"),
        ({"conditions": [state("AcceleratedHardwareReady", False)]}, "AcceleratedHardwareReady=False"),
        ({"conditions": [state("SysLogsXIDError", True)]}, "SysLogsXIDError=True"),
    ],
)
def test_a_sick_node_does_not_count(status, why):
    cluster, gate = Cluster(), Gate()
    cluster.nodes["gpu-1"]["status"] |= status
    assert (gate.look(cluster), gate.findings) == ("passes", ["warning gpu-unhealthy"])
    assert gate.poll.status == f"1 of 2 GPU nodes ready; gpu-1: {why}"
    cluster.nodes["gpu-2"]["status"] |= status
    assert (gate.look(cluster), gate.findings) == ("fails", ["error gpu-unhealthy"])
    assert Gate(waive=["gpu-unhealthy"]).look(cluster) == "passes"


def test_a_pool_whose_only_node_is_dead_is_never_green():
    cluster, gate = Cluster(), Gate(pools={"a": {"nodes": ["gpu-2"]}})
    cluster.nodes["gpu-2"]["status"]["conditions"] = [state("Ready", "Unknown")]
    assert gate.look(cluster, times=30) == "waits"
    assert "pool a has no usable node" in gate.poll.status


def test_a_deleted_device_class_is_red():
    cluster, gate = Cluster(on=["dra"], off=["devicePlugin"]), Gate(allocation="dra")
    cluster.remove(cluster.device_class)
    assert (gate.look(cluster), gate.findings) == ("fails", ["error device-class-missing"])


def test_stale_allocatable_gpus_do_not_hide_a_deleted_plugin():
    cluster, gate = Cluster(), Gate()
    cluster.evict("devicePlugin", "gpu-1", "gpu-2")
    cluster.remove(cluster.daemon_sets["devicePlugin"])
    assert gate.look(cluster, times=30) == "waits"
    assert "the device plugin is yet to be created" in gate.poll.status


def test_two_allocators_on_one_gpu_are_red_after_a_minute():
    cluster, gate = Cluster(on=["dra"], off=["devicePlugin"]), Gate(allocation="dra")
    cluster.nodes["gpu-1"]["status"]["allocatable"]["nvidia.com/gpu"] = "8"
    assert gate.look(cluster, times=6) == "waits"
    assert (gate.look(cluster, times=1), gate.findings) == ("fails", ["error allocator-conflict"])


@pytest.mark.parametrize(("allowed", "verdict"), [("25%", "fails"), (2, "waits")])
def test_a_rollout_that_a_cordoned_node_stalls_fails_at_once(allowed, verdict):
    cluster, gate = cordon(Cluster(3), "gpu-1"), Gate()
    cluster.policy["spec"]["driver"]["upgradePolicy"]["maxUnavailable"] = allowed
    cluster.revise("driver", "gpu-1")
    upgrade(cluster, gpu_2="upgrade-required", gpu_3="upgrade-required")
    assert gate.look(cluster) == verdict
    assert ("error rollout-stalled" in gate.findings) == (verdict == "fails")


@pytest.mark.parametrize(("broke", "verdict"), [(DAY, "fails"), (DAY - 3600, "passes")])
def test_a_later_run_still_knows_whether_a_rollout_broke_the_node(broke, verdict):
    cluster = Cluster(3).fail("devicePlugin", nodes=["gpu-3"], log="invalid MIG configuration")
    cluster.revise("devicePlugin", "gpu-1", "gpu-2", "gpu-3")
    cluster.pods["devicePlugin", "gpu-3"]["status"]["conditions"][0] = state("Ready", False, age=broke)
    assert Gate().look(cluster) == verdict
