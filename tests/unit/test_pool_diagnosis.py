"""What `doctor` and the gate make of nodes in pools."""

from datetime import UTC, datetime
from itertools import count

import pytest

from gpu_platform.cluster.snapshot import LogKey, Snapshot
from gpu_platform.doctor.diagnosis import diagnose
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.fleet import Fleet
from gpu_platform.gates.gpus import GpuWatch
from gpu_platform.plan import make_plan

POOLS = {"cut": {"gpu": "H100", "mig": {"1g.10gb": 7}}, "sliced": {"timeSlicing": 4}}
PLAN = make_plan({"pools": POOLS})
NAMESPACE = "gpu-operator"
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


def node(name, pool=None, offers=None, **labels):
    """A node with two GPUs. Keyword labels are under `nvidia.com/`, with `_` for a dot."""
    given = {"gpu.present": "true", "gpu.count": "2", "mig.config.state": "success"}
    given |= dict.fromkeys(("mig.config", "device-plugin.config"), f"pool-{pool}") if pool else {}
    given |= {key.replace("_", "."): value for key, value in labels.items()}
    resources = {f"nvidia.com/{key}": str(amount) for key, amount in (offers or {"gpu": 2}).items()}
    metadata = {"name": name, "labels": {f"nvidia.com/{key}": value for key, value in given.items()}}
    return {"kind": "Node", "metadata": metadata, "status": {"allocatable": resources, "capacity": resources}}


def cluster(*nodes, plan=PLAN, mig_log=None):
    """The nodes, long after `plan` was installed."""
    values = plan.releases["operator"].values
    configs = {key: values[key]["config"] for key in ("migManager", "devicePlugin")}
    spec = {key: {"enabled": False} for key in ("driver", "toolkit", "gfd", "dcgmExporter")}
    spec |= {key: {"config": {"name": config["name"]}} for key, config in configs.items()}
    status = {"state": "ready", "conditions": [{"type": "Ready", "status": "True", "reason": "Reconciled"}]}
    policy = {"kind": "ClusterPolicy", "metadata": {"name": "cluster-policy"}, "spec": spec, "status": status}
    maps = [
        {"kind": "ConfigMap", "metadata": {"name": config["name"], "namespace": NAMESPACE}, "data": config["data"]}
        for config in configs.values()
    ]
    volumes = [{"configMap": {"name": configs["migManager"]["name"]}}]
    pods = [
        {
            "kind": "Pod",
            "metadata": {"name": f"{app}-{name}", "namespace": NAMESPACE, "labels": {"app": app}},
            "spec": {"nodeName": name, "containers": [{"name": app}], "volumes": volumes},
            "status": READY | {"containerStatuses": [{"name": app, "ready": True, "state": {"running": {}}}]},
        }
        for name in (item["metadata"]["name"] for item in nodes)
        for app in ("nvidia-operator-validator", "nvidia-device-plugin-daemonset", "nvidia-mig-manager")
    ]
    logs = {LogKey(NAMESPACE, "nvidia-mig-manager-n1", "nvidia-mig-manager", False): mig_log} if mig_log else {}
    return Snapshot.of([policy, *maps, *nodes, *pods], logs=logs, now=datetime(2030, 1, 1, tzinfo=UTC))


def problems(snapshot, plan=PLAN):
    return [finding for finding in diagnose(Case.of(Fleet(snapshot, plan))) if finding.severity != "info"]


def verdict(snapshot, *, changed):
    """What the gate says after polling the same cluster for a while."""
    ticks = count()
    watch = GpuWatch(PLAN, changed, clock=lambda: next(ticks))
    poll = [watch.judge(snapshot) for _ in range(5)][-1]
    return "green" if poll.done else "red" if poll.fatal else "waiting"


CUT = node("ok-cut", "cut", {"mig-1g.10gb": 14, "gpu": 0})
SLICED = node("ok-sliced", "sliced", {"gpu": 8})
FAILED = node("n1", "cut", mig_config_state="failed")
FAILURE = 'level=info msg="Updating to MIG config: pool-cut"\nlevel=error msg="Error: invalid MIG profile"'


def test_a_fleet_that_offers_what_its_pools_promise_is_healthy():
    snapshot = cluster(CUT, SLICED, node("whole"))
    assert problems(snapshot) == []
    assert verdict(snapshot, changed=True) == "green"


@pytest.mark.parametrize(
    ("broken", "code", "words"),
    [
        (node("n1", "cut"), "pool-offer", "offers 2 x nvidia.com/gpu"),
        (node("n1", "cut", {"mig-1g.10gb": 8}), "pool-offer", "7 x nvidia.com/mig-1g.10gb on each GPU"),
        (node("n1", "sliced", {"gpu": 4}), "pool-offer", "offers 4 x nvidia.com/gpu"),
        (node("n1", mig_config="pool-cut"), "pool-labels", "device-plugin.config is not set"),
        (node("n1", "old", mig_config_state="failed"), "layout-gone", "nvidia.com/mig.config=all-disabled"),
        (node("n1", mig_config="all-3g.40gb", mig_config_state="failed"), "layout-gone", "all-3g.40gb"),
        (FAILED, "mig-failed", "could not apply the layout `pool-cut`"),
    ],
)
def test_a_node_that_did_not_get_there_has_one_explanation(broken, code, words):
    [finding] = problems(cluster(CUT, broken))
    assert (finding.code, finding.severity, finding.subjects) == (code, "error", ("n1",))
    assert words in str(finding)


def test_a_layout_that_is_gone_is_found_without_settings():
    assert [finding.code for finding in problems(cluster(node("n1", "old")), plan=None)] == ["layout-gone"]


def test_deleting_a_pool_that_still_has_nodes_warns_before_up():
    [finding] = problems(cluster(CUT, SLICED), plan=make_plan({"pools": {"cut": POOLS["cut"]}}))
    assert (finding.code, finding.severity, finding.subjects) == ("layout-gone", "warning", ("ok-sliced",))


@pytest.mark.parametrize(("profile", "codes"), [("1g.10gb", []), ("2g.20gb", ["pool-offer"])])
def test_under_the_single_strategy_the_product_label_tells_the_profile(profile, codes):
    plan = make_plan({"pools": POOLS, "operator": {"values": {"mig": {"strategy": "single"}}}})
    cut = node("n1", "cut", {"gpu": 14}, gpu_count="14", gpu_product=f"NVIDIA-H100-MIG-{profile}")
    assert [finding.code for finding in problems(cluster(cut, plan=plan), plan)] == codes


@pytest.mark.parametrize(
    ("others", "log", "changed", "expected"),
    [
        ([SLICED], FAILURE, False, "red"),
        ([SLICED, CUT], FAILURE, True, "red"),
        ([SLICED, CUT], FAILURE, False, "green"),
        ([SLICED], FAILURE.replace("pool-cut", "pool-before"), True, "waiting"),
    ],
    ids=["the pool's only node", "after a change", "the pool has a working node", "the failure is an earlier layout's"],
)
def test_the_gate_confirms_each_pool(others, log, changed, expected):
    assert verdict(cluster(FAILED, *others, mig_log=log), changed=changed) == expected


def test_the_up_that_strands_a_node_is_red_even_before_the_node_shows_it():
    snapshot = cluster(CUT, node("n1", "old"))
    assert (verdict(snapshot, changed=True), verdict(snapshot, changed=False)) == ("red", "green")
