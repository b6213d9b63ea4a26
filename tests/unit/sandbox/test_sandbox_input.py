"""What the sandbox makes of options, stack files and folders, before any cluster starts."""

import pytest

from gpu_sandbox import NodeGroup, Options, SandboxError
from gpu_sandbox.charts.sources import stock_charts
from gpu_sandbox.cli import main
from gpu_sandbox.cluster.nodes import Hardware, first_nodes
from gpu_sandbox.deploy import options_for
from gpu_sandbox.group_flag import parse_groups
from gpu_sandbox.options import fault_nodes
from gpu_sandbox.pool_nodes import model_for
from gpu_sandbox.tools.cache import cached
from gpu_sandbox.workspace import read_stack


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "Pulumi.yaml").write_text("name: gpu-platform")
    (tmp_path / "Pulumi.dev.yaml").write_text("config: {gpu-platform:driver: {mode: mock}}")
    (tmp_path / "Pulumi.torn.yaml").write_text("config: [")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPU_SANDBOX_DIR", str(tmp_path / "sandbox"))
    monkeypatch.setenv("GPU_SANDBOX_CACHE", str(tmp_path / "cache"))
    return tmp_path


def test_every_bad_option_is_reported_at_once():
    with pytest.raises(SandboxError) as refusal:
        Options(nodes=-1, gpu="H1000", distribution="ekz", taints=("gpu",), faults=("rain",))
    for fragment in ("nodes is -1", "GPU model 'H1000'", "'ekz'. Choose from: generic", "key[=value]:Effect", "'rain'"):
        assert fragment in str(refusal.value)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("env", "Start one with `gpu-sandbox up`"),
        ("up --offline --dir .", "holds other files"),
        ("up --offline --charts nowhere", "There are no charts in"),
        ("deploy --offline --stack qa", "The stacks here: dev, torn."),
        ("deploy --offline --stack torn", "is not valid YAML"),
        ("deploy --offline --fault secure-boot", "Choose a stack whose driver.mode is container"),
        ("up --offline --operator nowhere", "There is no such folder."),
        ("deploy --offline --operator .", "It has no version's folder."),
        ("up --offline --real-pace", "Give --operator DIR too."),
        ("up --offline --fault secure-boot=gpu-3", "Unknown node or group 'gpu-3'. Choose from: cpu, cpu-1, gpu, "),
        ("deploy --offline --fault not-ready=gpu-3", "Unknown node or group 'gpu-3'"),
        ("up --offline --fault not-ready", "Name the nodes that the fault not-ready strikes"),
        ("up --offline --fault licence=gpu-1", "strikes the whole cluster"),
        ("up --offline --group a --group a", "Two groups are called a."),
        ("up --offline --nodes 1 --group gpu:nodes=2", "Two groups are called gpu."),
        ("fault secure-boot", "No sandbox is running"),
        ("deploy --offline --dir .", "the sandbox's copy of the project"),
    ],
)
def test_a_command_that_cannot_work_says_why_and_changes_nothing(project, capsys, command, message):
    before = sorted(project.iterdir())
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err
    assert sorted(project.iterdir()) == before


def test_a_stack_file_loses_its_real_cluster_and_keeps_numbers_as_written(project):
    text = "\ufeffconfig:\r\n  kubernetes:context: prod\r\n  gpu-platform:driver: {version: 580.10}\r\n"
    (project / "Pulumi.dev.yaml").write_bytes(text.encode())
    assert read_stack(project, "dev") == {"gpu-platform:driver": {"version": "580.10"}}


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({}, Options()),
        ({"distribution": "kind", "driver": {"mode": "mock"}}, Options(distribution="kind", gpu=None)),
        ({"distribution": "RKE2", "driver": {"mode": "preinstalled"}}, Options(distribution="rke2", host_driver=True)),
        ({"readiness": {"minNodes": 5}}, Options(nodes=5)),
        ({"distribution": ["eks"], "driver": "", "readiness": {"minNodes": "all"}}, Options()),
    ],
)
def test_nodes_suit_the_stack(config, expected):
    assert options_for({f"gpu-platform:{key}": value for key, value in config.items()}, Options()) == expected


