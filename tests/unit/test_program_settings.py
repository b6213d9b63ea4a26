"""The commands take the settings that a user's own program gives in code."""

import json

import pytest
import yaml

from gpu_platform.cli import main
from gpu_platform.commands import program
from gpu_platform.plan import stack_file
from support import previews
from support.clusters import Cluster
from support.fake_api import FakeApi, item

FLEET = """
import pulumi
import pulumi_kubernetes as k8s
from gpu_platform import *

def on(name, **config):
    return pulumi.ResourceOptions(provider=k8s.Provider(name, **config))

config = pulumi.Config()
unknown = pulumi.CustomResource("cloud:index:Thing", "thing", {"value": None}).value
print("A program's own output is not the command's.")
GpuPlatform("east", {
    "pools": {"cut": {"gpu": "H100", "mig": {"1g.10gb": 7}}},
    "images": {"registry": config.require("registry")},
    "lilac": {"apiKey": config.require_secret("key"), "clusterName": "east"},
    "monitoring": {"grafana": {"adminPassword": "hush-in-code"}},
}, on("east", kubeconfig="east.yaml"))
west = GpuOperator("west", {"allocation": "dra", "version": "v26.3.3"}, on("west", kubeconfig=unknown))
DraDriver("west-dra", {"operator": west, "images": {"registry": unknown}})
CertManager("typo", {"verison": "v1.21.1", "chart": pulumi.Output.secret("oci://hush.test/a")}, on("north"))
"""
STACK = {"config": {"ours:registry": "mirror.test/gpu", "ours:key": {"secure": "v1:abc"}}}


def write_project(folder, text):
    (folder / "Pulumi.yaml").write_text("name: ours\nruntime: python\n")
    (folder / "Pulumi.prod.yaml").write_text(yaml.safe_dump(STACK))
    (folder / "__main__.py").write_text(text)
    return folder


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """Its folder, and what it reports. The tests share one run of the program."""
    folder = write_project(tmp_path_factory.mktemp("fleet"), FLEET)
    return folder, program.components_offline(stack_file.read(folder / "Pulumi.prod.yaml"))


@pytest.fixture
def run(fleet, monkeypatch, capsys):
    monkeypatch.chdir(fleet[0])
    monkeypatch.setenv("KUBECONFIG", str(fleet[0] / "none"))
    monkeypatch.setattr(program, "components_offline", lambda _: fleet[1])

    def run(*arguments):
        code = main([*map(str, arguments), "--stack", "prod"])
        return code, *capsys.readouterr()

    return run


def codes(printed):
    return [finding["code"] for finding in json.loads(printed)["findings"] if finding["severity"] != "info"]


def test_a_stack_with_no_keys_is_not_called_valid(run):
    code, printed, _ = run("check")
    assert (code, "valid" in printed) == (0, False)
    assert "has no `gpu-platform:` keys" in printed
    assert "--component NAME" in printed


@pytest.mark.parametrize("command", [["values"], ["mirror", "--only=charts"]])
def test_a_listing_of_the_defaults_says_so_beside_its_output(run, command):
    _, printed, aside = run(*command)
    assert "[stack-without-settings]" in aside
    assert "[stack-without-settings]" not in printed


def test_no_secret_leaves_the_program(fleet):
    assert "hush" not in "".join(report.model_dump_json() for report in fleet[1])


def test_check_takes_one_component(run):
    assert run("check", "--component=west")[:2] == (0, "GpuOperator `west` is valid: gpu-operator v26.3.3.\n")
    assert list(json.loads(run("check", "--json", "--component=east")[1])["pools"]) == ["cut"]


def test_check_takes_them_all_and_says_whose_each_finding_is(run):
    code, printed, _ = run("check", "--program")
    assert code == 1
    assert "CertManager `typo`: verison: unknown key." in printed
    assert "DraDriver `west-dra`: images.registry: this is secret, or an Output that is not known here" in printed


def test_values_shows_a_components_own_releases_without_secrets(run):
    releases = json.loads(run("values", "--json", "--component=GpuPlatform/east")[1])["releases"]
    (lilac,) = (release for release in releases if release["name"] == "lilac-gpu-operator")
    assert (lilac["values"]["apiKey"], lilac["values"]["clusterName"]) == ("[secret]", "east")
    (operator,) = json.loads(run("values", "--json", "--component=west")[1])["releases"]
    assert operator["version"] == "v26.3.3"


def test_mirror_lists_a_components_own_charts_and_images(run):
    assert "mirror.test/gpu/nvidia/gpu-operator" in run("mirror", "--component=east", "--os=ubuntu22.04")[1]
    _, printed, aside = run("mirror", "--component=west-dra")
    assert "dra-driver" in printed
    assert "gpu-operator" not in printed
    assert "[setting-not-known]" in aside


@pytest.mark.parametrize(
    ("flag", "words"),
    [("--program", "Say which component"), ("--component=south", "has no component `south`")],
)
def test_a_component_must_be_named(run, flag, words):
    code, _, said = run("values", flag)
    assert code == 2
    assert words in said
    assert "GpuPlatform/east, CertManager/typo, GpuOperator/west, DraDriver/west-dra" in said


def test_doctor_holds_mig_nodes_only_to_the_settings_that_made_them(run, tmp_path):
    cluster = Cluster()
    cluster.label("gpu-1", mig_config="pool-cut", mig_config_state="success")
    cluster.write(tmp_path)

    def found(*flags):
        return codes(run("doctor", "--json", "--snapshot", tmp_path, *flags)[1])

    assert "layout-gone" in found("--component=west")
    assert "layout-gone" not in found("--component=east")
    assert "layout-gone" not in found()
    assert "stack-without-settings" in found()


@pytest.mark.parametrize("command", ["doctor", "verify", "snapshot"])
def test_a_command_goes_to_its_components_cluster_or_to_none(run, fleet, tmp_path, command):
    flags = [command, "-o", tmp_path / "saved"] if command == "snapshot" else [command]
    code, _, said = run(*flags, "--component=west-dra")
    assert code == 2
    assert "`kubernetes:kubeconfig` is secret or not known for DraDriver `west-dra`. Give --kubeconfig FILE." in said
    with FakeApi([item("Node", "cpu-1")]) as api:
        (fleet[0] / "east.yaml").write_text(json.dumps(api.kubeconfig()))
        assert run(*flags, "--component=east")[0] in (0, 1)
        assert api.calls


def test_impact_leaves_out_the_programs_other_clusters(run, tmp_path):
    step = previews.upgrade({}, {"driver": {"version": "580.105.08"}})
    for state in ("oldState", "newState"):
        step[state]["provider"] = "urn:pulumi:prod::ours::pulumi:providers:kubernetes::west::an-id"
    (tmp_path / "preview.json").write_text(previews.document(step))
    for name, expected in {"west": 1, "east": 0}.items():
        assert run("impact", tmp_path / "preview.json", "--fail-on=restarts", "--component", name)[0] == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("token = 'hush'; 1 / 0", "The program failed: ZeroDivisionError: division by zero\nIf it needs a login"),
        ("import pulumi; pulumi.Config().require('size')", "Missing required configuration variable 'ours:size'"),
        ("", "The program made no gpu-platform component."),
    ],
)
def test_a_program_that_tells_nothing_is_explained(tmp_path, monkeypatch, capsys, text, words):
    monkeypatch.chdir(write_project(tmp_path, text))
    assert main(["check", "--stack=prod", "--program"]) == 2
    said = capsys.readouterr().err
    assert words in said
    assert "hush" not in said
