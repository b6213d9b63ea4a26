"""`up`, `drift` and `impact` on a cluster that has been edited by hand, half upgraded or partly broken."""

import os
import signal
import subprocess

import pytest

from support.fleet import DRIVER, NODES, Fleet
from support.stack import codes_in, eventually

pytestmark = pytest.mark.slow

PINNED = {"driver": {"version": DRIVER}}
NEWER = {"driver": {"version": "580.126.20"}}
POOL = {"pools": {"shared": {"nodes": ["gpu-3"], "timeSlicing": 2}}}


def test_drift_is_red_until_it_is_repaired(start_stack):
    stack = start_stack(NEWER | POOL, nodes=3)
    fleet = Fleet(stack)
    stack.configure(PINNED | POOL)
    assert "3 of 3 GPU nodes ready" in stack.up()

    fleet.helm("rollback", "1")
    eventually(lambda: fleet.drivers() == {"580.126.20"}, seconds=120)
    fleet.settle()
    assert "drift" in codes_in(stack.up(fails=True))
    assert "drift" in codes_in(fleet.command("doctor", fails=True))
    stack.configure(PINNED | POOL | {"operator": {"timeout": "11m"}})
    report, named = fleet.impact()
    assert (report["verdict"], named) == ("evicts", fleet.gpu_pods())

    stack.configure(PINNED | POOL)
    fleet.patch_policy(gfd={"env": [{"name": "BY_HAND", "value": "1"}]})
    stack.run("kubectl", "label", "node", "gpu-3", "nvidia.com/device-plugin.config-")
    asked = fleet.command("drift", "--repair", fails=True)
    assert all(said in asked for said in ("values.driver.version", "set by kubectl-patch", "Node/gpu-3", "3 GPU pods"))
    assert (fleet.drivers(), fleet.gpu_pods()) == ({"580.126.20"}, named)
    assert "No drift" in fleet.command("drift", "--repair", "--yes")
    stack.up()
    assert fleet.drivers() == {DRIVER}
    fleet.patch_policy(gfd={"env": [{"name": "BY_HAND", "value": "1"}]})
    assert "drift" in codes_in(stack.up("--refresh", fails=True))

    fleet.stack.run("kubectl", "delete", "deployment", "--all")
    fleet.helm("uninstall")
    assert "Release/gpu-operator in gpu-operator: it is missing" in stack.up(fails=True)
    assert "No drift" in fleet.command("drift", "--repair", "--yes")
    assert fleet.runs_a_new_gpu_pod()


def test_a_later_up_judges_what_an_earlier_one_left(start_stack):
    stack = start_stack(PINNED, nodes=3)
    fleet = Fleet(stack)

    stack.run("kubectl", "cordon", "gpu-1")
    stack.configure(NEWER)
    assert "never starts on gpu-2, gpu-3" in fleet.impact()[0]["pacing"][0]
    for _ in range(2):
        assert "rollout-stalled" in codes_in(stack.up(fails=True))
    stack.configure({"driver": NEWER["driver"] | {"upgrade": {"maxUnavailable": "100%", "maxParallel": 3}}})
    before, named = fleet.gpu_pods(), fleet.impact()[1]
    assert "2 of 3 GPU nodes ready; gpu-1: cordoned" in stack.up()
    assert before - fleet.gpu_pods() == named != set()

    stack.run("kubectl", "cordon", *NODES)
    assert "node-cordoned" in codes_in(stack.up(fails=True))
    stack.run("kubectl", "uncordon", *NODES)

    stack.configure(PINNED)
    command = ["pulumi", "up", "--yes", "--skip-preview", "--non-interactive"]
    with subprocess.Popen(command, cwd=stack.workspace.folder, env=stack.sandbox.env, start_new_session=True) as up:
        eventually(lambda: len(fleet.drivers()) == 2 and stack.releases()["gpu-operator"]["status"] == "deployed")
        os.killpg(up.pid, signal.SIGKILL)
    stack.run("pulumi", "cancel", "--yes")
    stack.up()
    assert fleet.drivers() == {DRIVER}

    stack.run("kubectl", "rollout", "restart", "deployment/gpu-operator", "--namespace=gpu-operator")
    stack.run("kubectl", "rollout", "status", "deployment/gpu-operator", "--namespace=gpu-operator")
    limits = {"limits": {"memory": "321Mi"}}
    stack.configure(PINNED | {"operator": {"values": {"gfd": {"resources": limits}}}})
    stack.up()
    pods = stack.get("pods", "--namespace=gpu-operator", "--selector=app=gpu-feature-discovery")
    assert [pod["spec"]["containers"][0]["resources"]["limits"] for pod in pods] == [limits["limits"]] * 3

    stack.sandbox.set_fault("driver-in-use", ["gpu-2"])
    stack.configure(NEWER)
    for _ in range(2):
        assert "driver-in-use" in codes_in(stack.up(fails=True))


