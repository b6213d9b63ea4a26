"""What pools with their own nodes, driver and allocator become, and what `check` refuses of them."""

import json

import pytest
import yaml

from gpu_platform.charts.gpu_operator.impact.drivers import driver_specs
from gpu_platform.cli import main
from gpu_platform.core.leaves import Generated
from gpu_platform.plan.planner import make_plan
from support.samples import ROOT, findings_of, values_of

HOST = {"driver": {"mode": "preinstalled"}}
OWN = {"driver": {"version": "580.126.20"}}
FLEET = ("--config", str(ROOT / "Pulumi.fleet.yaml"))


def pools(**given):
    return {"pools": {name: {"nodeSelector": {"team": name}} | pool for name, pool in given.items()}}


def drivers(settings):
    return driver_specs(values_of(settings))


@pytest.mark.parametrize(
    ("settings", "key", "words"),
    [
        (
            pools(a={}, b={"nodeSelector": {"team": "a", "zone": "1"}}),
            "pools.b.nodeSelector",
            "`pools.a.nodeSelector` selects too",
        ),
        (pools(a={"nodes": ["n1"]}), "pools.a.nodeSelector", "also names its nodes"),
        (
            pools(a=OWN | {"nodeSelector": {"nvidia.com/gpu.product": "T4"}}),
            "pools.a.nodeSelector",
            "once a node's driver runs",
        ),
        (pools(a={"nodeSelector": {"gpu-platform/pool": "a"}}), "pools.a.nodeSelector", "changes the label"),
        ({"pools": {"a": {"nodes": ["n1"], "minNodes": 2}}}, "pools.a.minNodes", "only 1 of the 2"),
        (pools(a=OWN) | {"operator": {"version": "v26.3.3"}}, "pools.a.driver", "drops every node's driver at once"),
        (
            pools(a={"allocation": "dra"}) | {"operator": {"version": "v26.3.3"}},
            "pools.a.allocation",
            "cannot keep them apart",
        ),
        (pools(a={"driver": {"mode": "mock"}}), "pools.a.driver", "one driver for the whole cluster"),
        (
            pools(a={"driver": {"proxy": {"http": "http://p.test"}}}),
            "pools.a.driver.proxy",
            "Move it to `driver.proxy`",
        ),
        (pools(a={"driver": {"precompiled": True}}), "pools.a.driver.version", "tagged by driver branch"),
        (pools(a={"gpu": "V100", "driver": {"version": "595.91.07"}}), "pools.a.gpu", "Pin `pools.a.driver.version`"),
        (
            pools(a={"allocation": "dra", "driver": {"version": "570.172.08"}}),
            "pools.a.driver.version",
            "DRA needs driver 580",
        ),
        (pools(a=HOST) | {"distribution": "gke"}, "pools.a.driver", "in one other place"),
        (pools(a={"allocation": "node"}), "pools.a.allocation", "Set `pools.a.driver.mode: preinstalled`"),
        (pools(a=HOST | {"allocation": "node", "timeSlicing": 2}), "pools.a.timeSlicing", "reads no config of ours"),
        (pools(a={"allocation": "dra", "timeSlicing": 2}), "pools.a.timeSlicing", "need the device plugin"),
        (pools(a=HOST | {"allocation": "dra"}, b={"allocation": "dra"}), "pools.b.driver", "looks in one place"),
        (pools(dev={}) | {"rollout": {"order": ["devv"]}}, "rollout.order[0]", "Did you mean `dev`?"),
        (pools(dev={}) | {"rollout": {"hold": ["dev", "dev"]}}, "rollout.hold[1]", "listed twice"),
        ({"rollout": {}, "readiness": {"enabled": False}}, "rollout", "judges each stage"),
        ({"rollout": {}, "driver": {"upgrade": {"auto": False}}}, "rollout", "no stage would ever start"),
        (
            pools(a={"onMigChange": "drain"}) | {"readiness": {"enabled": False}},
            "pools.a.onMigChange",
            "empties the nodes",
        ),
    ],
)
def test_what_cannot_work_gets_one_error(settings, key, words):
    [found] = [finding for finding in findings_of(settings) if finding.severity == "error"]
    assert (found.subjects[0], words in str(found)) == (key, True), found


def test_selectors_that_only_may_overlap_are_left_to_preflight():
    assert findings_of(pools(a={}, b={"nodeSelector": {"zone": "1"}})) == []


def test_pools_that_name_no_driver_keep_the_clusters_one():
    values = values_of(pools(a={"timeSlicing": 2}) | {"rollout": {}})
    assert (values["driver"], "extraObjects" in values) == ({"enabled": True}, False)


