"""A team's own unit test: run the program against mocks, and hold it to the team's rules."""

import runpy
from pathlib import Path

import pytest

from gpu_platform.testing import record

PROGRAM = Path(__file__).parents[1] / "fleet" / "__main__.py"


@pytest.fixture(scope="module")
def fleet():
    return record(lambda: runpy.run_path(str(PROGRAM)))


def test_each_cluster_gets_its_own_operator_at_the_approved_version(fleet):
    for cluster in ("training", "inference"):
        assert fleet.on(cluster).release("gpu-operator").inputs["version"] == "v26.7.0"


def test_only_training_uses_dra(fleet):
    assert fleet.release("nvidia-dra-driver-gpu").provider.endswith("::training")
