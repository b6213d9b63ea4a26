"""Plays the DRA kubelet plugin: ResourceSlices from which the real scheduler allocates."""

from gpu_sandbox.cluster.api import Obj, manifest
from gpu_sandbox.simulators.host import Host, Outcome, Program, Result
from gpu_sandbox.simulators.objects import env_of, owned_by, uid_of


def publish(host: Host, driver: str, devices: list[Obj]) -> None:
    """Keep one driver's slice for a node, or none if it has no devices."""
    name = f"{host.name}-{driver}"
    if devices:
        pool = {"name": host.name, "generation": 1, "resourceSliceCount": 1}
        spec = {"driver": driver, "nodeName": host.name, "pool": pool, "devices": devices}
        host.cluster.ensure(manifest("ResourceSlice", name, metadata=owned_by(host.node), spec=spec))
    elif stale := host.cluster.get("ResourceSlice", name):
        host.cluster.delete(stale)


def sync(host: Host) -> None:
    pod = host.running("gpus")
    # The plugin looks at the GPUs only as it starts, so it misses a MIG change that does not restart it.
    publish(host, "gpu.nvidia.com", host.once("dra", uid_of(pod), lambda: _devices(host)) if pod else [])
    kinds = ("channel", "daemon") if host.running("compute-domains") else ()
    domains = [{"name": f"{kind}-0", "attributes": {"type": {"string": kind}, "id": {"int": 0}}} for kind in kinds]
    publish(host, "compute-domain.nvidia.com", domains)


def _devices(host: Host) -> list[Obj]:
    devices = []
    version = ".".join(str(int(part)) for part in f"{host.driver.version if host.driver else 0}.0.0".split(".")[:3])
    for index, gpu in enumerate(host.gpus):
        uuid = host.gpu_uuid(index)
        shared = {"productName": gpu.name, "architecture": gpu.family.title()}
        if index not in host.mig:
            devices.append(_device(f"gpu-{index}", f"{gpu.memory_mib}Mi", version, type="gpu", uuid=uuid, **shared))
        for place, profile in enumerate(host.mig.get(index, ())):
            name = f"gpu-{index}-mig-{profile.replace('.', '').replace('+', '')}-{place}"
            memory = profile.partition(".")[2].partition("gb")[0] + "Gi"
            devices.append(_device(name, memory, version, type="mig", profile=profile, parentUUID=uuid, **shared))
    return devices


def _device(name: str, memory: str, driver_version: str, **facts: str) -> Obj:
    attributes = {key: {"string": value} for key, value in facts.items()}
    attributes["driverVersion"] = {"version": driver_version}
    return {"name": name, "attributes": attributes, "capacity": {"memory": {"value": memory}}}


def _find_driver(host: Host, pod: Obj, container: Obj) -> Outcome:
    root = env_of(container).get("NVIDIA_DRIVER_ROOT")
    if root is None:  # Somebody else's container of the same name.
        return Outcome()
    if not (host.driver and host.driver.root.rstrip("/") == root.rstrip("/")):
        found = "nvidia-smi: not found, libnvidia-ml.so.1: not found, current contents: []."
    elif host.has_fault("nvml-mismatch"):
        found = "\nFailed to initialize NVML: Driver/library version mismatch\nexit code: 18"
    else:
        return Outcome(text="nvidia-smi returned with code 0: success, leave")
    return Outcome(
        Result.WAITS,
        f"/driver-root ({root} on host): {found}\n"
        f"Check failed. Has the NVIDIA GPU driver been set up? NVIDIA_DRIVER_ROOT (currently set to '{root}')",
    )


PROGRAMS: dict[str, Program] = {"init-container": _find_driver}
