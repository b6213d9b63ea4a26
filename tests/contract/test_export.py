"""An export against Argo CD's and Flux's own CRDs, and our health checks in Argo CD's own checker."""

import shutil
import subprocess
from functools import cache

import pytest
import yaml

from gpu_platform.commands.export import health
from support.charts import chart_crds, documents, misfits
from support.exports import export
from support.full_stacks import FULL_STACKS
from support.samples import GREENTHREAD

MIRRORED = {"charts": {"mirror": "oci://registry.test/charts", "username": "u", "password": {"secure": "x"}}}
STACKS = {"greenthread": GREENTHREAD, "queues": FULL_STACKS["queues-dra"], "mirrored": MIRRORED | {"protect": True}}


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH: run scripts/test-tools.sh")


@cache
def flux_crds():
    text = subprocess.run([program("flux"), "install", "--export"], capture_output=True, text=True, check=True).stdout
    return {each["spec"]["names"]["kind"]: each for each in documents(text) if "names" in each.get("spec", {})}


def objects_of(folder, suffix):
    found = [each for path in folder.rglob("*.yaml") for each in documents(path.read_text())]
    return [each for each in found if each.get("apiVersion", "").partition("/")[0].endswith(suffix)]


@pytest.mark.parametrize("settings", STACKS.values(), ids=STACKS)
def test_flux_objects_pass_fluxs_crds(settings, tmp_path):
    objects = objects_of(export(tmp_path, "flux", settings), "fluxcd.io")
    assert {each["kind"] for each in objects} == {"Kustomization", "HelmRelease", "HelmRepository"}
    assert [problem for each in objects for problem in misfits(each, flux_crds()[each["kind"]])] == []


@pytest.mark.upstream
@pytest.mark.parametrize("settings", STACKS.values(), ids=STACKS)
def test_applications_pass_argos_crd(settings, tmp_path):
    crd = chart_crds("argo-cd", "v3.5.1")["Application"]
    objects = objects_of(export(tmp_path, "argocd", settings), "argoproj.io")
    assert len(objects) > 1
    assert [problem for each in objects for problem in misfits(each, crd)] == []


def condition(kind, status, generation=2, **more):
    return {"conditions": [{"type": kind, "status": status, "observedGeneration": generation, **more}]}


SYNCED = {"sync": {"status": "Synced"}, "health": {"status": "Healthy"}}


@pytest.mark.parametrize(
    ("kind", "status", "expected"),
    [
        ("nvidia.com/v1 ClusterPolicy", None, "Progressing"),
        ("nvidia.com/v1 ClusterPolicy", {"state": "ready"}, "Healthy"),
        (
            "nvidia.com/v1 ClusterPolicy",
            {"state": "notReady", **condition("Error", "True", message="m")},
            "Progressing",
        ),
        ("nvidia.com/v1 ClusterPolicy", {"state": "ignored"}, "Degraded"),
        ("nvidia.com/v1alpha1 NVIDIADriver", {"state": "ready"}, "Healthy"),
        ("mellanox.com/v1alpha1 NicClusterPolicy", {"state": "error", "reason": "no NIC"}, "Degraded"),
        ("kueue.x-k8s.io/v1beta2 ClusterQueue", condition("Active", "True"), "Healthy"),
        ("kueue.x-k8s.io/v1beta2 ClusterQueue", condition("Active", "True", generation=1), "Progressing"),
        ("kueue.x-k8s.io/v1beta2 ClusterQueue", condition("Active", "False", reason="Stopped"), "Suspended"),
        ("kueue.x-k8s.io/v1beta2 LocalQueue", None, "Progressing"),
        ("argoproj.io/v1alpha1 Application", SYNCED, "Healthy"),
        ("argoproj.io/v1alpha1 Application", SYNCED | {"sync": {"status": "OutOfSync"}}, "Progressing"),
        ("argoproj.io/v1alpha1 Application", SYNCED | {"operationState": {"phase": "Running"}}, "Progressing"),
    ],
)
def test_health_in_argos_checker(kind, status, expected, tmp_path):
    api_version, kind = kind.split()
    item = {"apiVersion": api_version, "kind": kind, "metadata": {"name": "a", "generation": 2}}
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm"}, "data": health.for_argo()}
    (tmp_path / "item.yaml").write_text(yaml.safe_dump(item | ({"status": status} if status else {})))
    (tmp_path / "cm.yaml").write_text(yaml.safe_dump(settings))
    check = [program("argocd"), "admin", "settings", "resource-overrides", "health", "item.yaml"]
    done = subprocess.run([*check, "--argocd-cm-path=cm.yaml"], cwd=tmp_path, capture_output=True, text=True)
    assert f"STATUS: {expected}\n" in done.stdout, done.stderr