def test_a_pool_inherits_what_it_leaves_out():
    shared = {
        "version": "580.105.08",
        "kernelModuleType": "open",
        "upgrade": {"maxParallel": 3, "drain": {"enabled": True}},
    }
    own = {"version": "580.126.20", "upgrade": {"maxParallel": 2, "waitForPods": {"selector": "!batch"}}}
    found = drivers(
        pools(a={"driver": own}, b={})
        | {"driver": shared, "images": {"registry": "reg.test", "username": "u", "password": "p"}}
    )
    assert {name: (spec["version"], spec["upgradePolicy"]["maxParallelUpgrades"]) for name, spec in found.items()} == {
        "pool-a": ("580.126.20", 2),
        "pool-b": ("580.105.08", 3),
        "no.pool": ("580.105.08", 3),
    }
    spec = found["pool-a"]
    assert (spec["kernelModuleType"], spec["repository"], spec["nodeSelector"]) == (
        "open",
        "reg.test/nvidia",
        {"team": "a"},
    )
    assert (spec["upgradePolicy"]["drain"], spec["upgradePolicy"]["waitForCompletion"]) == (
        {"enable": True},
        {"podSelector": "!batch"},
    )
    assert isinstance(spec["imagePullSecrets"][0], Generated)


def test_no_default_driver_stands_beside_host_drivers():
    assert drivers(pools(a=OWN))["no.pool"]["default"] is True
    [(name, spec)] = drivers(pools(a=HOST)).items()
    assert (name, spec["default"], spec["nodeSelector"]) == ("no.pool", False, {"gpu-platform/pool": "no.pool"})
    assert list(drivers(pools(a={"driver": {"mode": "container"}}) | HOST)) == ["pool-a"]


@pytest.mark.parametrize(
    "change",
    [
        OWN,
        {"timeSlicing": 2},
        {"mig": "all-balanced"},
        {"tolerations": [{"key": "a", "operator": "Exists"}]},
        {"allocation": "dra"},
    ],
)
def test_a_change_of_one_pool_leaves_the_others_drivers_alone(change):
    def others(pool):
        found = drivers({"pools": {"a": {"nodes": ["n1"]} | pool, "b": {"nodes": ["n2"], **OWN}}})
        assert found.pop("pool-a")["nodeSelector"] == {"gpu-platform/pool": "a"}
        return found

    assert others(change) == others({})


def test_each_pool_gets_the_toolkit_and_driver_root_that_it_needs():
    plan = make_plan(pools(a=HOST | {"allocation": "dra"}, b={}) | {"distribution": "eks"})
    outputs, dra = plan.outputs()["pools"], plan.releases["dra"].values
    assert (plan.warnings, plan.releases["operator"].values["toolkit"]["enabled"]) == ((), True)
    assert (outputs["a"]["labels"]["nvidia.com/gpu.deploy.container-toolkit"], outputs["b"]["labels"]) == ("false", {})
    assert dra["nvidiaDriverRoot"] == "/"
    assert dra["kubeletPlugin"]["nodeSelector"]["nvidia.com/gpu.deploy.device-plugin"] == "false"


def test_a_cluster_whose_nodes_have_their_own_plugin_gets_neither_plugin_nor_toolkit():
    values = values_of(HOST | {"allocation": "node"})
    assert [values[part]["enabled"] for part in ("driver", "toolkit", "devicePlugin")] == [False] * 3
    assert values_of(HOST | {"allocation": "node", "distribution": "gke"})["toolkit"]["enabled"] is True


@pytest.mark.parametrize("pool", [{}, {"nodes": ["n1"]}, {"nodeSelector": {"a": "b"}}])
@pytest.mark.parametrize("rest", [{}, {"allocation": "dra", "driver": {"mode": "mock"}}])
def test_every_pool_has_a_selector(pool, rest):
    assert make_plan({"pools": {"a": pool}} | rest).outputs()["pools"]["a"]["nodeSelector"]


def test_check_prints_labels_that_are_ready_to_paste(tmp_path, capsys):
    path = tmp_path / "Pulumi.x.yaml"
    path.write_text(yaml.safe_dump({"config": {"gpu-platform:pools": pools(dev={"timeSlicing": 4}, big={})["pools"]}}))
    assert main(["check", "--config", str(path), "--node-groups"]) == 0
    out = capsys.readouterr().out
    karpenter = yaml.safe_load(out.partition("Karpenter NodePool")[2].partition("  EKS")[0])
    assert karpenter["spec"]["template"]["metadata"]["labels"] == {"nvidia.com/device-plugin.config": "pool-dev"}
    assert "--node-labels=nvidia.com/device-plugin.config=pool-dev\n" in out
    assert "Pool big: no label is needed." in out


def test_mirror_lists_each_pools_driver(capsys):
    main(["mirror", *FLEET, "--os=ubuntu24.04", "--json"])
    listed = json.dumps(json.loads(capsys.readouterr().out)["images"])
    assert [version in listed for version in ("580.126.20", "580.105.08", "595.91.07")] == [True, True, False]


def test_the_order_of_keys_changes_nothing_as_pulumi_sorts_what_a_stack_file_does_not():
    def backwards(tree):
        return {key: backwards(tree[key]) for key in reversed(tree)} if isinstance(tree, dict) else tree

    def deployed(settings):
        steps = make_plan(settings).steps.items()
        return {id: [getattr(step, key, None) for key in ("values", "description", "body")] for id, step in steps}

    selected = {
        name: {"nodeSelector": {"team": name, "zone": "1"}, "tolerations": [{"key": name}], **OWN} for name in "ab"
    }
    named = {name: {"nodes": [name], "mig": {"1g.10gb": 1, "3g.40gb": 1}, "timeSlicing": 2} for name in "cd"}
    settings = {"pools": selected | named, "monitoring": {}}
    assert deployed(settings) == deployed(backwards(settings))
