"""Following a vendor's guide by hand, then adopting the result."""

import base64
import json
from pathlib import Path

import pytest

from support.guides import API_KEY, GUIDES, ByHand, Guide, env
from support.sandboxes import operator_with
from support.stack import eventually

pytestmark = pytest.mark.slow

KEEP_EVERY_CHECKPOINT = ("env", "PULUMI_DIY_BACKEND_RETAIN_CHECKPOINTS=true")
GIVE_UP = ("timeout", "180")
"""A value lost on the way to Helm can leave a pod pending, and Helm would wait ten minutes for it."""

OWN_WAY = Guide(
    [
        ByHand("prometheus-operator-crds", "31.0.1", "observe", name="crds"),
        ByHand("gpu-operator", "v26.7.0", "nvidia", {"dcgmExporter": env(A="1e3", PUSH_TOKEN=API_KEY)}, "gpus"),
        ByHand("traefik", "41.3.0", "edge", {"deployment": {"replicas": 2}}, "public"),
        ByHand(
            "kube-prometheus-stack",
            "88.5.3",
            "observe",
            {
                "crds": {"enabled": False},
                "grafana": {"adminPassword": API_KEY, "podAnnotations": {"a.io/token": API_KEY}},
            },
            "metrics",
        ),
    ]
)
"""Other names and namespaces, and secrets in raw values: in a list, and under a key with dots."""
INSTALLS = GUIDES | {"own-way": OWN_WAY}


def install_by_hand(stack, guide):
    for release in guide.releases:
        values = stack.workspace.folder / "values.json"
        values.write_text(json.dumps(release.values))
        chart = stack.sandbox.charts / f"{release.chart}-{release.version}.tgz"
        where = ("--namespace", release.namespace, "--create-namespace")
        stack.run("helm", "install", release.name or release.chart, str(chart), *where, "-f", str(values), "--wait")
    if guide.objects:
        stack.apply(*guide.objects)
    eventually(lambda: gpus_work(stack))


def gpus_work(stack):
    conditions = stack.get("clusterpolicy", "cluster-policy").get("status", {}).get("conditions", [])
    return any(condition["reason"] == "Reconciled" for condition in conditions)


def running(stack, guide):
    """All that adoption must leave as it is."""
    workloads = stack.get("deployments,daemonsets,statefulsets", "--all-namespaces")
    kinds = ",".join({"clusterpolicy", *(item["kind"] for item in guide.objects)})
    logins = stack.get("secrets", "--all-namespaces", "--selector=app.kubernetes.io/name=grafana")
    return {
        (item["kind"], item["metadata"]["name"], item["metadata"]["uid"]): kept
        for item, kept in [
            *((item, item["spec"]["template"]) for item in workloads),
            *((item, item["spec"]) for item in stack.get(kinds, "--all-namespaces")),
            *((item, item["data"]) for item in logins),
        ]
    }


@pytest.mark.parametrize("name", INSTALLS)
def test_adopting_a_guides_install_changes_nothing_that_runs(start_stack, name):
    guide = INSTALLS[name]
    versions = [release.version for release in guide.releases if release.chart == "gpu-operator"]
    stack = start_stack({}, operator=operator_with(*versions), **guide.nodes)
    install_by_hand(stack, guide)
    before = running(stack, guide)
    assert "gpu-platform adopt" in stack.up(fails=True)

    stack.workspace.stack_file.unlink()
    shown = [stack.run("gpu-platform", "adopt", "--stack=test")]
    stack.run("pulumi", "config", "set", "--path", "charts.directory", str(stack.sandbox.charts))
    stack.run("gpu-platform", "check", "--stack=test")
    shown += [json.dumps(stack.preview())]
    shown += [stack.run(*GIVE_UP, *KEEP_EVERY_CHECKPOINT, "pulumi", "up", "--yes", "--diff", "--non-interactive")]

    assert f"{len(guide.releases) + len(guide.objects)} imported" in shown[-1]
    assert running(stack, guide) == before
    assert set(stack.preview()["changeSummary"]) == {"same"}
    backend = Path(stack.sandbox.env["PULUMI_BACKEND_URL"].removeprefix("file://").partition("?")[0])
    checkpoints = [path.read_text() for path in backend.rglob("*.json*") if path.is_file()]
    assert sum("helm.sh/v3:Release" in text for text in checkpoints) > 3
    for text in [*shown, *checkpoints, stack.workspace.stack_file.read_text()]:
        assert API_KEY not in text
        assert base64.b64encode(API_KEY.encode()).decode() not in text
    if name == "lilac":
        lilac_keeps_its_key_and_can_be_reinstalled(stack)


def lilac_keeps_its_key_and_can_be_reinstalled(stack):
    release = ("lilac-gpu-operator", "--namespace=lilac-system", "--output=json")
    assert stack.json("helm", "get", "values", *release)["apiKey"] == API_KEY
    assert [entry["status"] for entry in stack.json("helm", "history", *release)] == ["superseded"] * 2 + ["deployed"]
    stack.destroy()
    stack.up()  # `adopt` is still in the stack file.
    assert stack.names("gpupools", "--all-namespaces") == ["b200-gpu-pool"]
