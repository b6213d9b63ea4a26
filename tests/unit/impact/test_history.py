"""`impact` on a cluster with a history."""

import pytest

from gpu_platform.cluster import records
from gpu_platform.commands.impact import markdown, preview, terminal
from gpu_platform.commands.impact.affected import GpuWork
from gpu_platform.commands.impact.report import Report
from gpu_platform.core.values import nest
from support.helm_records import helm_record
from support.previews import RELEASE, document, node, operator, pod, report_of, step, steps_between, upgrade
from support.snapshots import snapshot_of

PINNED, NEWER = ({"driver": {"version": version}} for version in ("580.105.08", "580.126.20"))
PLACE = {"name": "gpu-operator", "namespace": "gpu-operator"}
FLEET = [each for name in "abc" for each in (node(name), pod(f"on-{name}", name))]
COMPONENT = "gpu-platform:index:GpuOperator$"
MPS = {"devicePlugin": {"config": {"default": "a", "data": {"a": "sharing: {mps: {resources: [1]}}"}}}}


def new_timeout(values=PINNED):
    old, new = (operator(values, timeout=seconds, **PLACE) for seconds in (300, 600))
    return step("update", RELEASE, old, new, diffReasons=["timeout"])


def policy(spec):
    labels = {"helm.sh/chart": "gpu-operator-v26.3.3"}
    return {"kind": "ClusterPolicy", "metadata": {"name": "cluster-policy", "labels": labels}, "spec": spec}


def live_report(api, change, recorded, *objects):
    api.objects = [helm_record(operator(recorded, **PLACE), by="helm")]
    work = GpuWork(snapshot_of([*FLEET, *objects]))
    found = preview.parse(document(change).encode(), "test")
    return Report.of(found, work, lambda *place: next(records.newest(api.client(), *place), None))


def named(report):
    return report.verdict, [each.name for each in report.reach()[1]]


def test_any_upgrade_undoes_a_helm_rollback(api):
    evicted = ("evicts", ["on-a", "on-b", "on-c"])
    assert named(live_report(api, new_timeout(), NEWER, policy(NEWER))) == evicted
    saved = [*FLEET, policy(NEWER), helm_record(operator(NEWER, **PLACE), by="helm")]
    assert named(report_of(new_timeout(), cluster=saved)) == evicted
    offline = report_of(new_timeout())
    assert (offline.verdict, "assumes no drift" in offline.notes[0]) == ("harmless", True)


def test_a_patch_by_hand_stays_and_decides_what_a_change_does(api):
    assert live_report(api, new_timeout(), PINNED, policy(NEWER)).verdict == "harmless"
    manual, automatic = (nest("driver.upgradePolicy.autoUpgrade", value) for value in (False, True))
    old, new = (operator({"driver": manual["driver"] | each["driver"]}, **PLACE) for each in (PINNED, NEWER))
    report = live_report(api, step("update", RELEASE, old, new), old["values"], policy(automatic))
    assert "1 node at a time" in report.pacing[0]


def test_a_secret_of_the_stack_stays_hidden_in_the_recorded_values(api):
    report = live_report(api, new_timeout(nest("gfd.version", "[secret]")), nest("gfd.version", "hush"))
    assert "hush" not in str(report.as_json())


def test_a_wider_policy_releases_a_stalled_rollout():
    wider = upgrade({}, nest("driver.upgradePolicy.maxParallelUpgrades", 3))
    waiting = node("b", **{"gpu-driver-upgrade-state": "upgrade-required"})
    assert named(report_of(wider, cluster=[*FLEET[:2], waiting, FLEET[3]])) == ("evicts", ["on-b"])
    assert named(report_of(wider, cluster=FLEET)) == ("harmless", [])


@pytest.mark.parametrize(
    ("version", "switch", "at_once"),
    [
        ("v26.7.0", {"usePrecompiled": True, "version": "580"}, True),
        ("v26.7.0", {"usePrecompiled": True, "upgradePolicy": {"autoUpgrade": False}}, True),
        ("v26.3.3", {"nvidiaDriverCRD": {"enabled": True}}, True),
        ("v26.7.0", {"nvidiaDriverCRD": {"enabled": True}}, False),
    ],
)
def test_some_switches_take_every_driver_at_once(version, switch, at_once):
    [said] = report_of(upgrade(PINNED, {"driver": switch}, version), cluster=FLEET).pacing
    assert ("All nodes lose their driver at once" in said, "at a time" in said) == (at_once, not at_once)


@pytest.mark.parametrize(
    "out", [{"spec": {"unschedulable": True}}, {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}]
)
def test_an_unavailable_node_stalls_a_small_fleet_and_slows_a_large_one(out):
    cluster = [node("a") | out, *FLEET[1:]]
    assert "never starts on b, c" in report_of(upgrade(PINNED, NEWER), cluster=cluster).pacing[0]
    wide = {"driver": NEWER["driver"] | {"upgradePolicy": {"maxParallelUpgrades": 0, "maxUnavailable": 3}}}
    assert "2 nodes at a time" in report_of(upgrade(PINNED, wide), cluster=cluster).pacing[0]


