"""A fake Kubernetes API server on loopback, with TLS, paging, selectors, and faults to order."""

import base64
import gzip
import json
import re
import socket
import ssl
import threading
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import trustme

from gpu_platform.cluster.client import Client
from gpu_platform.cluster.kinds import KINDS
from gpu_platform.cluster.kubeconfig import resolve
from gpu_platform.cluster.transport import RetryPolicy

TOKEN = "hush-cluster-token"
QUICK = RetryPolicy(first_contact=0.05, restart=2, first_pause=0.005)
_PATH = re.compile(r"/(?:api|apis(?=/.+/))/((?:[^/]+/)?v\d\w*)(?:/namespaces/([^/]+))?/([a-z]+)(?:/([^/]+))?(/log)?")


@cache
def authority():
    return trustme.CA()


def encoded(blob):
    return base64.b64encode(blob.bytes()).decode()


def item(kind, name, namespace=None, *, labels=None, metadata=None, **fields):
    """An object of a kind that the client knows."""
    given = {"name": name, "namespace": namespace, "labels": labels, **(metadata or {})}
    metadata = {key: value for key, value in given.items() if value is not None}
    return {"apiVersion": KINDS[kind].api_versions[0], "kind": kind, "metadata": metadata, **fields}


class Refusal(Exception):  # An answer rather than an error: raise it from a hook.
    def __init__(self, status, message="refused", headers=None, **fields):
        self.status, self.headers = status, headers or {}
        self.body = {"kind": "Status", "message": message, "code": status, **fields}


@dataclass
class Call:
    method: str
    path: str
    query: dict
    headers: Message
    body: dict | None


class FakeApi:
    """`with FakeApi(objects) as api: api.client()`. Change the attributes to change its behaviour."""

    def __init__(self, objects=(), *, name="127.0.0.1"):
        self.objects = list(objects)
        self.logs = {}
        """By (namespace, pod, container, previous)."""
        self.served = {kind.api_versions[0] for kind in KINDS.values()}
        self.forbidden = set()
        """Plurals, and `pods/log`."""
        self.tokens = {TOKEN}
        self.calls = []
        self.before = lambda call: None
        """Sees each authenticated call first. It may change `call.body`, or raise a Refusal."""
        self.port = 0
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.verify_mode = ssl.CERT_OPTIONAL
        authority().configure_trust(self._tls)
        authority().issue_cert(name).configure_cert(self._tls)

    def __enter__(self):
        self._sockets = []
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler)
        self._server.api, self._server.handle_error = self, lambda *_: None
        self._server.socket.listen(64)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        for connection in self._sockets:
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def kubeconfig(self, user=None, **cluster):
        trusted = {
            "server": f"https://127.0.0.1:{self.port}",
            "certificate-authority-data": encoded(authority().cert_pem),
        }
        return {
            "current-context": "fake",
            "contexts": [{"name": "fake", "context": {"cluster": "fake", "user": "fake"}}],
            "clusters": [{"name": "fake", "cluster": trusted | {k.replace("_", "-"): v for k, v in cluster.items()}}],
            "users": [{"name": "fake", "user": {"token": TOKEN} if user is None else user}],
        }

    def client(self, user=None, **cluster):
        return Client(resolve(json.dumps(self.kubeconfig(user, **cluster))), QUICK)

    def flags(self, folder):
        """The command line options that lead here."""
        (folder / "kubeconfig").write_text(json.dumps(self.kubeconfig()))
        return ["--kubeconfig", str(folder / "kubeconfig")]

    def answer(self, call):
        self.before(call)
        if call.path == "/version":
            return {"gitVersion": "v1.34.3"}
        if call.path == "/apis":
            return {"groups": [{"versions": [{"groupVersion": served}]} for served in self.served - {"v1"}]}
        if call.path.removeprefix("/apis/").removeprefix("/api/") in self.served:
            kinds = {one["kind"]: "namespace" in one["metadata"] for one in self.objects}
            return {"resources": [{"kind": k, "name": _plural(k), "namespaced": scoped} for k, scoped in kinds.items()]}
        if not _PATH.fullmatch(call.path):
            raise Refusal(404)
        version, namespace, plural, name, log = _PATH.fullmatch(call.path).groups()
        if (resource := f"{plural}{log or ''}") in self.forbidden:
            verb = {"POST": "create", "PUT": "update", "DELETE": "delete"}.get(call.method, "get" if name else "list")
            raise Refusal(403, f'{plural} is forbidden: User "fake" cannot {verb} resource "{resource}"')
        if version not in self.served:
            raise Refusal(404)
        if log:
            key = (namespace, name, call.query["container"], call.query["previous"] == "true")
            if key not in self.logs:
                raise Refusal(400, "no such log")
            return self.logs[key]
        if call.method == "POST":
            self.objects += [] if "dryRun" in call.query else [call.body]
            return call.body
        kind = next((k for k in (*KINDS, *(one["kind"] for one in self.objects)) if _plural(k) == plural), "")
        found = [o for o in self.objects if o["kind"] == kind and namespace in (None, o["metadata"].get("namespace"))]
        return self._one(call, found, name) if name else _page(call, kind, found)

    def _one(self, call, found, name):
        for one in found:
            if one["metadata"]["name"] == name:
                if call.method == "DELETE":
                    self.objects.remove(one)
                if call.method == "PUT" and "dryRun" in call.query:
                    return call.body
                if call.method == "PUT":
                    one.clear()
                    one.update(call.body)
                return one
        raise Refusal(404, f'"{name}" not found')


