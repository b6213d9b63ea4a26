"""Plays the validations: the init containers that hold each operand back until the stage before it works."""

from uuid import uuid4

from gpu_sandbox.cluster.api import Obj, manifest
from gpu_sandbox.simulators.host import Host, Outcome, Program, Result
from gpu_sandbox.simulators.nvidia import toolkit, workloads
from gpu_sandbox.simulators.objects import env_of, host_path, labels_of, namespace_of, owned_by, uid_of

_VALIDATOR = "nvidia-operator-validator"
_CUDA_VALIDATOR = "nvidia-cuda-validator"


def _driver(host: Host, pod: Obj, container: Obj) -> Outcome:
    driver = host.driver
    if driver and (driver.mock or driver.root in ("/", host_path(pod, "driver-install-dir"))):
        return Outcome(text=f"NVIDIA-SMI {driver.version}    Driver Version: {driver.version}")
    return Outcome(
        Result.WAITS,
        'level=info msg="Attempting to validate a pre-installed driver on the host"\n'
        'level=info msg="Attempting to validate a driver container installation"\n'
        'level=warning msg="failed to validate the driver, retrying after 5 seconds"',
    )


def _toolkit(host: Host, pod: Obj, container: Obj) -> Outcome:
    # It reads the validator's verdict from a file. Only the pods that use the driver's files have them mounted.
    mounts_driver = bool(host_path(pod, "driver-install-dir"))
    has_driver = _driver(host, pod, container).result is Result.WORKS if mounts_driver else host.driver is not None
    works = has_driver and toolkit.is_installed(host)
    mismatch = host.has_fault("nvml-mismatch")
    if works and mismatch and labels_of(pod).get("app") == _VALIDATOR:
        return toolkit.MISMATCH
    if works and not mismatch:
        return Outcome()
    return Outcome(Result.WAITS, "waiting for nvidia container stack to be setup")


def _cuda(host: Host, pod: Obj, container: Obj) -> Outcome:
    """In the validator it starts a pod and waits for it; in that pod it runs CUDA."""
    if labels_of(pod).get("app") == _CUDA_VALIDATOR:
        outcome = workloads.vector_add(host)
        return Outcome(text=outcome.text) if outcome.result is Result.FINISHES else outcome
    if env_of(container).get("WITH_WORKLOAD") == "false":
        return Outcome()
    broken = host.has_fault("fabric-manager")
    name = host.once("cuda", (uid_of(pod), broken), lambda: _start_cuda_pod(host, pod, container["image"]))
    workload = host.cluster.get("Pod", name, namespace_of(pod))
    waiting = f'level=info msg="pod {name} is currently in Pending phase"'
    if broken:
        return Outcome(Result.CRASHES, f'{waiting}\nlevel=error msg="error validating cuda workload: gave up waiting"')
    if workload and workload["status"]["phase"] != "Succeeded":
        return Outcome(Result.WAITS, waiting)
    return Outcome(text=f'level=info msg="pod {name} have run successfully"')


def _start_cuda_pod(host: Host, validator: Obj, image: str) -> str:
    """Replace the pod of the last attempt, and return the new one's name."""
    for earlier in host.cluster.pods_on(host.name):
        if labels_of(earlier).get("app") == _CUDA_VALIDATOR:
            host.cluster.delete(earlier)
    name = f"{_CUDA_VALIDATOR}-{uuid4().hex[:8]}"
    inherited = ("nodeName", "tolerations", "runtimeClassName", "imagePullSecrets")
    spec = {key: value for key, value in validator["spec"].items() if key in inherited} | {
        "restartPolicy": "OnFailure",
        "initContainers": [{"name": "cuda-validation", "image": image}],
        "containers": [{"name": _CUDA_VALIDATOR, "image": image}],
    }
    metadata = owned_by(validator) | {"labels": {"app": _CUDA_VALIDATOR}}
    host.cluster.create(manifest("Pod", name, namespace_of(validator), metadata=metadata, spec=spec))
    return name


def _plugin(host: Host, pod: Obj, container: Obj) -> Outcome:
    if env_of(container).get("COMPONENT") == "toolkit":  # The variable, not the container's name, picks the check.
        return _toolkit(host, pod, container)
    capacity = host.node["status"]["capacity"]
    if any(name.startswith("nvidia.com/") and count != "0" for name, count in capacity.items()):
        return Outcome()
    return Outcome(Result.WAITS, 'level=info msg="GPU resources are not yet discovered by the node, retry: 1"')


PROGRAMS: dict[str, Program] = {
    "driver-validation": _driver,
    "toolkit-validation": _toolkit,
    "cuda-validation": _cuda,
    "plugin-validation": _plugin,
    _CUDA_VALIDATOR: lambda *_: Outcome(Result.FINISHES, "cuda workload validation is successful"),
    _VALIDATOR: lambda *_: Outcome(text="all validations are successful"),
}
