"""Synthetic clusters, shaped as kubectl prints real ones. Each starts healthy; a test then breaks one thing."""

import json
from datetime import UTC, datetime, timedelta
from uuid import NAMESPACE_DNS, uuid5

from gpu_platform.doctor.diagnosis import diagnose
from gpu_platform.doctor.model.case import Case
from gpu_platform.plan.planner import make_plan
from support.snapshots import snapshot_of

NOW = datetime(2026, 9, 1, 12, tzinfo=UTC)
DAY = 86400
DEPLOY = "nvidia.com/gpu.deploy."
GPU_TOLERATION = {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}
NO_RUNTIME = 'Failed to create pod sandbox: failed to get sandbox runtime: no runtime for "nvidia" is configured'
KINDS = "Node Pod DaemonSet Deployment Event ClusterPolicy ResourceSlice DeviceClass Prometheus ServiceMonitor"

_CHECKS = [f"{part}-validation" for part in ("driver", "toolkit", "cuda", "plugin")]
PARTS = {  # In the order in which they come up: name, placing label, init containers, main container.
    "nfd": ("gpu-operator-node-feature-discovery-worker", None, [], "worker"),
    "mokka": ("nvml-mock", None, [], "nvml-mock"),
    "driver": ("nvidia-driver-daemonset", "driver", ["k8s-driver-manager"], "nvidia-driver-ctr"),
    "toolkit": ("nvidia-container-toolkit-daemonset", "container-toolkit", _CHECKS[:1], "nvidia-container-toolkit-ctr"),
    "validator": ("nvidia-operator-validator", "operator-validator", _CHECKS, "nvidia-operator-validator"),
    "devicePlugin": ("nvidia-device-plugin-daemonset", "device-plugin", _CHECKS[1:2], "nvidia-device-plugin"),
    "dra": ("nvidia-dra-driver-gpu-kubelet-plugin", "device-plugin", ["init-container"], "gpus"),
    "gfd": ("gpu-feature-discovery", "gpu-feature-discovery", _CHECKS[1:2], "gpu-feature-discovery"),
    "dcgmExporter": ("nvidia-dcgm-exporter", "dcgm-exporter", _CHECKS[1:2], "nvidia-dcgm-exporter"),
}
_SIGNS = {  # Kubelet version suffix, node label.
    "generic": ("", "example.com/rack"),
    "rke2": ("+rke2r1", "example.com/rack"),
    "k3s": ("+k3s1", "example.com/rack"),
    "k0s": ("+k0s", "example.com/rack"),
    "microk8s": ("", "microk8s.io/cluster"),
    "eks": ("-eks-113cf36", "eks.amazonaws.com/nodegroup"),
    "gke": ("-gke.1051000", "cloud.google.com/gke-nodepool"),
    "aks": ("", "kubernetes.azure.com/agentpool"),
}


