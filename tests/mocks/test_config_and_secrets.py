"""Secrets are secret in state, however they were given, and hide nothing else."""

import pulumi
import pytest
import yaml

from gpu_platform import GpuPlatform, settings_from_config
from gpu_platform.testing import Secret, record
from support.samples import GREENTHREAD, LILAC

EVERY_SECRET = {
    **GREENTHREAD,
    "certificates": {
        "issuer": "acme",
        "server": "https://acme.test/directory",
        "externalAccount": {"keyId": "id", "hmacKey": "hush-hmac"},
        "dns01": {"route53": {"accessKeyId": "id", "secretAccessKey": "hush-aws"}},
    },
    "monitoring": {
        "grafana": {"adminPassword": "hush-grafana"},
        "receivers": {"ops": {"slackUrl": "hush-slack", "config": {"opsgenie_configs": [{"anything": "hush-raw"}]}}},
    },
    "operator": {"values": {"driver": {"env": [{"name": "HTTPS_PROXY", "value": "http://me:hush-proxy@proxy.test"}]}}},
}


def from_config():
    GpuPlatform("gpu", settings_from_config())


@pytest.mark.parametrize("settings", [EVERY_SECRET, LILAC], ids=["greenthread", "lilac"])
def test_no_secret_given_as_plain_text_is_registered_in_clear(settings):
    assert "hush" not in repr(record(lambda: GpuPlatform("gpu", settings)).resources)


def test_the_licence_reaches_the_chart_the_registry_and_the_pull_secret():
    made = record(lambda: GpuPlatform("gpu", GREENTHREAD))
    engine = made.release("greenthread").inputs
    assert engine["values"]["licence"] == {"token": Secret("hush-licence")}
    assert engine["repositoryOpts"] == {"username": "licence", "password": Secret("hush-licence")}
    ours, copy = sorted(
        (secret.inputs for secret in made.of_type("Secret") if secret.inputs["type"].endswith("dockerconfigjson")),
        key=lambda secret: secret["metadata"]["namespace"],
    )
    login = yaml.safe_load(ours["stringData"][".dockerconfigjson"].value)["auths"]["licence.greenthread.ai"]
    assert (login["username"], login["password"]) == ("licence", "hush-licence")
    assert engine["values"]["global"]["imagePullSecrets"] == [{"name": copy["metadata"]["name"]}]
    assert copy["metadata"]["namespace"] == "team"


def test_the_licence_goes_to_no_other_registry():
    made = record(lambda: GpuPlatform("gpu", GREENTHREAD))
    assert made.release("liquidcompute").inputs["repositoryOpts"]["password"] == Secret("hush-licence")
    assert "repositoryOpts" not in made.release("ai-console").inputs


def test_a_secret_may_be_an_output():
    made = record(
        lambda: GpuPlatform("gpu", {"lilac": {"apiKey": pulumi.Output.from_input("hush"), "clusterName": "a"}})
    )
    assert made.release("lilac-gpu-operator").inputs["values"] == {"apiKey": Secret("hush"), "clusterName": "a"}


@pytest.mark.parametrize(("grafana", "password"), [({}, "a-random-password"), ({"adminPassword": "hush"}, "hush")])
def test_grafanas_password_is_random_unless_given(grafana, password):
    made = record(lambda: GpuPlatform("gpu", {"monitoring": {"grafana": grafana}}))
    assert made.one("Secret").inputs["stringData"]["admin-password"] == Secret(password)
    assert len(made.of_type("RandomPassword")) == (not grafana)


DECRYPTED = {
    "gpu-platform:lilac": {**LILAC["lilac"], "registry": "docker-hub", "values": {"a": "hush-a", "b": "plain"}}
}


def test_only_the_leaves_that_the_stack_file_encrypts_become_secret(tmp_path, monkeypatch):
    written = {**DECRYPTED["gpu-platform:lilac"], "values": {"a": {"secure": "v1:x"}, "b": "plain"}}
    (tmp_path / "Pulumi.test.yaml").write_text(yaml.safe_dump({"config": {"gpu-platform:lilac": written}}))
    monkeypatch.chdir(tmp_path)
    values = record(from_config, config=DECRYPTED, secret_keys=DECRYPTED).release("lilac-gpu-operator").inputs["values"]
    assert (values["a"], values["b"], values["clusterName"]) == (Secret("hush-a"), "plain", "night-shift")


def test_with_no_stack_file_any_leaf_that_could_be_the_secret_is_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    release = record(from_config, config=DECRYPTED, secret_keys=DECRYPTED).release("lilac-gpu-operator").inputs
    assert (release["values"]["a"], release["values"]["b"]) == (Secret("hush-a"), Secret("plain"))
    assert release["chart"] == "oci://docker.io/getlilac/lilac-gpu-operator"


def test_errors_in_config_come_all_at_once_and_show_no_secret():
    config = {
        "gpu_platform:protect": "true",
        "gpu-platform:distribution": "eksx",
        "gpu-platform:lilac": {"apikey": "hush", "clusterName": ["hush"]},
    }
    with pytest.raises(pulumi.RunError) as raised:
        record(from_config, config=config)
    assert "Did you mean `eks`?" in str(raised.value)
    assert "Did you mean `gpu-platform:protect`?" in str(raised.value)
    assert "Did you mean `apiKey`?" in str(raised.value)
    assert "lilac.clusterName: this must be text, not a list." in str(raised.value)
    assert "hush" not in str(raised.value)


def test_a_version_that_pulumi_turned_into_a_whole_number_is_refused_as_in_check(tmp_path, monkeypatch):
    (tmp_path / "Pulumi.test.yaml").write_text("config:\n  gpu-platform:toolkit: {version: 2.0}")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(pulumi.RunError, match=r"toolkit\.version: YAML read this version as the number 2,"):
        record(from_config, config={"gpu-platform:toolkit": {"version": 2}})
