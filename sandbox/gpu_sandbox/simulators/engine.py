"""Runs the simulators, in one thread, whenever something they could care about changes."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from queue import Empty
from typing import TypeVar

from gpu_sandbox.cluster.api import Obj
from gpu_sandbox.cluster.state import State
from gpu_sandbox.simulators import cert_manager, cloud, greenthread, kueue, lilac, node_health, prometheus
from gpu_sandbox.simulators.fabric import network_operator, plugins
from gpu_sandbox.simulators.host import Host, Outcome, Program
from gpu_sandbox.simulators.kubelet import Kubelet
from gpu_sandbox.simulators.logs import serve_logs
from gpu_sandbox.simulators.nvidia import (
    device_plugin,
    dra,
    driver,
    driver_manager,
    driver_objects,
    gfd,
    mig,
    mokka,
    nfd,
    node_labels,
    operator,
    toolkit,
    upgrades,
    validator,
    workloads,
)
from gpu_sandbox.simulators.nvidia.leader import Election
from gpu_sandbox.simulators.nvidia.real_operator import RealOperator
from gpu_sandbox.simulators.objects import uid_of
from gpu_sandbox.simulators.store import Cluster
from gpu_sandbox.simulators.watches import Watches

_PLAYERS = (
    *(device_plugin, dra, driver, driver_manager, mig, nfd, operator, toolkit, validator),
    *(greenthread, lilac, network_operator, plugins),
)
_PROGRAMS: dict[str, Program] = {name: program for module in _PLAYERS for name, program in module.PROGRAMS.items()}
"""By container name."""
_ON_EACH_NODE = (
    mokka.sync,
    driver.sync,
    mig.sync,
    gfd.sync,
    nfd.sync,
    node_labels.sync,
    device_plugin.sync,
    dra.sync,
    plugins.sync,
    greenthread.publish_gpus,
)
_CONTROLLERS = (
    operator.reconcile,
    driver_objects.reconcile,
    upgrades.reconcile,
    cert_manager.reconcile,
    cloud.reconcile,
    greenthread.reconcile,
    prometheus.reconcile,
    network_operator.reconcile,
    kueue.reconcile,
)
_NODES_PER_STEP = 50
_ROUNDS_PER_NODE = 10
T = TypeVar("T")


class Engine:
    def __init__(self, state: State) -> None:
        self.cluster = Cluster(state.connect(), state.folder / "charts")
        cloud.prepare(self.cluster)
        greenthread.refuse_models(self.cluster)
        self._changes = Watches(state.connect).changes
        self._programs = dict(_PROGRAMS)
        # The imitation acts only for a pod that won our election, so without one it is off.
        self._operator: Election | RealOperator = Election()
        if state.options.operator:
            self._operator = RealOperator(state, state.options.operator)
            self._programs["gpu-operator"] = self._operator.run
        self._kubelet = Kubelet(self._play, state.options)
        self._hosts: dict[str, Host] = {}
        serve_logs(state.port("kubelet"), state.server_pem, self._outcome)

    def step(self, longest_wait: float) -> None:
        """Wait for work, then do one round of it."""
        cluster = self.cluster
        wait = min([longest_wait, *(when - time.monotonic() for when in cluster.alarms.values())])
        changed = self._take_changes(0 if cluster.dirty else max(wait, 0))
        self._attempt(self._operator.step, cluster, "")
        for node in [node for node, when in cluster.alarms.items() if when <= time.monotonic()]:
            del cluster.alarms[node]
            cluster.dirty[node] = None
        if not (changed or cluster.dirty):
            return
        for name in list(islice(cluster.dirty, _NODES_PER_STEP)):
            del cluster.dirty[name]
            if host := self._host(name):
                self._settle(host)
        for controller in _CONTROLLERS:
            self._attempt(controller, cluster, "")

    def _settle(self, host: Host) -> None:
        """Take a node as far as it can go at once: each write may let the next stage start."""
        self._attempt(node_health.sync, host, host.name)
        if host.is_down:
            self._kubelet.forget_reports(host)
            return
        for _ in range(_ROUNDS_PER_NODE):
            for simulator in (self._kubelet.sync, *_ON_EACH_NODE):
                self._attempt(simulator, host, host.name)
            if host.name not in self.cluster.dirty:
                return
            del self.cluster.dirty[host.name]
        self.cluster.dirty[host.name] = None

    def _take_changes(self, wait: float) -> bool:
        with suppress(Empty):
            self.cluster.take(self._changes.get(timeout=wait))
            time.sleep(0.02)  # Changes come in bursts; one round serves the whole burst.
            for _ in range(self._changes.qsize()):
                self.cluster.take(self._changes.get())
            return True
        return False

    def _host(self, name: str) -> Host | None:
        node = self.cluster.get("Node", name)
        if node is None:
            return None
        if name not in self._hosts or self._hosts[name].uid != uid_of(node):
            self._hosts[name] = Host(self.cluster, node)
        return self._hosts[name]

    def _attempt(self, simulator: Callable[[T], None], subject: T, node: str) -> None:
        """Like any controller, a simulator that fails tries again, and does not stop the others."""
        try:
            simulator(subject)
        except Exception as error:
            logging.warning("%s %s: %r", simulator.__module__, node, error, exc_info=not isinstance(error, OSError))
            self.cluster.look_again(time.monotonic() + 0.5, node)

    def _outcome(self, namespace: str, name: str, container: str) -> Outcome | None:
        pod = self.cluster.get("Pod", name, namespace)
        if pod and self.cluster.has_fault("not-ready", pod["spec"]["nodeName"]):
            raise ConnectionAbortedError
        run = self._kubelet.runs.get(uid_of(pod)) if pod else None
        return run.outcomes.get(container) if run else None

    def _play(self, host: Host, pod: Obj, container: Obj) -> Outcome:
        return self._programs.get(container["name"], workloads.run)(host, pod, container)