def ago(seconds):
    return (NOW - timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


def state(type, holds, reason="", message="", age=DAY):
    return {"type": type, "status": str(holds), "reason": reason, "message": message, "lastTransitionTime": ago(age)}


def owned_by(release, namespace):
    return {"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": namespace}


class Cluster:
    """`cpu-1` and `gpu-1`..`gpu-N`. `off` and `on` name PARTS; `bare` has nothing installed; `info` is nodeInfo."""

    def __init__(
        self, nodes=2, *, on=(), off=(), bare=False, distribution="generic", version="1.34.3", age=DAY, **info
    ):
        self.objects, self.logs, self.age, self.version, self.namespace = [], {}, age, version, "gpu-operator"
        self.parts = [] if bare else [part for part in PARTS if part in on or part not in ("mokka", "dra", *off)]
        self.nodes, self.pods, self.daemon_sets = {}, {}, {}
        suffix, self._sign = _SIGNS[distribution]
        self._info = {
            "kubeletVersion": f"v{version}{suffix}",
            "containerRuntimeVersion": "containerd://2.1.5",
            "osImage": "Ubuntu 22.04.5 LTS",
            "kernelVersion": "5.15.0-130-generic",
        } | info
        if not bare:
            self._install()
        self.add_node("cpu-1", gpus=False)
        for index in range(nodes):
            self.add_node(f"gpu-{index + 1}")

    def add(self, kind, name, namespace=None, *, labels=None, annotations=None, age=None, **fields):
        uid = str(uuid5(NAMESPACE_DNS, f"{kind}/{name}"))
        metadata = {"name": name, "uid": uid, "creationTimestamp": ago(self.age if age is None else age)}
        metadata |= {"generation": 1, "labels": labels or {}, "annotations": annotations or {}}
        self.objects.append({"kind": kind, "metadata": metadata | ({"namespace": namespace} if namespace else {})})
        self.objects[-1] |= fields
        return self.objects[-1]

    def remove(self, *items):
        self.objects = [kept for kept in self.objects if not any(kept is item for item in items)]

    def _install(self):
        spec = {part: {"enabled": part in self.parts} for part in PARTS if part not in ("nfd", "mokka", "dra")}
        spec["driver"] |= {"version": "580.105.08", "upgradePolicy": {"autoUpgrade": True, "maxParallelUpgrades": 1}}
        ours = owned_by("gpu-operator", self.namespace)
        self.policy = self.add("ClusterPolicy", "cluster-policy", spec=spec, annotations=ours)
        spec |= {"migManager": {"enabled": False}, "daemonsets": {"tolerations": [GPU_TOLERATION]}}
        self.report("Reconciled")
        self.operator = self.deploy("gpu-operator", self.namespace, "nvcr.io/nvidia/gpu-operator:v26.7.0")
        for part in self.parts:
            name, label, inits, main = PARTS[part]
            image = "nvcr.io/nvidia/driver:580.105.08-ubuntu22.04" if part == "driver" else f"nvcr.io/nvidia/{name}:v1"
            root = [{"name": "NVIDIA_DRIVER_ROOT", "value": "/run/nvidia/driver"}] if part == "dra" else []
            pod = {
                "nodeSelector": {DEPLOY + label: "true"} if label else {},
                "tolerations": [GPU_TOLERATION],
                "priorityClassName": "system-node-critical",
                "initContainers": [{"name": init, "image": "nvcr.io/nvidia/helper:v1", "env": root} for init in inits],
                "containers": [{"name": main, "image": image, "securityContext": {"privileged": True}}],
            }
            strategy = {"type": "OnDelete" if part == "driver" else "RollingUpdate"}
            spec = {"updateStrategy": strategy, "template": {"metadata": {"labels": {"app": name}}, "spec": pod}}
            home = {"dra": "nvidia-dra-driver-gpu", "mokka": "mokka"}.get(part, self.namespace)
            release = owned_by(name.removesuffix("-kubelet-plugin"), home) if part in ("dra", "mokka") else {}
            status = {"observedGeneration": 1}
            self.daemon_sets[part] = self.add("DaemonSet", name, home, spec=spec, status=status, annotations=release)
        if "dra" in self.parts:
            self.device_class = self.add("DeviceClass", "gpu.nvidia.com")

    def report(self, reason, message="", age=DAY):
        """Set ClusterPolicy's status as the operator does."""
        ready = reason in ("Reconciled", "NoGPUNodes", "NFDLabelsMissing")
        conditions = [
            state("Ready", ready, reason if ready else "Error", age=age),
            state("Error", not ready, "Ready" if ready else reason, message, age),
        ]
        self.policy["status"] = {"state": "ready" if ready else "notReady", "conditions": conditions}

    def add_node(self, name, *, gpus=True, age=None, labels=None, taint=None, served=True):
        """With `served` off, no DaemonSet has reached it."""
        age, parts = self.age if age is None else age, self.parts if served else []
        labels = {"kubernetes.io/hostname": name, self._sign: "a"} | (labels or {})
        room = {"cpu": "96", "memory": "1132462080Ki", "pods": "110"}
        if parts:
            labels["feature.node.kubernetes.io/kernel-version.full"] = self._info["kernelVersion"]
        if parts and gpus:
            labels |= {DEPLOY + label: "true" for _, label, _, _ in PARTS.values() if label}
            labels |= {"feature.node.kubernetes.io/pci-10de.present": "true", "nvidia.com/gpu.present": "true"}
            labels |= {"nvidia.com/gpu.product": "NVIDIA-B200", "nvidia.com/cuda.driver-version.full": "580.105.08"}
            room |= {"nvidia.com/gpu": "8"} if "devicePlugin" in parts else {}
        ready = state("Ready", True, "KubeletReady", age=age) | {"lastHeartbeatTime": ago(0)}
        status = {"allocatable": room, "capacity": room, "conditions": [ready], "nodeInfo": dict(self._info)}
        spec = {"taints": [{"effect": "NoSchedule"} | taint] if taint else []}
        self.nodes[name] = self.add("Node", name, labels=labels, age=age, spec=spec, status=status)
        for part in parts if gpus else set(parts) & {"nfd"}:
            daemons = self.daemon_sets[part]
            self.pods[part, name] = self.start(daemons, name, age)
            for count in ("desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled"):
                daemons["status"][count] = daemons["status"].get(count, 0) + 1
        if gpus and "dra" in parts:
            devices = [{"name": f"gpu-{index}"} for index in range(8)]
            spec = {"driver": "gpu.nvidia.com", "nodeName": name, "pool": {"name": name}, "devices": devices}
            self.add("ResourceSlice", name, spec=spec)
        return self.nodes[name]

    def label(self, node, **labels):
        """Set labels under nvidia.com/, with `_` for `.` and `__` for `-`."""
        named = {f"nvidia.com/{key.replace('__', '-').replace('_', '.')}": value for key, value in labels.items()}
        self.nodes[node]["metadata"]["labels"] |= named

    def start(self, owner, node, age=None):
        """A Ready pod of a DaemonSet or a Deployment."""
        age, template = self.age if age is None else age, owner["spec"]["template"]
        name, namespace = owner["metadata"]["name"], owner["metadata"]["namespace"]
        spec = template["spec"] | {"nodeName": node}
        done = {"terminated": {"exitCode": 0, "reason": "Completed", "startedAt": ago(age), "finishedAt": ago(age)}}
        status = {
            "phase": "Running",
            "conditions": [state(kind, True, age=age) for kind in ("Initialized", "Ready", "PodScheduled")],
            "initContainerStatuses": [_status(each, done, ready=True) for each in spec.get("initContainers", ())],
            "containerStatuses": [_status(each, _running(age), ready=True) for each in spec["containers"]],
        }
        labels = template["metadata"]["labels"] | {"controller-revision-hash": "first"}
        pod = self.add("Pod", f"{name}-{node}", namespace, labels=labels, age=age, spec=spec, status=status)
        daemon = owner["kind"] == "DaemonSet"
        controller = (
            {"kind": "DaemonSet", "name": name} if daemon else {"kind": "ReplicaSet", "name": f"{name}-7d9f8c6b"}
        )
        pod["metadata"]["ownerReferences"] = [controller]
        return pod

    def deploy(self, name, namespace, image="registry.test/app:v1", *, release=None, container=None, **pod):
        """A Deployment, as `self.deployment`. It returns its one pod."""
        pod["containers"] = [{"name": name, "image": image} | (container or {})]
        spec = {"template": {"metadata": {"labels": {"app": name}}, "spec": pod}}
        status = {"observedGeneration": 1, "availableReplicas": 1, "updatedReplicas": 1}
        owner = owned_by(release or name, namespace)
        self.deployment = self.add("Deployment", name, namespace, annotations=owner, spec=spec, status=status)
        return self.start(self.deployment, "cpu-1")

    def job(self, name, node=None, limits=None, *, owner="ReplicaSet", said="", age=None, labels=None, **spec):
        """A user's pod in namespace `team`, which runs on a node or else waits. It asks for one GPU by default."""
        age = self.age if age is None else age
        main = {"name": "main", "image": "team.test/train:v1"}
        main["resources"] = {"limits": {"nvidia.com/gpu": "1"} if limits is None else limits}
        status = {"phase": "Pending", "conditions": [state("PodScheduled", False, "Unschedulable", said, age)]}
        if node:
            statuses = {"initContainerStatuses": [], "containerStatuses": [_status(main, _running(age), ready=True)]}
            status = {"phase": "Running", "conditions": [state("Ready", True, age=age)], **statuses}
        spec = {"containers": [main], **({"nodeName": node} if node else {}), **spec}
        pod = self.add("Pod", name, "team", labels=labels, age=age, spec=spec, status=status)
        pod["metadata"]["ownerReferences"] = [{"kind": owner, "name": name, "controller": True}] if owner else []
        return pod

    def claiming_job(self, name, node=None, *, device=None, **request):
        """The same with a DRA claim, which has `device` if it runs."""
        asked = {"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com", **request}}
        result = {"driver": "gpu.nvidia.com", "pool": node, "device": device}
        status = {"allocation": {"devices": {"results": [result]}}} if node else {}
        self.add("ResourceClaim", name, "team", spec={"devices": {"requests": [asked]}}, status=status)
        return self.job(name, node, {}, resourceClaims=[{"name": "gpu", "resourceClaimName": name}])

    def devices(self, node):
        return next(o for o in self.objects if o["kind"] == "ResourceSlice" and o["spec"]["nodeName"] == node)["spec"][
            "devices"
        ]

    def offer(self, node, **amounts):
        """Replace what a node's plugin offers. Names are under nvidia.com/, with `_` for `.` and `__` for `-`."""
        named = {f"nvidia.com/{key.replace('__', '-').replace('_', '.')}": str(n) for key, n in amounts.items()}
        room = {"cpu": "96", "memory": "1132462080Ki"} | named
        self.nodes[node]["status"] |= {"allocatable": room, "capacity": dict(room)}

    def hold(self, pod, container=None, how="crash", *, log=None, message="", restarts=7):
        """Stop a pod at a container. `how`: crash, running, pull, start-error, or creating (it has not started)."""
        status, spec = pod["status"], pod["spec"]
        container = container or spec["containers"][0]["name"]
        statuses = [*status["initContainerStatuses"], *status["containerStatuses"]]
        index = [entry["name"] for entry in statuses].index(container)
        for entry in statuses[index:]:
            entry |= {"ready": False, "state": {"waiting": {"reason": "PodInitializing"}}}
        ended = {"exitCode": 1, "reason": "Error", "finishedAt": ago(5)}
        ended |= {"exitCode": 128, "reason": "StartError", "message": message} if how == "start-error" else {}
        if how in ("crash", "start-error"):
            statuses[index] |= {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "restartCount": restarts}
            statuses[index] |= {"lastState": {"terminated": ended}}
        elif how == "pull":
            statuses[index]["state"] = {"waiting": {"reason": "ImagePullBackOff", "message": message}}
        elif how == "running":
            statuses[index]["state"] = {"running": {"startedAt": pod["metadata"]["creationTimestamp"]}}
        elif message:
            self.event(pod, "FailedCreatePodSandBox", message)
        status["conditions"] = [state("Ready", False, "ContainersNotReady"), state("PodScheduled", True)]
        if log is not None:
            self.log(pod, log, container)
        return self

    def log(self, pod, text, container=None):
        container = container or pod["spec"]["containers"][0]["name"]
        self.logs[pod["metadata"]["namespace"], pod["metadata"]["name"], container] = text

    def fail(self, part, container=None, how="crash", *, nodes=None, **details):
        """Stop a part on some GPU nodes, or all, with the symptoms that follow from it."""
        for node in nodes or [node for each, node in self.pods if each == part and node != "cpu-1"]:
            for later in self.parts[self.parts.index(part) + 1 :] if part in ("mokka", "driver", "toolkit") else ():
                first = self.pods[later, node]["spec"]["initContainers"][0]["name"]
                sandboxed = later not in ("driver", "toolkit", "dra") and "toolkit" in self.parts
                self.hold(self.pods[later, node], first, "creating" if sandboxed else "running", message=NO_RUNTIME)
            self.hold(self.pods[part, node], container, how, **details)
            if part not in ("gfd", "dcgmExporter"):
                self.withdraw(node)
        self.report("OperandNotReady", "states not ready: [state-operator-validation]", self.age)
        return self

    def withdraw(self, node):
        """Take a node's GPUs off offer."""
        self.nodes[node]["status"]["allocatable"].pop("nvidia.com/gpu", None)
        self.remove(*(o for o in self.objects if o["kind"] == "ResourceSlice" and o["spec"]["nodeName"] == node))

    def evict(self, part, *nodes, still_wanted=False):
        for node in nodes:
            self.remove(self.pods.pop((part, node)))
            status = self.daemon_sets[part]["status"]
            for count in ("currentNumberScheduled", "updatedNumberScheduled"):
                status[count] -= 1
            status["desiredNumberScheduled"] -= not still_wanted

    def revise(self, part, *reached):
        """Give a DaemonSet a second revision, which only these nodes run so far."""
        daemons = self.daemon_sets[part]
        daemons["metadata"]["generation"] = daemons["status"]["observedGeneration"] = 2
        name, namespace = daemons["metadata"]["name"], daemons["metadata"]["namespace"]
        for number, hash in enumerate(("first", "second"), 1):
            labels = {"controller-revision-hash": hash}
            self.add("ControllerRevision", f"{name}-{hash}", namespace, labels=labels, revision=number)
        for node in reached:
            self.pods[part, node]["metadata"]["labels"]["controller-revision-hash"] = "second"

    def event(self, about, reason, message):
        subject = {"kind": about["kind"]} | {key: about["metadata"].get(key) for key in ("name", "namespace", "uid")}
        fields = {"type": "Warning", "reason": reason, "message": message, "lastTimestamp": ago(5)}
        self.add("Event", f"event-{len(self.objects)}", subject["namespace"], involvedObject=subject, **fields)

    def snapshot(self, *, only=None, **facts):
        """With `only`, a partial one: just those kinds, and no logs unless "logs" is among them."""
        objects = [item for item in self.objects if only is None or item["kind"] in only]
        logs = self.logs if only is None or "logs" in only else {}
        whole = {} if only else {"known": KINDS.split(), "server_version": f"v{self.version}"}
        return snapshot_of(objects, logs=logs, now=NOW, **whole | facts)

    def diagnose(self, settings=None, **options):
        plan = None if settings is None else make_plan(settings)
        return diagnose(Case(self.snapshot(**options), plan))

    def write(self, folder):
        """As `kubectl get -o json` and `kubectl logs` would."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "all.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": self.objects}))
        for (namespace, pod, container), text in self.logs.items():
            (folder / "logs" / namespace / pod).mkdir(parents=True, exist_ok=True)
            (folder / "logs" / namespace / pod / f"{container}.log").write_text(text)
        return folder


def _running(age):
    return {"running": {"startedAt": ago(age)}}


def _status(container, state, *, ready):
    return {"name": container["name"], "image": container["image"], "ready": ready, "restartCount": 0, "state": state}


def alarms(findings):
    """The codes of the errors and warnings, in order."""
    return [finding.code for finding in findings if finding.severity != "info"]
