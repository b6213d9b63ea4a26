"""Plays GPU Feature Discovery, whose labels reach the node through NFD."""

from gpu_sandbox.cluster.gpus import Gpu
from gpu_sandbox.simulators.host import Host
from gpu_sandbox.simulators.nvidia.device_plugin import WHOLE, Offer, PluginError, offers, strategy_of
from gpu_sandbox.simulators.objects import name_of

_NAME = "gpu-feature-discovery"


def sync(host: Host) -> None:
    pod, driver = host.running(_NAME), host.driver
    if not (pod and driver and host.gpus):
        # NFD scans once a minute, so the labels outlast a restart.
        if "gfd" in host.features and _NAME not in map(name_of, host.cluster.all("DaemonSet")):
            del host.features["gfd"]
        return
    gpu = host.gpus[0]
    try:
        offered = offers(host, pod)
    except PluginError:
        offered = [Offer(WHOLE, 0, "INVALID", replicas=0)]
    major, minor, revision = [*driver.version.split("."), "", ""][:3]
    facts = {
        "cuda.driver-version.full": driver.version,
        "cuda.driver-version.major": major,
        "cuda.driver-version.minor": minor,
        "cuda.driver-version.revision": revision,
        "cuda.driver.major": major,
        "cuda.driver.minor": minor,
        "cuda.driver.rev": revision,
        "gpu.compute.major": gpu.compute.partition(".")[0],
        "gpu.compute.minor": gpu.compute.partition(".")[2],
        "gpu.family": gpu.family,
        "gpu.machine": "unknown",
        "gpu.mode": "compute",
        "mig.capable": str(bool(gpu.mig)).lower(),
        "mig.strategy": strategy_of(pod),
        "mps.capable": str(any(offer.sharing == "mps" for offer in offered)).lower(),
    }
    labels = {f"nvidia.com/{key}": value for key, value in facts.items()}
    for offer in (Offer(WHOLE, len(host.gpus), replicas=0), *offered):
        labels |= _describe(gpu, offer)
    host.features["gfd"] = labels


def _describe(gpu: Gpu, offer: Offer) -> dict[str, str]:
    product = gpu.name.replace(" ", "-") + (offer.profile and f"-MIG-{offer.profile.replace('+', '.')}")
    size = offer.profile.partition(".")[2].partition("gb")[0]
    facts = {
        "product": product + ("-SHARED" if offer.replicas > 1 and not offer.renamed else ""),
        "count": offer.count,
        "memory": int(size) * 1024 if size else gpu.memory_mib,
        "replicas": offer.replicas,
        "sharing-strategy": offer.sharing,
    }
    return {f"{offer.resource}.{key}": str(value) for key, value in facts.items()}
