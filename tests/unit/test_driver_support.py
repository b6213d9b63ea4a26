"""Drivers against GPUs and systems, in `check` and in preflight."""

import pytest

from gpu_platform.charts.gpu_operator.driver_support import os_tag
from gpu_platform.charts.gpu_operator.versions import OperatorVersion
from gpu_platform.doctor import diagnosis
from gpu_platform.doctor.model.case import Case, PlannedCase
from gpu_platform.plan.planner import make_plan
from support.clusters import Cluster
from support.samples import findings_of, values_of

HOST = {"driver": {"mode": "preinstalled"}}


def preflight(cluster, settings):
    plan = make_plan(settings)
    case = PlannedCase(Case(cluster.snapshot(api_versions=("v1", "resource.k8s.io/v1")), plan), plan)
    return diagnosis.findings(diagnosis.hits(case, diagnosis.PLANNED))


def verdicts(cluster, settings):
    return [f"{found.severity} {found.code}" for found in preflight(cluster, settings)]


@pytest.mark.parametrize(
    ("gpu", "driver", "said"),
    [
        ("V100", {}, "driver 595.91.07 does not run the V100"),
        ("Tesla-P4", {"version": "590.48.01"}, "last branch is 580"),
        ("V100", {"version": "580.126.20", "kernelModuleType": "open"}, "the open kernel module"),
        ("B200", {"version": "470.256.02"}, "needs 570 or later"),
        ("RTX PRO 6000", {"version": "550", "precompiled": True}, "needs 570 or later"),
        ("H100", {"version": "470.256.02"}, "needs 520 or later"),
        ("V100", {"version": "580.126.20"}, None),
        ("V100", {"mode": "preinstalled"}, None),
        ("T4", {}, None),
    ],
)
def test_check_refuses_a_driver_that_a_pools_gpu_cannot_use(gpu, driver, said):
    found = findings_of({"driver": driver, "pools": {"a": {"gpu": gpu}}})
    assert [(each.code, said in each.summary) for each in found] == [("driver-unsuited", True)] * bool(said)


def test_preflight_keeps_a_new_default_driver_from_one_old_gpu():
    cluster = Cluster(3)
    cluster.label("gpu-2", gpu_product="Tesla-V100-SXM2-16GB")
    [found] = preflight(cluster, {})
    assert (found.severity, found.subjects, "580.126.20" in found.fix) == ("error", ("gpu-2",), True)
    assert preflight(cluster, {"driver": {"version": "580.126.20"}}) == []


@pytest.mark.parametrize(
    ("system", "version", "refused"),
    [
        ("Ubuntu 20.04.6 LTS", "595.91.07", True),
        ("CentOS Linux 7 (Core)", "580.105.08", True),
        ("SUSE Linux Enterprise Server 15 SP6", "580.105.08", True),
        ("Ubuntu 26.04 LTS", "580.105.08", True),
        ("Ubuntu 26.04 LTS", "595.91.07", False),
    ],
)
def test_preflight_knows_which_images_are_not_published(system, version, refused):
    found = verdicts(Cluster(bare=True, osImage=system), {"driver": {"version": version}})
    assert found == ["error driver-image"] * refused


@pytest.mark.parametrize(
    ("system", "tags"),
    [
        ("rhel9.6", ["rhel9.6", "rhel9.6", "rhel9"]),
        ("rhel9", [None, None, "rhel9"]),
        ("rhel10.0", ["rhel10.0", "rhel10", "rhel10"]),
        ("rocky9.6", ["rocky9.6", "rocky9", "rocky9"]),
        ("ubuntu22.04", ["ubuntu22.04"] * 3),
    ],
)
def test_a_drivers_tag_depends_on_the_operator(system, tags):
    assert [os_tag(system, OperatorVersion(version)) for version in ("v25.10.1", "v26.3.3", "v26.7.0")] == tags


