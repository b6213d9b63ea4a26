"""A stack on nodes that differ, and what each of them runs and offers."""

import os
import signal
import subprocess

from support.lab import pod_spec, workload
from support.observer import Observer, is_driver
from support.stack import eventually

MARK = "gpu-platform/rollout"


class MixedFleet:
    def __init__(self, stack):
        self.stack, self.sandbox = stack, stack.sandbox
        self.observer = Observer(stack.sandbox)
        self._working = set()

    def start_work(self, *nodes, resource="nvidia.com/gpu"):
        """On each node, a Deployment of its name with one GPU pod."""
        self.stack.apply(*(workload("Deployment", node, pod_spec(node, {"limits": {resource: 1}})) for node in nodes))
        self._working |= set(nodes)
        self.watch()

    def watch(self):
        """Observe anew, once all the work runs."""
        eventually(lambda: self._working <= {pod["spec"]["nodeName"] for pod in self._running("default")})
        self.observer.forget()

    def evicted(self):
        return self.observer.observed().evicted

    def drivers(self):
        pods = (pod["spec"] for pod in self._running("gpu-operator") if is_driver(pod))
        return {spec["nodeName"]: spec["containers"][0]["image"].rpartition(":")[2].partition("-")[0] for spec in pods}

    def offers(self):
        found = {}
        for node in self.sandbox.list("Node"):
            for name, count in node["status"]["allocatable"].items():
                if name.startswith("nvidia.com/") and count != "0":
                    found.setdefault(node["metadata"]["name"], {})[name.removeprefix("nvidia.com/")] = int(count)
        for spec in (each["spec"] for each in self.sandbox.list("ResourceSlice")):
            if spec["driver"] == "gpu.nvidia.com":
                found.setdefault(spec["nodeName"], {})["dra"] = len(spec["devices"])
        return found

    def labelled(self, key):
        labels = {node["metadata"]["name"]: node["metadata"]["labels"] for node in self.sandbox.list("Node")}
        return {name: own[key] for name, own in labels.items() if key in own}

    def cordoned(self):
        return {node["metadata"]["name"] for node in self.sandbox.list("Node") if node["spec"].get("unschedulable")}

    def impact(self):
        return self.stack.json("gpu-platform", "impact", "--stack=test", "--cluster", "--json")

    def kill_up_when(self, condition):
        command = ["pulumi", "up", "--yes", "--skip-preview", "--non-interactive"]
        with subprocess.Popen(
            command, cwd=self.stack.workspace.folder, env=self.sandbox.env, start_new_session=True
        ) as up:
            try:
                eventually(condition, seconds=120)
            finally:
                os.killpg(up.pid, signal.SIGKILL)
        self.stack.run("pulumi", "cancel", "--yes")

    def _running(self, namespace):
        pods = (pod for pod in self.sandbox.list("Pod") if pod["metadata"]["namespace"] == namespace)
        return [
            pod for pod in pods if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]
        ]
