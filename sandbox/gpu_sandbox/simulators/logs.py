"""The kubelet's log endpoint, which the API server calls for `kubectl logs`."""

import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from gpu_sandbox.simulators.host import Outcome, Result

Lookup = Callable[[str, str, str], Outcome | None]
"""From namespace, pod and container to what that container does, if it has been tried."""


def serve_logs(port: int, pem: Path, lookup: Lookup) -> None:
    class Handler(BaseHTTPRequestHandler):
        def handle(self) -> None:
            with suppress(ConnectionError, ssl.SSLEOFError):  # A client may hang up at any moment.
                super().handle()

        def do_GET(self) -> None:
            try:
                status, text = answer(self.path, lookup)
            except ConnectionAbortedError:  # The node is down, and does not answer.
                return
            self.send_response(status)
            self.send_header("Content-Type", "text/plain")
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, format: str, *args: object) -> None:
            """Requests are not worth logging."""

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever, args=[60], daemon=True).start()


def answer(request: str, lookup: Lookup) -> tuple[int, str]:
    address = urlsplit(request)
    query = dict(parse_qsl(address.query))
    match address.path.split("/"):
        case ["", "containerLogs", namespace, pod, container]:
            outcome = lookup(namespace, pod, container)
        case _:
            return 404, "The sandbox's nodes serve only container logs."
    subject = f'container "{container}" in pod "{pod}"'
    if query.get("previous") == "true" and not (outcome and outcome.result in (Result.CRASHES, Result.CANNOT_START)):
        return 400, f"previous terminated {subject} not found"
    if outcome is None:
        return 400, f"{subject} is waiting to start: PodInitializing"
    if outcome.result is Result.CANNOT_PULL:
        return 400, f"{subject} is waiting to start: trying and failing to pull image"
    text = outcome.log_file.read_text(errors="replace") if outcome.log_file else outcome.text
    lines = [] if outcome.result is Result.CANNOT_START else text.splitlines()
    tail = int(query.get("tailLines", len(lines)))
    return 200, "".join(f"{line}\n" for line in lines[max(0, len(lines) - tail) :])
