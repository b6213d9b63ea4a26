"""What the fabric, ComputeDomains and the queues plan, and what `check` refuses."""

import json

import pytest
import yaml

from gpu_platform.commands.mirror.inventory import Nodes, inventory
from gpu_platform.core.findings import FindingsError
from gpu_platform.core.values import dig, merge
from gpu_platform.plan.planner import make_plan
from support.full_stacks import IMAGES, REGISTRY, TEAM_POOLS, TEAMS
from support.guides import ByHand
from support.live_install import Cluster

IB = {"pools": TEAM_POOLS, "fabric": {"kind": "infiniband", "pools": ["train"]}}
EFA = {"distribution": "eks", "pools": TEAM_POOLS, "fabric": {"kind": "efa", "pools": ["train"]}}
QUEUES = {"pools": TEAM_POOLS, "queues": {"teams": TEAMS}}


def team(**fields):
    return merge(QUEUES, {"queues": {"teams": {"research": fields}}})


def config_of(settings):
    return yaml.safe_load(
        dig(make_plan(settings).releases["kueue"].values, "managerConfig.controllerManagerConfigYaml")
    )


@pytest.mark.parametrize(
    ("settings", "key", "words"),
    [
        ({"fabric": {}}, "fabric.kind", "missing"),
        (EFA | {"distribution": "gke"}, "fabric.kind", "only on AWS"),
        (EFA | {"distribution": "rke2"}, "fabric.kind", "`fabric.onEc2: true`"),
        (IB | {"distribution": "eks"}, "fabric.kind", "Use `efa`"),
        (IB | {"distribution": "gke"}, "fabric.nicDriver", "preinstalled"),
        (merge(IB, {"fabric": {"pools": ["trian"]}}), "fabric.pools[0]", "Did you mean `train`?"),
        (IB | {"driver": {"kernelModuleType": "proprietary"}}, "fabric.gpuDirect", "open kernel modules"),
        (merge(IB, {"fabric": {"values": {"nfd": {"enabled": True}}}}), "fabric.values.nfd.enabled", "two of them"),
        (merge(IB, {"fabric": {"values": {"upgradeCRD": False}}}), "fabric.values.upgradeCRD", "upgradeCRDs"),
        (merge(IB, {"fabric": {"spec": {"ofedDrivers": {}}}}), "fabric.spec.ofedDrivers", "`ofedDriver`"),
        (merge(IB, {"fabric": {"spec": {"ofedDriver": None}}}), "fabric.spec.ofedDriver", "nicDriver: preinstalled"),
        (
            IB | {"operator": {"values": {"driver": {"rdma": {"enabled": True}}}}},
            "operator.values.driver.rdma.enabled",
            "fabric.gpuDirect",
        ),
        ({"queues": {}}, "queues.teams", "missing"),
        (team(gpus={"trian": 1}), "queues.teams.research.gpus.trian", "Did you mean `train`?"),
        (team(gpus={"infer": 4}), "queues.teams.research.gpus.infer", "several resources"),
        (team(gpus={"infer": {"2g.20gb": 4}}), 'queues.teams.research.gpus.infer["2g.20gb"]', "no such resource"),
        (team(gpus={"train": -1}), "queues.teams.research.gpus.train", "whole number"),
        (team(gpus={"train": True}), "queues.teams.research.gpus.train", "whole number"),
        (team(namespaces=["gpu-operator"]), "queues.teams.research.namespaces", "platform's own pods"),
        (team(namespaces=[]), "queues.teams.research.namespaces", "missing"),
        ({"queues": {"teams": {"a": TEAMS["research"]}}}, "queues.teams.a.gpus.train", "Write `default`"),
        (merge(QUEUES, {"queues": {"version": "0.18.0"}}), "queues.version", "0.19"),
        (merge(QUEUES, {"queues": {"config": {"fairShare": {}}}}), "queues.config.fairShare", "`fairSharing`"),
        (
            merge(QUEUES, {"queues": {"config": {"managedJobsNamespaceSelector": {"matchExpressions": []}}}}),
            "queues.config",
            "webhooks reach gpu-operator",
        ),
        (
            merge(QUEUES, {"queues": {"values": {"managerConfig": {"controllerManagerConfigYaml": "kind: x"}}}}),
            "queues.values.managerConfig.controllerManagerConfigYaml",
            "webhooks reach gpu-operator",
        ),
    ],
)
def test_check_refuses_what_cannot_work(settings, key, words):
    with pytest.raises(FindingsError) as raised:
        make_plan(settings)
    (found,) = (each for each in raised.value.findings if each.severity == "error")
    assert (found.subjects[0], words in str(found)) == (key, True), found


def test_neither_is_planned_unless_asked_for():
    assert [part.name for part in make_plan({}).parts] == ["operator"]


@pytest.mark.parametrize(
    ("fabric", "rdma", "has_nic_driver"),
    [
        ({}, {"enabled": False, "useHostMofed": False}, True),
        ({"nicDriver": "preinstalled"}, {"enabled": False, "useHostMofed": True}, False),
        ({"gpuDirect": "peermem"}, {"enabled": True, "useHostMofed": False}, True),
    ],
)
def test_the_gpu_driver_matches_the_nics_and_the_nics_never_waits_for_it(fabric, rdma, has_nic_driver):
    plan = make_plan(merge(IB, {"fabric": fabric}))
    policy = plan.steps["fabric-policy"]
    assert plan.releases["operator"].values["driver"]["rdma"] == rdma
    assert ("ofedDriver" in policy.body["spec"]) == has_nic_driver
    assert [step.id for step in plan.releases_before(policy)] == ["fabric"]
    assert plan.releases_before(plan.releases["fabric"]) == []