def _plural(kind):
    return KINDS[kind].plural if kind in KINDS else f"{kind.lower()}s"


def _page(call, kind, found):
    found = [one for one in found if _selected(one, call.query)]
    start = int(call.query.get("continue", 0))
    end = start + int(call.query.get("limit", len(found)))
    only_metadata = "PartialObjectMetadataList" in call.headers["Accept"]
    items = [
        {"kind": "PartialObjectMetadata", "metadata": one["metadata"]}
        if only_metadata
        else {key: value for key, value in one.items() if key not in ("kind", "apiVersion")}
        for one in found[start:end]
    ]
    return {"kind": f"{kind}List", "metadata": {"continue": str(end) if end < len(found) else ""}, "items": items}


def _selected(one, query):
    """Only `key` and `key=value` are understood."""
    for term in filter(None, query.get("fieldSelector", "").split(",")):
        path, _, wanted = term.partition("=")
        value = one
        for key in path.split("."):
            value = (value or {}).get(key)
        if value != wanted:
            return False
    labels = one["metadata"].get("labels", {})
    terms = [term.partition("=") for term in query.get("labelSelector", "").split(",") if term]
    return all(labels.get(key) == wanted if equals else key in labels for key, equals, wanted in terms)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        self.request = self.server.api._tls.wrap_socket(self.request, server_side=True)
        self.server.api._sockets.append(self.request)
        super().setup()

    def finish(self):
        super().finish()
        self.request.close()

    def _handle(self):
        api, url = self.server.api, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        call = Call(self.command, url.path, dict(parse_qsl(url.query)), self.headers, body)
        api.calls.append(call)
        try:
            token = self.headers.get("Authorization", "").removeprefix("Bearer ")
            if token not in api.tokens and not self.request.getpeercert():
                raise Refusal(401, "Unauthorized")
            status, headers, answer = 200, {}, api.answer(call)
        except Refusal as refusal:
            status, headers, answer = refusal.status, refusal.headers, refusal.body
        content = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
        if "gzip" in self.headers.get("Accept-Encoding", ""):
            content, headers = gzip.compress(content, 1), headers | {"Content-Encoding": "gzip"}
        self.send_response(status)
        for key, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = _handle

    def log_message(self, *_):
        pass
