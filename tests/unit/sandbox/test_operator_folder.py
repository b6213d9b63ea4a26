"""What the sandbox makes of a folder that should hold NVIDIA's operator."""

import pytest

from gpu_sandbox import Options, SandboxError
from gpu_sandbox.operator_folder import check_operator, describe_operator


@pytest.fixture
def options(tmp_path):
    for version in ("v26.3.3", "v26.7.0"):
        for part in ("assets", "manifests"):
            (tmp_path / version / part / "state-driver").mkdir(parents=True)
        (tmp_path / version / "gpu-operator").write_text("reads /opt/gpu-operator")
        (tmp_path / version / "gpu-operator").chmod(0o755)
    (tmp_path / "gpu-operator-v26.7.0.tgz").touch()
    return Options(offline=True, operator=tmp_path, charts=tmp_path)


def refusal(options, version=None):
    with pytest.raises(SandboxError) as refused:
        check_operator(options, version)
    return str(refused.value)


def test_a_whole_folder_passes_and_its_versions_are_announced(options):
    check_operator(options, "v26.7.0")
    assert "real, NVIDIA's own v26.3.3, v26.7.0 from" in describe_operator(options)


def test_all_that_is_wrong_is_said_at_once(options):
    folder = options.operator
    (folder / "v25.10.1").mkdir()
    (folder / "v26.3.3/gpu-operator").chmod(0o644)
    (folder / "v26.7.0/gpu-operator").write_text("#!/bin/sh")
    assert refusal(options).splitlines()[1:-1] == [
        "  v25.10.1/gpu-operator is missing.",
        "  v25.10.1/assets/state-driver is missing.",
        "  v25.10.1/manifests/state-driver is missing.",
        "  v26.3.3/gpu-operator is not executable.",
        "  v26.7.0/gpu-operator is some other program.",
    ]


def test_one_versions_own_folder_is_recognised(options):
    assert "give the folder above it" in refusal(Options(operator=options.operator / "v26.7.0"))


def test_a_version_needs_both_its_program_and_its_real_chart(options):
    assert "installs GPU Operator v25.10.1, and" in refusal(options, "v25.10.1")
    assert "Give --charts DIR (CHARTS=DIR to make) with gpu-operator-v26.3.3.tgz." in refusal(options, "v26.3.3")
