"""Odd paths and text end in a message, and never in a traceback."""

from gpu_platform.cli import main
from gpu_platform.commands.output import inert


def test_a_path_that_cannot_be_looked_at_is_refused_before_the_cluster_is_read(tmp_path, capsys):
    assert main(["snapshot", "-o", str(tmp_path / ("a" * 300)), "--kubeconfig", str(tmp_path / "none")]) == 2
    assert "Cannot write" in capsys.readouterr().err


def test_half_a_surrogate_pair_from_json_can_be_printed():
    assert inert("gpu-\ud800") == "gpu-\ufffd"