def test_with_peermem_the_nics_driver_reaches_every_gpu_node():
    def selected(gpu_direct):
        spec = make_plan(merge(IB, {"fabric": {"gpuDirect": gpu_direct}})).steps["fabric-policy"].body["spec"]
        (term,) = dig(spec, "nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms")
        return [each["key"] for each in term["matchExpressions"]]

    assert (selected("dma-buf"), selected("peermem")) == (["pool"], ["nvidia.com/gpu.present"])


def test_the_efa_plugin_tolerates_its_pools_taints():
    values = make_plan(EFA).releases["fabric"].values
    assert [each["key"] for each in values["tolerations"]] == ["nvidia.com/gpu", "training"]
    assert values["nodeSelector"] == {"pool": "train"}


def test_compute_domains_alone_leave_the_gpus_to_the_device_plugin():
    plan = make_plan({"dra": {"computeDomains": True}})
    assert plan.releases["dra"].values["resources"] == {"gpus": {"enabled": False}, "computeDomains": {"enabled": True}}
    assert plan.releases["operator"].values["devicePlugin"]["enabled"] is True
    assert (plan.outputs()["resourceName"], plan.outputs().get("deviceClass")) == ("nvidia.com/gpu", None)


def test_a_flavor_has_its_pools_nodes_and_a_queue_covers_every_gpu():
    steps = make_plan(QUEUES).steps
    flavor = steps["flavor-train"].body["spec"]
    assert (flavor["nodeLabels"], flavor["tolerations"][-1]["key"]) == ({"pool": "train"}, "training")
    (group,) = steps["cluster-queue-research"].body["spec"]["resourceGroups"]
    (train,) = group["flavors"]
    quotas = {each["name"]: each["nominalQuota"] for each in train["resources"]}
    assert quotas == {"nvidia.com/gpu": "8", "nvidia.com/mig-1g.10gb": "0", "nvidia.com/mig-3g.40gb": "0"}
    assert "borrowingLimit" not in str(group)
    assert "'borrowingLimit': '0'" in str(steps["cluster-queue-product"].body)


@pytest.mark.parametrize(
    ("pool", "resource"),
    [
        ({"timeSlicing": 4, "rename": True}, "nvidia.com/gpu.shared"),
        ({"gpu": "H100-80GB", "mig": "all-1g.10gb"}, "nvidia.com/mig-1g.10gb"),
        ({"allocation": "dra"}, "gpu.nvidia.com"),
        ({"allocation": "dra", "gpu": "H100-80GB", "mig": {"1g.10gb": 3, "3g.40gb": 1}}, "mig.nvidia.com"),
    ],
)
def test_a_quota_counts_what_its_pool_offers(pool, resource):
    settings = {"pools": {"a": pool}, "queues": {"teams": {"lab": {"namespaces": ["lab"], "gpus": {"a": "4"}}}}}
    assert make_plan(settings).outputs()["queues"]["lab"]["quota"] == {"a": {resource: 4}}
    mapped = [each["name"] for each in config_of(settings)["resources"]["deviceClassMappings"]]
    assert (resource in mapped) == ("allocation" in pool)


def test_mirror_lists_the_policys_images_and_the_tests():
    listed = inventory(make_plan(IB | IMAGES), Nodes(["ubuntu22.04"], architectures=["arm64"]))
    targets = {copy.target.removeprefix(REGISTRY) for copy in listed.images}
    assert listed.missing == []
    assert targets >= {
        "/nvidia/mellanox/doca-driver:doca3.4.1-26.04-1.1.0.0-1-ubuntu22.04-arm64",
        "/nvidia/mellanox/k8s-rdma-shared-dev-plugin:network-operator-v26.4.1",
        "/nvidia/pytorch:25.06-py3",
    }
    assert "doca-driver has a tag for each OS" in str(inventory(make_plan(IB), Nodes()).missing)


def test_adopt_keeps_a_live_policy_whole_and_leaves_queues_alone():
    config = {"configList": [{"resourceName": "rail_a", "rdmaHcaMax": 9, "selectors": {"linkTypes": ["ether"]}}]}
    image = {"repository": "nvcr.io/nvidia/mellanox", "version": "1"}
    spec = {
        "ofedDriver": image | {"image": "doca-driver"},
        "rdmaSharedDevicePlugin": image | {"image": "k8s-rdma-shared-dev-plugin", "config": json.dumps(config)},
    }
    releases = [
        ByHand("gpu-operator", "v26.7.0", "gpu-operator", {"driver": {"rdma": {"enabled": True}}}),
        ByHand("network-operator", "26.4.1", "nvidia-network-operator", {"nfd": {"enabled": False}}),
        ByHand("kueue", "0.19.2", "kueue-system", {}),
    ]
    objects = [
        {"kind": "NicClusterPolicy", "metadata": {"name": "nic-cluster-policy", "uid": "1"}, "spec": spec},
        {"kind": "ClusterQueue", "metadata": {"name": "theirs", "uid": "2"}},
    ]
    proposal = Cluster(releases, objects).propose()
    plan = make_plan(proposal.settings)
    assert {"fabric", "fabric-policy", "kueue"} <= proposal.imports.keys()
    assert (plan.steps["fabric-policy"].body["spec"], plan.releases["kueue"].values) == (spec, {})
    assert (plan.outputs()["fabric"]["kind"], plan.outputs()["fabric"]["resourceName"]) == ("roce", "rdma/rail_a")
    assert {"queue-webhooks", "adopt-left-alone"} <= {note.code for note in proposal.notes}
