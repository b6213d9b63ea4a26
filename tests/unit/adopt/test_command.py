"""`gpu-platform adopt`, as its user sees it."""

import json
from pathlib import Path

import pytest

from gpu_platform.cli import main
from gpu_platform.commands import options
from support.guides import API_KEY, GUIDES, LILAC, OPERATOR
from support.live_install import Cluster

STACK = Path("Pulumi.prod.yaml")


@pytest.fixture
def adopt(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))

    def run(releases, *arguments):
        monkeypatch.setattr(options, "client", lambda _: Cluster(releases))
        code = main(["adopt", *arguments])
        shown = "".join(capsys.readouterr())
        assert API_KEY not in shown
        return code, shown

    return run


def fake_pulumi(script):
    Path("pulumi").write_text(f"#!/bin/sh\n{script}\n")
    Path("pulumi").chmod(0o755)


def test_the_file_passes_check_and_names_the_cluster(adopt):
    code, shown = adopt(GUIDES["greenthread"].releases, "--stack=prod")
    assert code == 0
    assert "monitoring/kube-prom" in shown
    assert "values.kubeletPlugin.nodeSelector" in shown.partition("Suggestions")[2]
    assert "kubernetes:context: by-hand" in STACK.read_text()
    assert main(["check", "--stack=prod"]) == 0


@pytest.mark.parametrize("content", ["", "# mine\n", "config: {}\n", "encryptionsalt: x\nconfig: {a: b}\n", "{["])
def test_a_file_is_never_overwritten(adopt, content):
    STACK.write_text(content)
    code, shown = adopt([OPERATOR], "--stack=prod")
    assert (code, STACK.read_text()) == (2, content)
    assert "Pulumi.prod.yaml exists" in shown


def test_a_new_stacks_encryption_settings_are_added_to(adopt):
    STACK.write_text("encryptionsalt: v1:salt")
    assert adopt([OPERATOR], "--stack=prod")[0] == 0
    assert STACK.read_text().startswith("encryptionsalt: v1:salt\nconfig:\n")


def test_a_secret_reaches_pulumi_on_standard_input_only(adopt):
    fake_pulumi('echo "$@" > arguments; read -r line; echo "$line" > input')
    code, shown = adopt([OPERATOR, LILAC], "--stack=prod")
    assert (code, Path("input").read_text()) == (0, f"{API_KEY}\n")
    assert Path("arguments").read_text().endswith("--secret --path gpu-platform:lilac.apiKey\n")
    assert API_KEY not in STACK.read_text() + Path("arguments").read_text()
    assert "adopt-secret-pending" not in shown


@pytest.mark.parametrize("script", [None, 'read -r line; echo "error: no stack for $line" >&2; exit 1'])
def test_without_pulumi_the_file_is_written_and_the_command_is_printed(adopt, script):
    if script:
        fake_pulumi(script)
    code, shown = adopt([OPERATOR, LILAC], "--stack=prod")
    assert code == 0
    assert "Run `pulumi config set --secret --path gpu-platform:lilac.apiKey`" in shown
    assert "apiKey" not in STACK.read_text()


def test_a_dry_run_writes_nothing(adopt):
    assert "gpu-platform:lilac:" in adopt([OPERATOR, LILAC], "--dry-run", "--stack=prod")[1]
    report = json.loads(adopt([OPERATOR, LILAC], "--dry-run", "--json")[1])
    assert (report["file"], report["verdict"], report["settings"]["lilac"]["apiKey"]) == (None, "harmless", "[secret]")
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("releases", "arguments", "code", "message"),
    [
        ([OPERATOR], [], 2, "Say what to write"),
        ([OPERATOR], ["-o", "absent/stack.yaml"], 2, "Cannot write absent/stack.yaml"),
        ([], ["--stack=prod"], 1, "no Helm release that a stack could manage"),
    ],
)
def test_a_refusal_leaves_no_file(adopt, releases, arguments, code, message):
    result = adopt(releases, *arguments)
    assert result[0] == code
    assert message in result[1]
    assert not list(Path().iterdir())
