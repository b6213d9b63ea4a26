"""A large file's pods are read in outline. It must give what the same objects give in a small file."""

import json

import pytest

from gpu_platform.cli import main
from gpu_platform.cluster.archive import load
from gpu_platform.cluster.gpus import controller_of
from gpu_platform.cluster.outlines import Outline
from gpu_platform.doctor.diagnosis import diagnose
from gpu_platform.doctor.model.case import Case
from support.clusters import Cluster

PADDING = b" " * 5 * 2**20


def troubled():
    cluster = Cluster(4).fail("driver", nodes=["gpu-3"], log="Could not resolve Linux kernel version")
    cluster.job("runs", "gpu-1", {"nvidia.com/gpu": "8"})
    cluster.job("too-large", limits={"nvidia.com/gpu": "9"})
    cluster.hold(cluster.job("crashes", "gpu-2"), log="CUDA driver version is insufficient for CUDA runtime version")
    return cluster


def pad(folder):
    with (folder / "all.json").open("ab") as file:
        file.write(PADDING)
    return folder


def assert_reads_alike(folder, capsys):
    def answers():
        commands = (["doctor"], ["doctor", "--pod", "team/too-large"], ["status", "--json"])
        return [(main([*command, "--snapshot", str(folder)]), capsys.readouterr()) for command in commands]

    small = answers()
    pad(folder)
    assert answers() == small
    return small[0][1].out + small[0][1].err


def test_the_commands_answer_alike(tmp_path, capsys):
    said = assert_reads_alike(troubled().write(tmp_path), capsys)
    assert all(code in said for code in ("kernel-headers", "team/too-large", "cuda-driver-too-old"))


@pytest.mark.parametrize("value", [None, 7, "text", [], [7], {}, {"a": 7}], ids=str)
@pytest.mark.parametrize(
    "path",
    [
        "kind",
        "spec",
        "status",
        "metadata.name",
        "metadata.namespace",
        "metadata.labels",
        "metadata.annotations",
        "metadata.ownerReferences",
        "spec.containers",
        "spec.nodeName",
        "status.conditions",
        "status.containerStatuses",
    ],
)
def test_a_field_of_the_wrong_type_gets_the_same_answer(tmp_path, capsys, path, value):
    cluster = troubled()
    *parents, key = path.split(".")
    pod = next(item for item in cluster.objects if item["metadata"]["name"] == "runs")
    (pod[parents[0]] if parents else pod)[key] = value
    assert assert_reads_alike(cluster.write(tmp_path), capsys)


@pytest.mark.parametrize(
    ("marks", "name"),
    [([], None), ([{}], "0"), ([{"controller": False}], None), ([{}, {}], None), ([{}, {"controller": True}], "1")],
)
def test_an_outline_finds_the_controller_that_the_whole_pod_has(marks, name):
    pod = {"metadata": {"ownerReferences": [{"name": str(place)} | mark for place, mark in enumerate(marks)]}}
    assert Outline.of(pod).controller.name == controller_of(pod).get("name") == name


def test_the_items_of_a_pod_list_need_no_kind(tmp_path):
    pods = [item for item in troubled().objects if item.pop("kind") == "Pod"]
    (tmp_path / "all.json").write_text(json.dumps({"apiVersion": "v1", "kind": "PodList", "items": pods}))
    assert load(pad(tmp_path)).objects("Pod") == [{"apiVersion": "v1", "kind": "Pod"} | pod for pod in pods]


def test_a_byte_that_is_no_text_reads_as_in_a_small_file(tmp_path, capsys):
    file = troubled().write(tmp_path) / "all.json"
    file.write_bytes(file.read_bytes().replace(b"Unschedulable", b"Unschedulabl\xe9").replace(b"train:", b"tr\xe4in:"))
    assert "kernel-headers" in assert_reads_alike(tmp_path, capsys)


@pytest.mark.parametrize("depth", [300, 100_000])
def test_a_pod_that_nests_too_deeply_is_refused(tmp_path, capsys, depth):
    cluster = troubled()
    cluster.job("deep", affinity="NESTED")
    file = cluster.write(tmp_path) / "all.json"
    file.write_text(file.read_text().replace('"NESTED"', "[" * depth + "]" * depth))
    assert main(["doctor", "--snapshot", str(pad(tmp_path))]) == 2
    assert "nest" in capsys.readouterr().err


def test_pods_that_are_well_are_never_parsed_whole(tmp_path):
    snapshot = load(pad(troubled().write(tmp_path)))
    diagnose(Case(snapshot))
    parsed = {pod.name for pod in snapshot.pod_outlines() if isinstance(pod.source, dict)}
    assert {"too-large", "crashes"} <= parsed
    assert not {name for name in parsed if name == "runs" or name.endswith("gpu-4")}
