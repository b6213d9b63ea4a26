"""The simulated kubelet's log endpoint."""

import socket
import ssl
import threading
from contextlib import closing
from http.client import HTTPSConnection

import trustme

from gpu_sandbox.simulators.logs import serve_logs


def test_a_client_that_hangs_up_is_no_crash(tmp_path, capsys):
    authority, pem, client = trustme.CA(), tmp_path / "kubelet.pem", ssl.create_default_context()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.configure_trust(client)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    handlers, asked, has_gone = [], threading.Event(), threading.Event()

    def lookup(*_):
        handlers.append(threading.current_thread())
        asked.set()
        has_gone.wait(30)

    serve_logs(port, pem, lookup)
    with closing(HTTPSConnection("127.0.0.1", port, context=client)) as connection:
        connection.request("GET", "/containerLogs/team/a/main")
        assert asked.wait(30)
    has_gone.set()
    handlers[0].join(30)
    assert capsys.readouterr().err == ""
