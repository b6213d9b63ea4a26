"""The sample stacks, whole: up, an empty second up, what the vendors' guides check, and destroy."""

import base64
import json

import pytest

from gpu_sandbox.pool_nodes import add_pool_nodes
from gpu_sandbox.workspace import read_stack
from support.mixed_fleet import MixedFleet
from support.samples import ROOT
from support.stack import codes_in, eventually


def is_ready(item):
    return {"type": "Ready", "status": "True"} in [
        {key: condition[key] for key in ("type", "status")} for condition in item["status"]["conditions"]
    ]


def secret_data(stack, namespace, name):
    data = stack.get("secret", name, f"--namespace={namespace}")["data"]
    return {key: base64.b64decode(value).decode() for key, value in data.items()}


def destroy_and_come_back(stack, custom_resource, its_operator):
    """The custom resource must be gone before its operator's deletion begins, and `up` must work afterwards."""
    before = stack.releases().keys()
    output = stack.destroy()
    assert output.index(f" {custom_resource} deleted") < output.index(f"Release {its_operator} deleting")
    assert stack.releases() == {}
    stack.up()
    assert stack.releases().keys() == before


def test_dev_comes_up_with_mock_gpus_and_monitoring(start_stack):
    stack = start_stack("dev")
    assert codes_in(stack.up()) == set()
    stack.up_changes_nothing()
    assert stack.workspace.ask("drift") == {"differences": [], "findings": []}

    assert stack.get("node", "gpu-1")["status"]["allocatable"]["nvidia.com/gpu"] == "8"
    assert is_ready(stack.get("clusterissuer", "self-signed"))
    assert {"nvidia-dcgm-exporter", "gpu-operator", "traefik", "cert-manager"} <= set(
        stack.names("servicemonitors", "-A")
    )
    assert stack.outputs()["grafanaPassword"] == "[secret]"
    password = stack.run("pulumi", "stack", "output", "grafanaPassword", "--show-secrets").strip()
    login = stack.json("helm", "get", "values", "kube-prom", "--namespace=monitoring", "--output=json")["grafana"][
        "admin"
    ]
    assert secret_data(stack, "monitoring", login["existingSecret"])["admin-password"] == password
    assert [f for f in stack.workspace.ask("doctor")["findings"] if f["severity"] != "info"] == []

    destroy_and_come_back(stack, "platform-issuer", "platform-cert-manager")


def test_prod_meets_greenthreads_checklist(start_stack):
    stack = start_stack("prod")
    stack.up()
    stack.up_changes_nothing()
    assert stack.workspace.ask("drift") == {"differences": [], "findings": []}

    for namespace in ("gpu-operator", "nvidia-dra-driver-gpu", "traefik", "cert-manager", "greenthread-system"):
        phases = {pod["status"]["phase"] for pod in stack.get("pods", f"--namespace={namespace}")}
        assert phases - {"Succeeded"} == {"Running"}, namespace
    assert {"gpu.nvidia.com", "greenthread.ai"} <= set(stack.names("deviceclasses"))
    plugins = stack.get("pods", "-A", "--selector=nvidia-dra-driver-gpu-component=kubelet-plugin")
    gpu_nodes = stack.names("nodes", "--selector=nvidia.com/gpu.present=true")
    assert sorted(pod["spec"]["nodeName"] for pod in plugins) == gpu_nodes == ["gpu-1", "gpu-2"]
    assert stack.names("ingressclasses") == ["traefik"]
    assert is_ready(stack.get("clusterissuer", "letsencrypt-production"))

    values = stack.json("helm", "get", "values", "greenthread", "--namespace=greenthread-system", "--output=json")
    login = secret_data(stack, "greenthread-system", values["global"]["imagePullSecrets"][0]["name"])
    assert (
        json.loads(login[".dockerconfigjson"])["auths"]["licence.greenthread.ai"]["password"]
        == values["licence"]["token"]
    )
    assert stack.names("models.greenthread.ai", "-A") == ["qwen"]

    destroy_and_come_back(stack, "platform-greenthread-model-qwen", "platform-greenthread")


def test_rke2_follows_lilacs_install_and_pool_steps(start_stack):
    stack = start_stack("rke2")
    assert codes_in(stack.up()) == set()
    stack.up_changes_nothing()
    assert stack.workspace.ask("drift") == {"differences": [], "findings": []}

    (operator,) = stack.get("pods", "--namespace=lilac-system")
    assert operator["status"]["phase"] == "Running"
    logs = ("kubectl", "logs", "--namespace=lilac-system", "deploy/lilac-gpu-operator")
    eventually(lambda: "control plane sync successful" in stack.run(*logs))
    pool = stack.get("gpupool", "h100", "--namespace=lilac-system")["spec"]
    assert pool["schedule"]["windows"][0]["start"] == "18:00"
    selector = ",".join(f"{key}={value}" for key, value in pool["nodeSelector"].items())
    assert stack.names("nodes", f"--selector={selector}") == ["gpu-1", "gpu-2"]

    destroy_and_come_back(stack, "platform-lilac-pool-h100", "platform-lilac")


