"""What the GPU Operator does to a cluster that runs GPU pods. With OPERATOR=DIR, NVIDIA's own must do the same.

The scenarios of one version share a sandbox, and run in order. The last leaves it changed for good.
"""

from dataclasses import replace

import pytest

from support.lab import NODES, TOGETHER, Lab, pod_spec, workload
from support.observer import Observed, is_operand, short_name
from support.sandboxes import BASE, OPERATOR, operator_with, running
from support.stack import eventually

pytestmark = pytest.mark.slow

VERSIONS = ("v26.7.0", "v26.3.3", "v25.10.1")
BOTH, WORK = set(NODES), {"work-1", "work-2"}
ONCE_EACH = dict.fromkeys(NODES, 1)
SKIP = "nvidia.com/gpu-driver-upgrade.skip"

WAITS = ["upgrade-required"]
TO_EVICTION = ["cordon-required", "wait-for-jobs-required", "pod-deletion-required"]
RESTARTS = ["pod-restart-required"]
RETURNS = ["validation-required", "uncordon-required", "upgrade-done"]
FAILS = ["upgrade-failed"]
UPGRADES = WAITS + TO_EVICTION + RESTARTS + RETURNS

ROLLED = Observed({"driver"}, BOTH, WORK, dict.fromkeys(NODES, UPGRADES), ONCE_EACH)
OPERANDS = {
    "container-toolkit",
    "operator-validator",
    "device-plugin",
    "mps-control-daemon",
    "dcgm-exporter",
    "gpu-feature-discovery",
    "mig-manager",
}


@pytest.fixture(scope="module", params=[pytest.param(each, marks=pytest.mark.xdist_group(each)) for each in VERSIONS])
def installed(request, tmp_path_factory):
    if OPERATOR and not operator_with(request.param):
        pytest.skip(f"{OPERATOR} has no {request.param}")
    with running(tmp_path_factory.mktemp("sandbox"), replace(BASE, distribution="eks")) as sandbox:
        lab = Lab(sandbox, request.param)
        lab.install(lab.version)
        lab.settle()
        lab.at_install = lab.observer.observed()
        lab.start_work()
        yield lab


@pytest.fixture
def lab(installed):
    installed.reset()
    return installed


def is_newest(lab):
    return lab.version == "v26.7.0"


def but(observed, first, **changes):
    """`observed`, but for the states of gpu-1."""
    return replace(observed, states=observed.states | {"gpu-1": first}, **changes)


def test_an_install_cordons_nothing_and_makes_these_objects(lab):
    created = {f"+{name}" for name in ("driver", *OPERANDS)}
    assert lab.at_install == Observed(created, states={key: ["upgrade-done"] for key in NODES})

    pods = {short_name(d): d["spec"]["template"]["spec"] for d in lab.sandbox.list("DaemonSet") if is_operand(d)}
    containers = {name: [c["name"] for c in pod["initContainers"] + pod["containers"]] for name, pod in pods.items()}
    validations = [f"{part}-validation" for part in ("driver", "toolkit", "cuda", "plugin")]
    assert containers == {
        "driver": ["k8s-driver-manager", "nvidia-driver-ctr"],
        "container-toolkit": ["driver-validation", "nvidia-container-toolkit-ctr"],
        "operator-validator": [*validations, "nvidia-operator-validator"],
        "device-plugin": ["toolkit-validation", "nvidia-device-plugin"],
        "mps-control-daemon": ["toolkit-validation", "mps-control-daemon-mounts", "mps-control-daemon-ctr"],
        "dcgm-exporter": ["toolkit-validation", "nvidia-dcgm-exporter"],
        "gpu-feature-discovery": ["toolkit-validation", "gpu-feature-discovery"],
        "mig-manager": ["toolkit-validation", "nvidia-mig-manager"],
    }
    assert pods["driver"]["containers"][0]["image"].endswith("-ubuntu24.04")
    assert set(lab.by_name("RuntimeClass")) == {"nvidia", "nvidia-cdi", "nvidia-legacy"}
    scripts = {f"nvidia-{name}-entrypoint" for name in ("container-toolkit", "device-plugin", "mig-manager")}
    assert scripts | {"default-gpu-clients"} <= set(lab.by_name("ConfigMap"))
    assert ("nvidia-driver-startup-probe" in lab.by_name("ConfigMap")) == (lab.version != "v25.10.1")

    deployed = {key.partition("deploy.")[2] for key in lab.labels("gpu-1") if "gpu.deploy." in key}
    unused = {"dcgm", "node-status-exporter", *(["client"] if is_newest(lab) else [])}
    assert deployed == {"driver", *OPERANDS, *unused} - {"mps-control-daemon"}
    eventually(lambda: lab.by_name("ClusterPolicy")["cluster-policy"]["status"]["state"] == "ready")


