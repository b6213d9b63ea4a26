"""Healthy clusters and near misses stay quiet; silent faults do not; and findings are grouped and honest."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.clusters import KINDS, Cluster, alarms, state

DRA = {"on": ["dra"], "off": ["devicePlugin"]}
MOCK = {"on": ["mokka"], "off": ["driver", "toolkit"]}
CONTROL_PLANE = {"key": "node-role.kubernetes.io/control-plane"}
HEALTHY = [{}, DRA, MOCK, {"off": ["driver"]}, {"off": ["driver", "toolkit", "gfd"], "distribution": "eks"}]


def not_ready(cluster, node, message="Kubelet stopped posting node status."):
    cluster.nodes[node]["status"]["conditions"] = [state("Ready", "Unknown", "NodeStatusUnknown", message)]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sampled_from(HEALTHY), st.sets(st.sampled_from(KINDS.split()), min_size=1))
def test_no_part_of_a_healthy_cluster_raises_an_alarm(shape, kinds):
    assert alarms(Cluster(**shape).diagnose(only=kinds)) == []


@pytest.mark.parametrize("shape", HEALTHY)
def test_a_healthy_cluster_has_no_finding_at_all(shape):
    assert Cluster(**shape).diagnose() == []


def test_mokkas_odd_labels_and_its_control_plane_node_are_fine():
    cluster = Cluster(**MOCK)
    cluster.label("gpu-1", mig_capable="true", mig_strategy="none", gpu_machine="unknown")
    cluster.add_node("control", served=False, taint=CONTROL_PLANE, labels={"nvidia.com/gpu.present": "true"})
    assert alarms(cluster.diagnose()) == []


@pytest.mark.parametrize(
    ("part", "container", "how", "age", "log"),
    [
        ("driver", None, "running", 600, "Compiling NVIDIA driver kernel modules..."),
        ("toolkit", None, "crash", 30, "unable to dial"),
        ("validator", "toolkit-validation", "crash", 30, 'exec: "nvidia-smi": executable file not found'),
        ("dcgmExporter", None, "crash", 120, "connection to the host engine is refused"),
        ("dra", "init-container", "running", 20, "nvidia-smi: not found"),
    ],
)
def test_a_node_that_is_starting_is_only_noted(part, container, how, age, log):
    cluster = Cluster(**DRA)
    cluster.add_node("new", age=age)
    found = cluster.fail(part, container, how, nodes=["new"], log=log, restarts=1).diagnose()
    assert [(finding.code, finding.subjects) for finding in found] == [("node-starting", ("new",))]


def test_a_node_that_never_finishes_starting_is_an_error_with_its_last_lines():
    (found,) = Cluster(1).fail("driver", how="running", log="one\nlast line").diagnose()
    assert (found.code, found.severity) == ("stage-stuck", "error")
    assert "last line" in found.evidence[0]


def test_an_unknown_crash_shows_the_first_failing_container_and_guesses_nothing():
    (found,) = Cluster().fail("toolkit", log="\n".join(f"line {n}" for n in range(50))).diagnose()
    assert (found.code, found.subjects) == ("pod-failing", ("gpu-1", "gpu-2"))
    assert "nvidia-container-toolkit-ctr" in found.summary
    assert "line 49" in found.evidence[0]
    assert "line 40" not in found.evidence[0]


def test_one_cause_on_200_nodes_is_one_finding_although_few_logs_were_read():
    cluster = Cluster(200).fail("driver")
    cluster.log(cluster.pods["driver", "gpu-7"], "Could not resolve Linux kernel version")
    (found,) = cluster.diagnose()
    assert (found.code, len(set(found.subjects))) == ("kernel-headers", 200)
    assert "and 197 more" in found.summary


def test_a_node_whose_own_log_says_something_else_keeps_its_own_diagnosis():
    cluster = Cluster().fail("driver", log="Could not resolve Linux kernel version")
    cluster.log(cluster.pods["driver", "gpu-2"], "something new")
    assert [(f.code, f.subjects) for f in cluster.diagnose()] == [
        ("kernel-headers", ("gpu-1",)),
        ("pod-failing", ("gpu-2",)),
    ]


def test_causes_come_in_the_order_of_their_stages():
    cluster = Cluster(3).fail("dcgmExporter", nodes=["gpu-1"], log="?")
    cluster.fail("toolkit", nodes=["gpu-2"], log="unsupported config version: 3")
    cluster.fail("driver", nodes=["gpu-3"], log="Key was rejected by service")
    assert alarms(cluster.diagnose()) == ["secure-boot", "containerd-config", "pod-failing"]


def test_operands_are_recognised_under_any_namespace_and_pod_name():
    cluster = Cluster(1).fail("driver", how="start-error", message="driver/library version mismatch")
    for pod in cluster.pods.values():
        pod["metadata"] |= {"namespace": "ml", "name": f"x{id(pod)}", "labels": {}, "ownerReferences": []}
    assert alarms(cluster.diagnose(only=["Node", "Pod"])) == ["driver-mismatch"]


def tainted_away(cluster):
    cluster.add_node("gpu-9", served=False, taint={"key": "dedicated", "value": "ml"})


def plugin_switched_off(cluster, value="false"):
    cluster.label("gpu-2", gpu_deploy_device__plugin=value)
    cluster.evict("devicePlugin", "gpu-2")
    cluster.withdraw("gpu-2")


def never_labelled(cluster):
    cluster.add_node("ip-1", served=False, labels={"node.kubernetes.io/instance-type": "p5.48xlarge"})


def operator_down(cluster):
    cluster.hold(cluster.operator, how="pull", message="manifest unknown")
    cluster.add_node("new", served=False, labels={"feature.node.kubernetes.io/pci-10de.present": "true"})


def other_plugin(cluster):
    pod = {"containers": [{"name": "nvidia-device-plugin-ctr"}]}
    cluster.add("DaemonSet", "nvdp", "kube-system", spec={"template": {"spec": pod}})


def mig_under_strategy(cluster, strategy="none", layout="all-1g.10gb"):
    cluster.policy["spec"]["mig"] = {"strategy": strategy}
    cluster.label("gpu-1", mig_config=layout, mig_config_state="success")


def helm_record(cluster, status, name="gpu-operator"):
    labels = {"owner": "helm", "name": name, "version": "1", "status": status, "modifiedAt": "1"}
    cluster.add("Secret", f"sh.helm.release.v1.{name}.v1", "gpu-operator", labels=labels)


def team_pod_fails(cluster, said="nvml error: driver/library version mismatch"):
    pod = cluster.deploy("train", "team", container={"resources": {"limits": {"nvidia.com/gpu": "1"}}})
    pod["spec"]["nodeName"] = "gpu-1"
    cluster.hold(pod, how="start-error", message=said)


def logs(name, text):
    return lambda cluster: cluster.log(cluster.deploy(name, "vendor"), text)


def prometheus(**spec):
    def add(cluster):
        cluster.add("Prometheus", "main", "monitoring", spec=spec)
        cluster.add("ServiceMonitor", "nvidia-dcgm-exporter", "gpu-operator", labels={"release": "a"}, spec={})

    return add


def challenge(age):
    waiting = {"state": "pending", "reason": "Waiting for DNS-01 challenge propagation"}
    return lambda cluster: cluster.add("Challenge", "web", "team", age=age, spec={}, status=waiting)


def solver(name):
    def add(cluster):
        cluster.add("IngressClass", "traefik")
        acme = {"solvers": [{"http01": {"ingress": {"ingressClassName": name}}}]}
        cluster.add("ClusterIssuer", "le", spec={"acme": acme}, status={"conditions": [state("Ready", True)]})

    return add


def issuer(email):
    acme = {"server": "https://acme-v02.api.letsencrypt.org/directory", "email": email}
    return lambda cluster: cluster.add("ClusterIssuer", "le", age=5, spec={"acme": acme})


def certificate(age):
    return lambda c: c.add("Certificate", "web", "team", status={"conditions": [state("Ready", False, age=age)]})


def revised(auto):
    def revise(cluster):
        cluster.policy["spec"]["driver"]["upgradePolicy"]["autoUpgrade"] = auto
        cluster.revise("driver", "gpu-1")

    return revise


def refusal(still_wanted):
    def refuse(cluster):
        cluster.evict("nfd", "cpu-1", still_wanted=still_wanted)
        cluster.event(cluster.daemon_sets["nfd"], "FailedCreate", "exceeded quota: team, requested: pods=1")

    return refuse


def toleration_for(key):
    def tolerate(cluster):
        cluster.nodes["gpu-1"]["spec"]["taints"] = [{"key": "dedicated", "value": "ml", "effect": "NoSchedule"}]
        for daemons in cluster.daemon_sets.values():
            daemons["spec"]["template"]["spec"]["tolerations"] = [{"key": key, "operator": "Exists"}]

    return tolerate


def enforcing(level):
    return lambda c: c.add("Namespace", "gpu-operator", labels={"pod-security.kubernetes.io/enforce": level})


def capacity(count):
    return lambda cluster: cluster.nodes["gpu-1"]["status"].update(capacity={"nvidia.com/gpu": count})


def mig_change(cluster):
    plugin_switched_off(cluster, "paused-for-mig-change")
    cluster.label("gpu-2", mig_config_state="pending")


SYNCED, UNSYNCED = "INFO control plane sync successful\n", "ERROR control plane sync failed\n"
UNLICENSED = "licence validation failed\n"


@pytest.mark.parametrize(
    ("code", "fault", "near_miss"),
    [
        ("taint-not-tolerated", tainted_away, lambda c: c.add_node("db-1", served=False, taint={"key": "database"})),
        ("taint-not-tolerated", toleration_for("other"), toleration_for("dedicated")),
        ("operand-switched-off", plugin_switched_off, lambda c: c.label("gpu-2", gpu_deploy_operands="false")),
        ("operand-switched-off", lambda c: plugin_switched_off(c, "paused-for-driver-upgrade"), mig_change),
        ("gpus-not-offered", lambda c: c.withdraw("gpu-1"), lambda c: (c.add_node("new", age=9), c.withdraw("new"))),
        ("node-not-labelled", never_labelled, lambda c: c.add_node("ip-1", served=False)),
        ("node-not-ready", lambda c: not_ready(c, "gpu-1"), lambda c: not_ready(c, "cpu-1")),
        ("image-pull", operator_down, lambda c: c.hold(c.deploy("web", "team"), how="pull")),
        ("device-plugin-present", other_plugin, lambda c: c.add("DaemonSet", "rdma-device-plugin", "kube-system")),
        ("mig-strategy", mig_under_strategy, lambda c: mig_under_strategy(c, "single")),
        ("pod-security", enforcing("restricted"), enforcing("privileged")),
        ("gpu-unhealthy", capacity("9"), capacity("8")),
        ("policy-error", lambda c: c.report("ReconcileFailed", "bad"), lambda c: c.report("OperandNotReady", age=9)),
        ("policy-not-ready", lambda c: c.report("OperandNotReady"), lambda c: c.report("Reconciled", age=9)),
        ("policy-missing", lambda c: c.remove(c.policy), lambda c: c.remove(c.policy, c.operator)),
        ("release-failed", lambda c: helm_record(c, "failed"), lambda c: helm_record(c, "failed", "blog")),
        ("release-interrupted", lambda c: helm_record(c, "pending-install"), lambda c: helm_record(c, "deployed")),
        ("driver-mismatch", team_pod_fails, lambda c: team_pod_fails(c, "exec: python: not found")),
        ("upgrade-manual", revised(auto=False), revised(auto=True)),
        ("quota-exceeded", refusal(still_wanted=True), refusal(still_wanted=False)),
        (
            "lilac-disconnected",
            logs("lilac-gpu-operator", SYNCED + UNSYNCED),
            logs("lilac-gpu-operator", UNSYNCED + SYNCED),
        ),
        ("challenge-failing", challenge(3600), challenge(30)),
        ("certificate-not-ready", certificate(3600), certificate(30)),
        ("solver-ingress-class", solver("nginx"), solver("traefik")),
        ("acme-email", issuer("ops@example.com"), issuer("ops@examples.io")),
        (
            "monitor-not-selected",
            prometheus(serviceMonitorSelector={}),
            prometheus(serviceMonitorSelector={"matchLabels": {"release": "a"}}, serviceMonitorNamespaceSelector={}),
        ),
        (
            "workload-unavailable",
            lambda c: (c.remove(c.operator), c.deployment["status"].pop("availableReplicas")),
            lambda c: c.remove(c.operator),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_found_and_its_near_miss_is_not(code, fault, near_miss):
    broken, fine = Cluster(), Cluster()
    fault(broken)
    near_miss(fine)
    assert (alarms(broken.diagnose()), alarms(fine.diagnose())) == ([code], [])


def test_greenthread_needs_dra_and_a_licence_that_last_validated():
    def with_engine(shape, log):
        cluster = Cluster(**shape)
        logs("greenthread-controller", log)(cluster)
        return alarms(cluster.diagnose())

    assert with_engine(DRA, UNLICENSED) == ["greenthread-unlicensed"]
    assert with_engine(DRA, UNLICENSED + "licence validated") == []
    assert with_engine({}, "") == ["workload-allocator"]


@pytest.mark.parametrize(
    "shape",
    [
        {"distribution": "rke2"},
        {"osImage": "Debian GNU/Linux 13"},
        {"distribution": "aks", "containerRuntimeVersion": "containerd://2.3.2"},
    ],
)
def test_nodes_that_work_refute_a_prediction(shape):
    assert Cluster(**shape).diagnose() == []


def test_a_node_that_died_on_containerd_2_is_not_blamed_on_the_toolkit():
    cluster = Cluster(distribution="aks", containerRuntimeVersion="containerd://2.3.2")
    not_ready(cluster, "gpu-1")
    assert alarms(cluster.diagnose()) == ["node-not-ready"]


def test_a_registry_out_of_reach_is_not_a_missing_driver_image():
    cluster = Cluster().fail("driver", how="pull", message="dial tcp 10.0.0.1:443: i/o timeout")
    assert alarms(cluster.diagnose()) == ["image-pull"]


def test_compute_domains_beside_the_device_plugin_are_fine():
    cluster = Cluster()
    cluster.add("DeviceClass", "compute-domain-daemon.nvidia.com")
    assert alarms(cluster.diagnose()) == []


def test_gpus_that_nothing_offers_are_found_although_every_pod_is_ready():
    assert alarms(Cluster(off=["devicePlugin"]).diagnose()) == ["no-allocator"]


def test_a_host_with_no_driver_is_told_from_one_whose_driver_container_is_building():
    log = "failed to validate the driver, retrying after 5 seconds"
    on_host = Cluster(off=["driver"], age=60).fail("toolkit", "driver-validation", "running", log=log)
    in_container = Cluster(age=60).fail("toolkit", "driver-validation", "running", log=log)
    assert (alarms(on_host.diagnose()), alarms(in_container.diagnose())) == (["driver-missing"], [])


def test_no_gpu_nodes_is_fine_unless_the_settings_need_one_or_a_node_may_hide_one():
    cluster = Cluster(0)
    assert alarms(cluster.diagnose({})) == ["no-gpu-nodes"]
    assert alarms(cluster.diagnose()) == alarms(cluster.diagnose({"readiness": {"minNodes": 0}})) == []
    cluster.add_node("worker", served=False)
    assert alarms(cluster.diagnose()) == ["no-gpu-nodes"]


def test_a_waived_code_is_left_out():
    cluster = Cluster().fail("driver", log="Key was rejected by service")
    assert (alarms(cluster.diagnose({})), alarms(cluster.diagnose({"waive": ["secure-boot"]}))) == (["secure-boot"], [])


def test_what_could_not_be_read_is_named_with_the_reason():
    (found,) = Cluster().diagnose(unseen={"pods/log": "forbidden"})
    assert (found.code, found.severity, found.subjects, found.evidence) == (
        "not-seen",
        "info",
        ("pods/log",),
        ("forbidden",),
    )