@pytest.mark.parametrize(("distribution", "visible"), [("eks", False), ("gke", False), ("rke2", True), ("kind", True)])
def test_only_a_self_hosted_cluster_shows_its_control_plane(distribution, visible):
    cpu, worker = first_nodes(Options(distribution=distribution, nodes=1, taints=("team=ml:NoSchedule",)), 1)
    assert ("node-role.kubernetes.io/control-plane" in cpu["metadata"]["labels"]) == visible
    assert cpu["spec"]["taints"] == []
    assert worker["spec"]["taints"] == [{"key": "team", "value": "ml", "effect": "NoSchedule"}]


def test_an_interrupted_download_is_done_again_and_a_finished_one_is_not(project):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("tool", interrupted)
    cached("tool", lambda folder: (folder / "whole").touch())
    assert [file.name for file in cached("tool", interrupted).glob("[!.]*")] == ["whole"]


def test_the_users_charts_win_and_the_rest_are_named_as_stand_ins(tmp_path, capsys):
    (tmp_path / "gpu-operator-v26.3.3.tgz").write_text("theirs")
    stock_charts(tmp_path / "stock", Options(offline=True, charts=tmp_path))
    stand_ins, given = capsys.readouterr().err.splitlines()
    assert given == f"Charts from {tmp_path}: gpu-operator v26.3.3"
    assert "gpu-operator v26.7.0, nvidia-dra-driver-gpu, " in stand_ins
    assert (tmp_path / "stock" / "gpu-operator-v26.3.3.tgz").read_text() == "theirs"


def test_every_fault_in_the_groups_is_reported_at_once(project, capsys):
    groups = [
        "--group",
        "A_1:nodes=two,gpu=H1000,os=beos",
        "--group",
        "b:host-driver=new,label=a b=c,taint=x,colour=red",
    ]
    assert main(["up", "--offline", *groups]) == 2
    lines = capsys.readouterr().err.splitlines()
    for fragment in ("'nodes=two'", "lower-case", "'H1000'", "'beos'", "'new'", "'a b=c'", "'x'", "'colour=red'"):
        assert [line for line in lines if fragment in line and "Group " in line], fragment


def test_a_group_differs_only_in_what_it_names():
    groups, problems = parse_groups(["old: nodes=2, gpu=t4, host-driver=no, label=a.io/b=c,", "cpus:gpu=None"])
    assert problems == []
    options = Options(nodes=1, distribution="eks", host_driver=True, gpus_per_node=4, groups=groups)
    nodes = {node["metadata"]["name"]: node for node in first_nodes(options, 1)}
    assert list(nodes) == ["cpu-1", "gpu-1", "old-1", "old-2", "cpus-1"]
    assert Hardware.of(nodes["old-2"]) == Hardware("eks", "T4", 4, host_driver=False)
    assert Hardware.of(nodes["cpus-1"]) == Hardware("eks", None, 4, host_driver=True)
    assert nodes["old-1"]["metadata"]["labels"].items() >= {"a.io/b": "c", "eks.amazonaws.com/nodegroup": "old"}.items()


def test_groups_count_towards_a_stacks_minimum():
    base = Options(nodes=0, groups=(NodeGroup("a", nodes=2),))
    assert options_for({"gpu-platform:readiness": {"minNodes": 3}}, base).nodes == 1


@pytest.mark.parametrize(
    ("faults", "struck"),
    [
        (["secure-boot=a"], ["a-1", "a-2"]),
        (["secure-boot=a-2", "secure-boot= a-b"], ["a-2", "a-b-1"]),
        (["secure-boot", "secure-boot=a-1"], []),
    ],
)
def test_a_fault_strikes_nodes_by_name_or_by_group(faults, struck):
    assert fault_nodes(faults, ["a-1", "a-2", "a-b-1"]) == {"secure-boot": struck}


@pytest.mark.parametrize(
    ("pool", "model"),
    [
        (None, "H100-80GB"),
        ({"gpu": "t4"}, "T4"),
        ({"gpu": "NVIDIA-A100-SXM4-80GB"}, "A100-80GB"),
        ({"gpu": "a100", "mig": {"2g.20gb": 3}}, "A100-80GB"),
        ({"gpu": "GB200"}, "GB200"),
        ({"mig": "all-1g.6gb"}, "A30"),
        ({"mig": "all-balanced"}, "H100-80GB"),
        ({"gpu": "H100-94GB"}, None),
        ({"gpu": "V100"}, None),
    ],
)
def test_a_pools_nodes_get_a_model_that_suits_it(pool, model):
    assert model_for(pool, "H100-80GB") == model