@pytest.mark.parametrize(
    ("spec", "changed"),
    [
        ({"gfd": {"resources": {"requests": {"cpu": "10m"}}}}, {"gpu-feature-discovery"}),
        ({"devicePlugin": {"env": [{"name": "A", "value": "b"}]}}, {"device-plugin"}),
        ({"mig": {"strategy": "mixed"}}, OPERANDS - {"container-toolkit", "dcgm-exporter", "mig-manager"}),
    ],
    ids=["gfd-resources", "plugin-env", "mig-strategy"],
)
def test_an_operands_change_disturbs_no_gpu_pod(lab, spec, changed):
    lab.change(**spec)
    lab.expect(Observed(changed))


def test_the_validators_pull_secret_changes_every_operand_and_before_v26_3_rolls_the_driver(lab):
    lab.change(validator={"imagePullSecrets": ["pull"]}, driver={"upgradePolicy": TOGETHER})
    lab.expect(replace(ROLLED, changed={"driver", *OPERANDS}) if lab.version == "v25.10.1" else Observed(OPERANDS))


def test_a_new_driver_goes_to_one_node_at_a_time_and_evicts_its_gpu_pods(lab):
    lab.apply(workload("Deployment", "web", pod_spec("gpu-1", resources={})))
    lab.new_driver()
    lab.expect(ROLLED)
    assert lab.most_at_once == 1


def test_a_cordoned_node_is_upgraded_stays_cordoned_and_holds_up_the_other(lab):
    lab.run("kubectl", "cordon", "gpu-2")
    lab.watch()
    lab.new_driver()
    states = {"gpu-1": WAITS, "gpu-2": [state for state in UPGRADES if state != "uncordon-required"]}
    lab.expect(Observed({"driver"}, set(), {"work-2"}, states, {"gpu-2": 1}))
    assert lab.cordoned() == {"gpu-2"}
    lab.run("kubectl", "uncordon", "gpu-2")
    lab.expect(Observed(set(), {"gpu-1"}, {"work-1"}, {"gpu-1": UPGRADES[1:]}, {"gpu-1": 1}))


def upgrade_beside_a_dead_node(lab, wanted):
    lab.sandbox.set_fault("not-ready", ["gpu-2"])
    try:
        eventually(lambda: lab.by_name("Node")["gpu-2"]["spec"].get("taints"))
        lab.expect(Observed())
        lab.new_driver()
        lab.expect(wanted)
    finally:
        lab.sandbox.clear_fault("not-ready")


def test_beside_a_node_that_is_not_ready_no_node_is_even_marked_for_upgrade(lab):
    """The node's taint leaves the DaemonSet with more pods than it wants, and the operator then looks at none."""
    upgrade_beside_a_dead_node(lab, Observed({"driver"}))


def test_a_bare_pod_and_a_daemon_sets_fail_the_upgrade_and_force_removes_only_the_bare_one(lab):
    lab.apply(workload("Pod", "bare", pod_spec("gpu-1")), workload("DaemonSet", "agent", pod_spec("gpu-2")))
    failed = WAITS + TO_EVICTION + FAILS
    lab.new_driver(**TOGETHER)
    lab.expect(Observed({"driver"}, BOTH, states=dict.fromkeys(NODES, failed)))
    lab.change(driver={"upgradePolicy": {"podDeletion": {"force": True}}})
    lab.retry(*NODES)
    lab.expect(Observed(set(), set(), {"bare", "work-1"}, {"gpu-1": UPGRADES, "gpu-2": failed}, {"gpu-1": 1}))
    assert lab.cordoned() == {"gpu-2"}


