"""Faults in the sandbox stop `up` with the right diagnosis, and `doctor` agrees, live and from a snapshot."""

import json

import pytest

from support.stack import eventually

pytestmark = pytest.mark.slow

SETTINGS = {"readiness": {"timeout": "90s"}}


def alarms(stack, *flags):
    report = stack.workspace.run("gpu-platform", "doctor", "--json", *flags)
    return [found["code"] for found in json.loads(report.stdout)["findings"] if found["severity"] != "info"]


def test_each_fault_is_named_and_mending_it_is_never_blocked(start_stack, tmp_path):
    stack = start_stack(SETTINGS, faults=("kernel-headers",))
    previous = "kernel-headers"
    for fault, code in {
        "kernel-headers": "kernel-headers",
        "driver-image": "driver-image",
        "secure-boot": "secure-boot",
        "nvml-mismatch": "driver-mismatch",
        "package-mirror": "package-mirror",
        "fabric-manager": "fabric-manager",
    }.items():
        if fault != previous:
            stack.sandbox.set_fault(fault)
            stack.sandbox.clear_fault(previous)
            eventually(lambda code=code: alarms(stack) == [code])
        output = stack.up(fails=True)
        assert f"[{code}]" in output
        assert "gpu-1" in output
        assert "without progress" not in output
        previous = fault

    stack.run("gpu-platform", "snapshot", "--output", str(tmp_path / "ticket.tar.gz"))
    assert alarms(stack, "--snapshot", str(tmp_path / "ticket.tar.gz")) == ["fabric-manager"]

    stack.sandbox.set_fault("fabric-manager", nodes=["gpu-2"])
    eventually(lambda: "1 of 2 GPU nodes" in stack.workspace.run("gpu-platform", "doctor").stdout)
    assert "[fabric-manager]" in stack.up()

    stack.sandbox.clear_fault("fabric-manager")
    eventually(lambda: alarms(stack, "--config", str(stack.workspace.stack_file)) == [])

    stack.sandbox.set_fault("driver-in-use")
    stack.configure(SETTINGS | {"driver": {"version": "580.126.20"}})
    output = stack.up(fails=True)
    assert "[driver-in-use]" in output
    assert "without progress" not in output