def test_verify_runs_until_it_has_passed_and_target_says_what_it_skipped(start_stack):
    settings = PINNED | {"readiness": {"verify": True}}
    stack = start_stack(settings)

    stack.run("kubectl", "create", "namespace", "gpu-operator")
    quota = {"hard": {"requests.nvidia.com/gpu": "0"}}
    metadata = {"name": "none", "namespace": "gpu-operator"}
    stack.apply({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": quota})
    for _ in range(2):
        assert "exceeded quota" in stack.up(fails=True)
    stack.run("kubectl", "delete", "resourcequota", "none", "--namespace=gpu-operator")
    stack.up()
    stack.apply({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": quota})
    stack.up_changes_nothing()

    stack.configure(PINNED | {"allocation": "dra"})
    [operator] = [step["urn"] for step in stack.preview()["steps"] if step["op"] == "update"]
    assert "GPUs were not checked" in stack.up(f"--target={operator}")
    stack.up()
    stack.run("kubectl", "delete", "deviceclass", "gpu.nvidia.com")
    assert "DeviceClass/gpu.nvidia.com: it is missing" in stack.up(fails=True)
    stack.run("gpu-platform", "drift", "--stack=test", "--repair", "--yes")
    stack.up_changes_nothing()


def test_a_teams_issuer_and_a_new_password_are_harmless(start_stack):
    def settings(password, **certificates):
        images = {"registry": "reg.test/gpu", "username": "robot", "password": password}
        return PINNED | {"images": images, "certificates": certificates}

    stack = start_stack(settings("hush-1"), nodes=3)
    fleet = Fleet(stack)
    spec = {"selfSigned": {"crlDistributionPoints": ["http://crl.gpu-fleet.io"]}}
    stack.apply(
        {"apiVersion": "cert-manager.io/v1", "kind": "ClusterIssuer", "metadata": {"name": "corp-ca"}, "spec": spec}
    )
    stack.configure(settings("hush-1", name="corp-ca"))
    assert "name-taken" in codes_in(stack.up(fails=True))
    stack.configure(settings("hush-1", name="self-signed", issuer="existing"))
    assert "issuer-would-be-deleted" in codes_in(stack.up(fails=True))

    def logins():
        secrets = stack.get(
            "secrets", "--namespace=gpu-operator", "--field-selector=type=kubernetes.io/dockerconfigjson"
        )
        return {secret["metadata"]["name"]: secret["data"] for secret in secrets}

    old, pods, revision = logins(), fleet.gpu_pods(), stack.releases()["gpu-operator"]["revision"]
    stack.configure(settings("hush-2"))
    assert fleet.impact()[0]["verdict"] == "harmless"
    stack.configure(settings("hush-2", name="corp-ca", issuer="existing"))
    assert "hush-" not in stack.up()
    stack.up("--refresh")
    assert logins().keys() == old.keys()
    assert logins() != old
    assert (fleet.gpu_pods(), stack.releases()["gpu-operator"]["revision"]) == (pods, revision)
    assert "No drift" in fleet.command("drift")
    stack.configure({key: value for key, value in settings("hush-2").items() if key != "certificates"})
    stack.up()
    assert stack.get("clusterissuer", "corp-ca")["spec"] == spec