@pytest.mark.slow
def test_fleet_gives_each_pool_its_driver_and_its_allocator(start_stack):
    stack = start_stack("fleet", nodes=1, gpus_per_node=2)
    pools = stack.workspace.ask("check")["pools"]
    add_pool_nodes(stack.sandbox, read_stack(ROOT, "fleet")["gpu-platform:pools"], pools)
    fleet = MixedFleet(stack)
    output = stack.up()
    assert (codes_in(output), "pool legacy is held" in output) == (set(), True)
    assert fleet.drivers() == {
        **dict.fromkeys(["gpu-1", "dev-1", "dev-2", "infer-1", "infer-2"], "580.126.20"),
        "legacy-1": "580.105.08",
    }
    offers = {"gpu-1": {"gpu": 2}, "legacy-1": {"gpu": 2}, "train-1": {"dra": 2}}
    offers |= {
        f"{pool}-{n}": own for pool, own in {"dev": {"gpu": 8}, "infer": {"mig-3g.40gb": 4}}.items() for n in (1, 2)
    }
    assert fleet.offers() == offers
    assert stack.names("models.greenthread.ai", "-A") + stack.names("gpupools", "-A") == ["qwen", "dev"]
    stack.up_changes_nothing()
    assert stack.workspace.ask("drift") == {"differences": [], "findings": []}
    assert [f for f in stack.workspace.ask("doctor")["findings"] if f["severity"] != "info"] == []
    assert {row["name"] for row in stack.workspace.ask("status")["pools"]} == {*pools, None}
    assert "verify-passed" in stack.run("gpu-platform", "verify", "--json")

    # Nodes join the DRA pool with all of its labels, with those that the operator wipes, and with none.
    birth, group = pools["train"]["labels"], pools["train"]["nodeSelector"]
    wiped = {key: value for key, value in birth.items() if not key.endswith(".present")}
    for name, labels in {"train-2": birth, "train-3": wiped, "train-4": {}}.items():
        stack.sandbox.add_node(name, labels=group | labels, host_driver=True)
    offers |= {"train-2": {"dra": 2}, "train-3": {"gpu": 2}, "train-4": {"gpu": 2}}
    eventually(lambda: fleet.offers() == offers)
    assert {each["name"] for each in stack.workspace.ask("drift")["differences"]} == {"train-3", "train-4"}
    [lacking] = [f for f in stack.workspace.ask("doctor")["findings"] if f["code"] == "pool-labels"]
    assert lacking["subjects"] == ["train-3", "train-4"]

    fleet.start_work("train-4")
    assert "node-in-use" in codes_in(stack.up(fails=True))
    assert fleet.offers()["train-4"] == {"gpu": 2}
    stack.run("kubectl", "delete", "deployment", "train-4", "--cascade=foreground")
    stack.up()
    assert fleet.offers() == offers | {"train-3": {"dra": 2}, "train-4": {"dra": 2}}
    assert fleet.observer.nodes_with_both_allocators() == set()
    stack.destroy()


@pytest.mark.slow
def test_a_refused_issuer_or_licence_holds_back_what_needs_it(start_stack):
    engine = {
        "version": "0.0.0-sandbox",
        "licenceTimeout": "3s",
        "models": {"chat": {"modelName": "org/chat"}},
        "liquidCompute": {"chart": "oci://registry.test/liquidcompute"},
        "aiConsole": {"chart": "oci://registry.test/ai-console"},
    }
    edge = {"ingress": {"controller": "nginx"}, "certificates": {"issuer": "letsencrypt"}}
    stack = start_stack({"allocation": "dra", **edge}, faults=("acme-account", "licence"))
    assert "ErrRegisterACMEAccount" in stack.up(fails=True)

    stack.sandbox.clear_fault("acme-account")
    stack.configure({"allocation": "dra", **edge, "greenthread": engine})
    assert "GreenThread's licence is not valid" in stack.up(fails=True)
    assert stack.get("models.greenthread.ai", "-A") == []
    assert "liquidcompute" not in stack.releases()

    stack.sandbox.clear_fault("licence")
    stack.configure({"allocation": "dra", **edge, "greenthread": engine | {"licenceTimeout": "1m"}})
    stack.up()
    assert stack.names("models.greenthread.ai", "-A") == ["chat"]
    assert {"liquidcompute", "ai-console"} <= stack.releases().keys()


@pytest.mark.slow
def test_the_edge_comes_up_while_gpus_do_not(start_stack):
    certificates = {"issuer": "ca", "issue": {"web": {"namespace": "team", "dnsNames": ["*.gpu-fleet.io"]}}}
    stack = start_stack({"ingress": {}, "certificates": certificates, "readiness": {"timeout": "25s"}}, nodes=0)
    assert "GPUs are not ready" in stack.up(fails=True)
    assert stack.releases()["traefik"]["status"] == "deployed"
    assert is_ready(stack.get("certificate", "web", "--namespace=team"))
