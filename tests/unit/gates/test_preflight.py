"""Settings against a cluster, before anything is installed or changed."""

import pytest

from gpu_platform.charts.dra import part as dra
from gpu_platform.charts.ingress import part as ingress
from gpu_platform.charts.kueue import part as kueue
from gpu_platform.doctor import diagnosis
from gpu_platform.doctor.model.case import Case, PlannedCase
from gpu_platform.plan.planner import make_plan
from support.clusters import KINDS, Cluster, owned_by

COS, DEBIAN = "Container-Optimized OS from Google", "Debian GNU/Linux 12 (bookworm)"
HOST, MOCK, DRA = {"driver": {"mode": "preinstalled"}}, {"driver": {"mode": "mock"}}, {"allocation": "dra"}
AKS_FROM_DUMP = {"distribution": "aks", "toolkit": {"configSource": "command"}}
NRI = {"toolkit": {"nri": True}}
MONITORED = {"values": {"dcgmExporter": {"serviceMonitor": {"enabled": True}}}}


def judge(cluster, settings, only=None, api_versions=("v1", "resource.k8s.io/v1")):
    snapshot = cluster.snapshot(known=[*KINDS.split(), "IngressClass"], api_versions=api_versions)
    plan = make_plan(settings, only)
    case = PlannedCase(Case(snapshot, plan), plan)
    return [f"{f.severity} {f.code}" for f in diagnosis.findings(diagnosis.hits(case, diagnosis.PLANNED))]


def bare(**shape):
    return Cluster(bare=True, **shape)


def having(kind, name, cluster=None, **fields):
    cluster = cluster or bare()
    cluster.add(kind, name, **fields)
    return cluster


def tainted(good=0):
    cluster = Cluster(good, bare=True)
    cluster.add_node("gpu-9", taint={"key": "dedicated", "value": "ml"})
    return cluster


def labelled(**labels):
    cluster = Cluster(0, bare=True)
    cluster.add_node("gpu-1", labels=labels)
    return cluster


def running(version):
    cluster = Cluster()
    for node in ("gpu-1", "gpu-2"):
        cluster.label(node, gpu_product="NVIDIA-H100-80GB-HBM3")
    cluster.deployment["metadata"]["labels"]["helm.sh/chart"] = f"gpu-operator-{version}"
    return cluster


def operator(version):
    return {"operator": {"version": version}}


