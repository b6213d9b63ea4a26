"""Kubeconfigs and logins, as kubectl reads them."""

import json
import os
import select
import socket
import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme
import yaml

from gpu_platform.cluster import kubeconfig
from gpu_platform.cluster.client import Client
from gpu_platform.cluster.connection import proxy_from_environment
from gpu_platform.cluster.transport import UnreachableError
from gpu_platform.core.findings import CannotRunError
from support.fake_api import TOKEN, FakeApi, authority, encoded

VERSION = "v1.34.3"


def plugin(folder, status, *, fails=False):
    """An exec plugin that counts its runs. RUN in `status` becomes the count."""
    answer = json.dumps({"kind": "ExecCredential", "status": status})
    script = folder / "login"
    script.write_text(
        f'#!/bin/sh\necho "$1 $PROFILE $KUBERNETES_EXEC_INFO" >> {folder}/runs\n'
        + ("printf 'SSO session expired\\ntoken=hush-old' >&2; exit 1\n" if fails else "")
        + f"sed s/RUN/$(grep -c . {folder}/runs)/ <<'END'\n{answer}\nEND\n"
    )
    script.chmod(0o755)
    return {"exec": {"command": str(script), "args": ["get-token"], "env": [{"name": "PROFILE", "value": "prod"}]}}


def runs(folder):
    return (folder / "runs").read_text().splitlines()


@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
def test_the_provider_may_give_text_and_override_the_context_and_cluster(api, dump):
    config = api.kubeconfig() | {"current-context": "gone"}
    config["contexts"][0]["context"]["cluster"] = "gone"
    assert Client.from_kubeconfig(dump(config), "fake", "fake").server_version() == VERSION


def test_files_in_kubeconfig_merge_with_the_first_winning_and_paths_relative_to_each(api, tmp_path, monkeypatch):
    config = api.kubeconfig({"tokenFile": "token"}, certificate_authority="ca.crt", certificate_authority_data=None)
    first, second = tmp_path / "a" / "config", tmp_path / "b" / "config"
    for path, content in {
        first: json.dumps({"users": config["users"], "contexts": None}),
        first.parent / "token": f"{TOKEN}\n",
        second: json.dumps(config | {"users": [{"name": "fake", "user": {"token": "loses"}}]}),
        second.parent / "ca.crt": authority().cert_pem.bytes().decode(),
    }.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(content)
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, [first, tmp_path / "absent", "", second])))
    assert Client.from_kubeconfig().server_version() == VERSION


def test_a_pod_uses_its_service_account(api, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(TOKEN)
    authority().cert_pem.write_to_path(tmp_path / "ca.crt")
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(api.port))
    assert Client.from_kubeconfig().server_version() == VERSION


def test_a_client_certificate_may_be_inline_or_come_from_a_plugin(api, tmp_path):
    issued = authority().issue_cert("admin")
    certificate, key = issued.cert_chain_pems[0], issued.private_key_pem
    inline = {"client-certificate-data": encoded(certificate), "client-key-data": encoded(key)}
    printed = {"clientCertificateData": certificate.bytes().decode(), "clientKeyData": key.bytes().decode()}
    (tmp_path / "answer").write_text(json.dumps({"status": printed}))
    from_plugin = {"exec": {"command": "cat", "args": [str(tmp_path / "answer")]}}
    assert [api.client(user).server_version() for user in (inline, from_plugin)] == [VERSION] * 2


@pytest.mark.filterwarnings("error::urllib3.exceptions.InsecureRequestWarning")
def test_the_servers_name_is_checked_unless_the_kubeconfig_says_otherwise():
    with FakeApi(name="kubernetes.test") as api:
        with pytest.raises(CannotRunError, match="is not trusted") as refusal:
            api.client().server_version()
        assert not isinstance(refusal.value, UnreachableError)
        assert api.client(tls_server_name="kubernetes.test").server_version() == VERSION
        assert api.client(insecure_skip_tls_verify=True).server_version() == VERSION


def test_a_plugin_runs_once_for_all_threads_and_again_when_its_token_is_refused(api, tmp_path):
    client = api.client(plugin(tmp_path, {"token": "token-RUN"}))
    for count in (1, 2):
        api.tokens = {f"token-{count}"}
        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(lambda _: client.server_version(), range(8))) == {VERSION}
        assert len(runs(tmp_path)) == count
    assert runs(tmp_path)[0].startswith('get-token prod {"apiVersion"')


def test_a_plugin_runs_again_once_its_token_has_expired(api, tmp_path):
    client = api.client(plugin(tmp_path, {"token": TOKEN, "expirationTimestamp": "2020-01-01T00:00:00Z"}))
    client.server_version()
    client.server_version()
    assert len(runs(tmp_path)) == len(api.calls) == 2


