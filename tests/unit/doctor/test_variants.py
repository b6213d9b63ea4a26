"""Known kinds of fault in other shapes, and in kubectl output that leaves much out."""

import pytest

from support.clusters import Cluster, alarms, state

COMPILING = "Updating the package cache...\nW: Failed to fetch http://a\nCompiling NVIDIA driver kernel modules..."
NO_CNI = 'plugin type="gke" failed (add): failed to find plugin "gke" in path [/opt/cni/bin]'


def test_a_repository_that_the_build_did_without_is_no_fault():
    cluster = Cluster(age=200).fail("driver", how="running", log=COMPILING)
    assert alarms(cluster.diagnose()) == []
    cluster.fail("driver", log=f"Updating the package cache...\nE: Failed to fetch http://b\n{COMPILING}")
    assert "http://b" in cluster.diagnose()[0].evidence[0]


@pytest.mark.parametrize(("how", "found"), [("running", []), ("crash", ["pod-failing"])])
def test_with_no_timestamps_a_first_build_is_still_starting(how, found):
    cluster = Cluster(1).fail("driver", how=how, log=COMPILING)
    for item in cluster.objects:
        del item["metadata"]["creationTimestamp"]
        for condition in item.get("status", {}).get("conditions", ()):
            del condition["lastTransitionTime"]
    assert alarms(cluster.diagnose(only=["Node", "Pod", "logs"])) == found


def test_the_drivers_trace_and_clean_up_do_not_crowd_out_its_last_words():
    log = "something new\n" + "+ local refs=0\nUnloading NVIDIA driver kernel modules...\n" * 6
    assert Cluster(1).fail("driver", log=log).diagnose()[0].evidence[0].endswith("something new")


def test_a_build_that_fails_in_openshifts_second_container_is_found():
    cluster, builder = Cluster(1).fail("driver", how="running", log="Waiting"), "openshift-driver-toolkit-ctr"
    pod = cluster.pods["driver", "gpu-1"]
    pod["status"]["containerStatuses"].append({"name": builder, "ready": True})
    cluster.log(pod, "make: *** [Makefile:82: modules] Error 2", builder)
    assert alarms(cluster.diagnose()) == ["driver-build"]


@pytest.mark.parametrize("how", ["running", "crash"])
def test_a_driver_pod_that_stops_at_the_hosts_driver_says_so(how):
    log = "NVIDIA GPU driver is already pre-installed on the node"
    (found,) = Cluster().fail("driver", "k8s-driver-manager", how, log=log).diagnose()
    assert (found.code, found.severity) == ("host-driver-present", "error")


@pytest.mark.parametrize(
    ("options", "found"), [({}, ["containerd-config"]), ({"off": ["toolkit"]}, ["stage-stuck"]), ({"age": 60}, [])]
)
def test_a_lost_pod_network_is_blamed_only_on_a_toolkit_that_has_run(options, found):
    cluster = Cluster(**options).fail("validator", "driver-validation", "creating", message=NO_CNI)
    assert alarms(cluster.diagnose()) == found


@pytest.mark.parametrize(("registry", "code"), [("nvcr.io", "driver-image"), ("mirror.test", "image-pull")])
def test_a_pull_that_fails_without_a_reason_blames_the_tag_only_at_nvidias_registry(registry, code):
    cluster = Cluster(1).fail("driver", how="pull")
    cluster.pods["driver", "gpu-1"]["spec"]["containers"][0]["image"] = f"{registry}/nvidia/driver:580.1-ubuntu22.04"
    assert alarms(cluster.diagnose()) == [code]


def test_a_refusal_is_found_from_its_event_alone_and_explains_the_missing_driver():
    cluster, kinds = Cluster(1), ["Node", "Pod", "Event", "logs"]
    cluster.event(cluster.daemon_sets["driver"], "FailedCreate", 'violates PodSecurity "baseline:latest"')
    assert alarms(cluster.diagnose(only=kinds)) == []
    cluster.fail("driver").evict("driver", "gpu-1")
    cluster.log(cluster.pods["toolkit", "gpu-1"], "No pre-installed driver detected on the host", "driver-validation")
    assert alarms(cluster.diagnose(only=kinds)) == ["pod-security"]
    assert alarms(cluster.diagnose(only=["Node", "Pod", "logs"])) == ["driver-missing"]


def test_a_refusal_names_the_nodes_that_it_leaves_without_gpus():
    cluster = Cluster(1, on=["dra"], off=["devicePlugin"])
    cluster.evict("dra", "gpu-1")
    cluster.withdraw("gpu-1")
    cluster.event(cluster.daemon_sets["dra"], "FailedCreate", "insufficient quota to match these scopes")
    found = cluster.diagnose(only=["Node", "Pod", "Event"])[0]
    assert (found.code, found.subjects[-1]) == ("critical-pod-quota", "gpu-1")


def test_a_taint_is_judged_by_the_pods_on_other_nodes_if_no_daemon_set_was_seen():
    cluster = Cluster(1)
    cluster.add_node("gpu-9", served=False, taint={"key": "dedicated"})
    assert alarms(cluster.diagnose(only=["Node", "Pod"])) == ["taint-not-tolerated"]


def test_a_failed_mig_layout_shows_without_cluster_policy():
    cluster = Cluster(1)
    cluster.label("gpu-1", mig_config="custom", mig_config_state="failed")
    assert alarms(cluster.diagnose(only=["Node", "Pod"])) == ["mig-failed"]


@pytest.mark.parametrize(("facts", "found"), [({}, []), ({"api_versions": ["v1"]}, ["gpu-labels-missing"])])
def test_a_label_that_may_have_been_trimmed_away_is_no_alarm(facts, found):
    cluster = Cluster(1)
    del cluster.nodes["gpu-1"]["metadata"]["labels"]["nvidia.com/gpu.product"]
    assert alarms(cluster.diagnose(**facts)) == found


@pytest.mark.parametrize(("scanned", "found"), [(True, []), (False, ["nvml-unavailable"])])
def test_a_plugin_may_fail_on_a_node_that_is_known_to_have_no_gpu(scanned, found):
    cluster = Cluster(1)
    cluster.add_node("web", gpus=False, served=scanned)
    cluster.hold(cluster.start(cluster.daemon_sets["devicePlugin"], "web"), log="could not load NVML library")
    assert alarms(cluster.diagnose()) == found


def test_a_reconcile_that_fails_for_want_of_the_monitors_crd_is_one_finding():
    cluster = Cluster()
    cluster.report("ReconcileFailed", 'no matches for kind "ServiceMonitor" in version "monitoring.coreos.com/v1"')
    assert alarms(cluster.diagnose()) == ["monitor-crd-missing"]


def test_a_contact_in_a_private_domain_is_an_email_fault():
    cluster, said = Cluster(), "acme:error:malformed: contact email has invalid domain"
    cluster.add("ClusterIssuer", "le", status={"conditions": [state("Ready", False, "ErrRegisterACMEAccount", said)]})
    assert alarms(cluster.diagnose()) == ["acme-email"]


def test_azures_gateway_needs_no_ingress_class_of_its_annotations_name():
    cluster, solver = Cluster(), {"http01": {"ingress": {"class": "azure/application-gateway"}}}
    cluster.add("IngressClass", "azure-application-gateway")
    cluster.add("Issuer", "le", "web", age=5, spec={"acme": {"solvers": [solver]}})
    assert alarms(cluster.diagnose()) == []
