"""What `doctor` and the gate make of nodes in pools."""

from itertools import count

import pytest

from gpu_platform.gates.gpus import GpuWatch
from gpu_platform.plan.planner import make_plan
from support.clusters import DEPLOY, GPU_TOLERATION, Cluster

POOLS = {"cut": {"gpu": "H100", "mig": {"1g.10gb": 7}}, "sliced": {"timeSlicing": 4}}
SETTINGS = {"pools": POOLS}


def node(name, pool=None, offers=None, **labels):
    """A node with two GPUs. Labels are spelt as for `Cluster.label`."""
    pooled = dict.fromkeys(("mig_config", "device__plugin_config"), f"pool-{pool}") if pool else {}
    resources = {f"nvidia.com/{key}": str(amount) for key, amount in (offers or {"gpu": 2}).items()}
    return name, resources, {"gpu_count": "2", "mig_config_state": "success", **pooled, **labels}


def cluster(*nodes, settings=SETTINGS, mig_log=None):
    """The nodes, long after `settings` were installed."""
    built, values = Cluster(nodes=0), make_plan(settings).releases["operator"].values
    built.policy["spec"]["mig"] = values["mig"]
    pod = {"nodeSelector": {f"{DEPLOY}mig-manager": "true"}, "tolerations": [GPU_TOLERATION]}
    pod["containers"] = [{"name": "nvidia-mig-manager", "image": "nvcr.io/nvidia/mig:v1"}]
    spec = {"template": {"metadata": {"labels": {"app": "nvidia-mig-manager"}}, "spec": pod}}
    manager = built.add("DaemonSet", "nvidia-mig-manager", built.namespace, spec=spec, status={"observedGeneration": 1})
    plugin = built.daemon_sets["devicePlugin"]["spec"]["template"]["spec"]
    plugin["containers"][0]["env"] = [{"name": "MIG_STRATEGY", "value": values["mig"]["strategy"]}]
    for operand, reader in {"migManager": pod, "devicePlugin": plugin}.items():
        config = values[operand]["config"]
        built.policy["spec"][operand] = {"enabled": True, "config": {"name": config["name"]}}
        built.add("ConfigMap", config["name"], built.namespace, data=config["data"])
        reader["volumes"] = [{"configMap": {"name": config["name"]}}]
    for name, resources, labels in nodes:
        built.add_node(name)["status"] |= {"allocatable": resources, "capacity": resources}
        built.label(name, **labels)
        built.log(built.start(manager, name), mig_log or "")
    return built


def problems(built, settings=SETTINGS):
    return [finding for finding in built.diagnose(settings) if finding.severity != "info"]


def verdict(built):
    """What the gate says after polling the same cluster for a while."""
    ticks = count()
    watch = GpuWatch(make_plan(SETTINGS), clock=lambda: next(ticks))
    poll = [watch.judge(built.snapshot()) for _ in range(5)][-1]
    return "green" if poll.done else "red" if poll.fatal else "waiting"


CUT = node("ok-cut", "cut", {"mig-1g.10gb": 14, "gpu": 0})
SLICED = node("ok-sliced", "sliced", {"gpu": 8})
FAILED = node("n1", "cut", mig_config_state="failed")
FAILURE = 'level=info msg="Updating to MIG config: pool-cut"\nlevel=error msg="Error: invalid MIG profile"'


def test_a_fleet_that_offers_what_its_pools_promise_is_healthy():
    fleet = cluster(CUT, SLICED, node("whole"))
    assert problems(fleet) == []
    assert verdict(fleet) == "green"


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
    assert [finding.code for finding in problems(cluster(node("n1", "old")), settings=None)] == ["layout-gone"]


def test_deleting_a_pool_that_still_has_nodes_warns_before_up():
    [finding] = problems(cluster(CUT, SLICED), {"pools": {"cut": POOLS["cut"]}})
    assert (finding.code, finding.severity, finding.subjects) == ("layout-gone", "warning", ("ok-sliced",))


@pytest.mark.parametrize(("profile", "codes"), [("1g.10gb", []), ("2g.20gb", ["pool-offer"])])
def test_under_the_single_strategy_the_product_label_tells_the_profile(profile, codes):
    single = {"pools": POOLS, "operator": {"values": {"mig": {"strategy": "single"}}}}
    cut = node("n1", "cut", {"gpu": 14}, gpu_count="14", gpu_product=f"NVIDIA-H100-MIG-{profile}")
    assert [finding.code for finding in problems(cluster(cut, settings=single), single)] == codes


@pytest.mark.parametrize(
    ("others", "log", "expected"),
    [
        ([SLICED], FAILURE, "red"),
        ([SLICED, CUT], FAILURE, "red"),
        ([SLICED], FAILURE.replace("pool-cut", "pool-before"), "waiting"),
    ],
    ids=["the pool's only node", "the pool has a working node", "the failure is an earlier layout's"],
)
def test_the_gate_confirms_each_pool(others, log, expected):
    assert verdict(cluster(FAILED, *others, mig_log=log)) == expected


def test_a_stranded_node_is_red_even_before_it_shows_it():
    fleet = cluster(CUT, node("n1", "old"))
    assert verdict(fleet) == "red"
