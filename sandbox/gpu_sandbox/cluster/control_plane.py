"""Starts and stops etcd, the API server, the controller manager and the scheduler."""

import json
import os
import subprocess
import time
from contextlib import closing

from gpu_sandbox.cluster.api import url
from gpu_sandbox.cluster.processes import die_with_parent
from gpu_sandbox.cluster.state import State
from gpu_sandbox.errors import SandboxError
from gpu_sandbox.tools.conda import cluster_programs

# No node lifecycle controller: nodes stay Ready without heartbeats, so an idle sandbox does nothing.
_CONTROLLERS = (
    "clusterrole-aggregation,daemonset,deployment,disruption,endpoint,endpointslice,garbagecollector,job,namespace,"
    "persistentvolume-binder,podgc,pv-protection,pvc-protection,replicaset,resource-claim-controller,resourcequota,"
    "serviceaccount,statefulset,taint-eviction-controller,ttl-after-finished"
)
_CRITICAL_PODS = {
    "scopeName": "PriorityClass",
    "operator": "In",
    "values": ["system-node-critical", "system-cluster-critical"],
}


class ControlPlane:
    """The four servers, on loopback, as children that die with this process."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(self) -> None:
        state = self._state
        client, peer = (f"http://127.0.0.1:{state.port(name)}" for name in ("etcd", "etcd-peer"))
        self._spawn(
            "etcd",
            f"--data-dir={state.scratch / 'etcd'}",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--election-timeout=500",
            "--unsafe-no-fsync",
        )
        self._start_api_server()
        shared = (
            f"--kubeconfig={state.kubeconfig}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=2000",
            "--kube-api-burst=4000",
        )
        self._spawn(
            "kube-controller-manager", *shared, f"--controllers={_CONTROLLERS}", "--concurrent-daemonset-syncs=1"
        )
        self._spawn("kube-scheduler", *shared)
        self._wait_for(url("ServiceAccount", "default", "default"))

    def restart_api_server(self) -> None:
        self._kill("kube-apiserver")
        self._start_api_server()

    def stop(self) -> None:
        for program in list(self._processes):
            self._kill(program)

    def check(self) -> None:
        """Raise if a server has died."""
        for program, process in self._processes.items():
            if process.poll() is not None:
                log = self._state.log(program)
                raise SandboxError(f"{program} stopped. The end of {log}:\n{log.read_text(errors='replace')[-1500:]}")

    def _start_api_server(self) -> None:
        state = self._state
        tokens = state.folder / "tokens.csv"
        tokens.write_text(f"{state.record['token']},admin,admin,system:masters\n")
        admission = state.folder / "admission.json"
        admission.write_text(json.dumps(_admission(state.options.distribution)))
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers=http://127.0.0.1:{state.port('etcd')}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={state.port('api')}",
            "--permit-address-sharing",
            f"--tls-cert-file={state.server_pem}",
            f"--tls-private-key-file={state.server_pem}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={state.server_pem}",
            f"--service-account-signing-key-file={state.server_pem}",
            "--service-cluster-ip-range=127.96.0.0/16",  # It calls the Services of Kueue's APIs, so they are loopback.
            "--allow-privileged",
            "--endpoint-reconciler-type=none",
            "--kubelet-preferred-address-types=InternalIP",
            f"--admission-control-config-file={admission}",
            # No webhook pod runs, and no controller would lift a new node's not-ready taint.
            "--disable-admission-plugins=ValidatingAdmissionWebhook,MutatingAdmissionWebhook,TaintNodesByCondition",
            "--enable-priority-and-fairness=false",
            "--feature-gates=WatchList=false",  # This etcd cannot stream lists.
        )
        self._wait_for("/readyz")

    def _spawn(self, program: str, *arguments: str) -> None:
        with self._state.log(program).open("ab") as log:
            self._processes[program] = subprocess.Popen(
                [cluster_programs() / program, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # A bare environment keeps the user's proxy and ETCD_* settings out. GOGC trades memory for CPU.
                env={"GOGC": "300", "KUBE_FEATURE_WatchListClient": "false"},
                preexec_fn=lambda: _prepare_child(program),
            )

    def _kill(self, program: str) -> None:
        process = self._processes.pop(program)
        process.kill()  # Nothing here is worth a graceful shutdown.
        process.wait()

    def _wait_for(self, path: str) -> None:
        deadline = time.monotonic() + 120
        with closing(self._state.connect()) as api:
            while not api.is_up(path):
                self.check()
                if time.monotonic() > deadline:
                    raise SandboxError(f"The control plane did not start. See {self._state.log('sandbox').parent}.")
                time.sleep(0.05)


def _admission(distribution: str) -> dict[str, object]:
    """GKE admits critical pods only where a ResourceQuota covers them."""
    version = "apiserver.config.k8s.io/v1"
    limited = [{"resource": "pods", "matchScopes": [_CRITICAL_PODS]}] if distribution == "gke" else []
    quota = {"apiVersion": version, "kind": "ResourceQuotaConfiguration", "limitedResources": limited}
    plugins = [{"name": "ResourceQuota", "configuration": quota}]
    return {"apiVersion": version, "kind": "AdmissionConfiguration", "plugins": plugins}


def _prepare_child(program: str) -> None:
    if program == "kube-controller-manager":
        os.nice(10)  # It walks every node for each pod that changes. Short of CPU, it does so once for many.
    die_with_parent()
