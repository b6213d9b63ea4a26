"""`gpu-platform impact`, from its input to its exit code."""

import io
import json
import shlex

import pytest

from gpu_platform.cli import main
from support.previews import RELEASE, document, node, operator, pod, step, upgrade

EVICTS = document(upgrade({}, {"driver": {"version": "580.105.08"}}))
FAILED = document(diagnostics=[{"severity": "error", "message": "error: no chart at https://me:hush@h.test\n"}])


@pytest.fixture
def impact(tmp_path, monkeypatch, capsys):
    """Runs the command on a preview, or with None on no file, and gives its exit code and all that it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))

    def run(preview, *flags):
        if preview is not None:
            (tmp_path / "preview.json").write_bytes(preview if isinstance(preview, bytes) else preview.encode())
        code = main(["impact", *([] if preview is None else ["preview.json"]), *flags])
        return code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def pulumi(tmp_path, monkeypatch):
    """Puts a `pulumi` on the PATH that records its arguments, and prints what it is told to."""
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(stdout, stderr="", code=0):
        lines = ['echo "$@" > arguments', f"printf %s {shlex.quote(stdout)}", f"echo {shlex.quote(stderr)} >&2"]
        (tmp_path / "pulumi").write_text("\n".join(["#!/bin/sh", *lines, f"exit {code}"]))
        (tmp_path / "pulumi").chmod(0o755)

    return install


def test_json_has_the_verdict_the_values_and_what_a_snapshot_shows(impact, tmp_path):
    (tmp_path / "snapshot").mkdir()
    items = {"apiVersion": "v1", "kind": "List", "items": [node("a"), pod("train", "a")]}
    (tmp_path / "snapshot" / "all.json").write_text(json.dumps(items))
    code, out = impact(EVICTS, "--json", "--snapshot", "snapshot")
    report = json.loads(out)
    expected = {"resource": "gpu", "path": "values.driver.version", "verdict": "evicts", "new": "580.105.08"}
    assert (code, report["verdict"], report["nodes"]) == (0, "evicts", ["a"])
    assert report["changes"][0].items() >= expected.items()
    assert [(entry["name"], entry["node"]) for entry in report["changes"][0]["pods"]] == [("train", "a")]
    assert "Node a\n  ml/train (nvidia.com/gpu=1)\n" in impact(EVICTS, "--snapshot", "snapshot")[1]


def test_without_a_cluster_it_says_how_to_name_the_pods(impact):
    out = impact(EVICTS)[1]
    assert "values.driver.version: 580.126.20 -> 580.105.08" in out
    assert "add `--cluster` or `--snapshot`" in out
    assert out.endswith("Verdict: evicts. Running GPU work will be stopped.\n")


@pytest.mark.parametrize(("verdict", "code"), [("harmless", 1), ("unknown", 1), ("evicts", 1), ("destroys", 0)])
def test_fail_on_blocks_that_verdict_and_graver_ones(impact, verdict, code):
    assert impact(EVICTS, "--fail-on", verdict)[0] == code
    assert impact(document(), "--fail-on", verdict) == (0, "Verdict: none. Nothing in the GPU platform changes.\n")


@pytest.mark.parametrize("preview", [FAILED, document(changeSummary={"delete": 2})])
def test_a_preview_that_failed_is_never_safe(impact, preview):
    code, out = impact(preview, "--fail-on", "destroys")
    assert code == 1
    assert "Verdict: unknown. The preview failed." in out
    assert "hush" not in out


@pytest.mark.parametrize(
    "saved",
    [
        *(EVICTS.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")),
        f'warning: a {{new}} version\n{{"level": "info"}}\n{EVICTS}\nwarning: done'.encode(),
        json.dumps(json.loads(EVICTS)).encode(),
    ],
    ids=lambda saved: repr(saved[:8]),
)
def test_a_preview_is_read_however_it_was_saved(impact, saved):
    assert "Verdict: evicts" in impact(saved)[1]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Previewing update (prod)",
        "[]",
        "{}",
        '{"version": 3, "deployment": {}}',
        '{"steps": 1}',
        '{"steps": [{"op": "update", "urn": "x"}]}',
        EVICTS[:-20],
        '{"steps": ' + "[" * 5000,
        b"\x1f\x8b\x08\xff",
    ],
    ids=lambda text: repr(text[:20]),
)
def test_what_is_not_a_preview_gets_one_line_and_exit_2(impact, text):
    code, out = impact(text)
    assert (code, out.count("\n")) == (2, 1)
    assert "Make one with `pulumi preview --json`" in out


@pytest.mark.parametrize("flags", [(), ("-",)])
def test_it_reads_a_pipe(impact, monkeypatch, flags):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(EVICTS.encode())))
    assert "Verdict: evicts" in impact(None, *flags)[1]


def test_with_only_a_stack_it_runs_the_preview(impact, pulumi, tmp_path):
    assert impact(None, "--stack", "prod")[1].startswith("gpu-platform: Cannot run `pulumi`")

    pulumi(EVICTS)
    assert "Verdict: evicts" in impact(None, "--stack", "prod")[1]
    assert (tmp_path / "arguments").read_text() == "preview --json --non-interactive --stack=prod\n"

    pulumi(document(), code=255)
    assert "Verdict: unknown" in impact(None, "--stack", "prod")[1]

    pulumi("", "error: no stack named 'prod' found", 255)
    expected = "gpu-platform: `pulumi preview` could not run: no stack named 'prod' found\n"
    assert impact(None, "--stack", "prod") == (2, expected)


@pytest.mark.parametrize("form", [(), ("--json",), ("--markdown",)])
def test_no_form_prints_a_credential_that_reached_the_preview_unmarked(impact, form):
    signed = {"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "plaintext": '"hush"'}
    values = {
        "licence": {"token": "hush"},
        "driver": {"env": [{"name": "HTTPS_PROXY", "value": "http://me:hush@proxy.test"}], "args": ["--token=hush"]},
        "gfd": {"env": [{"name": "API_KEY", "value": "hush"}], "config": "a: b\npassword: hush\n", "shown": signed},
    }
    code, out = impact(
        document(
            step("update", RELEASE, operator(), operator(values, repositoryOpts={"password": "hush"})),
            step("update", "kubernetes:core/v1:Secret", {"data": {"a": "hush-1"}}, {"data": {"a": "hush-2"}}),
        ),
        *form,
    )
    assert code == 0
    assert "values.licence.token" in out
    assert "hush" not in out


def test_text_cannot_steer_the_terminal_or_forge_a_verdict(impact):
    out = impact(document(upgrade({}, {"gfd": {"a": "\x1b[2J\nVerdict: none"}})))[1]
    assert "\x1b" not in out
    assert out.count("\nVerdict") == 1


@pytest.mark.parametrize("odd", [{"containers": 3}, {"containers": ["c"]}, {"resourceClaims": [None]}])
def test_a_snapshot_with_a_misshapen_pod_gives_one_line(impact, tmp_path, odd):
    (tmp_path / "all.json").write_text(json.dumps([node("a"), pod("train", "a") | {"spec": {"nodeName": "a"} | odd}]))
    code, out = impact(EVICTS, "--snapshot", "all.json")
    assert (code, out.count("\n")) == (2, 1)
    assert "Cannot read the snapshot all.json: an object in it has a field of the wrong type" in out


def test_a_sidecars_gpus_add_to_its_pods(impact, tmp_path):
    sidecar = {"restartPolicy": "Always", "resources": {"limits": {"nvidia.com/gpu": 1}}}
    (tmp_path / "all.json").write_text(json.dumps([node("a"), pod("train", "a", initContainers=[sidecar])]))
    assert "ml/train (nvidia.com/gpu=2)" in impact(EVICTS, "--snapshot", "all.json")[1]


def test_the_commas_between_pods_stay_outside_their_code_spans(impact, tmp_path):
    pods = [pod(name, "a", volumes=[{"emptyDir": {}}]) for name in "xy"]
    (tmp_path / "all.json").write_text(json.dumps([node("a"), *pods]))
    assert "`ml/x`, `ml/y`" in impact(EVICTS, "--snapshot", "all.json", "--markdown")[1]