def test_a_pod_with_an_empty_dir_takes_a_drain_which_evicts_other_pods_too(lab):
    scratch = pod_spec("gpu-1", volumes=[{"name": "scratch", "emptyDir": {}}])
    webs = [workload("Deployment", f"web-{node[-1]}", pod_spec(node, resources={})) for node in NODES]
    lab.apply(workload("Deployment", "scratch", scratch), *webs)
    lab.new_driver(**TOGETHER, drain={"enable": True, "deleteEmptyDir": True})
    drained = [*WAITS, *TO_EVICTION, "drain-required", *RESTARTS, *RETURNS]
    lab.expect(but(ROLLED, drained, evicted=WORK | {"scratch", "web-1"}))


def budget(lab):
    spec = {"maxUnavailable": 0, "selector": {"matchLabels": {"app": "work-1"}}}
    lab.apply({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "keep"}, "spec": spec})


def test_a_disruption_budget_holds_a_node_until_it_is_lifted(lab):
    budget(lab)
    lab.new_driver(**TOGETHER)
    lab.expect(but(ROLLED, WAITS + TO_EVICTION, evicted={"work-2"}, lost_driver={"gpu-2": 1}))
    lab.run("kubectl", "delete", "poddisruptionbudget", "keep")
    lab.expect(Observed(evicted={"work-1"}, states={"gpu-1": RESTARTS + RETURNS}, lost_driver={"gpu-1": 1}))


def test_a_disruption_budget_fails_the_upgrade_after_the_timeout(lab):
    budget(lab)
    lab.new_driver(**TOGETHER, podDeletion={"timeoutSeconds": 4})
    lab.expect(but(ROLLED, WAITS + TO_EVICTION + FAILS, evicted={"work-2"}, lost_driver={"gpu-2": 1}))


def test_a_job_that_keeps_running_is_waited_for_if_the_policy_selects_it(lab):
    lab.apply(workload("Job", "train", pod_spec("gpu-1", command=["sleep", "infinity"], restartPolicy="Never")))
    lab.new_driver(**TOGETHER, waitForCompletion={"podSelector": "app=train"})
    lab.expect(but(ROLLED, WAITS + TO_EVICTION[:2], evicted={"work-2"}, lost_driver={"gpu-2": 1}))
    lab.run("kubectl", "delete", "job", "train")
    lab.expect(Observed(set(), set(), {"train", "work-1"}, {"gpu-1": UPGRADES[3:]}, {"gpu-1": 1}))


def test_a_crash_loop_fails_the_upgrade_only_after_ten_restarts(lab):
    lab.sandbox.set_fault("kernel-headers", ["gpu-1"])
    lab.sandbox.set_fault("driver-in-use", ["gpu-2"])  # It shows eleven restarts at once.
    restarting = WAITS + TO_EVICTION + RESTARTS
    lab.new_driver(**TOGETHER)
    try:
        lab.expect(replace(ROLLED, states={"gpu-1": restarting, "gpu-2": restarting + FAILS}))
    finally:
        lab.sandbox.clear_fault("kernel-headers")
        lab.sandbox.clear_fault("driver-in-use")
    lab.expect(Observed(states={"gpu-1": RETURNS, "gpu-2": RETURNS[1:]}))


def test_a_change_that_keeps_the_digest_evicts_nothing_from_v26_7_on(lab):
    tolerations = [{"key": key, "operator": "Exists"} for key in ("nvidia.com/gpu", "node.kubernetes.io/unreachable")]
    lab.change(daemonsets={"tolerations": tolerations}, driver={"upgradePolicy": TOGETHER})
    evicting = replace(ROLLED, changed={"driver", *OPERANDS})
    in_place = replace(evicting, evicted=set(), states=dict.fromkeys(NODES, WAITS + RESTARTS + RETURNS))
    lab.expect(in_place if is_newest(lab) else evicting)


def test_a_dead_node_whose_taint_the_driver_now_tolerates_uses_up_max_unavailable(lab):
    upgrade_beside_a_dead_node(lab, Observed({"driver"}, states=dict.fromkeys(NODES, WAITS)))


