"""Upgrades, interrupted runs, and turning things off."""

import os
import re
import shlex
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from support.sandboxes import operator_with
from support.stack import codes_in, eventually

pytestmark = pytest.mark.slow


def drivers(stack):
    pods = stack.get("pods", "--namespace=gpu-operator", "--selector=app=nvidia-driver-daemonset")
    return sorted(pod["spec"]["containers"][0]["image"].rpartition(":")[2].partition("-")[0] for pod in pods)


def advice(output, start):
    """The command that an error tells the user to run."""
    return shlex.split(re.search(rf"`({start} [^`&]+)", output)[1])


def test_an_operator_upgrade_is_green_only_once_every_node_runs_its_driver(start_stack):
    stack = start_stack({"operator": {"version": "v24.9.0"}}, nodes=3, pod_delay=1, operator=operator_with("v24.9.0"))
    assert "long out of support" in stack.up()
    stack.configure({"operator": {"version": "v26.7.0"}})
    assert "Nothing was changed" in stack.up(fails=True)

    stack.configure({"operator": {"version": "v25.10.1"}, "waive": ["operator-upgrade-path"]})
    stack.up()
    stack.configure({"operator": {"version": "v26.3.3"}})
    stack.up()
    assert drivers(stack) == ["580.126.20"] * 3

    stack.configure({"operator": {"version": "v25.10.1"}})
    assert "downgrade" in stack.up(fails=True)


def test_a_driver_upgrade_is_waited_for_unless_it_is_manual(start_stack):
    stack = start_stack({"driver": {"version": "580.65.06"}}, pod_delay=1)
    stack.up()
    stack.configure({"driver": {"version": "580.95.05", "upgrade": {"auto": False}}})
    assert codes_in(stack.up()) == {"upgrade-manual"}
    assert drivers(stack) == ["580.65.06"] * 2

    stack.configure({"driver": {"version": "580.95.05"}})
    stack.up()
    assert drivers(stack) == ["580.95.05"] * 2


def test_after_a_kill_in_mid_install_up_gives_the_command_that_recovers(start_stack):
    stack = start_stack({}, pod_delay=3)
    command = ["pulumi", "up", "--yes", "--skip-preview", "--non-interactive"]
    with subprocess.Popen(command, cwd=stack.workspace.folder, env=stack.sandbox.env, start_new_session=True) as up:
        eventually(lambda: stack.releases().get("gpu-operator", {}).get("status") == "pending-install")
        for pid in reversed(family(up.pid)):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    stack.run("pulumi", "cancel", "--yes")

    stack.run(*advice(stack.up(fails=True), "helm uninstall"))
    stack.up()
    assert stack.releases()["gpu-operator"]["status"] == "deployed"


def family(pid):
    """A process and its descendants. Pulumi gives each plugin a process group of its own."""
    children = [child for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]
    return [*(member for child in children for member in family(int(child))), pid]


def test_a_release_that_times_out_says_why_and_stays_red_after_a_refresh(start_stack):
    stack = start_stack({"ingress": {"timeout": "5s"}}, pod_delay=9)
    assert "Release traefik is close to its timeout, waiting for Pod traefik-" in stack.up(fails=True)
    assert stack.releases()["traefik"]["status"] == "failed"

    stack.run(*advice(stack.up("--refresh", fails=True), "pulumi config set"))
    stack.up()
    assert stack.releases()["traefik"]["status"] == "deployed"


def test_turning_a_section_off_removes_just_that(start_stack):
    everything = {"ingress": {}, "certificates": {}, "monitoring": {}, "lilac": {}, "operator": {"version": "v26.3.3"}}
    stack = start_stack(everything)
    stack.up()
    whole = set(stack.releases())
    certificate = {"secretName": "a", "dnsNames": ["a.test"], "issuerRef": {"name": "theirs"}}
    volume = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    theirs = {
        ("monitoring.coreos.com/v1", "ServiceMonitor"): {"selector": {}, "endpoints": [{"port": "web"}]},
        ("cert-manager.io/v1", "Certificate"): certificate,
        ("v1", "PersistentVolumeClaim"): volume,
    }
    metadata = {"name": "theirs", "namespace": "monitoring"}
    stack.apply(
        *({"apiVersion": api, "kind": kind, "metadata": metadata, "spec": spec} for (api, kind), spec in theirs.items())
    )

    settings, expected = dict(everything), set(whole)
    for section, releases in {
        "monitoring": {"kube-prom", "prometheus-operator-crds"},
        "certificates": {"cert-manager"},
        "ingress": {"traefik"},
        "lilac": {"lilac-gpu-operator"},
    }.items():
        del settings[section]
        stack.configure(settings)
        stack.up()
        expected -= releases
        assert set(stack.releases()) == expected
        assert stack.get("clusterpolicy", "cluster-policy")["status"]["state"] == "ready"
    assert all(stack.get(kind, "theirs", "--namespace=monitoring") for _, kind in theirs)

    stack.configure({**everything, "protect": True})
    stack.up()
    assert set(stack.releases()) == whole
    assert "protect" in stack.run("pulumi", "destroy", "--yes", "--non-interactive", fails=True)
    assert set(stack.releases()) == whole


def test_greenthread_and_dra_can_go_and_come_back(start_stack):
    engine = {"version": "0.0.0-sandbox", "models": {"chat": {"modelName": "org/chat"}}}
    stack = start_stack({"allocation": "dra", "greenthread": engine})
    stack.up()
    stack.configure({})
    stack.up()
    assert set(stack.releases()) == {"gpu-operator"}
    assert stack.get("node", "gpu-1")["status"]["allocatable"]["nvidia.com/gpu"] == "8"

    stack.configure({"allocation": "dra", "greenthread": engine})
    stack.up()
    assert stack.names("models.greenthread.ai", "-A") == ["chat"]
