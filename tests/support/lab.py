"""A GPU Operator on two nodes that each run a GPU pod, changed with helm and kubectl and never by our program."""

import json
import subprocess
import time
from itertools import count

from support.observer import STATE, Observer, is_driver, is_operand
from support.stack import eventually

NODES = ("gpu-1", "gpu-2")
ON_CPU_NODE = {"nodeSelector": {"kubernetes.io/hostname": "cpu-1"}}
GPU = {"limits": {"nvidia.com/gpu": 1}}
ONE_AT_A_TIME = {
    "autoUpgrade": True,
    "maxParallelUpgrades": 1,
    "maxUnavailable": "25%",
    "podDeletion": {"force": False, "deleteEmptyDir": False, "timeoutSeconds": 300},
    "waitForCompletion": {"podSelector": None},
    "drain": {"enable": False},
}
TOGETHER = {"maxParallelUpgrades": 0, "maxUnavailable": "100%"}
_LONGEST_PAUSE = 30


def pod_spec(node, resources=GPU, command=(), **more):
    container = {"name": "main", "image": "registry.test/training", "resources": resources, "command": command}
    return {"nodeSelector": {"kubernetes.io/hostname": node}, "containers": [container], **more}


def workload(kind, name, pod):
    metadata = {"name": name, "namespace": "default", "labels": {"app": name}}
    if kind == "Pod":
        return {"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": pod}
    spec = {"template": {"metadata": {"labels": {"app": name}}, "spec": pod}}
    if kind == "Job":
        return {"apiVersion": "batch/v1", "kind": kind, "metadata": metadata, "spec": spec}
    spec["selector"] = {"matchLabels": {"app": name}}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": spec}


