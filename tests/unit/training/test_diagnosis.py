"""`doctor` and the gate on nodes with no fabric, and on Kueue's queues and jobs."""

import pytest

from gpu_platform.cluster.redact import redact
from gpu_platform.commands.status import census, tables
from gpu_platform.core.values import merge
from gpu_platform.doctor.model.case import Case
from gpu_platform.gates.fabric import FabricWatch
from gpu_platform.plan.planner import make_plan
from support.clusters import Cluster, alarms, state

EFA = "vpc.amazonaws.com/efa"
TYPE = "node.kubernetes.io/instance-type"
SETTINGS = {"fabric": {"kind": "efa", "onEc2": True}}
PLUGIN = "aws-efa-k8s-device-plugin"


def with_efa(**devices):
    """Each keyword is a node's count. With None it has no plugin pod."""
    cluster = Cluster(len(devices))
    types = {"matchExpressions": [{"key": TYPE, "operator": "In", "values": ["p5.48xlarge"]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [types]}}}
    spec = {"containers": [{"name": PLUGIN, "image": f"ecr.test/eks/{PLUGIN}:v1"}], "affinity": affinity}
    owner = {"meta.helm.sh/release-name": PLUGIN, "meta.helm.sh/release-namespace": "kube-system"}
    template = {"template": {"metadata": {"labels": {}}, "spec": spec}}
    daemons = cluster.add("DaemonSet", PLUGIN, "kube-system", spec=template, annotations=owner)
    cluster.plugins = {}
    for key, count in devices.items():
        name = key.replace("_", "-")
        cluster.nodes[name]["metadata"]["labels"][TYPE] = "p5.48xlarge"
        cluster.nodes[name]["status"]["allocatable"][EFA] = str(count or 0)
        if count is not None:
            cluster.plugins[name] = cluster.start(daemons, name)
    return cluster


def about(cluster, subject, settings=None):
    (found,) = (each for each in cluster.diagnose(settings) if subject in each.subjects)
    return found


@pytest.mark.parametrize(("minimum", "severity"), [(1, "warning"), (2, "error"), ("all", "error")])
def test_a_ready_plugin_with_no_device_is_judged_by_the_minimum(minimum, severity):
    found = about(with_efa(gpu_1=32, gpu_2=0), "gpu-2", SETTINGS | {"readiness": {"minNodes": minimum}})
    assert (found.code, found.severity) == ("fabric-devices-missing", severity)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"metadata": {"labels": {TYPE: "g5.xlarge"}}}, "instance type, g5.xlarge,"),
        ({"spec": {"taints": [{"key": "team", "effect": "NoSchedule"}]}}, "taint team:NoSchedule"),
        ({}, "does not run on the node"),
    ],
)
def test_a_node_with_no_plugin_is_named_with_the_cause(change, words):
    cluster = with_efa(gpu_1=32, gpu_2=None)
    cluster.nodes["gpu-2"] |= merge(cluster.nodes["gpu-2"], change)
    (found,) = (each for each in cluster.diagnose(SETTINGS) if each.code == "fabric-devices-missing")
    assert (found.subjects, words in found.summary) == (("gpu-2",), True)


def test_a_node_with_fewer_devices_than_its_like():
    assert "offers 4 of vpc.amazonaws.com/efa" in about(with_efa(gpu_1=32, gpu_2=4), "gpu-2", SETTINGS).summary
    assert alarms(with_efa(gpu_1=32, gpu_2=32).diagnose(SETTINGS)) == []


@pytest.mark.parametrize("devices", [0, None])
def test_with_no_stack_a_node_without_the_fabric_of_its_like_is_named(devices):
    found = about(with_efa(gpu_1=32, gpu_2=devices), "gpu-2")
    assert (found.code, found.severity) == ("fabric-devices-missing", "warning")


def test_with_no_stack_a_node_of_another_type_needs_no_fabric():
    cluster = with_efa(gpu_1=32, gpu_2=None)
    cluster.nodes["gpu-2"]["metadata"]["labels"][TYPE] = "on-premises"
    assert alarms(cluster.diagnose()) == []


def test_another_efa_plugin_is_refused():
    cluster = with_efa(gpu_1=32)
    cluster.add("DeviceClass", "efa.networking.k8s.aws")
    assert about(cluster, "DeviceClass efa.networking.k8s.aws", SETTINGS).code == "release-clash"


