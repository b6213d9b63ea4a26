"""The test pod and its claim."""

from dataclasses import dataclass

from gpu_platform.cluster.objects import Object
from gpu_platform.core.registry import moved
from gpu_platform.core.steps import manifest
from gpu_platform.gates.verify.targets import Target

VECTOR_ADD = "nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda11.7.1"
"""The RKE2 guide's test."""
DEVICE_LIST = "docker.io/library/debian:bookworm-slim"
"""For Mokka, which mounts `nvidia-smi` into the container. It only needs a recent glibc."""
LABEL = "gpu-platform/verify"
"""Everything that `verify` creates has this label, with the run's id as its value."""
CONTAINER = "test"


@dataclass(frozen=True)
class Probe:
    """What the pods of one run share."""

    run: str
    namespace: str
    timeout: int
    """Seconds for each node, the image pull included."""
    dra_version: str
    image: str | None = None
    registry: str | None = None
    pull_secrets: tuple[str, ...] = ()

    def objects(self, name: str, target: Target, gpus: int = 1) -> list[Object]:
        """In the order to create them."""
        labels = {LABEL: self.run}
        pod = manifest("v1", "Pod", name, self.namespace, labels=labels, spec=self._pod_spec(name, target, gpus))
        if not target.device_class:
            return [pod]
        wanted = {"deviceClassName": target.device_class, **({"count": gpus} if gpus > 1 else {})}
        request = {"name": "gpu", **(wanted if self.dra_version.endswith("v1beta1") else {"exactly": wanted})}
        spec = {"devices": {"requests": [request]}}
        return [manifest(self.dra_version, "ResourceClaim", name, self.namespace, labels=labels, spec=spec), pod]

    def _pod_spec(self, name: str, target: Target, gpus: int) -> Object:
        # Requests and limits let it into a namespace with a quota, and the security contexts into a `restricted` one.
        resources: Object = {"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"cpu": "1", "memory": "2Gi"}}
        container: Object = {
            "name": CONTAINER,
            "image": self.image or moved(DEVICE_LIST if target.mock else VECTOR_ADD, self.registry),
            "resources": resources,
            "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        }
        # `nodeName` would bypass the scheduler, which is what allocates a claim.
        on_node = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [target.node]}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [on_node]}}
        spec: Object = {
            "restartPolicy": "Never",
            "activeDeadlineSeconds": self.timeout + 60,  # Frees the GPU even if this process is killed outright.
            "automountServiceAccountToken": False,
            "securityContext": {"runAsNonRoot": True, "runAsUser": 65534, "seccompProfile": {"type": "RuntimeDefault"}},
            "affinity": {"nodeAffinity": required},
            "tolerations": list(target.tolerations),
            "containers": [container],
        }
        if target.mock:
            container["command"] = ["nvidia-smi", "-L"]
        if self.pull_secrets:
            spec["imagePullSecrets"] = [{"name": secret} for secret in self.pull_secrets]
        if target.runtime_class:
            spec["runtimeClassName"] = target.runtime_class
        if target.resource:
            resources["limits"][target.resource] = str(gpus)
        else:
            resources["claims"] = [{"name": "gpu"}]
            spec["resourceClaims"] = [{"name": "gpu", "resourceClaimName": name}]
        return spec