class Lab:
    def __init__(self, sandbox, version):
        self.sandbox, self.version = sandbox, version
        self.observer = Observer(sandbox)
        # How long nothing must happen before we believe that nothing will. The real one is woken every second.
        self._quiet = 3 if sandbox.options.operator else 0.5
        self._drivers = (f"580.{number}.01" for number in count(200))
        self._extras = []

    def run(self, *command, given=None, check=True):
        result = subprocess.run(command, input=given, env=self.sandbox.env, capture_output=True, text=True, timeout=90)
        assert not (check and result.returncode), result.stderr
        return result.stdout + result.stderr

    def helm(self, name, version, values):
        chart = self.sandbox.charts / f"{name}-{version}.tgz"
        flags = ("--install", f"--namespace={name}", "--create-namespace", "--values=-", "--disable-openapi-validation")
        self.run("helm", "upgrade", name, chart, *flags, given=json.dumps(values))

    def install(self, version, **values):
        """The controllers stay off the GPU nodes, which scenarios drain and take down."""
        placed = {"operator": ON_CPU_NODE, "node-feature-discovery": {"master": ON_CPU_NODE}}
        self.helm("gpu-operator", version, placed | values)

    def change(self, **spec):
        """Edit the ClusterPolicy. The edit stays for later scenarios, but for the upgrade policy."""
        self.patch("clusterpolicy/cluster-policy", spec)

    def patch(self, name, spec):
        self.run("kubectl", "patch", name, "--type=merge", "--patch", json.dumps({"spec": spec}))

    def next_driver(self):
        return next(self._drivers)

    def new_driver(self, **upgrade_policy):
        self.change(driver={"version": self.next_driver(), "upgradePolicy": upgrade_policy})

    def apply(self, *objects, keep=False):
        """Create objects, and wait until their pods run. Unless kept, they go when the scenario ends."""
        self.run("kubectl", "apply", "-f-", given=_stream(objects))
        self._extras += [] if keep else objects
        apps = {each["metadata"]["name"] for each in objects if "labels" in each["metadata"]}
        eventually(lambda: apps <= self.running_apps())

    def start_work(self):
        self.apply(*(workload("Deployment", f"work-{node[-1]}", pod_spec(node)) for node in NODES), keep=True)

    def stop_work(self):
        self.run("kubectl", "delete", "deployment", "work-1", "work-2", "--ignore-not-found")
        eventually(lambda: not self.pods("default"))

    def pods(self, namespace):
        return [pod for pod in self.sandbox.list("Pod") if pod["metadata"]["namespace"] == namespace]

    def running_apps(self):
        running = [pod for pod in self.pods("default") if pod["status"]["phase"] == "Running"]
        return {pod["metadata"]["labels"]["app"] for pod in running if "deletionTimestamp" not in pod["metadata"]}

    def by_name(self, kind):
        return {each["metadata"]["name"]: each for each in self.sandbox.list(kind)}

    def labels(self, node):
        return self.by_name("Node")[node]["metadata"]["labels"]

    def cordoned(self):
        return {name for name, node in self.by_name("Node").items() if node["spec"].get("unschedulable")}

    def driver_pod(self, node):
        pods = filter(is_driver, self.pods("gpu-operator"))
        return next((pod["metadata"]["name"] for pod in pods if pod["spec"].get("nodeName") == node), None)

    def manager_log(self, node):
        where = ("--namespace=gpu-operator", self.driver_pod(node) or "none", "k8s-driver-manager")
        return self.run("kubectl", "logs", *where, check=False)

    def operator_pods(self):
        pods = self.pods("gpu-operator")
        return [pod["metadata"]["name"] for pod in pods if pod["metadata"]["labels"].get("app") == "gpu-operator"]

    def lease(self):
        return self.by_name("Lease")["53822513.nvidia.com"]["spec"]

    def watch(self):
        """Observe from now on."""
        time.sleep(0.2)  # For the watches to deliver what is past.
        self.observer.forget()

    def expect(self, wanted):
        """Wait until just this has been observed, see that nothing follows, and observe anew."""
        seen, deadline = None, float("inf")
        while seen != wanted and time.monotonic() < deadline:
            time.sleep(0.1)
            before, seen = seen, self.observer.observed()
            deadline = deadline if seen == before else time.monotonic() + _LONGEST_PAUSE
        time.sleep(self._quiet)
        seen = self.observer.observed()
        assert seen == wanted, f"\nsaw    {seen}\nwanted {wanted}"
        self.most_at_once = self.observer.most_cordoned_at_once()
        self.observer.forget()

    def is_settled(self):
        operands = list(filter(is_operand, self.sandbox.list("DaemonSet")))
        nodes = self.by_name("Node")
        return (
            len(operands) > 1
            and all(map(_is_rolled_out, operands))
            and all(nodes[node]["metadata"]["labels"].get(STATE) == "upgrade-done" for node in NODES)
            and all(nodes[node]["status"]["allocatable"].get("nvidia.com/gpu") == "8" for node in NODES)
            and all("nvidia.com/mig.config.state" in nodes[node]["metadata"]["labels"] for node in NODES)
        )

    def settle(self):
        eventually(self.is_settled, seconds=120)

    def reset(self):
        """Undo what a scenario left, and let any upgrade finish."""
        if self._extras:
            self.run(
                "kubectl", "delete", "--ignore-not-found", "--cascade=foreground", "-f-", given=_stream(self._extras)
            )
            self._extras.clear()
        for node in self.cordoned():
            self.run("kubectl", "uncordon", node)
        if not self.is_settled():
            self.change(driver={"upgradePolicy": ONE_AT_A_TIME | TOGETHER})
            for node in NODES:
                if self.labels(node).get(STATE) == "upgrade-failed":
                    self.retry(node)
            self.settle()
        self.change(driver={"upgradePolicy": ONE_AT_A_TIME})
        eventually(lambda: self.running_apps() == {"work-1", "work-2"})
        self.watch()

    def retry(self, *nodes):
        """NVIDIA's way to try a failed upgrade again."""
        self.run("kubectl", "label", "--overwrite", "node", *nodes, f"{STATE}=upgrade-required")


def _stream(objects):
    return "\n".join(map(json.dumps, objects))


def _is_rolled_out(daemon_set):
    status = daemon_set["status"]
    is_seen = status.get("observedGeneration") == daemon_set["metadata"]["generation"]
    counts = {status.get(key, 0) for key in ("desiredNumberScheduled", "updatedNumberScheduled", "numberReady")}
    return is_seen and len(counts) == 1
