"""`gpu-platform check` and `values`, on stack files as people save them."""

import json
import subprocess
import sys

import pytest
import yaml

from gpu_platform.cli import main
from support.samples import ROOT

STACK = """config:
  gpu-platform:distribution: eks
  gpu-platform:operator:
    version: v25.10.1
  gpu-platform:readiness:
    minNodes: 2
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(content, *arguments):
        (tmp_path / "Pulumi.mine.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        code = main([*arguments, "--stack", "mine"])
        captured = capsys.readouterr()
        return code, captured.out + captured.err

    return run


@pytest.mark.parametrize(
    ("stack", "missing"), [("dev", []), ("prod", ["greenthread.licenceToken"]), ("rke2", ["lilac.apiKey"])]
)
def test_the_sample_stacks_lack_only_their_secrets(stack, missing, capsys):
    code = main(["check", "--json", "--config", str(ROOT / f"Pulumi.{stack}.yaml")])
    findings = json.loads(capsys.readouterr().out)["findings"]
    assert [finding["subjects"][0] for finding in findings if finding["severity"] == "error"] == missing
    assert code == len(missing)
    assert all(list(f) == ["code", "severity", "summary", "fix", "subjects", "evidence"] for f in findings)


@pytest.mark.parametrize(
    "saved",
    [
        STACK.replace("\n", "\r\n"),
        STACK.encode("utf-8-sig"),
        STACK.encode("utf-16"),
        "---\n# ours\n" + STACK.replace("eks", "EKS # in Ohio").replace("v25", "25").replace("2\n", '"2"\n'),
        STACK.replace("gpu-platform:distribution", "distribution"),
        STACK + "  gpu-platform:ingress:\n  gpu-platform:driver:\n  aws:region: us-east-2\n",
        STACK.replace("    version: v25.10.1", "    <<: {version: v25.10.1}"),
        STACK.replace("operator:\n    version: v25.10.1", """operator: '{"version": "v25.10.1"}'"""),
    ],
)
def test_the_way_a_file_is_saved_changes_nothing(run, saved):
    assert run(saved, "values", "--json") == run(STACK, "values", "--json")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (STACK.replace("    version", "\tversion"), "line 4"),
        (STACK + "  gpu-platform:distribution: gke\n", "`gpu-platform:distribution` is given twice"),
        (STACK + "gpu-platform:allocation: dra\n", "is outside `config:`"),
        (STACK.replace("gpu-platform:operator", "gpu_platform:operator"), "Did you mean `gpu-platform:operator`?"),
        ("# caf\xe9\n".encode("latin-1") + STACK.encode(), "Save it as UTF-8"),
        (STACK + "  gpu-platform:protect: !!bool maybe\n", "not the number or bool that it seems"),
        (STACK + "  gpu-platform:dra: {values: {a: !!binary aGk=}}\n", "line 7"),
        ("- a list", "not a stack file"),
        ("driver:\n  enabled: false\n", "Helm values go in a section's `values`"),
        (STACK.replace("config", "Config"), "it has no `config:`"),
        (STACK.replace(": eks", ":\xa0eks"), "Line 2 has a no-break space"),
        ("config: &loop {gpu-platform:operator: *loop}", "an anchor contains itself"),
        (STACK + "  gpu-platform:driver: {version: 580.10}\n", "the number 580.1"),
        (STACK + "  gpu-platform:toolkit: {version: 010}\n", "the number 8,"),
        (STACK + "  gpu-platform:mokka: {nodeSelector: {rack: 1_0}}\n", "rack: this must be text, not a number"),
        (STACK + "  gpu-platform:mokka: {nodeSelector: {built: 2026-01-01}}\n", "built: Pulumi would read this as a"),
        (STACK + "  gpu-platform:mokka: {nodeSelector: {010: a}}\n", "010: Pulumi would not read this key as text"),
        (STACK + "  gpu-platform:lilac: {apiKey: 12345678901234567890}\n", "apiKey: Pulumi cannot carry this number"),
        (STACK + "  gpu-platform:dra: {values: {a: [.inf]}}\n", "dra.values.a[0]: Pulumi cannot carry this number"),
        (STACK + '  gpu-platform:allocation: "\\e[2J"\n', "\ufffd[2J"),
    ],
)
def test_a_broken_file_names_its_cause(run, content, words):
    code, output = run(content, "check")
    assert code == 1
    assert words in output


def test_a_missing_stack_cannot_run_and_lists_those_there_are(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    assert main(["check", "--stack", "prd"]) == 2
    assert "Stacks in this folder: dev, fleet, prod, rke2, training." in capsys.readouterr().err


def test_a_stack_is_listed_by_its_whole_name(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Pulumi.eu.prod.yml").touch()
    assert main(["check", "--stack", "prod"]) == 2
    assert "Stacks in this folder: eu.prod." in capsys.readouterr().err


@pytest.mark.parametrize("fresh", ["", "encryptionsalt: v1:abc\n", "environment: [gpu]\n"])
def test_a_stack_that_sets_nothing_yet_is_valid(run, fresh):
    assert run(fresh, "check")[0] == 0


def test_a_bare_time_and_a_bare_no_are_text_as_they_are_to_pulumi(run):
    window = "{days: [mon], start: 18:00, end: 08:00}"
    pool = f"{{nodeSelector: {{a: b}}, schedule: {{windows: [{window}]}}}}"
    lilac = f"{{apiKey: {{secure: x}}, clusterName: no, pools: {{a: {pool}}}}}"
    code, output = run(f"config:\n  gpu-platform:lilac: {lilac}", "values", "lilac-gpu-operator")
    assert (code, yaml.safe_load(output)) == (0, {"apiKey": "[secret]", "clusterName": "no"})


def test_a_secret_in_clear_is_warned_of_and_never_printed(run):
    stack = "config:\n  gpu-platform:lilac: {apiKey: hush, clusterName: a, values: {db: {password: hush}}}"
    code, output = run(stack, "check")
    assert code == 0
    assert "pulumi config set --secret --path gpu-platform:lilac.apiKey --stack mine`" in output
    assert "lilac.values.db.password: this secret stands in clear" in output
    assert "hush" not in output + run(stack, "values")[1]


@pytest.mark.parametrize(
    "lilac",
    ["controlPlaneUrl: 'https://me:hush@lilac.test'", "values: {notify: 'https://hooks.slack.com/services/hush'}"],
)
def test_a_url_that_grants_access_is_a_secret(run, lilac):
    stack = f"config:\n  gpu-platform:lilac: {{apiKey: {{secure: x}}, clusterName: a, {lilac}}}"
    assert "[secret-in-clear]" in run(stack, "check")[1]
    assert "hush" not in run(stack, "values")[1]


def test_config_in_the_project_file_counts_unless_the_stack_has_its_own(run, tmp_path):
    project = "{distribution: gke, allocation: {type: string, default: dra}, 'gpu-platform:ingress': {value: {}}}"
    (tmp_path / "Pulumi.yaml").write_text(f"name: gpu-platform\nconfig: {project}")
    assert "nvidia-dra-driver-gpu 25.12.0, traefik" in run(STACK, "check")[1]
    assert "RUNTIME_CONFIG_SOURCE" not in run(STACK, "values")[1]


def test_keys_with_no_namespace_are_not_ours_in_another_project(run, tmp_path):
    (tmp_path / "Pulumi.yaml").write_text("name: infra")
    assert run(STACK + "  vpcId: vpc-1\n", "check")[0] == 0


def test_values_gives_each_releases_full_reference_and_what_it_follows(run):
    stack = "config:\n  gpu-platform:allocation: dra\n  gpu-platform:greenthread: {licenceToken: {secure: x}}"
    operator, dra, engine = json.loads(run(stack, "values", "--json")[1])["releases"]
    assert operator["chart"] == "https://helm.ngc.nvidia.com/nvidia/gpu-operator"
    assert (dra["namespace"], dra["version"], dra["dependsOn"]) == (
        "nvidia-dra-driver-gpu",
        "25.12.0",
        ["gpu-operator"],
    )
    assert set(engine["dependsOn"]) == {"gpu-operator", "nvidia-dra-driver-gpu"}
    assert engine["values"]["licence"] == {"token": "[secret]"}


@pytest.mark.parametrize("file", ["gpu-operator-v25.10.1.tgz", "gpu-operator-25.10.1.tgz", "gpu-operator/Chart.yaml"])
def test_charts_come_from_a_folder_packed_or_not(run, tmp_path, file):
    (tmp_path / "charts" / "gpu-operator").mkdir(parents=True)
    (tmp_path / "charts" / file).write_text("version: v25.10.1")
    _, output = run(STACK + "  gpu-platform:charts: {directory: charts}", "values", "--json")
    assert json.loads(output)["releases"][0]["chart"] == f"./charts/{file.removesuffix('/Chart.yaml')}"


def test_check_loads_neither_pulumi_nor_a_cluster_client():
    probe = "import sys; from gpu_platform.cli import main; main(['check', '-s', 'dev']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", probe], cwd=ROOT, capture_output=True, text=True, check=True)
    assert "gpu_platform.plan" in loaded.stdout.split()
    assert not {"pulumi", "urllib3", "rich"} & set(loaded.stdout.split())
