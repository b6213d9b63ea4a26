"""The prod stack with its state in S3 and its key in KMS, both played by moto on loopback."""

import base64
import subprocess

import boto3
import pytest
import yaml
from moto.server import ThreadedMotoServer

SECRETS = {
    "greenthread.licenceToken": "gthread_hush1licence",
    "greenthread.huggingFaceToken": "hf_hush2token",
    "certificates.dns01.cloudflare.apiToken": "hush3cloudflare",
    "monitoring.receivers.ops.slackUrl": "https://hooks.test/hush4slack",
    "operator.values.operator.annotations.note": "hush5raw",
}
ROTATED = "gthread_hush6rotated"


@pytest.fixture
def aws(monkeypatch):
    for name, value in {
        "AWS_ACCESS_KEY_ID": "moto",
        "AWS_SECRET_ACCESS_KEY": "moto",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(name, value)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


def spellings(secret):
    """A secret as text, and as base64 wherever in a longer text it starts."""
    encoded = (base64.b64encode(b"x" * shift + secret.encode()).decode() for shift in range(3))
    return [secret, *(text[4:-4] for text in encoded)]


def test_no_secret_reaches_the_bucket_the_preview_or_the_logs(aws, start_stack):
    s3, kms = (boto3.client(service, endpoint_url=aws) for service in ("s3", "kms"))
    s3.create_bucket(Bucket="state")
    kms.create_alias(AliasName="alias/gpu-platform-prod", TargetKeyId=kms.create_key()["KeyMetadata"]["KeyId"])
    stack = start_stack("prod")
    config = yaml.safe_load(stack.workspace.stack_file.read_text())["config"]
    del config["gpu-platform:greenthread"]["licenceToken"]
    stack.workspace.stack_file.write_text(yaml.safe_dump({"config": config}))
    env = stack.sandbox.env | {
        "PULUMI_BACKEND_URL": f"s3://state?endpoint={aws}&s3ForcePathStyle=true&region=us-east-1"
    }
    del env["PULUMI_CONFIG_PASSPHRASE"]

    def run(*command):
        done = subprocess.run(command, cwd=stack.workspace.folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    def set_secret(key, value):
        run("pulumi", "config", "set", "--secret", "--path", f"gpu-platform:{key}", value)

    run(
        "pulumi",
        "stack",
        "init",
        "prod",
        f"--secrets-provider=awskms://alias/gpu-platform-prod?region=us-east-1&endpoint={aws}",
    )
    for key, value in SECRETS.items():
        set_secret(key, value)
    up = ("pulumi", "up", "--yes", "--skip-preview", "--diff", "--debug", "--logtostderr", "--verbose=3")
    seen = [run("pulumi", "preview", "--json"), run(*up)]
    set_secret("greenthread.licenceToken", ROTATED)
    seen += [
        run("pulumi", "preview", "--diff"),
        run(*up),
        run("pulumi", "refresh", "--yes", "--skip-preview", "--diff"),
    ]
    seen += [run("gpu-platform", command, "--stack=prod") for command in ("check", "values", "doctor")]
    run("gpu-platform", "snapshot", "-o", "snapshot")
    seen += [path.read_text() for path in (stack.workspace.folder / "snapshot").rglob("*") if path.is_file()]
    stored = [
        s3.get_object(Bucket="state", Key=item["Key"])["Body"].read().decode()
        for item in s3.list_objects_v2(Bucket="state")["Contents"]
    ]

    assert ROTATED in run("helm", "get", "values", "greenthread", "--namespace=greenthread-system")
    assert any("helm.sh/v3:Release" in text for text in stored)
    grafana = run("pulumi", "stack", "output", "grafanaPassword", "--show-secrets").strip()
    everything = "\n".join([*seen, *stored, stack.workspace.stack_file.read_text()])
    assert [
        secret for secret in [*SECRETS.values(), ROTATED, grafana] if any(s in everything for s in spellings(secret))
    ] == []
