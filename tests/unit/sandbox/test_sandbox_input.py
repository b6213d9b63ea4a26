"""What the sandbox makes of options, stack files and folders, before any cluster starts."""

import pytest

from gpu_sandbox import Options, SandboxError
from gpu_sandbox.charts.sources import stock_charts
from gpu_sandbox.cli import main
from gpu_sandbox.cluster.nodes import first_nodes
from gpu_sandbox.deploy import options_for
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
