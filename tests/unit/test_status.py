"""`gpu-platform status`."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpu_platform.cli import main
from gpu_platform.commands.status import census, prometheus
from gpu_platform.core.findings import CannotRunError
from gpu_platform.doctor.model.case import Case
from support.clusters import Cluster, state
from support.fake_api import FakeApi, Refusal, item

GPU, SLICE = "nvidia.com/gpu", "nvidia.com/mig-1g.10gb"


@pytest.fixture
def status(tmp_path, capsys):
    def run(cluster, *flags):
        code = main(["status", "--snapshot", str(cluster.write(tmp_path / "snapshot")), *flags])
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in flags else (code, out + err)

    return run


def rows(document, key):
    return [tuple(row.values()) for row in document[key]]


def mixed():
    cluster = Cluster(6)
    cluster.offer("gpu-1", mig__1g_10gb=56)
    cluster.label("gpu-1", mig_config="pool-infer")
    cluster.nodes["gpu-2"]["spec"]["unschedulable"] = True
    cluster.nodes["gpu-3"]["status"]["allocatable"] = {GPU: "7"}
    cluster.nodes["gpu-4"]["status"]["conditions"].append(state("GPUMissing", True))
    cluster.fail("driver", nodes=["gpu-5"]).label("gpu-5", gpu_count="8")
    cluster.job("sliced", "gpu-1", {SLICE: 3})
    cluster.job("kept", "gpu-2", {GPU: 2})
    cluster.job("done", "gpu-6", {GPU: 8})["status"]["phase"] = "Succeeded"
    cluster.job("waits", limits={GPU: 16})
    return cluster


def test_gpus_are_counted_by_pool_and_by_namespace(status):
    found = status(mixed(), "--json")
    assert list(found["pools"][0]) == ["name", "resource", "nodes", "total", "unusable", "allocated", "free"]
    assert rows(found, "pools") == [("infer", SLICE, 1, 56, 0, 3, 53), (None, GPU, 5, 40, 23, 2, 15)]
    assert rows(found, "namespaces") == [("team", GPU, 2, 16), ("team", SLICE, 3, 0)]
    states = {row["name"]: row["states"] for row in found["nodes"]}
    assert states == {"gpu-2": ["cordoned"], "gpu-3": ["sick"], "gpu-4": ["sick"], "gpu-5": ["no-gpus"]}


def test_the_table_lines_up(status):
    assert status(mixed())[1].splitlines()[:3] == [
        "POOL   RESOURCE                NODES  TOTAL  UNUSABLE  ALLOCATED  FREE  █ allocated ░ free x unusable",
        "infer  nvidia.com/mig-1g.10gb      1     56         0          3    53  █░░░░░░░░░░░░░░░░░░░",
        "-      nvidia.com/gpu              5     40        23          2    15  █░░░░░░░░xxxxxxxxxxx",
    ]


def test_dra_devices_count_by_class(status):
    cluster = Cluster(1, on=["dra"], off=["devicePlugin"])
    cluster.devices("gpu-1")[0]["attributes"] = {"type": {"string": "mig"}}
    cluster.devices("gpu-1")[1]["taints"] = [{"key": "gpu.nvidia.com/gpu-lost", "effect": "NoSchedule"}]
    cluster.claiming_job("sliced", "gpu-1", device="gpu-0")
    cluster.claiming_job("waits", count=7)
    found = status(cluster, "--json")
    assert rows(found, "pools") == [(None, "gpu.nvidia.com", 1, 7, 1, 0, 6), (None, "mig.nvidia.com", 1, 1, 0, 1, 0)]
    assert rows(found, "namespaces") == [("team", "gpu.nvidia.com", 0, 7), ("team", "mig.nvidia.com", 1, 0)]


def test_a_stack_names_its_pools_even_the_empty_ones(status, tmp_path):
    (tmp_path / "s.yaml").write_text("config:\n  gpu-platform:pools: {big: {nodes: [gpu-1]}, dev: {timeSlicing: 4}}\n")
    found = status(Cluster(), "--json", "--config", str(tmp_path / "s.yaml"))
    assert [(row["name"], row["total"]) for row in found["pools"]] == [("big", 8), ("dev", 0), (None, 8)]


def test_it_refuses_to_call_gpus_free_whose_pods_it_cannot_see(status):
    cluster = Cluster()
    cluster.remove(*(item for item in cluster.objects if item["kind"] == "Pod"))
    code, said = status(cluster)
    assert (code, "without seeing each Pod" in said) == (2, True)


def test_idle_names_its_need_for_a_prometheus(status):
    code, said = status(Cluster(), "--idle")
    assert (code, "--prometheus URL" in said) == (2, True)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 8), st.integers(0, 9), st.booleans()), min_size=1, max_size=4))
def test_the_counts_add_up_and_agree_with_the_namespaces(nodes):
    cluster = Cluster(len(nodes))
    for number, (allocatable, held, cordoned) in enumerate(nodes, 1):
        cluster.nodes[f"gpu-{number}"]["status"]["allocatable"] = {GPU: str(allocatable)}
        cluster.nodes[f"gpu-{number}"]["spec"]["unschedulable"] = cordoned
        cluster.job(f"job-{number}", f"gpu-{number}", {GPU: held})
    counted = census.take(Case(cluster.snapshot()))
    [pool] = counted.pools
    assert pool.total == sum(max(8, held) for _, held, _ in nodes)
    assert pool.free == sum(max(allocatable - held, 0) for allocatable, held, cordoned in nodes if not cordoned)
    assert pool.unusable >= 0
    assert pool.allocated == sum(row.allocated for row in counted.namespaces)


def test_the_clusters_prometheus_is_asked_through_the_api_server():
    def refuse(call):
        raise Refusal(403, f"{call.path} is forbidden for {call.query['query']}")

    with FakeApi() as api:
        api.before = refuse
        ask = prometheus.in_cluster(api.client(), [item("Prometheus", "main", "observe")])
        path = "/api/v1/namespaces/observe/services/prometheus-operated:9090/proxy/api/v1/query"
        with pytest.raises(CannotRunError, match=f"{path} is forbidden for up. Grant `get` on services/proxy"):
            ask("up")