def test_impersonation_sends_the_user_with_its_uid_groups_and_extras(api):
    extra = {"example.test/scopes": ["view", "debug"]}
    api.client({"token": TOKEN, "as": "sam", "as-uid": 7, "as-groups": ["ml", "ops"], "as-user-extra": extra}).list(
        "Pod"
    )
    sent = api.calls[0].headers
    assert {name: sent.get_all(name) for name in sent if name.startswith("Impersonate")} == {
        "Impersonate-User": ["sam"],
        "Impersonate-Uid": ["7"],
        "Impersonate-Group": ["ml", "ops"],
        "Impersonate-Extra-example.test%2Fscopes": ["view", "debug"],
    }


def test_proxy_url_is_used(api):
    asked = []

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            asked.append(self.request.recv(4096))
            with socket.create_connection(("127.0.0.1", api.port)) as server:
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {server: self.request, self.request: server}
                while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    with socketserver.TCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        assert api.client(proxy_url=f"http://me:pw@127.0.0.1:{proxy.server_address[1]}").server_version() == VERSION
    assert asked[0].startswith(f"CONNECT 127.0.0.1:{api.port}".encode())
    assert b"Basic bWU6cHc=" in asked[0]


@pytest.mark.parametrize(
    ("host", "proxied"),
    [
        ("k8s.test", True),
        ("192.0.2.9:6443", False),
        ("api.corp.test", False),
        ("127.0.0.1", False),
        ("xcorp.test", True),
    ],
)
def test_no_proxy_may_hold_ranges_and_domains(monkeypatch, host, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.test")
    monkeypatch.setenv("NO_PROXY", "192.0.2.0/24, .corp.test")
    assert bool(proxy_from_environment(f"https://{host}")) == proxied


@pytest.mark.parametrize(
    ("user", "cluster", "words"),
    [
        ({"token": "hush-expired"}, {}, "refused the login, which may have expired"),
        ({"token": "hush\nbroken"}, {}, "stray character"),
        ({"token": "hush", "as-user-extra": ["a"]}, {}, "`as-user-extra` must be a map of lists"),
        ({"tokenFile": "absent"}, {}, "the kubeconfig's `tokenFile`: No such file"),
        ({"client-certificate-data": "aHVzaA==", "client-key-data": "aHVzaA=="}, {}, "is damaged"),
        ({"client-certificate-data": "hush1"}, {}, "is not base64"),
        ({"exec": {"command": "absent-login", "installHint": "Get\nit."}}, {}, "No such file or directory. Get it."),
        ({"exec": {"command": "echo", "args": ["hush"]}}, {}, "printed no ExecCredential"),
        ({"exec": {"command": "echo", "env": "hush"}}, {}, "wrong form"),
        (None, {"certificate_authority_data": encoded(trustme.CA().cert_pem)}, "is not trusted"),
        (None, {"server": "https://me:hush@127.0.0.1:port"}, "not a valid URL"),
        (None, {"proxy_url": "ftp://me:hush@127.0.0.1"}, "not a valid URL"),
        (None, {"server": ""}, "gives no `server`"),
    ],
)
def test_a_bad_login_is_one_line_without_the_credential(api, user, cluster, words):
    with pytest.raises(CannotRunError, match=words) as failure:
        api.client(user, **cluster).server_version()
    assert not isinstance(failure.value, UnreachableError)
    assert "hush" not in str(failure.value)
    assert "\n" not in str(failure.value)


def test_a_failing_plugin_is_quoted(api, tmp_path):
    with pytest.raises(CannotRunError, match=r"failed \(SSO session expired token=\[redacted\]\)\. Log in again"):
        api.client(plugin(tmp_path, {}, fails=True)).server_version()


@pytest.mark.parametrize(
    ("text", "context", "words"),
    [
        ("users:\n- token: hush: [\n", None, r"not valid YAML \(line 2\)"),
        ("- hush\n", None, "is not a kubeconfig"),
        ("contexts: [{name: prod}]\n", None, "Choose one with `kubernetes:context` or --context: prod"),
        ("contexts: [{name: prod}]\n", "prd", "no context `prd`. Did you mean `prod`"),
        ("absent/config", None, "Cannot read the kubeconfig .*absent/config: No such file"),
    ],
)
def test_a_bad_kubeconfig_names_the_cause(text, context, words):
    with pytest.raises(CannotRunError, match=words) as failure:
        Client.from_kubeconfig(text, context)
    assert "hush" not in str(failure.value)
