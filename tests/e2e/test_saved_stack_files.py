"""However a stack file was saved, the commands read it as the real Pulumi CLI does."""

import json

import pytest

pytestmark = pytest.mark.slow

PLAIN = """config:
  gpu-platform:distribution: eks
  gpu-platform:driver:
    version: "580.105.08"
  gpu-platform:ingress:
    replicas: 3
    hostPorts: true
  gpu-platform:operator:
    version: v26.3.3
    values:
      daemonsets:
        labels: {team: ml}
        annotations: {team: ml}
"""


def edited(old, new):
    assert old in PLAIN
    return PLAIN.replace(old, new), "utf-8"


SAME = {
    "plain": (PLAIN, "utf-8"),
    "Windows": (PLAIN.replace("\n", "\r\n"), "utf-8-sig"),
    "UTF-16": (PLAIN, "utf-16"),
    "comments": edited("eks\n", "EKS  # Zürich\n\n# the driver\n"),
    "anchors": edited(
        "{team: ml}\n        annotations: {team: ml}", "&own {team: ml}\n        annotations: {<<: *own}"
    ),
    "quoted": edited("3\n    hostPorts: true", "'3'\n    hostPorts: \"true\""),
    "YAML 1.1": edited("hostPorts: true", "hostPorts: yes"),
    "bare versions": edited('"580.105.08"', "580.105.08"),
    "empty sections": (f"{PLAIN}  gpu-platform:monitoring:\n  gpu-platform:dra: {{}}\n", "utf-8"),
    "no namespace": edited("gpu-platform:distribution", "distribution"),
}
REFUSED = {
    "read this version as the number": edited('"580.105.08"', "580.10"),
    "Did you mean `replicas`?": edited("replicas", "replica"),
    "read this as a time": edited("labels: {team: ml}", "labels: {team: 2026-01-01}"),
    "outside `config:`": (f"{PLAIN}gpu-platform:allocation: dra\n", "utf-8"),
}


def test_check_and_preview_agree(start_stack):
    stack = start_stack({})
    stack.sandbox.stop()
    path = stack.workspace.stack_file
    salt = next(line for line in path.read_text().splitlines() if line.startswith("encryptionsalt"))
    charts = f"config:\n  gpu-platform:charts: {{directory: {json.dumps(str(stack.sandbox.charts))}}}"

    def save(text, encoding):
        path.write_bytes(f"{salt}\n{text.replace('config:', charts, 1)}".encode(encoding))

    expected = None
    for name, saved in SAME.items():
        save(*saved)
        offline = stack.json("gpu-platform", "values", "--stack=test", "--json")["releases"]
        previewed = [step["newState"]["inputs"] for step in stack.preview()["steps"] if ":Release::" in step["urn"]]
        results = [{release["name"]: release["values"] for release in found} for found in (offline, previewed)]
        expected = expected or results[0]
        assert results == [expected, expected], name
    assert expected["gpu-operator"]["driver"]["version"] == "580.105.08"
    assert expected["traefik"]["deployment"]["replicas"] == 3

    for cause, saved in REFUSED.items():
        save(*saved)
        assert cause in stack.run("gpu-platform", "check", "--stack=test", fails=True)
        assert cause in stack.run("pulumi", "preview", "--non-interactive", fails=True)
