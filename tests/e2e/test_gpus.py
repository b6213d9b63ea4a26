"""`up` is green when GPUs can be scheduled, and red with the cause when they cannot."""

import subprocess
from collections import Counter

import pytest

from support.stack import codes_in, eventually

TAINT = {"key": "dedicated", "operator": "Exists"}


def placement(stack):
    """How many pods in `default` run, and how many the scheduler has given up on."""
    pods = [pod["status"] for pod in stack.get("pods", "--namespace=default")]
    stuck = sum(condition.get("reason") == "Unschedulable" for pod in pods for condition in pod.get("conditions", []))
    return Counter(pod["phase"] for pod in pods)["Running"], stuck


@pytest.mark.parametrize(
    ("mode", "allocation", "distribution", "operator"),
    [
        ("container", "device-plugin", "k3s", "v26.7.0"),
        pytest.param("container", "dra", "gke", "v26.7.0", marks=pytest.mark.slow),
        pytest.param("preinstalled", "device-plugin", "aks", "v25.10.1", marks=pytest.mark.slow),
        ("preinstalled", "dra", "gke", "v26.3.3"),
        pytest.param("mock", "device-plugin", "kind", "v26.3.3", marks=pytest.mark.slow),
        ("mock", "dra", "kind", "v26.3.3"),
    ],
)
def test_up_gives_gpus_that_the_scheduler_hands_out(start_stack, mode, allocation, distribution, operator):
    settings = {
        "distribution": distribution,
        "driver": {"mode": mode},
        "allocation": allocation,
        "operator": {"version": operator},
        "tolerations": [TAINT],
        **({"mokka": {"count": 2}} if mode == "mock" else {}),
    }
    stack = start_stack(settings, nodes=1, gpus_per_node=2, taints=("dedicated=ml:PreferNoSchedule",))
    assert codes_in(stack.up()) == set()

    stack.start_gpu_pods(3, dra=allocation == "dra")
    eventually(lambda: placement(stack) == (2, 1))

    stack.up_changes_nothing()
    assert stack.outputs()["versions"]["operator"] == operator
    stack.destroy()
    assert stack.releases() == {}
    assert "gpu-operator" in stack.names("namespaces")


def test_a_cluster_with_no_gpu_nodes_is_red_unless_it_scales_to_zero(start_stack):
    settings = {"allocation": "dra", "tolerations": [TAINT]}
    stack = start_stack({**settings, "readiness": {"timeout": "3s"}}, nodes=0)
    output = stack.up(fails=True)
    assert "GPUs are not ready" in output
    assert "readiness.minNodes" in output

    stack.configure({**settings, "readiness": {"minNodes": 0}})
    stack.up()

    # A tainted node that joins later needs no label and no `up`.
    stack.sandbox.add_node("gpu-late", taints=("dedicated=ml:NoSchedule", "nvidia.com/gpu=true:NoSchedule"))
    eventually(lambda: "gpu-late" in {item["spec"].get("nodeName") for item in stack.get("resourceslices")})


def test_a_wrong_driver_root_is_red_until_it_is_mended(start_stack):
    settings = {"distribution": "eks", "allocation": "dra"}
    stack = start_stack({**settings, "driver": {"mode": "preinstalled", "root": "/opt/nvidia"}})
    output = stack.up(fails=True)
    assert "gpu-1" in output
    assert "driver.root" in output

    stack.configure({**settings, "driver": {"mode": "preinstalled"}})
    stack.up()
    assert {item["spec"]["nodeName"] for item in stack.get("resourceslices")} == {"gpu-1", "gpu-2"}


@pytest.mark.slow
def test_one_broken_node_is_reported_and_fails_only_when_all_are_wanted(start_stack):
    stack = start_stack({"readiness": {"verify": True}}, nodes=3)
    stack.sandbox.set_fault("secure-boot", nodes=["gpu-3"])
    output = stack.up()
    assert codes_in(output) == {"secure-boot", "verify-skipped"}
    assert "gpu-3" in output
    scheduled = [event["message"] for event in stack.get("events", "-A", "--field-selector=reason=Scheduled")]
    assert sorted(line.split()[-1] for line in scheduled if "verify" in line) == ["gpu-1", "gpu-2"]

    stack.configure({"readiness": {"minNodes": "all"}})
    assert "2 of 3 GPU nodes ready; gpu-3" in stack.up(fails=True)

    stack.configure({"readiness": {"minNodes": "all", "enabled": False}})
    stack.up_changes_nothing()


@pytest.mark.slow
def test_mokka_is_refused_on_real_gpus_before_anything_changes(start_stack):
    stack = start_stack({})
    stack.up()
    revision = stack.releases()["gpu-operator"]["revision"]
    stack.configure({"driver": {"mode": "mock"}, "operator": {"version": "v26.7.0"}})
    assert "Nothing was changed" in stack.up(fails=True)
    assert {name: release["revision"] for name, release in stack.releases().items()} == {"gpu-operator": revision}


@pytest.mark.slow
def test_the_gate_rides_out_an_api_server_restart(start_stack):
    stack = start_stack({}, nodes=0)
    command = ["pulumi", "up", "--yes", "--skip-preview", "--non-interactive"]
    with subprocess.Popen(command, cwd=stack.workspace.folder, env=stack.sandbox.env) as up:
        eventually(lambda: stack.releases().get("gpu-operator", {}).get("status") == "deployed")
        eventually(lambda: "helm.sh/v3:Release" in stack.run("pulumi", "stack", "--show-urns"))
        stack.sandbox.restart_api_server()
        assert up.poll() is None
        stack.sandbox.add_node("gpu-1")
    assert up.returncode == 0


def test_preview_needs_no_cluster_and_reports_every_mistake(start_stack):
    stack = start_stack("prod")
    stack.sandbox.stop()
    created = [step["newState"] for step in stack.preview()["steps"] if step["urn"].count(":Release::")]
    assert len(created) == 7

    stack.configure({"distribution": "kind", "alocation": "dra"})
    output = stack.run("pulumi", "preview", fails=True)
    assert "Did you mean `allocation`?" in output
    assert "a kind node is a container" in output
