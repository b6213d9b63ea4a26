"""A stack on three nodes that each run a GPU pod, for tests that give its cluster a history."""

import json
import time

from support.lab import pod_spec, workload
from support.observer import STATE, is_driver
from support.stack import eventually

NODES = ("gpu-1", "gpu-2", "gpu-3")
DRIVER = "580.105.08"
_AT_REST = (None, "upgrade-done", "upgrade-required", "upgrade-failed")


class Fleet:
    def __init__(self, stack):
        self.stack, self.sandbox = stack, stack.sandbox
        stack.up()
        stack.apply(*(workload("Deployment", f"work-{node}", pod_spec(node)) for node in NODES))
        eventually(lambda: len(self.gpu_pods()) == len(NODES))

    def gpu_pods(self):
        pods = (pod for pod in self.sandbox.list("Pod") if pod["metadata"]["namespace"] == "default")
        running = (pod["metadata"] for pod in pods if pod["status"]["phase"] == "Running")
        return {metadata["name"] for metadata in running if "deletionTimestamp" not in metadata}

    def drivers(self):
        pods = filter(is_driver, self.sandbox.list("Pod"))
        return {pod["spec"]["containers"][0]["image"].rpartition(":")[2].partition("-")[0] for pod in pods}

    def states(self):
        return {node["metadata"]["name"]: node["metadata"]["labels"].get(STATE) for node in self.sandbox.list("Node")}

    def settle(self):
        """Wait until no node is in mid-upgrade, and no pod has come or gone for a while."""
        quiet = 5 if self.sandbox.options.operator else 1.5
        seen, since, deadline = None, 0, time.monotonic() + 140
        while True:
            states = [*map(self.states().get, NODES)]
            now = states, sorted(pod["metadata"]["uid"] + pod["status"]["phase"] for pod in self.sandbox.list("Pod"))
            if now != seen:
                seen, since = now, time.monotonic()
            elif time.monotonic() - since > quiet and all(state in _AT_REST for state in states):
                return
            assert time.monotonic() < deadline, f"still moving: {states}"
            time.sleep(0.5)

    def patch_policy(self, **spec):
        patch = json.dumps({"spec": spec})
        self.stack.run("kubectl", "patch", "clusterpolicy/cluster-policy", "--type=merge", "--patch", patch)

    def helm(self, action, *more):
        self.stack.run("helm", action, "gpu-operator", *more, "--namespace=gpu-operator")

    def command(self, name, *flags, fails=False):
        return self.stack.run("gpu-platform", name, "--stack=test", *flags, fails=fails)

    def impact(self):
        """The report, and the names of the pods in it."""
        report = self.stack.json("gpu-platform", "impact", "--stack=test", "--cluster", "--json")
        return report, {pod["name"] for pod in report["pods"]}

    def retry_failed_nodes(self):
        for node, state in self.states().items():
            if state == "upgrade-failed":
                self.stack.run("kubectl", "label", "--overwrite", "node", node, f"{STATE}=upgrade-required")

    def runs_a_new_gpu_pod(self):
        self.stack.apply(workload("Pod", "newcomer", pod_spec("any") | {"nodeSelector": {}}))
        try:
            return eventually(lambda: "newcomer" in self.gpu_pods(), seconds=20)
        except AssertionError:
            return False
        finally:
            self.stack.run("kubectl", "delete", "pod", "newcomer", "--grace-period=1")
