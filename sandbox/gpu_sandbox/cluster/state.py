"""A sandbox's folder: what the command and the background process both need to know."""

import fcntl
import json
import secrets
import socket
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from gpu_sandbox.cluster.api import Api, Obj
from gpu_sandbox.options import NodeGroup, Options

_SERVERS = ("etcd", "etcd-peer", "api", "kubelet")


@dataclass(frozen=True)
class State:
    folder: Path

    @property
    def record_file(self) -> Path:
        return self.folder / "sandbox.json"

    @property
    def kubeconfig(self) -> Path:
        return self.folder / "kubeconfig"

    @property
    def authority(self) -> Path:
        return self.folder / "ca.pem"

    @property
    def server_pem(self) -> Path:
        """The servers' key and certificate. The key also signs service account tokens."""
        return self.folder / "server.pem"

    @property
    def pid_file(self) -> Path:
        """Locked by the background process for as long as it lives."""
        return self.folder / "pid"

    @property
    def ready_file(self) -> Path:
        return self.folder / "ready"

    @property
    def scratch(self) -> Path:
        """What is of no use once the sandbox has stopped: etcd's data, temporary files, the real operator's files."""
        return self.folder / "scratch"

    def log(self, program: str) -> Path:
        return self.folder / "logs" / f"{program}.log"

    @cached_property
    def record(self) -> Obj:
        record: Obj = json.loads(self.record_file.read_text())
        return record

    @cached_property
    def options(self) -> Options:
        """What the sandbox was started with, apart from faults, which come and go."""
        saved = self.record["options"]
        paths = {name: Path(saved[name]) for name in ("charts", "operator") if saved.get(name)}
        groups = tuple(NodeGroup(**_with_tuples(group)) for group in saved.get("groups", ()))
        fields: Obj = _with_tuples(saved) | paths | {"groups": groups}
        return Options(**fields)

    @property
    def mark(self) -> str:
        """Tells this start's processes from any other's. Unlike the token, it is no secret."""
        return f"{self.folder}:{self.port('api')}"

    def port(self, server: str) -> int:
        return int(self.record["ports"][server])

    def connect(self) -> Api:
        return Api(self.port("api"), self.record["token"], self.authority)

    def pid(self) -> int | None:
        """The background process, if it lives. The lock makes a recycled process id harmless."""
        try:
            with self.pid_file.open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return int(self.pid_file.read_text())
        except FileNotFoundError:
            pass
        return None

    def create(self, options: Options, env: dict[str, str]) -> None:
        """Choose ports and write the credentials of a new cluster."""
        import trustme  # Slow to load, and of no use to the background process.

        kept = {key: value for key, value in asdict(options).items() if key != "faults"}
        record = {"options": kept, "env": env, "ports": _free_ports(), "token": secrets.token_hex(16)}
        self.record_file.write_text(json.dumps(record, indent=2, default=str))
        self.log("sandbox").parent.mkdir()
        self.scratch.mkdir()
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.authority)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(self.server_pem)
        self.write_kubeconfig(self.kubeconfig, self.record["token"])

    def write_kubeconfig(self, path: Path, token: str) -> None:
        name = "gpu-sandbox"
        cluster = {"server": f"https://127.0.0.1:{self.port('api')}", "certificate-authority": str(self.authority)}
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        }
        path.touch(0o600)
        path.write_text(json.dumps(kubeconfig, indent=2))


def _with_tuples(saved: Obj) -> Obj:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in saved.items()}


def _free_ports() -> dict[str, int]:
    with ExitStack() as held:
        return {name: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for name in _SERVERS}
