"""What pools offer, the configs they become, and what is refused."""

import json

import pytest
import yaml

from gpu_platform.cli import main
from gpu_platform.plan.planner import make_plan
from support.samples import findings_of, values_of

SLICES = {"gpu": "H100", "mig": {"1g.10gb": 7}}
UNEQUAL = {"gpu": "H100", "mig": {"1g.10gb": 4, "3g.40gb": 1}}
DRA = {"allocation": "dra"}


def raw(**values):
    return {"operator": {"values": values}}


def raw_sharing(**ways):
    sharing = {way: {"renameByDefault": True, "resources": [resource]} for way, resource in ways.items()}
    data = {"any": yaml.safe_dump({"version": "v1", "sharing": sharing})}
    return {"devicePlugin": {"config": {"create": True, "name": "mine", "default": "any", "data": data}}}


def output(pool, **settings):
    return make_plan({**settings, "pools": {"a": pool, **settings.get("pools", {})}}).outputs()["pools"]["a"]


def layouts(values):
    return yaml.safe_load(values["migManager"]["config"]["data"]["config.yaml"])["mig-configs"]


@pytest.mark.parametrize(
    ("pool", "settings", "per_gpu"),
    [
        ({}, {}, {"nvidia.com/gpu": 1}),
        ({"gpu": "L40S", "mig": "all-disabled"}, {}, {"nvidia.com/gpu": 1}),
        ({"timeSlicing": 4}, {"driver": {"mode": "mock"}}, {"nvidia.com/gpu": 4}),
        ({"mps": 48, "rename": True}, {}, {"nvidia.com/gpu.shared": 48}),
        (SLICES, {}, {"nvidia.com/mig-1g.10gb": 7}),
        (SLICES | {"timeSlicing": 2}, {}, {"nvidia.com/mig-1g.10gb": 14}),
        (SLICES, raw(mig={"strategy": "single"}), {"nvidia.com/gpu": 7}),
        (SLICES, {"pools": {"b": {"mps": 2}}}, {"nvidia.com/gpu": 7}),
        ({"gpu": "A100-40GB", "mig": "all-1g.10gb"}, {}, {"nvidia.com/mig-1g.10gb": 4}),
        ({"gpu": "A100", "mig": "all-1g.10gb"}, {}, None),
        ({"mig": "all-3g.71gb"}, {}, {"nvidia.com/mig-3g.71gb": 2}),
        ({"mig": {"nvidia.com/mig-1G.10gb.me": 1}}, {}, {"nvidia.com/mig-1g.10gb.me": 1}),
        ({"gpu": "Z900", "mig": {"2g.99gb": 5}}, {}, {"nvidia.com/mig-2g.99gb": 5}),
        (UNEQUAL, DRA, {"1g.10gb": 4, "3g.40gb": 1}),
        ({}, DRA, {"gpu.nvidia.com": 1}),
    ],
)
def test_what_each_gpu_offers(pool, settings, per_gpu):
    assert output(pool, **settings)["perGpu"] == per_gpu


def test_each_pools_labels_name_its_own_configs_and_other_nodes_stay_whole():
    plan = make_plan({"pools": {"cut": UNEQUAL, "default": {"timeSlicing": 4}}})
    values, pools = plan.releases["operator"].values, plan.outputs()["pools"]
    plugin = values["devicePlugin"]["config"]

    def configs(labels):
        sharing = yaml.safe_load(plugin["data"][labels.get("nvidia.com/device-plugin.config", plugin["default"])])
        [layout] = layouts(values)[labels.get("nvidia.com/mig.config", "all-disabled")]
        return layout.get("mig-devices"), sharing.get("sharing", {}).get("timeSlicing", {}).get("resources")

    assert configs(pools["cut"]["labels"]) == (UNEQUAL["mig"], None)
    assert configs(pools["default"]["labels"]) == (None, [{"name": "nvidia.com/gpu", "replicas": 4}])
    assert configs({}) == (None, None)
    assert values["mig"]["strategy"] == "mixed"