@pytest.mark.parametrize(
    ("cluster", "refused", "verdict", "accepted"),
    [
        (
            bare(distribution="gke", osImage=COS),
            {"distribution": "gke"},
            "driver-image",
            {"distribution": "gke", **HOST},
        ),
        (bare(osImage=DEBIAN), {}, "driver-image", {"driver": {"repository": "registry.test/own"}}),
        (bare(distribution="gke"), {}, "critical-pod-quota", {"distribution": "gke"}),
        (bare(distribution="rke2"), {}, "containerd-socket", {"distribution": "rke2"}),
        (bare(), {"distribution": "k3s"}, "containerd-socket", {}),
        (
            bare(distribution="aks", containerRuntimeVersion="containerd://2.3.2"),
            AKS_FROM_DUMP,
            "containerd-config",
            {"distribution": "aks"},
        ),
        (bare(containerRuntimeVersion="containerd://1.7.27"), NRI, "nri-unsupported", {}),
        (bare(version="1.34.1"), DRA, "dra-kubernetes", {}),
        (tainted(), {}, "taint-not-tolerated", {"tolerations": [{"key": "dedicated", "operator": "Exists"}]}),
        (labelled(**{"node.kubernetes.io/instance-type": "g5.xlarge"}), MOCK, "mock-on-real-gpus", {}),
        (
            labelled(**{"nvidia.com/gpu.present": "true", "nvidia.com/cuda.driver-version.full": "550.90.07"}),
            HOST | DRA,
            "dra-driver-version",
            HOST,
        ),
        (
            Cluster(on=["mokka"], off=["driver", "toolkit"]),
            MOCK | {"mokka": {"namespace": "b"}, **operator("v26.7.0")},
            "mock-twice",
            MOCK | operator("v26.7.0"),
        ),
        (Cluster(), {"operator": {"releaseName": "second"}}, "release-clash", {}),
        (running("v26.7.0"), operator("v26.3.3"), "operator-upgrade-path", operator("v26.7.0")),
        (running("v25.10.1"), operator("v26.7.0"), "operator-upgrade-path", operator("v26.3.3")),
        (running("v24.6.1"), operator("v25.10.1"), "operator-upgrade-path", operator("v24.9.0")),
        (bare(), {"operator": MONITORED | {"version": "v26.3.3"}}, "monitor-crd-missing", {"operator": MONITORED}),
        (having("IngressClass", "traefik"), {"ingress": {}}, "ingress-class-taken", {"ingress": {"className": "ours"}}),
        (
            having("IngressClass", "alb"),
            {"ingress": {"controller": "existing", "className": "nginx"}},
            "existing-missing",
            {"ingress": {"controller": "existing", "className": "alb"}},
        ),
        (bare(), {"monitoring": {"existing": True}}, "existing-missing", {"monitoring": {}}),
        (bare(), {"certificates": {"existing": True}}, "existing-missing", {"certificates": {}}),
        (
            having("CustomResourceDefinition", "probes.monitoring.coreos.com"),
            {"monitoring": {}},
            "crd-owned",
            {"monitoring": {"crds": {"enabled": False}}},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_settings_that_cannot_work_are_refused_and_their_remedy_is_not(cluster, refused, verdict, accepted):
    assert judge(cluster, refused)[0] == f"error {verdict}"
    assert judge(cluster, accepted) == []


@pytest.mark.parametrize(
    ("cluster", "settings", "code"),
    [
        (tainted(good=2), {}, "taint-not-tolerated"),
        (bare(distribution="eks"), {}, "distribution-mismatch"),
        (bare(version="1.31.4"), {}, "kubernetes-version"),
        (bare(osImage="Flatcar Container Linux"), {}, "driver-image"),
        (bare(kernelVersion="6.8.0-1-gcp"), {"driver": {"precompiled": True, "version": "580"}}, "precompiled-image"),
        (
            having("ResourceQuota", "q", namespace="gpu-operator", spec={"hard": {"limits.cpu": "4"}}),
            {},
            "quota-exceeded",
        ),
    ],
)
def test_what_may_still_work_only_warns(cluster, settings, code):
    assert judge(cluster, settings) == [f"warning {code}"]


def test_queues_are_refused_where_their_admission_policy_is_not_served():
    settings = {"queues": {"teams": {"vision": {"namespaces": ["vision"], "gpus": {"default": 8}}}}}
    assert judge(bare(version="1.29.9"), settings, kueue.PART) == ["error kubernetes-version"]
    assert judge(bare(version="1.30.0"), settings, kueue.PART) == []


def test_an_older_chart_lifts_the_refusal_of_an_old_kubernetes_as_its_fix_says():
    old = bare(version="1.24.3")
    assert judge(old, {"ingress": {}}, ingress.PART) == ["error kubernetes-version"]
    assert judge(old, {"ingress": {"version": "34.0.0"}}, ingress.PART) == []


def test_cert_manager_without_its_crds_warns_unless_the_cluster_has_them():
    settings = {"certificates": {"values": {"crds": {"enabled": False}}}}
    assert judge(bare(), settings) == ["warning existing-missing"]
    assert judge(bare(), settings, api_versions=("v1", "cert-manager.io/v1")) == []
    assert judge(bare(), {"certificates": {"values": {"crds": {"enabled": False}, "installCRDs": True}}}) == []


def test_one_bad_node_is_refused_when_all_must_work():
    assert judge(tainted(good=2), {"readiness": {"minNodes": "all"}}) == ["error taint-not-tolerated"]


def test_a_live_fault_does_not_block_the_up_that_mends_it():
    broken = Cluster(distribution="rke2").fail("toolkit", log="unable to dial")
    assert judge(broken, {"distribution": "rke2"}) == []


def test_an_operator_that_never_came_up_may_be_replaced_by_an_older_one():
    cluster = running("v26.7.0")
    cluster.deployment["status"]["unavailableReplicas"] = 1
    assert judge(cluster, operator("v26.3.3")) == []


def test_dra_is_refused_where_its_api_is_not_served():
    assert judge(bare(), DRA, api_versions=["v1"]) == ["error dra-kubernetes"]


def test_crds_that_our_own_release_left_behind_are_fine():
    ours = owned_by("cert-manager", "cert-manager")
    assert (
        judge(having("CustomResourceDefinition", "issuers.cert-manager.io", annotations=ours), {"certificates": {}})
        == []
    )


def test_a_dra_driver_alone_is_judged_against_the_operator_that_runs():
    cluster = Cluster(off=["devicePlugin"], osImage=DEBIAN)
    assert judge(cluster, {}, dra.PART) == []
    assert judge(cluster, HOST, dra.PART) == ["error dra-driver-root"]