def test_budgets_and_daemon_sets_are_named():
    guarded, daemon = pod("guarded", "a"), pod("daemon", "a")
    guarded["metadata"]["labels"] = {"app": "serve"}
    daemon["metadata"]["ownerReferences"][0]["kind"] = "DaemonSet"
    spec = {"selector": {"matchLabels": {"app": "serve"}}}
    budget = {"kind": "PodDisruptionBudget", "metadata": {"name": "serve", "namespace": "ml"}, "spec": spec}
    pacing = report_of(upgrade(PINNED, NEWER), cluster=[*FLEET, guarded, daemon, budget]).pacing
    assert [(said.split()[1], said.split()[-1]) for said in pacing[1:]] == [
        ("operator", "ml/daemon"),
        ("ml/serve", "ml/guarded"),
    ]
    budget["status"] = {"disruptionsAllowed": 1}
    assert len(report_of(upgrade(PINNED, NEWER), cluster=[*FLEET, guarded, budget]).pacing) == 1


def test_claim_pods_meet_the_old_operator_first():
    claiming = pod("claim", "a", "cpu", resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}])
    change = step("update", RELEASE, operator(version="v26.3.3"), operator(version="v26.7.0"))
    said = report_of(change, cluster=[node("a"), claiming]).pacing[-1]
    assert "the old one acts first" in said
    assert said.endswith("ml/claim")


def test_a_jump_that_preflight_refuses_is_in_the_comment():
    versions = operator(version="v25.10.1"), operator(version="v26.7.0")
    report = report_of(step("update", RELEASE, *versions, parent=COMPONENT))
    assert [each["code"] for each in report.as_json()["refusals"]] == ["operator-upgrade-path"]
    assert "`up` refuses this" in markdown.render(report)
    assert not report_of(step("update", RELEASE, *versions, parent="")).refusals


def test_pods_that_ask_for_a_profile_which_goes_are_named():
    old, new = ({"pools": {"a": {"mig": counts}}} for counts in ({"1g.10gb": 2, "3g.40gb": 1}, {"3g.40gb": 2}))
    offered = {"status": {"allocatable": {"nvidia.com/mig-1g.10gb": "2", "nvidia.com/mig-3g.40gb": "1"}}}
    pods = [pod("small", None, "nvidia.com/mig-1g.10gb", phase="Pending"), pod("large", "a", "nvidia.com/mig-3g.40gb")]
    cluster = [node("a", **{"mig.config": "pool-a"}) | offered, *pods]
    [said] = report_of(*steps_between(old, new), cluster=cluster).notes
    assert said == "No node will offer nvidia.com/mig-1g.10gb, so these pods can never be scheduled again: ml/small"
    assert report_of(*steps_between(old, new), cluster=[*cluster, node("b") | offered]).notes == []


def test_no_work_is_said_to_stop_where_none_runs():
    assert (
        "will be stopped" not in report_of(upgrade(PINNED, NEWER), cluster=[node("a"), pod("web", "a", "cpu")]).summary
    )


def test_the_users_own_setting_is_named():
    old, new = (operator(nest("driver.enabled", value)) for value in (True, False))
    report = report_of(step("update", RELEASE, old, new, parent=COMPONENT))
    assert "  driver.mode (values.driver.enabled): true -> false" in terminal.lines(report)


@pytest.mark.parametrize("chart", ["v3", "v4"])
def test_a_chart_resource_is_judged_by_its_objects(chart):
    parent = f"kubernetes:helm.sh/{chart}:Chart$"
    edited = step("update", "kubernetes:nvidia.com/v1:ClusterPolicy", policy(PINNED), policy(NEWER), parent=parent)
    assert named(report_of(edited, cluster=FLEET[:2])) == ("evicts", ["on-a"])
    plugin = {"metadata": {"labels": {"helm.sh/chart": "nvidia-dra-driver-gpu-25.12.0"}}}
    deleted = step("delete", "kubernetes:apps/v1:DaemonSet", plugin, parent=parent)
    assert named(report_of(deleted, cluster=FLEET[:2])) == ("destroys", ["on-a"])


@pytest.mark.parametrize(
    ("base", "path", "value", "verdict"),
    [
        ({}, "cdi.nriPluginEnabled", True, "unknown"),
        (MPS, "cdi.nriPluginEnabled", True, "evicts"),
        (MPS, "validator.resources.limits.cpu", "1", "evicts"),
        (MPS, "operator.runtimeClass", "other", "evicts"),
        ({}, "node-feature-discovery.worker.enable", False, "evicts"),
        ({}, "node-feature-discovery.fullnameOverride", "nfd", "unknown"),
        ({}, "operator.version", "v26.3.4", "unknown"),
    ],
)
def test_what_breaks_gpu_work_is_graver_than_a_restart(base, path, value, verdict):
    assert report_of(upgrade(base, base | nest(path, value))).verdict == verdict


def test_a_patch_release_with_a_pinned_driver_may_evict_nothing():
    change = step("update", RELEASE, operator(PINNED, "v26.7.0"), operator(PINNED, "v26.7.1"))
    assert named(report_of(change, cluster=FLEET[:2])) == ("unknown", ["on-a"])
