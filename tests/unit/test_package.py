"""The Pulumi package's schema, and how a caller's inputs are read."""

import copy
import json
import runpy

import pulumi
import pytest
from pulumi.runtime import rpc

from gpu_platform.deploy.package.inputs import Arguments
from gpu_platform.deploy.package.provider import SCHEMA, Package
from gpu_platform.plan.planner import make_plan
from gpu_platform.plan.settings import PlatformSettings
from support.full_stacks import FULL_STACKS
from support.samples import ROOT

CURRENT = json.loads(SCHEMA.read_text("utf-8"))
RELEASED = sorted(ROOT.glob("tests/e2e/released/*/schema.json"))


def test_the_schema_is_current(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    assert runpy.run_path(str(ROOT / "tools/package_schema.py"))["text"]() == SCHEMA.read_text("utf-8"), (
        "Run `make generate`."
    )


def promises(schema):
    """All that a program may rely on, and all that the schema demands of one."""
    given, demanded = set(), set()
    for token, kind in (schema["resources"] | schema["types"]).items():
        given |= {(token, choice["value"]) for choice in kind.get("enum", ())}
        for side in ("inputProperties", "properties"):
            for name, spec in kind.get(side, {}).items():
                given.add((token, side, name, json.dumps(spec | {"description": ""}, sort_keys=True)))
        required = {(token, name) for name in kind.get("required", ())}
        given |= required if kind.get("isComponent") else set()  # A component's are outputs.
        demanded |= {(token, name) for name in kind.get("requiredInputs", ())} if kind.get("isComponent") else required
    return given, demanded


def breaks(old, new):
    (was_given, was_demanded), (given, demanded) = promises(old), promises(new)
    return sorted([*(was_given - given), *(demanded - was_demanded)])


def test_no_released_schema_is_broken():
    assert RELEASED
    assert [each for path in RELEASED for each in breaks(json.loads(path.read_text()), CURRENT)] == []


@pytest.mark.parametrize(
    ("change", "is_break"),
    [
        (lambda driver: driver["properties"].pop("version"), True),
        (lambda driver: driver["properties"]["version"].update(type="number"), True),
        (lambda driver: driver["properties"]["version"].update(plain=True), True),
        (lambda driver: driver.update(required=["version"]), True),
        (lambda driver: driver["properties"].update(new={"type": "string"}), False),
        (lambda driver: driver["properties"]["version"].update(description="Reworded."), False),
    ],
)
def test_what_counts_as_a_break(change, is_break):
    changed = copy.deepcopy(CURRENT)
    change(changed["types"]["gpu-platform:index:DriverSettings"])
    assert bool(breaks(CURRENT, changed)) == is_break


@pytest.mark.parametrize("settings", FULL_STACKS.values(), ids=FULL_STACKS)
def test_every_output_is_in_the_schema(settings):
    plan = make_plan(settings)
    outputs = {name for part in plan.parts for name in part.outputs(plan.settings, plan.releases)}
    assert outputs <= CURRENT["resources"]["gpu-platform:index:GpuPlatform"]["properties"].keys()


def read(inputs):
    return Arguments(inputs, PlatformSettings, {})


def test_a_whole_number_arrives_as_one_and_a_null_stays():
    values = {"replicas": 2.0, "ratio": 0.5, "affinity": None, "list": [1.0, None]}
    got = read({"operator": {"values": values}}).data["operator"]["values"]
    assert json.dumps(got) == '{"replicas": 2, "ratio": 0.5, "affinity": null, "list": [1, null]}'


def test_values_are_merged_over_their_text():
    given = read({"operator": {"valuesYaml": "a: {b: null, c: 1}", "values": {"a": {"c": 2.0}}}})
    assert given.data == {"operator": {"values": {"a": {"b": None, "c": 2}}}}


@pytest.mark.parametrize(
    "text", ["a: [hush", "- hush", {rpc._special_sig_key: rpc._special_secret_sig, "value": "a: [hush"}]
)
def test_text_that_is_no_yaml_map_is_named_and_not_quoted(text):
    (finding,) = read({"operator": {"valuesYaml": text}}).findings
    assert finding.summary == "operator.valuesYaml: this is not a YAML map."


def test_a_fabric_that_would_deadlock_with_its_operator_is_refused():
    inputs = {"operator": {}, "kind": "roce", "gpuDirect": "peermem"}
    with pytest.raises(pulumi.RunError, match=r"(?s)gpuDirect: the GPU driver would wait.*one GpuPlatform"):
        Package().construct("net", "gpu-platform:index:Fabric", inputs)
