"""The sample stacks, whole: up, an empty second up, what the vendors' guides check, and destroy."""

import base64
import json

import pytest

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
    assert stack.workspace.ask("drift") == {"differences": []}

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
    assert stack.workspace.ask("drift") == {"differences": []}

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
    assert stack.workspace.ask("drift") == {"differences": []}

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