def test_the_skip_label_holds_a_node_where_a_new_driver_pod_cannot_unload_the_old_module(lab):
    lab.run("kubectl", "label", "node", "gpu-1", f"{SKIP}=true")
    lab.new_driver()
    try:
        lab.expect(but(ROLLED, WAITS, cordoned={"gpu-2"}, evicted={"work-2"}, lost_driver={"gpu-2": 1}))
        lab.run("kubectl", "delete", "pod", "--namespace=gpu-operator", lab.driver_pod("gpu-1"))
        eventually(lambda: "driver is in use" in lab.manager_log("gpu-1"))
        lab.expect(Observed(lost_driver={"gpu-1": 1}))
    finally:
        lab.run("kubectl", "label", "node", "gpu-1", f"{SKIP}-")
    if is_newest(lab):  # The pod has the new digest by now, so the operator sees no need to evict.
        lab.expect(Observed(cordoned={"gpu-1"}, states={"gpu-1": RESTARTS}))
        lab.run("kubectl", "delete", "pod", "--selector=app=work-1")
        lab.expect(Observed(evicted={"work-1"}, states={"gpu-1": RETURNS}))
    else:
        lab.expect(Observed(set(), {"gpu-1"}, {"work-1"}, {"gpu-1": UPGRADES[1:]}))


def test_with_manual_upgrades_nothing_moves_until_a_driver_pod_is_deleted(lab):
    lab.new_driver(autoUpgrade=False)
    lab.expect(Observed({"driver"}, states={key: [None] for key in NODES}))
    lab.run("kubectl", "delete", "pod", "--namespace=gpu-operator", lab.driver_pod("gpu-1"))
    lab.expect(Observed(cordoned={"gpu-1"}, evicted={"work-1"}, lost_driver={"gpu-1": 1}))
    eventually(lambda: not lab.cordoned())


