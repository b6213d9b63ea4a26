"""Rules that no public report covers, each with what is enough to quiet it, and the notes about what was not judged."""

import pytest

from support.clusters import Cluster, alarms, state

DRA = {"on": ["dra"], "off": ["devicePlugin"]}


def codes(cluster, settings=None, **facts):
    return [finding.code for finding in cluster.diagnose(settings, **facts)]


@pytest.mark.parametrize(("name", "found"), [("gk3-a-pool-1", ["gke-autopilot"]), ("gke-a-pool-1", [])])
def test_autopilot_is_told_from_standard_gke(name, found):
    cluster = Cluster(0, bare=True, distribution="gke")
    cluster.nodes["cpu-1"]["metadata"]["name"] = name
    assert alarms(cluster.diagnose({"distribution": "gke"})) == found


@pytest.mark.parametrize(("ours_too", "found"), [(True, ["ingress-default-taken"]), (False, [])])
def test_a_second_default_ingress_class_warns(ours_too, found):
    cluster = Cluster(bare=True)
    cluster.add("IngressClass", "alb", annotations={"ingressclass.kubernetes.io/is-default-class": "true"})
    assert alarms(cluster.diagnose({"ingress": {"defaultClass": ours_too}})) == found


def test_any_other_refusal_is_quoted():
    cluster = Cluster(1)
    cluster.evict("gfd", "gpu-1", still_wanted=True)
    cluster.event(cluster.daemon_sets["gfd"], "FailedCreate", 'RuntimeClass "nvidia" not found')
    (found,) = cluster.diagnose()
    assert (found.code, found.evidence[0]) == ("pods-refused", 'FailedCreate: RuntimeClass "nvidia" not found')


@pytest.mark.parametrize(("age", "found"), [(3600, ["pod-unschedulable"]), (20, [])])
def test_a_pending_operator_is_a_fault_once_an_autoscaler_has_had_its_time(age, found):
    cluster = Cluster(age=age)
    del cluster.operator["spec"]["nodeName"]
    cluster.operator["status"] = {"conditions": [state("PodScheduled", False, "Unschedulable", "Insufficient cpu")]}
    assert codes(cluster) == found


def test_mixed_systems_are_named_only_beside_a_driver_that_is_stuck():
    cluster = Cluster()
    cluster.nodes["gpu-2"]["status"]["nodeInfo"]["osImage"] = "Ubuntu 24.04.3 LTS"
    assert codes(cluster) == []
    assert codes(cluster.fail("driver", nodes=["gpu-2"], log="?")) == ["pod-failing", "mixed-node-systems"]


def test_a_container_killed_for_memory_is_named_so():
    cluster = Cluster(1).fail("dcgmExporter")
    cluster.pods["dcgmExporter", "gpu-1"]["status"]["containerStatuses"][0]["lastState"]["terminated"]["reason"] = (
        "OOMKilled"
    )
    assert codes(cluster) == ["out-of-memory"]


def test_an_unregistered_dra_plugin_counts_only_while_the_pod_waits():
    cluster = Cluster(**DRA)
    pod = cluster.deploy("train", "team", resourceClaims=[{"name": "gpu"}])
    cluster.event(pod, "FailedPrepareDynamicResources", "DRA driver gpu.nvidia.com is not registered")
    assert codes(cluster) == []
    assert codes(cluster.hold(pod, how="creating")) == ["dra-not-registered"]


def test_only_greenthreads_upper_layers_need_an_ingress():
    cluster = Cluster(**DRA)
    cluster.deploy("greenthread-controller", "greenthread-system")
    assert alarms(cluster.diagnose(known=["IngressClass"])) == []
    cluster.deploy("lc-proxy", "liquidcompute")
    assert alarms(cluster.diagnose(known=["IngressClass"])) == ["edge-missing"]


def test_what_is_not_judged_is_noted():
    lilac, rolling, opted_out = Cluster(), Cluster(), Cluster()
    lilac.deploy("lilac-gpu-operator", "lilac-system")
    rolling.revise("gfd", "gpu-1")
    opted_out.label("gpu-1", gpu_workload_config="vm-passthrough")
    assert codes(lilac) == ["lilac-unconfirmed", "not-seen"]
    assert codes(rolling) == ["rollout-under-way"]
    assert codes(opted_out) == ["node-left-out"]
    assert codes(Cluster(bare=True)) == ["not-installed"]


def test_a_daemon_set_of_the_same_name_elsewhere_outdates_no_pod():
    cluster = Cluster()
    ours = cluster.daemon_sets["devicePlugin"]
    name = ours["metadata"]["name"]
    cluster.add("DaemonSet", name, "kube-system", spec=ours["spec"])
    cluster.add("ControllerRevision", f"{name}-other", "kube-system", labels={"controller-revision-hash": "other"})
    assert codes(cluster) == []


@pytest.mark.parametrize(
    ("machine", "found"),
    [
        ("Standard_ND96isr_H100_v5", ["node-not-labelled"]),
        ("Standard_ND96isr_MI300X_v5", []),
        ("BM.GPU.H100.8", ["node-not-labelled"]),
        ("BM.GPU.MI300X.8", []),
    ],
)
def test_a_machine_with_amds_gpus_is_no_gpu_node(machine, found):
    cluster = Cluster()
    cluster.add_node("other", gpus=False, labels={"node.kubernetes.io/instance-type": machine})
    assert codes(cluster) == found


def test_unserved_solver_classes_come_in_one_order():
    cluster, names = Cluster(), list("abcdef")
    solvers = [{"http01": {"ingress": {"ingressClassName": name}}} for name in names]
    ready = {"conditions": [state("Ready", True)]}
    cluster.add("ClusterIssuer", "acme", spec={"acme": {"solvers": solvers}}, status=ready)
    found = [finding for finding in cluster.diagnose(known=["IngressClass"]) if finding.code == "solver-ingress-class"]
    assert [finding.summary.split("`")[1] for finding in found] == names


def test_an_affinity_that_passes_a_node_over_is_spelt_out():
    cluster = Cluster(1, **DRA)
    terms = [
        {
            "matchExpressions": [
                {"key": "a", "operator": "In", "values": ["1"]},
                {"key": "b", "operator": "DoesNotExist"},
            ]
        },
        {"matchExpressions": [{"key": "c", "operator": "Exists"}]},
    ]
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    cluster.daemon_sets["dra"]["spec"]["template"]["spec"] |= {"nodeSelector": {}, "affinity": affinity}
    cluster.evict("dra", "gpu-1")
    cluster.withdraw("gpu-1")
    found = cluster.diagnose()[0]
    assert (found.code, found.evidence[0]) == ("node-not-selected", "its affinity needs a=1, or c Exists")