@pytest.mark.parametrize(
    ("changed", "restarts"),
    [(UNEQUAL, {"migManager"}), ({}, {"migManager"}), ({"timeSlicing": 2}, {"migManager", "devicePlugin"})],
)
def test_a_changed_pool_keeps_its_labels_and_restarts_what_must_reread(changed, restarts):
    before, after = values_of({"pools": {"a": SLICES}}), values_of({"pools": {"a": changed}})
    operands = ("migManager", "devicePlugin")
    assert {key for key in operands if before[key]["config"]["name"] != after[key]["config"]["name"]} == restarts
    assert output(changed)["labels"] == output(SLICES)["labels"]


def test_the_order_of_pools_and_profiles_changes_nothing():
    backwards = {"gpu": "H100", "mig": dict(reversed(UNEQUAL["mig"].items()))}
    assert values_of({"pools": {"a": UNEQUAL, "b": {}}}) == values_of({"pools": {"b": {}, "a": backwards}})


def test_a_built_in_layout_with_no_model_suits_each_model():
    found = layouts(values_of({"pools": {"a": {"mig": "all-1g.10gb"}}}))
    counts = {device: entry["mig-devices"]["1g.10gb"] for entry in found["pool-a"] for device in entry["device-filter"]}
    assert (counts["0x20B010DE"], counts["0x233010DE"]) == (4, 7)
    assert found["all-1g.10gb"] == found["pool-a"]


@pytest.mark.parametrize("settings", [{}, DRA])
def test_named_nodes_are_labelled_between_the_release_and_the_gate(settings):
    plan = make_plan({"pools": {"a": SLICES | {"nodes": ["n1"]}}, **settings})
    moved = make_plan({"pools": {"a": SLICES | {"nodes": ["n2"]}}, **settings})
    assert plan.steps["node-n1"].after == ("operator",)
    assert "node-n1" in plan.steps["gpus-ready"].after
    assert plan.releases["operator"].description != moved.releases["operator"].description


def test_named_nodes_go_back_to_labels_that_outlive_their_pool():
    labels = make_plan({"pools": {"a": {"nodes": ["n1"]}}}).steps["node-n1"].labels
    assert labels == {"nvidia.com/mig.config": "all-disabled", "nvidia.com/device-plugin.config": "default"}


def test_a_raw_config_stays_in_charge_while_no_pool_needs_its_place():
    settings = raw(migManager={"config": {"name": "mine"}})
    assert list(output({"timeSlicing": 2}, **settings)["labels"]) == ["nvidia.com/device-plugin.config"]
    assert [finding.code for finding in findings_of({"pools": {"a": SLICES}, **settings})] == ["values-clash"]


def test_the_resource_name_follows_a_raw_default_that_renames():
    plan = make_plan(raw(**raw_sharing(timeSlicing={"name": "nvidia.com/gpu", "replicas": 2})))
    assert plan.outputs()["resourceName"] == "nvidia.com/gpu.shared"