def test_a_pod_with_a_dra_claim_is_evicted_only_from_v26_7_on(lab):
    values = {"gpuResourcesEnabledOverride": True, "nvidiaDriverRoot": "/run/nvidia/driver"}
    lab.helm("nvidia-dra-driver-gpu", "25.12.0", values | {"resources": {"computeDomains": {"enabled": False}}})
    request = {"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com"}}
    template = {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaimTemplate", "metadata": {"name": "gpu"}}
    claims = [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]
    pod = pod_spec("gpu-1", resources={"claims": [{"name": "gpu"}]}, resourceClaims=claims)
    lab.apply(template | {"spec": {"spec": {"devices": {"requests": [request]}}}}, workload("Deployment", "claim", pod))
    lab.new_driver(**TOGETHER)
    if is_newest(lab):
        lab.expect(replace(ROLLED, evicted=WORK | {"claim"}))
    else:
        lab.expect(but(ROLLED, WAITS + TO_EVICTION + RESTARTS))
        assert "driver is in use" in lab.manager_log("gpu-1")


def test_a_node_that_joins_without_the_driver_gets_it_anyway_from_v26_7_on(lab):
    label = "nvidia.com/gpu.deploy.driver"
    # The taint keeps feature discovery away, as a slow start would, while the operator acts for another reason.
    lab.sandbox.add_node("late", labels={label: "false"}, taints=("starting:NoSchedule",))
    try:
        lab.change(gfd={"env": [{"name": "NODE", "value": "joined"}]})
        lab.expect(Observed({"gpu-feature-discovery"}))
        lab.run("kubectl", "taint", "node", "late", "starting-")
        eventually(lambda: lab.labels("late").get("nvidia.com/gpu.deploy.device-plugin"))
        assert lab.labels("late")[label] == ("true" if is_newest(lab) else "false")
    finally:
        lab.run("kubectl", "label", "node", "late", "nvidia.com/gpu.deploy.operands=false")
        lab.run("kubectl", "taint", "node", "late", "leaving:NoExecute")
        eventually(lambda: all(pod["spec"].get("nodeName") != "late" for pod in lab.sandbox.list("Pod")))
        lab.sandbox.remove_node("late")


def test_after_a_restart_nothing_happens_until_the_new_pod_has_the_lease(lab):
    before, [old] = lab.lease(), lab.operator_pods()
    lab.run("kubectl", "delete", "pod", "--namespace=gpu-operator", old)
    lab.change(gfd={"env": [{"name": "OPERATOR", "value": "restarted"}]})
    lab.expect(Observed())
    assert lab.lease()["holderIdentity"] == before["holderIdentity"]
    lab.expect(Observed({"gpu-feature-discovery"}))
    assert lab.lease()["leaseTransitions"] == before["leaseTransitions"] + 1
    assert lab.lease()["holderIdentity"].partition("_")[0] == lab.operator_pods()[0]


def test_switching_to_precompiled_takes_every_driver_at_once_and_evicts_nothing(lab):
    lab.change(driver={"usePrecompiled": True, "version": "580"})
    lab.expect(Observed({"-driver", "+precompiled-driver"}, lost_driver=ONCE_EACH))
    assert all("driver is in use" in lab.manager_log(node) for node in NODES)
    lab.stop_work()
    lab.settle()
    lab.watch()
    lab.change(driver={"usePrecompiled": False, "version": lab.next_driver()})
    lab.expect(Observed({"+driver", "-precompiled-driver"}, lost_driver=ONCE_EACH))
    lab.start_work()


def driver_object(lab, name, pool):
    image = {"repository": "nvcr.io/nvidia", "image": "driver", "version": lab.next_driver()}
    spec = {"driverType": "gpu", "nodeSelector": {"pool": pool}, **image}
    return {"apiVersion": "nvidia.com/v1alpha1", "kind": "NVIDIADriver", "metadata": {"name": name}, "spec": spec}


def driver_states(lab):
    return {name: each.get("status", {}).get("state") for name, each in lab.by_name("NVIDIADriver").items()}


def test_a_driver_for_each_pool(lab):
    for node, pool in zip(NODES, "ab", strict=True):
        lab.run("kubectl", "label", "node", node, f"pool={pool}")
    objects = driver_object(lab, "a", "a"), driver_object(lab, "b", "b")
    if lab.version != "v25.10.1":  # That one would start their drivers beside the old.
        lab.apply(*objects, keep=True)
        eventually(lambda: driver_states(lab) == {"a": "disabled", "b": "disabled"})

    # Switching on is paced from v26.7, each pool by itself. Before that, every driver goes at once.
    lab.change(driver={"useNvidiaDriverCRD": True})
    lab.apply(*objects, keep=True)
    swapped = {"-driver", "+driver/a", "+driver/b"}
    if is_newest(lab):
        lab.expect(replace(ROLLED, changed=swapped))
    else:
        lab.expect(Observed(swapped, lost_driver=ONCE_EACH))
        lab.stop_work()
        lab.start_work()
    eventually(lambda: driver_states(lab) == {"a": "ready", "b": "ready"})

    lab.reset()
    lab.patch("nvidiadriver/b", {"version": lab.next_driver()})
    lab.expect(Observed({"driver/b"}, {"gpu-2"}, {"work-2"}, {"gpu-2": UPGRADES}, {"gpu-2": 1}))

    # One overlap stops them all, and ClusterPolicy does not notice.
    lab.apply(driver_object(lab, "rival", "a"), keep=True)
    eventually(lambda: driver_states(lab)["rival"] == "notReady")
    lab.patch("nvidiadriver/b", {"version": lab.next_driver()})
    eventually(lambda: "ConflictingNodeSelector" in str(lab.by_name("NVIDIADriver")["b"]["status"]))
    assert driver_states(lab)["b"] == ("notReady" if is_newest(lab) else "ready")
    lab.expect(Observed())
    assert lab.by_name("ClusterPolicy")["cluster-policy"]["status"]["state"] == "ready"

    refused = lab.run(
        "kubectl", "patch", "nvidiadriver/a", "--type=merge", '-p{"spec":{"driverType":"vgpu"}}', check=False
    )
    assert "immutable" in refused

    # Deleting an object takes its driver from under the pods.
    lab.run("kubectl", "delete", "nvidiadriver", "b")
    lab.expect(Observed({"-driver/b"}, lost_driver={"gpu-2": 1}))


def test_in_an_operator_upgrade_the_old_leader_applies_the_new_policy_and_then_the_new_one_rolls_again(tmp_path):
    old, new = "v26.3.3", "v26.7.0"
    if OPERATOR and not operator_with(old, new):
        pytest.skip(f"{OPERATOR} lacks {old} or {new}")
    with running(tmp_path, replace(BASE, distribution="eks")) as sandbox:
        lab = Lab(sandbox, old)
        manual = {"driver": {"upgradePolicy": {"autoUpgrade": False}}}  # So that no rollout races the lease.
        lab.install(old, **manual)
        eventually(lambda: all("nvidia.com/mig.config.state" in lab.labels(node) for node in NODES))
        term = lab.lease()["leaseTransitions"]
        lab.watch()
        lab.install(new, **manual)
        lab.expect(Observed({"driver", *OPERANDS}))
        assert lab.lease()["leaseTransitions"] == term
        eventually(lambda: "driver" in lab.observer.observed().changed)
        assert lab.lease()["leaseTransitions"] == term + 1
