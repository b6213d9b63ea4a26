"""Pools reach what `check` predicted, follow a change of layout, and go back to whole GPUs."""

import json
from collections import Counter

import pytest

from support.stack import eventually

GPUS = 2
QUICK = {"readiness": {"timeout": "30s"}}


def capacity(stack):
    """What each GPU node lets pods request."""
    return {
        node["metadata"]["name"]: offered
        for node in stack.sandbox.list("Node")
        if (offered := {k: int(n) for k, n in node["status"]["allocatable"].items() if "nvidia" in k and n != "0"})
    }


def predicted(stack, pool):
    return {name: count * GPUS for name, count in stack.workspace.ask("check")["pools"][pool]["perGpu"].items()}


def test_a_mixed_fleet_through_its_life(start_stack):
    pools = {
        "cut": {"gpu": "H100", "mig": {"1g.10gb": 4, "3g.40gb": 1}, "nodes": ["gpu-1"]},
        "sliced": {"timeSlicing": 4, "nodes": ["gpu-2"]},
        "group": {"gpu": "H100", "mig": "all-2g.20gb"},
    }
    stack = start_stack({**QUICK, "pools": pools}, nodes=3, gpu="H100-80GB", gpus_per_node=GPUS)
    whole = {"nvidia.com/gpu": GPUS}
    stack.up()
    fleet = {"gpu-1": predicted(stack, "cut"), "gpu-2": predicted(stack, "sliced"), "gpu-3": whole}
    assert capacity(stack) == fleet
    assert fleet["gpu-1"] == {"nvidia.com/mig-1g.10gb": 8, "nvidia.com/mig-3g.40gb": 2}

    # A node that joins with the labels needs no `up`.
    stack.sandbox.add_node("gpu-late", gpus_per_node=GPUS, labels=stack.outputs()["pools"]["group"]["labels"])
    fleet["gpu-late"] = predicted(stack, "group")
    eventually(lambda: capacity(stack) == fleet)

    # Its layout changes under the same labels, while the named nodes go back to whole GPUs.
    group = {"group": {"gpu": "H100", "mig": "all-balanced"}}
    stack.configure({**QUICK, "pools": {**group, "back": {"nodes": ["gpu-1", "gpu-2"]}}})
    stack.up()
    assert capacity(stack) == {"gpu-1": whole, "gpu-2": whole, "gpu-3": whole, "gpu-late": predicted(stack, "group")}

    # Deleting the pools strands only the node that was not taken back first.
    stack.configure(QUICK)
    assert "layout-gone" in stack.up(fails=True)
    findings = json.loads(stack.workspace.run("gpu-platform", "doctor", "--json").stdout)["findings"]
    [finding] = [finding for finding in findings if finding["severity"] == "error"]
    assert (finding["code"], finding["subjects"]) == ("layout-gone", ["gpu-late"])
    stack.run(*finding["fix"].split("`")[1].replace("NODE", "gpu-late").split())
    eventually(lambda: capacity(stack) == dict.fromkeys(fleet, whole))

    stack.destroy()
    assert set(stack.names("nodes")) == {"cpu-1", *fleet}


@pytest.mark.slow
def test_under_dra_a_layout_that_the_gpu_lacks_is_red_until_it_is_mended(start_stack):
    def settings(gpu):
        return {**QUICK, "allocation": "dra", "pools": {"cut": {"gpu": gpu, "mig": "all-balanced", "nodes": ["gpu-1"]}}}

    stack = start_stack(settings("H200"), nodes=2, gpu="H100-80GB", gpus_per_node=GPUS)
    output = stack.up(fails=True)
    assert "mig-failed" in output
    assert "gpu-1" in output

    stack.configure(settings("H100"))
    stack.up()
    slices = [item["spec"] for item in stack.get("resourceslices") if item["spec"].get("nodeName") == "gpu-1"]
    devices = [device for spec in slices if spec["driver"] == "gpu.nvidia.com" for device in spec["devices"]]
    assert Counter(device["attributes"]["profile"]["string"] for device in devices) == predicted(stack, "cut")
