"""Snapshots that were written or cut down by hand, and faults that show in them only indirectly."""

import pytest

from gpu_platform.cluster.archive import load
from support.clusters import Cluster, ago, alarms, state

TIMES = ("creationTimestamp", "lastTransitionTime", "startedAt")
DRA = {"on": ["dra"], "off": ["devicePlugin"]}
NO_SLICES = ["Node", "Pod", "DaemonSet", "Deployment", "ClusterPolicy"]


def without(cluster, *keys):
    trees = list(cluster.objects)
    for tree in trees:
        if isinstance(tree, dict):
            for key in keys:
                tree.pop(key, None)
            trees += tree.values()
        elif isinstance(tree, list):
            trees += tree
    return cluster


def test_a_running_state_with_no_start_time_is_read(tmp_path):
    without(Cluster(1), "startedAt").write(tmp_path)
    assert load(tmp_path).objects("Pod")


@pytest.mark.parametrize("keys", [("ready", "conditions"), ("ready", "conditions", "phase", "exitCode")])
def test_running_pods_that_do_not_say_they_are_ready_are_no_fault(keys):
    assert alarms(without(Cluster(), *keys).diagnose()) == []
    assert alarms(without(Cluster().fail("dcgmExporter"), *keys).diagnose()) == ["pod-failing"]


def test_ready_pods_that_name_no_node_or_owner_are_not_missing():
    cluster = without(Cluster(), "nodeName")
    cluster.pods["driver", "gpu-1"]["metadata"]["ownerReferences"] = [{"kind": "DaemonSet"}]
    assert alarms(cluster.diagnose()) == []


def test_a_daemon_set_without_its_template_is_not_said_to_lack_a_toleration():
    cluster = Cluster(1)
    cluster.nodes["gpu-1"]["spec"]["taints"] = [{"key": "nvidia.com/gpu", "effect": "NoSchedule"}]
    assert alarms(without(cluster, "template").diagnose()) == []


@pytest.mark.parametrize(
    ("how", "log", "found"),
    [("running", "", []), ("creating", None, []), ("running", "driver is in use", ["driver-in-use"])],
)
def test_with_no_timestamps_a_driver_manager_that_has_met_no_trouble_is_starting(how, log, found):
    cluster = Cluster(1).fail("driver", "k8s-driver-manager", how, log=log)
    assert alarms(without(cluster, *TIMES).diagnose(only=["Node", "Pod", "logs"])) == found


@pytest.mark.parametrize(("age", "found"), [(0, ["gpus-not-offered"]), (20, [])])
def test_one_timestamp_for_everything_does_not_excuse_a_silent_fault(age, found):
    cluster = Cluster(age=age)
    cluster.withdraw("gpu-1")
    assert alarms(cluster.diagnose()) == found


def test_a_dra_plugin_that_selects_no_node_is_found_with_no_slices_to_look_at():
    cluster = Cluster(1, **DRA)
    assert alarms(cluster.diagnose(only=NO_SLICES)) == []
    cluster.evict("dra", "gpu-1")
    cluster.daemon_sets["dra"]["spec"]["template"]["spec"]["nodeSelector"] = {"nvidia.com/dra-kubelet-plugin": "true"}
    assert alarms(cluster.diagnose(only=NO_SLICES)) == ["node-not-selected"]


@pytest.mark.parametrize(("options", "found"), [({}, ["workload-allocator"]), (DRA, [])])
def test_greenthread_with_no_dra_driver_is_found_with_no_slices_to_look_at(options, found):
    cluster = Cluster(1, **options)
    cluster.deploy("greenthread-controller", "greenthread-system")
    assert alarms(cluster.diagnose(only=NO_SLICES)) == found


def test_a_failed_pull_of_an_unnamed_image_is_read_by_the_policy():
    cluster = Cluster(1).fail("driver", how="pull")
    cluster.policy["spec"]["driver"]["usePrecompiled"] = True
    assert alarms(without(cluster, "image").diagnose()) == ["precompiled-image"]


@pytest.mark.parametrize(
    ("said", "code"),
    [("didn't match Pod's node affinity", "controller-needs-control-plane"), ("Insufficient cpu", "pod-unschedulable")],
)
def test_the_schedulers_words_stand_in_for_the_dra_controllers_affinity(said, code):
    cluster = Cluster(1, **DRA)
    pod = cluster.deploy("nvidia-dra-driver-gpu-controller", "dra")
    del pod["spec"]["nodeName"]
    pod["status"] = {"phase": "Pending", "conditions": [state("PodScheduled", False, "Unschedulable", said)]}
    assert alarms(cluster.diagnose()) == [code]


@pytest.mark.parametrize(
    ("kubelet", "runtime", "starting", "code"),
    [
        ("v1.34.3+k0s", "1.7.28", True, "containerd-config"),
        ("v1.34.3", "1.7.28", True, "node-not-ready"),
        ("v1.34.3", "2.3.0", False, "containerd-config"),
        ("v1.34.3", "2.1.0", False, "node-not-ready"),
    ],
)
def test_nodes_that_all_go_down_under_the_toolkit(kubelet, runtime, starting, code):
    cluster = Cluster().fail("toolkit", how="running") if starting else Cluster()
    for name in ("gpu-1", "gpu-2"):
        status = cluster.nodes[name]["status"]
        status["nodeInfo"] |= {"kubeletVersion": kubelet, "containerRuntimeVersion": f"containerd://{runtime}"}
        status["conditions"] = [state("Ready", False)]
    assert alarms(cluster.diagnose())[0] == code


@pytest.mark.parametrize(("silence", "found"), [(3600, ["mig-failed"]), (60, [])])
def test_a_mig_change_hangs_if_its_managers_log_has_long_been_silent(silence, found):
    cluster = Cluster(1)
    cluster.policy["spec"]["migManager"]["enabled"] = True
    cluster.label("gpu-1", mig_config="all-1g.10gb", mig_config_state="pending")
    pod = cluster.deploy("nvidia-mig-manager", "gpu-operator")
    pod["spec"]["nodeName"] = "gpu-1"
    cluster.log(pod, f'time="{ago(silence)}" level=info msg="Updating to MIG config: all-1g.10gb"')
    assert alarms(cluster.diagnose()) == found


@pytest.mark.parametrize(("level", "found"), [("baseline", ["pod-security"]), ("privileged", [])])
def test_pod_security_is_checked_before_an_install_with_no_settings(level, found):
    cluster = Cluster(bare=True)
    cluster.add("Namespace", "gpu-operator", labels={"pod-security.kubernetes.io/enforce": level})
    assert alarms(cluster.diagnose()) == found


@pytest.mark.parametrize(("pods", "found"), [("0", ["quota-exceeded"]), ("100", [])])
def test_a_quota_of_no_pods_warns_before_an_install(pods, found):
    cluster = Cluster(bare=True)
    cluster.add("ResourceQuota", "closed", "gpu-operator", spec={"hard": {"pods": pods}})
    assert alarms(cluster.diagnose({})) == found


def test_a_wrong_distribution_comes_before_the_socket_that_follows_from_it():
    found = Cluster(bare=True, distribution="rke2").diagnose({"distribution": "eks"})
    assert alarms(found) == ["distribution-mismatch", "containerd-socket"]