def test_an_upgrade_on_rhel_with_a_pinned_driver_warns_of_the_new_tag():
    cluster = Cluster(osImage="Red Hat Enterprise Linux 9.6 (Plow)")
    cluster.policy["metadata"]["labels"]["helm.sh/chart"] = "gpu-operator-v26.3.3"
    assert verdicts(cluster, {"driver": {"version": "580.105.08"}}) == ["warning driver-tag-changes"]
    assert verdicts(cluster, {}) == []


def test_one_host_driver_never_leads_to_taking_the_driver_from_the_others():
    cluster = Cluster(3)
    cluster.label("gpu-1", gpu_deploy_driver="pre-installed")
    [advice] = preflight(cluster, {})
    assert (advice.code, "driver.mode: preinstalled" in advice.fix) == ("host-driver-present", False)
    [refusal] = preflight(cluster, HOST)
    assert (refusal.code, refusal.severity, refusal.subjects) == (
        "driver-would-be-removed",
        "error",
        ("gpu-2", "gpu-3"),
    )
    for node in ("gpu-2", "gpu-3"):
        cluster.label(node, gpu_deploy_driver="pre-installed")
    assert "`driver.mode: preinstalled`" in preflight(cluster, {})[0].fix
    assert preflight(cluster, HOST) == []


def test_gke_is_told_of_googles_installer_and_not_sent_in_a_circle():
    cluster = Cluster(0, bare=True, distribution="gke", osImage="Container-Optimized OS from Google")
    cluster.add_node("gpu-1", labels={"cloud.google.com/gke-accelerator": "nvidia-l4"})
    assert verdicts(cluster, {"distribution": "gke", **HOST}) == ["warning gke-driver-installer"]
    [missing] = [found for found in preflight(cluster, HOST) if found.code == "driver-missing"]
    assert "nvidia-driver-installer" in missing.fix
    assert "container" not in missing.fix


@pytest.mark.parametrize(
    ("allocation", "verdict"), [("dra", "error allocator-conflict"), ("device-plugin", "warning device-plugin-present")]
)
def test_a_plugin_outside_any_daemon_set_is_noticed(allocation, verdict):
    cluster = Cluster(1, bare=True, osImage="Bottlerocket OS 1.40.0")
    cluster.nodes["gpu-1"]["status"]["allocatable"]["nvidia.com/gpu"] = "8"
    assert verdicts(cluster, {"allocation": allocation, **HOST}) == [verdict]


@pytest.mark.parametrize(("version", "warns"), [("1.7.27-k3s1", True), ("2.0.4-k3s2", False)])
def test_an_old_containerd_that_the_toolkit_cannot_configure_lacks_cdi(version, warns):
    cluster = Cluster(bare=True, distribution="rke2", containerRuntimeVersion=f"containerd://{version}")
    assert verdicts(cluster, {"distribution": "rke2"}) == ["warning containerd-without-cdi"] * warns


@pytest.mark.parametrize(("distribution", "reboots"), [("eks", True), ("aks", True), ("gke", True), ("rke2", False)])
def test_a_cloud_vm_may_reboot_for_mig(distribution, reboots):
    values = values_of({"distribution": distribution, "pools": {"a": {"mig": "all-1g.10gb"}}})
    assert ({"name": "WITH_REBOOT", "value": "true"} in values["migManager"].get("env", [])) == reboots


@pytest.mark.parametrize(
    ("version", "offered"), [("v26.3.3", {"1g.10gb": 3}), ("v26.7.0", {"1g.10gb": 2, "1g.10gb.me": 1})]
)
def test_the_media_instance_has_its_own_name_only_from_v26_7(version, offered):
    settings = {"operator": {"version": version}, "pools": {"a": {"mig": {"1g.10gb": 2, "1g.10gb+me": 1}}}}
    per_gpu = make_plan(settings).outputs()["pools"]["a"]["perGpu"]
    assert per_gpu == {f"nvidia.com/mig-{name}": count for name, count in offered.items()}