def test_the_gate_fails_early_only_below_the_minimum():
    def looks(minimum):
        now = [0.0]
        watch = FabricWatch(make_plan(SETTINGS | {"readiness": {"minNodes": minimum}}), 1200, lambda: now[0])
        snapshot = with_efa(gpu_1=32, gpu_2=0).snapshot()
        first, now[0] = watch.judge(snapshot), 10.0
        return first.done, first.fatal, watch.judge(snapshot).fatal

    assert (looks(1), looks(2), looks(3)) == ((True, False, False), (False, False, True), (False, False, False))


def with_queue(quota="16", labels=None, node_labels=None, active=None):
    cluster = Cluster(2)
    cluster.add("ResourceFlavor", "train", labels=labels, spec={"nodeLabels": node_labels})
    quotas = [{"name": "train", "resources": [{"name": "nvidia.com/gpu", "nominalQuota": quota}]}]
    usage = [{"name": "train", "resources": [{"name": "nvidia.com/gpu", "total": "8", "borrowed": "0"}]}]
    status = {"conditions": [active or state("Active", True)], "flavorsUsage": usage, "pendingWorkloads": 2}
    cluster.add("ClusterQueue", "lab", spec={"resourceGroups": [{"flavors": quotas}]}, status=status)
    cluster.add("LocalQueue", "lab", "team", spec={"clusterQueue": "lab"}, status={"conditions": status["conditions"]})
    return cluster


@pytest.mark.parametrize(
    ("cluster", "codes"),
    [
        (with_queue(), []),
        (with_queue("17"), ["quota-exceeds-pool"]),
        (with_queue(node_labels={"pool": "gone"}), ["quota-exceeds-pool"]),
        (with_queue("1k", labels={"gpu-platform/scales": "true"}), []),
        (with_queue(active=state("Active", False, "FlavorNotFound")), ["queue-inactive"]),
    ],
)
def test_a_queue_against_its_nodes(cluster, codes):
    assert alarms(cluster.diagnose()) == codes


@pytest.mark.parametrize(
    ("said", "severity", "words"),
    [
        ("insufficient unused quota for nvidia.com/gpu in flavor train, 8 more needed", "info", "waits for"),
        ("insufficient quota for nvidia.com/gpu in flavor train, ... > maximum capacity (16)", "error", "may ever use"),
        ("flavor a doesn't match node affinity, insufficient unused quota for x in flavor b", "info", "waits for"),
        ("flavor train doesn't match node affinity", "error", "outside the team's pools"),
        ("LocalQueue lba doesn't exist", "error", "its queue does not exist"),
        ("resource cpu unavailable in ClusterQueue", "error", "no quota"),
        ("workload namespace doesn't match ClusterQueue selector", "error", "not the team's"),
        ("no topology domains at level: rack", "error", "every label of its flavor's Topology"),
        ('Flavor "a" does not contain the requested level', "error", "a topology level"),
        ('topology "a" allows to fit only 1 out of 2 pod(s)', "warning", "no topology domain has room"),
        ("something new", "warning", "no rule knows"),
    ],
)
def test_why_kueue_does_not_admit_a_job(said, severity, words):
    cluster = with_queue()
    status = {"conditions": [state("QuotaReserved", False, "Pending", said)]}
    workload = cluster.add("Workload", "job-big-1a2b3", "team", spec={"queueName": "lba"}, status=status)
    workload["metadata"]["ownerReferences"] = [{"kind": "Job", "name": "big"}]
    found = about(cluster, "Job team/big")
    assert (found.severity, words in found.summary, said in found.evidence) == (severity, True, True)


def test_a_gpu_pod_outside_its_namespaces_queue():
    cluster = with_queue()
    cluster.job("queued", "gpu-1", labels={"kueue.x-k8s.io/podset": "main"})
    cluster.job("sneaks", "gpu-1")
    assert [each.subjects for each in cluster.diagnose() if each.code == "pod-bypasses-queue"] == [("Pod team/sneaks",)]


def test_status_shows_each_teams_quota_and_use():
    row = tables.render(census.take(Case(with_queue().snapshot()))).split("\n\n")[1].splitlines()[1]
    assert row.split() == ["lab", "train", "nvidia.com/gpu", "16", "8", "0", "2"]


def test_a_snapshot_holds_nothing_of_a_queued_jobs_pods():
    pods = [{"name": "main", "count": 2, "template": {"spec": {"containers": [{"args": ["hush"]}]}}}]
    assert "hush" not in str(
        redact({"kind": "Workload", "metadata": {"annotations": {"a": "hush"}}, "spec": {"podSets": pods}})
    )
