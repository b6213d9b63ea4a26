"""The simulators' pure parts: MIG geometry, pod status and logs."""

import pytest
import yaml

from gpu_sandbox.cluster.gpus import GPUS
from gpu_sandbox.simulators.host import Outcome, Result
from gpu_sandbox.simulators.kubelet import PodRun, pod_status
from gpu_sandbox.simulators.logs import answer
from gpu_sandbox.simulators.nvidia.mig import LayoutError, built_in_layouts, resolve


@pytest.mark.parametrize(
    ("gpu", "layout", "devices"),
    [
        ("H100-80GB", "all-1g.10gb", ("1g.10gb",) * 7),
        ("A100-40GB", "all-1g.10gb", ("1g.10gb",) * 4),
        ("A30", "all-balanced", ("1g.6gb", "1g.6gb", "2g.12gb")),
        ("L40S", "all-disabled", None),
    ],
)
def test_a_built_in_layout_depends_on_the_gpu(gpu, layout, devices):
    assert resolve(built_in_layouts()["config.yaml"], layout, [GPUS[gpu]]).get(0) == devices


@pytest.mark.parametrize(
    ("name", "devices", "error"),
    [
        ("other", {}, "selected mig-config not present: other"),
        ("mine", {"1g.5gb": 1}, "invalid MIG profile 1g.5gb"),
        ("mine", {"4g.40gb": 1, "2g.20gb": 2}, "all orderings failed"),
        ("mine", {"3g.40gb": 2, "1g.10gb": 1}, "all orderings failed"),
        ("mine", {"1g.20gb": 4, "1g.10gb": 1}, "all orderings failed"),
    ],
)
def test_a_layout_that_the_gpu_cannot_take_fails(name, devices, error):
    config = {"mig-configs": {"mine": [{"devices": "all", "mig-enabled": True, "mig-devices": devices}]}}
    with pytest.raises(LayoutError, match=error):
        resolve(yaml.safe_dump(config), name, [GPUS["H100-80GB"]])


@pytest.mark.parametrize(
    ("restart", "results", "phase", "states"),
    [
        ("Always", [], "Pending", ["PodInitializing", "PodInitializing"]),
        ("Always", ["WAITS"], "Pending", ["running", "PodInitializing"]),
        ("Always", ["CRASHES"], "Pending", ["CrashLoopBackOff", "PodInitializing"]),
        ("Always", ["WORKS", "CANNOT_PULL"], "Pending", ["Completed", "ImagePullBackOff"]),
        ("Always", ["WORKS", "CRASHES"], "Running", ["Completed", "CrashLoopBackOff"]),
        ("Always", ["WORKS", "WORKS"], "Running", ["Completed", "running"]),
        ("Never", ["WORKS", "FINISHES"], "Succeeded", ["Completed", "Completed"]),
        ("Never", ["WORKS", "CANNOT_START"], "Failed", ["Completed", "StartError"]),
    ],
)
def test_a_pod_looks_as_a_kubelet_would_report_it(restart, results, phase, states):
    init, main = ({"name": name, "image": "image"} for name in ("init", "main"))
    spec = {"restartPolicy": restart, "initContainers": [init], "containers": [main]}
    outcomes = {name: Outcome(Result[result]) for name, result in zip(("init", "main"), results, strict=False)}
    status = pod_status({"metadata": {"name": "p", "uid": "1"}, "spec": spec}, PodRun("198.18.0.1", outcomes=outcomes))
    containers = status["initContainerStatuses"] + status["containerStatuses"]
    assert status["phase"] == phase
    assert [detail.get("reason", state) for c in containers for state, detail in c["state"].items()] == states
    assert (status["conditions"][-1]["status"] == "True") == (states[-1] == "running")


@pytest.mark.parametrize(
    ("result", "query", "expected"),
    [
        (Result.WORKS, "tailLines=1", (200, "two\n")),
        (Result.CRASHES, "previous=true", (200, "one\ntwo\n")),
        (Result.WORKS, "previous=true", (400, 'previous terminated container "c" in pod "p" not found')),
        (None, "", (400, 'container "c" in pod "p" is waiting to start: PodInitializing')),
    ],
)
def test_logs_exist_only_for_containers_that_ran(result, query, expected):
    assert answer(f"/containerLogs/n/p/c?{query}", lambda *_: result and Outcome(result, "one\ntwo")) == expected
