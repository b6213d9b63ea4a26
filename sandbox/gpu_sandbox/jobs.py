"""`gpu-sandbox job`: GPU work that keeps running."""

from gpu_sandbox.cluster.api import Obj, manifest

_NAMESPACE = "default"


def job_objects(name: str, *, resource: str, count: int, node: str | None, seconds: int | None) -> list[Obj]:
    """A Job whose pod holds `count` of a resource, or of a DRA device class such as `gpu.nvidia.com`."""
    container: Obj = {"name": "main", "image": "busybox", "command": ["sleep", str(seconds or "infinity")]}
    pod: Obj = {
        "restartPolicy": "Never",
        "containers": [container],
        "nodeSelector": {"kubernetes.io/hostname": node} if node else {},
        "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}],
    }
    job = manifest("Job", name, _NAMESPACE, spec={"template": {"spec": pod}})
    if "/" in resource:
        container["resources"] = {"limits": {resource: count}}
        return [job]
    container["resources"] = {"claims": [{"name": "gpu"}]}
    pod["resourceClaims"] = [{"name": "gpu", "resourceClaimTemplateName": name}]
    request = {"name": "gpu", "exactly": {"deviceClassName": resource, "count": count}}
    return [
        manifest("ResourceClaimTemplate", name, _NAMESPACE, spec={"spec": {"devices": {"requests": [request]}}}),
        job,
    ]