@pytest.mark.parametrize(
    ("pool", "settings", "code", "words"),
    [
        ({"gpu": "H100", "mig": {"1g.5gb": 7}}, {}, "mig-profile", "H100-80GB has 1g.10gb, 1g.10gb+me, 1g.20gb"),
        ({"gpu": "H200", "mig": "all-1g.10gb"}, {}, "mig-profile", "H200 has all-1g.18gb"),
        ({"gpu": "A100", "mig": {"1g.5gb": 1, "3g.40gb": 1}}, {}, "mig-profile", "A100-80GB has"),
        ({"gpu": "A100-40GB", "mig": {"1g.10gb": 7}}, {}, "mig-overfull", "14 memory slices"),
        ({"mig": {"3g.40gb": 3}}, {}, "mig-overfull", "9 compute slices"),
        ({"gpu": "L40S", "mig": "all-balanced"}, {}, "mig-unsupported", "L40S has no MIG"),
        ({"gpu": "Z900", "mig": "all-2g.99gb"}, {}, "pool-unchecked", "taken to mean 3 x 2g.99gb"),
        ({"mig": {"2g.99gb": 1}}, {}, "pool-unchecked", "Set `pools.a.gpu`"),
        ({"mig": "1g.10gb"}, {}, "setting-invalid", "Did you mean `all-1g.10gb`"),
        ({"mig": {"1g": {"10gb": 7}}}, {}, "setting-invalid", 'mig["1g.10gb"]'),
        ({"mig": {"1g.10gb": True}}, {}, "setting-invalid", "a count of 1 or more"),
        ({"mig": {}}, {}, "setting-invalid", "counts by profile"),
        ({"timeSlicing": 1}, {}, "setting-invalid", "2 or more"),
        ({"mps": 49}, {}, "setting-invalid", "at most 48"),
        ({"gpu": "V100", "mps": 17}, {"driver": {"version": "580.126.20"}}, "setting-invalid", "at most 16"),
        ({"rename": True}, {}, "setting-unused", "Remove it"),
        ({"nodes": ["n1"]}, {"pools": {"b": {"nodes": ["n1"]}}}, "pool-overlap", "n1 is also in `pools.a`"),
        ({"mps": 2, "timeSlicing": 2}, {}, "setting-conflict", "MPS with `timeSlicing`"),
        (SLICES | {"mps": 2}, {}, "setting-conflict", "MPS with `mig`"),
        ({"timeSlicing": 2}, DRA, "setting-conflict", "TimeSlicingSettings"),
        ({"mps": 2}, DRA, "setting-conflict", "MPSSupport"),
        (SLICES, {**DRA, "dra": {"nodeLabel": "dra-kubelet-plugin"}}, "setting-conflict", "stale devices"),
        (SLICES, {**DRA, "dra": {"values": {"featureGates": {"DynamicMIG": True}}}}, "setting-conflict", "also cut"),
        (SLICES, {"driver": {"mode": "mock"}}, "setting-conflict", "Mokka has no MIG"),
        (SLICES, {"operands": {"migManager": False}}, "setting-conflict", "applies the layout"),
        ({"mps": 2}, {"operands": {"gfd": False}}, "setting-conflict", "MPS daemon"),
        (SLICES, raw(mig={"strategy": "none"}), "setting-conflict", "hides MIG"),
        (UNEQUAL, raw(mig={"strategy": "single"}), "setting-conflict", "one profile"),
        (UNEQUAL, {"pools": {"b": {"mps": 2}}}, "setting-conflict", "remove `pools.b.mps`"),
        (SLICES, {"pools": {"b": {"mps": 2}}}, "mig-strategy-single", "no longer by profile"),
        ({"mps": 2}, raw(mig={"strategy": "mixed"}), "setting-conflict", "refuses MPS"),
    ],
)
def test_a_pool_that_cannot_work_says_why(pool, settings, code, words):
    [finding] = findings_of({**settings, "pools": {"a": pool, **settings.get("pools", {})}})
    assert finding.code == code
    assert words in str(finding)


WHOLE = {"name": "nvidia.com/gpu", "replicas": 2}


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (raw_sharing(mps=WHOLE, timeSlicing=WHOLE), "MPS with time-slicing"),
        (raw_sharing(mps=WHOLE | {"name": "nvidia.com/mig-1g.10gb"}), "MPS with MIG"),
        (raw_sharing(mps=WHOLE) | {"mig": {"strategy": "mixed"}}, "refuses MPS"),
        (raw_sharing(mps=WHOLE | {"replicas": 49}), "at most 48"),
        (raw_sharing(timeSlicing=WHOLE | {"replicas": 1}), "2 or more"),
        ({"devicePlugin": {"config": {"data": {"any": "sharing: ["}}}}, "not YAML"),
    ],
)
def test_raw_sharing_is_held_to_the_same_limits(values, words):
    [finding] = findings_of(raw(**values))
    assert finding.severity == "error"
    assert finding.subjects == ("operator.values.devicePlugin.config.data.any",)
    assert words in finding.summary


def test_check_shows_what_pods_must_request(tmp_path, capsys):
    path = tmp_path / "stack.yaml"
    path.write_text(yaml.safe_dump({"config": {"gpu-platform:pools": {"a": SLICES}}}))
    assert main(["check", "--config", str(path)]) == 0
    shown = " ".join(capsys.readouterr().out.split())
    assert "Each GPU offers 7 x nvidia.com/mig-1g.10gb Pods request nvidia.com/mig-1g.10gb: 1" in shown
    assert main(["check", "--config", str(path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {"findings": [], "pools": {"a": output(SLICES)}}
