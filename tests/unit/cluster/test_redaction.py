"""What a snapshot leaves out, and what it must keep."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpu_platform.cluster.components import is_platform
from gpu_platform.cluster.redact import redact
from gpu_platform.cluster.redact_text import redact_log
from support.fake_api import item

PEM = "RSA PRIVATE KEY-----"
LEAKS = [
    "Authorization: Bearer hush.123",
    "Authorization: Token hushhushhushhush",
    'headers={"Authorization":["Basic aHVzaDpodXNo1hush"]}',
    "sent bearer hush123 upstream",
    "Failed to fetch http://me:hush@proxy.test:3128/ubuntu",
    "postgres://me:p@ss-hush@db.test/app",
    "https://me:hush/slash@db.test/app",
    "redis://:hush@cache.test",
    "git clone https://hushhushhushhushhush1@git.test/repo",
    "password=hush user=me",
    "password: hush and more",
    "DB_PASS=hush",
    "SIGNING_KEY=hush",
    "secret: hush-1",
    "  token: hush\n  next: 1",
    'level=info api_key="two hush words"',
    "client_secret = 'hush'",
    "invalid API key: hush-1",
    '{"licenceToken": "hush", "auth":"hush"}',
    r'msg="{\"apiKey\":\"hush\"}"',
    '{"name":"HF_TOKEN","value":"hush"}',
    "- name: NGC_API_KEY\n  value: hush",
    "run --registry-password hush --verbose",
    "GET /blob?X-Amz-Signature=hush&sig=hush",
    "Set-Cookie: session=hush; Path=/",
    "https://hooks.slack.com/services/T0/B0/hush",
    f"-----BEGIN {PEM}\nhush\nhush\n-----END {PEM}",
    f"-----BEGIN {PEM}\nhush",
    f"hush\nhush==\n-----END {PEM}",
    "using hf_" + "hush" * 8,
    "licence gthread_hush_1234 refused",
    "key lilac_sk_hush1234",
    "id AKIA" + "HUSH" * 4,
    "https_proxy=me:hush@proxy.test:3128",
    '["agent","--token","hush"]',
    "curl -sS -u me:hush https://repo.test",
    "docker login -u me -p hush registry.test",
    "Server=db;Pwd=hush;",
    "+ pro attach C1hushhushhush",
    "machine repo.test login me password hush1hush2hush",
    "using token hush1hush2hush.",
    "jwt eyJhushhushhush.hushhush.hush",
]
FAULTS = [
    'no runtime for "nvidia" is configured',
    "failed to authorize: failed to fetch anonymous token: unexpected status: 401 Unauthorized",
    "pull access denied, no basic auth credentials",
    'MountVolume.SetUp failed for volume "certs" : secret "webhook-certs" not found',
    'Error getting keypair for CA issuer: secrets "root" not found',
    "400 urn:ietf:params:acme:error:invalidContact: contact email has forbidden domain",
    "Loading of unsigned module is rejected: Key was rejected by service",
    "E: Failed to fetch http://archive.ubuntu.com:80/ubuntu/dists/jammy/InRelease",
    "oci://registry.test:5000/nvidia/driver@sha256:0123 not found",
    "Check failed. NVIDIA_DRIVER_ROOT=/run/nvidia/driver",
    "had untolerated taint {key: dedicated}, node disk-pressure-threshold-exceeded-long",
    "Test PASSED: 1",
    "invalid bearer token",
    "pulling driver:580@sha256:0123",
    "token authentication failed, licence: unrecognised",
    "token 2026-01-01T00:00:00Z has expired",
    '["--use-token","--verbose"]',
]


@pytest.mark.parametrize("text", LEAKS)
def test_a_credential_in_text_is_hidden_and_a_second_pass_changes_nothing(text):
    hidden = redact_log(text)
    assert "hush" not in hidden.lower()
    assert "[redacted]" in hidden
    assert redact_log(hidden) == hidden


@pytest.mark.parametrize("text", FAULTS)
def test_the_words_of_a_fault_stay(text):
    assert redact_log(text) == text


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from([text for text in (*LEAKS, *FAULTS) if PEM not in text]), max_size=6))
def test_the_lines_of_a_log_do_not_affect_each_other(lines):
    assert redact_log("\n".join(lines)) == "\n".join(map(redact_log, lines))


def env(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


NEEDED = env(NVIDIA_DRIVER_ROOT="/", CONTAINERD_SOCKET="/run/k3s/containerd/containerd.sock", TOKEN_FILE="/token")
SECRET = env(HF_TOKEN="hush", DB_PASS="hush", SECRET="hush", SOME_KEY="hush", HTTPS_PROXY="http://me:hush@proxy.test")
ANNOTATIONS = {
    "kubectl.kubernetes.io/last-applied-configuration": '{"innocent": "hush"}',
    "team.test/api-token": "hush",
    "nvidia.com/last-applied-hash": "123",
}


def template(app):
    container = {
        "name": "main",
        "image": "registry.test/app",
        "env": [*NEEDED, *SECRET],
        "args": ["--password", "hush", "--api-key=hush", "--ingress-class", "nginx"],
        "livenessProbe": {"httpGet": {"httpHeaders": env(Authorization="hush")}},
        "resources": {"limits": {"nvidia.com/gpu": "1"}},
    }
    spec = {"containers": [container], "tolerations": [{"key": "token", "value": "a"}]}
    return copy.deepcopy({"metadata": {"labels": {"app": app}, "annotations": ANNOTATIONS}, "spec": spec})


OPERAND = template("nvidia-container-toolkit-daemonset")


@pytest.mark.parametrize(
    ("body", "kept"),
    [
        (
            item("Pod", "one", **OPERAND),
            [*NEEDED, "nginx", "nvidia.com/last-applied-hash", {"key": "token", "value": "a"}],
        ),
        (item("DaemonSet", "one", spec={"template": OPERAND}), NEEDED),
        (
            item("ClusterPolicy", "one", spec={"toolkit": {"env": [*NEEDED, *SECRET]}, "secretName": "n"}),
            [*NEEDED, "n"],
        ),
        (item("ControllerRevision", "one", data=OPERAND, revision=7), [7]),
        (item("Secret", "one", data={"release": "hush"}, metadata={"annotations": {"note": "hush"}}), ["one"]),
        (
            item("ConfigMap", "one", data={"password": "hush", "any": "a: 1\ntoken: hush\n"}),
            ["a: 1\ntoken: [redacted]\n"],
        ),
        (item("Event", "one", message="cannot pull https://me:hush@registry.test"), ["one"]),
        (item("Node", "one", status={"conditions": [{"message": "token=hush"}]}), ["token=[redacted]"]),
        (item("Prometheus", "one", spec={"remoteWrite": [{"bearerToken": "hush"}]}), ["one"]),
    ],
    ids=lambda value: value["kind"] if isinstance(value, dict) else "",
)
def test_objects_lose_credentials_and_keep_what_doctor_needs(body, kept):
    text = json.dumps(redact(copy.deepcopy(body)))
    assert "hush" not in text
    assert [part for part in kept if json.dumps(part) not in text] == []


def test_a_users_pod_keeps_only_what_bears_on_gpus():
    status = {"containerStatuses": [{"state": {"terminated": {"reason": "Error", "message": "hush"}}}]}
    pod = item("Pod", "one", status=status, **template("training"))
    pod["spec"]["containers"][0]["env"] += env(INNOCENT="hush", NVIDIA_VISIBLE_DEVICES="all")
    pod["metadata"]["annotations"]["team.test/note"] = "hush"
    assert "hush" not in json.dumps(redact(pod))
    assert pod["spec"]["containers"] == [
        {
            "name": "main",
            "image": "registry.test/app",
            "resources": {"limits": {"nvidia.com/gpu": "1"}},
            "env": env(NVIDIA_VISIBLE_DEVICES="all"),
        }
    ]


@pytest.mark.parametrize(
    ("name", "images", "ours"),
    [
        ("nvidia-driver-daemonset-x1", ["mirror.test/anything"], True),
        ("renamed", ["mirror.test/nvidia/k8s-device-plugin:v0.18.0"], True),
        ("renamed", ["public.ecr.aws/lilac/lilac-gpu-operator@sha256:01"], True),
        ("team-nvidia-device-plugin-x1", ["mirror.test/anything"], True),
        ("nvidia-triton", ["nvcr.io/nvidia/tritonserver:25.01"], False),
        ("gpu-operator-demo-job", ["nvcr.io/nvidia/pytorch:25.01"], False),
        ("training", ["registry.test/training", "nvcr.io/nvidia/k8s/dcgm-exporter:4"], False),
        ("model", ["licence.greenthread.ai/greenthread/sidecar:1"], False),
    ],
)
def test_the_platforms_pods_are_told_from_users(name, images, ours):
    assert is_platform(item("Pod", name, spec={"containers": [{"image": image} for image in images]})) == ours


@pytest.mark.parametrize("name", ["DB_PASSWORD_ADMIN", "SECRET_KEY_BASE", "GIT_PAT", "OTEL_EXPORTER_OTLP_HEADERS"])
def test_a_variable_is_hidden_wherever_its_name_tells_of_a_credential(name):
    env = [{"name": name, "value": "hush"}, {"name": "SECRET_NAMESPACE", "value": "gpu"}]
    kept = redact(item("ClusterPolicy", "policy", spec={"driver": {"env": env}}))["spec"]["driver"]["env"]
    assert [entry["value"] for entry in kept] == ["[redacted]", "gpu"]


def test_a_resource_slices_annotations_are_redacted_too():
    given = item("ResourceSlice", "slice", metadata={"annotations": {"example.test/token": "hush"}})
    assert redact(given)["metadata"]["annotations"] == {"example.test/token": "[redacted]"}
