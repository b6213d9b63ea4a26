"""Input past a limit is refused with a message, and a closed pipe ends a command quietly."""

import json
import os
import subprocess
import sys

import pytest

from gpu_platform.cli import main
from support.clusters import Cluster
from support.previews import document, upgrade
from support.samples import ROOT

ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40))
LONG_TEXT = f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 1000}]\n"
DEEP_ALIASES = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} {'[' * 90}*a{n}{']' * 90}\n" for n in range(20))
PAST_A_LIMIT = {
    "aliases": (ALIASES, "aliases stand for more than the limit of 100,000 values"),
    "merges": (MERGES, "aliases stand for more than the limit"),
    "long text": (LONG_TEXT, "aliases stand for more than the limit"),
    "deep": (f"a: {'[' * 100_000}", "nests deeper than the limit of 100 levels"),
    "deep aliases": (DEEP_ALIASES, "nests deeper than the limit of 100 levels"),
}
MANY = {f"key{number}": 1 for number in range(20_000)}
past_a_limit = pytest.mark.parametrize(("text", "words"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)


@pytest.fixture
def run(tmp_path, capsys):
    """Runs a command whose last argument is a file with this text."""

    def run(text, *command):
        (tmp_path / "input").write_text(text)
        return main([*command, str(tmp_path / "input")]), "".join(capsys.readouterr())

    return run


def stack(settings):
    return json.dumps({"config": {f"gpu-platform:{key}": value for key, value in settings.items()}})


@past_a_limit
def test_a_stack_file(run, text, words):
    status, out = run(f"config: {{}}\n{text}", "check", "--config")
    assert status == 1
    assert words in out


@past_a_limit
def test_a_sharing_config_in_a_stack_file(run, text, words):
    values = {"devicePlugin": {"config": {"name": "own", "data": {"any": text}}}}
    status, out = run(stack({"operator": {"values": values}}), "check", "--config")
    assert status == 1
    assert words in out


@past_a_limit
def test_a_mig_config_in_a_preview(run, text, words):
    status, out = run(document(upgrade({}, {"migManager": {"config": {"data": {"config.yaml": text}}}})), "impact")
    assert status == 2
    assert words in out


@past_a_limit
def test_a_kubeconfig(run, text, words):
    status, out = run(text, "doctor", "--kubeconfig")
    assert status == 2
    assert words in out


def test_a_mig_config_in_a_cluster_is_passed_over():
    cluster = Cluster()
    cluster.policy["spec"]["migManager"] = {"config": {"name": "own", "data": {"config.yaml": MERGES}}}
    assert "layout-gone" not in [finding.code for finding in cluster.diagnose()]


@pytest.mark.parametrize("depth", [400, 100_000])
def test_deep_json(run, depth):
    deep = '{"values":' * depth + "1" + "}" * depth
    status, out = run(stack({"operator": deep}), "check", "--config")
    assert (status, "operator: this must be a map of keys" in out) == (1, True)
    status, out = run(document(upgrade({}, {"a": "DEEP"})).replace('"DEEP"', deep), "impact")
    assert (status, "nests deeper than the limit of 100 levels" in out) == (2, True)


@pytest.mark.parametrize("settings", [MANY, {"driver": MANY}, {"operator": {"values": MANY}}, {"waive": list(MANY)}])
def test_thousands_of_unknown_keys_are_one_error(run, settings):
    status, out = run(stack(settings), "check", "--config")
    assert status == 1
    assert "more than the limit of 500 entries" in out
    assert out.endswith("1 error\n")


@pytest.mark.parametrize(
    "command", [["--help"], ["schema"], ["check", "--stack", "dev"], ["check", "--config", "Pulumi.yaml"]], ids=str
)
def test_a_closed_pipe_prints_nothing(command):
    reading, writing = os.pipe()
    os.close(reading)
    program = "import sys; from gpu_platform.cli import main; sys.exit(main())"
    done = subprocess.run([sys.executable, "-c", program, *command], cwd=ROOT, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert done.stderr == b""
