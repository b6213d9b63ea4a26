"""Kueue's real controller, from KUEUE=FILE, on a sandbox. It runs with the configuration that the stack gave it."""

import os
import socket
import subprocess
from contextlib import contextmanager

import trustme
import yaml

KUEUE = os.environ.get("KUEUE")


@contextmanager
def real_kueue(stack, folder):
    """Its servers are off or on loopback. The sandbox calls no webhook, so a Job must say `suspend: true` itself."""
    stored = stack.get("configmap", "kueue-manager-config", "--namespace=kueue-system")
    config = yaml.safe_load(stored["data"]["controller_manager_config.yaml"])
    certificate = trustme.CA().issue_cert("127.0.0.1")
    certificate.private_key_pem.write_to_path(folder / "tls.key")
    certificate.cert_chain_pems[0].write_to_path(folder / "tls.crt")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    config |= {
        "health": {"healthProbeBindAddress": "0"},
        "metrics": {"bindAddress": "0"},
        "webhook": {"host": "127.0.0.1", "port": port, "certDir": str(folder)},
        "leaderElection": {"leaderElect": False},
        "featureGates": {"VisibilityOnDemand": False},
    }
    (folder / "kueue.yaml").write_text(yaml.safe_dump(config))
    with (folder / "kueue.log").open("w") as log:
        command = [KUEUE, f"--config={folder / 'kueue.yaml'}"]
        process = subprocess.Popen(command, env=stack.sandbox.env, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
