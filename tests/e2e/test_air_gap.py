"""Installing from a chart repository of one's own, and vendoring from one."""

import base64
import os
import shutil
import ssl
import subprocess
import tarfile
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import trustme
import yaml

from gpu_platform.cli import main
from support.charts import helm
from support.full_stacks import IMAGES, PEM, REGISTRY
from support.stack import as_config


class Repository(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.headers.get("Authorization") == self.server.authorization:
            super().do_GET()
        else:
            self.send_error(401)

    def log_message(self, *args):
        pass


@contextmanager
def serving(folder, *, login=None, authority=None):
    """The URL of a Helm repository on loopback."""
    subprocess.run([helm(), "repo", "index", folder], check=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Repository, directory=folder)) as server:
        server.authorization = login and f"Basic {base64.b64encode(login.encode()).decode()}"
        if authority:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            authority.issue_cert("127.0.0.1").configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"{'https' if authority else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_a_stack_installs_from_a_repository_with_a_login_and_its_own_ca(start_stack, tmp_path):
    stack, authority, folder = start_stack({}), trustme.CA(), tmp_path / "repository"
    folder.mkdir()
    shutil.copy(stack.sandbox.charts / "gpu-operator-v26.7.0.tgz", folder)
    authority.cert_pem.write_to_path(stack.workspace.folder / "ca.pem")
    driver = {
        "proxy": {"http": "http://me:hush-proxy@proxy.test:3128"},
        "packageMirror": {"sources": {"mirror.list": "deb https://apt.test/ubuntu jammy main"}, "caBundle": PEM},
    }
    with serving(folder, login="reader:hush-charts", authority=authority) as url:
        charts = {"mirror": url, "username": "reader", "password": "hush-charts", "caFile": "ca.pem"}
        stack.configure({"charts": charts | {"password": "wrong"}})
        assert "401" in stack.run("pulumi", "preview", "--non-interactive", fails=True)

        stack.configure({"charts": charts, "driver": driver, **IMAGES})
        shown = stack.up()

    assert stack.releases()["gpu-operator"]["status"] == "deployed"
    assert "hush" not in shown + stack.run("pulumi", "stack", "export")
    policy = stack.get("clusterpolicy", "cluster-policy")
    assert "hush" not in str(policy)
    spec, home = policy["spec"]["driver"], "--namespace=gpu-operator"
    assert spec["repository"] == f"{REGISTRY}/nvidia"
    assert stack.get("secret", spec["imagePullSecrets"][1], home)["type"] == "kubernetes.io/dockerconfigjson"
    assert "https_proxy" in stack.get("secret", spec["secretEnv"], home)["data"]
    assert list(stack.get("configmap", spec["repoConfig"]["configMapName"], home)["data"]) == ["mirror.list"]


def test_vendoring_fetches_what_it_can_and_mends_check(tmp_path, monkeypatch, capsys):
    source, folder = tmp_path / "gpu-operator", tmp_path / "repository"
    source.mkdir()
    folder.mkdir()
    (source / "Chart.yaml").write_text("{apiVersion: v2, name: gpu-operator, version: v26.7.0}")
    with tarfile.open(folder / "gpu-operator-v26.7.0.tgz", "w:gz") as archive:
        archive.add(source, source.name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{helm().parent}{os.pathsep}{os.environ['PATH']}")
    for kind in ("CACHE", "CONFIG"):
        monkeypatch.setenv(f"HELM_{kind}_HOME", str(tmp_path / kind))

    def run(settings, *command):
        (tmp_path / "Pulumi.site.yaml").write_text(yaml.safe_dump({"config": as_config(settings)}))
        return main([*command, "--stack", "site"])

    with serving(folder) as url:
        settings = {"charts": {"directory": "charts"}, "operator": {"chart": f"{url}/gpu-operator"}}
        assert run(settings, "check") == 1
        absent = settings | {"ingress": {"chart": f"{url}/traefik"}}
        assert run(absent, "mirror", "--vendor", "--only=charts") == 1

    assert f"ingress: {url}/traefik could not be downloaded" in capsys.readouterr().err
    assert [path.name for path in (tmp_path / "charts").iterdir()] == ["gpu-operator-v26.7.0.tgz"]
    assert run(settings, "check") == 0
    assert run(settings, "mirror", "--vendor", "--only=charts") == 0  # The server is gone: nothing is fetched twice.
