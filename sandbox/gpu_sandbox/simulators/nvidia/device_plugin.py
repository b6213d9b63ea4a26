"""Plays the device plugin: a node's allocatable GPUs, by MIG strategy and sharing config."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import yaml

from gpu_sandbox.cluster.api import Obj
from gpu_sandbox.simulators.host import Host, Outcome, Program, Result
from gpu_sandbox.simulators.objects import env_of, namespace_of, uid_of

WHOLE = "nvidia.com/gpu"


class PluginError(Exception):
    """What the plugin logs before it exits."""


@dataclass(frozen=True)
class Offer:
    """The devices behind one resource name."""

    resource: str
    count: int
    profile: str = ""
    sharing: str = "none"
    replicas: int = 1
    renamed: bool = False


def strategy_of(pod: Obj) -> str:
    return env_of(pod["spec"]["containers"][0]).get("MIG_STRATEGY", "none")


def offers(host: Host, pod: Obj) -> list[Offer]:
    """What the plugin, or GFD with the same config, makes of a node's GPUs."""
    sharing = _config(host, pod).get("sharing") or {}
    shared = {
        entry["name"].removeprefix("nvidia.com/"): (method, entry["replicas"], sharing[key].get("renameByDefault"))
        for key, method in (("timeSlicing", "time-slicing"), ("mps", "mps"))
        for entry in (sharing.get(key) or {}).get("resources", [])
    }
    if any(replicas < 2 for _, replicas, _ in shared.values()):
        raise PluginError("unable to parse config file: number of replicas must be >= 2")
    return [
        Offer(resource, count, profile, *shared.get(resource.removeprefix("nvidia.com/"), ()))
        for resource, count, profile in _devices(host, strategy_of(pod), _keeps_mig_suffix(pod))
    ]


def _keeps_mig_suffix(pod: Obj) -> bool:
    """Before v0.20, the pattern for `1g.10gb` also matches `1g.10gb+me`."""
    return not re.search(r":v0\.1?\d\.", pod["spec"]["containers"][0]["image"])


def _devices(host: Host, strategy: str, keeps_suffix: bool) -> list[tuple[str, int, str]]:
    slices = Counter(profile for layout in host.mig.values() for profile in layout)
    whole = len(host.gpus) - len(host.mig)
    if strategy == "none" or not host.mig:
        return [(WHOLE, len(host.gpus), "")]
    if strategy == "mixed":
        slices = slices if keeps_suffix else Counter(name.partition("+")[0] for name in slices.elements())
        by_profile = [(f"nvidia.com/mig-{name.replace('+', '.')}", count, name) for name, count in slices.items()]
        return [(WHOLE, whole, ""), *by_profile] if whole else by_profile
    if whole:
        raise PluginError("all devices on the node must be configured with the same migEnabled value")
    if not all(host.mig.values()):
        raise PluginError("at least one device with migEnabled=true was not configured correctly")
    if len(slices) > 1:
        raise PluginError("invalid MIG configuration: more than one MIG device type present on node")
    return [(WHOLE, count, name) for name, count in slices.items()]


def _config(host: Host, pod: Obj) -> Obj:
    """Read at pod start and when the node's label changes. Editing the ConfigMap restarts nothing."""
    manager = next((c for c in pod["spec"]["containers"] if c["name"] == "config-manager"), None)
    name = manager and (host.labels.get("nvidia.com/device-plugin.config") or env_of(manager)["DEFAULT_CONFIG"])
    if not name:
        return {}

    def read() -> Obj:
        # The real plugin's first ConfigMap is its entrypoint.
        source = [volume["configMap"]["name"] for volume in pod["spec"]["volumes"] if "configMap" in volume][-1]
        data = (host.cluster.get("ConfigMap", source, namespace_of(pod)) or {}).get("data", {})
        if name not in data:
            raise PluginError(f"specified config {name} does not exist")
        return yaml.safe_load(data[name]) or {}

    return host.once(f"config/{pod['spec']['containers'][0]['name']}", (uid_of(pod), name), read)


def sync(host: Host) -> None:
    pod = host.running("nvidia-device-plugin")
    status = host.node["status"]
    # A kubelet keeps a resource whose plugin has gone, at zero.
    wanted = {name: "0" for name in status["capacity"] if name.startswith("nvidia.com/")}
    if host.hardware.own_plugin and host.hardware.host_driver and not pod:
        wanted[WHOLE] = str(len(host.gpus))
    for offer in offers(host, pod) if pod else ():
        wanted[offer.resource + (".shared" if offer.renamed else "")] = str(offer.count * offer.replicas)
    host.cluster.set_status(host.node, {key: status[key] | wanted for key in ("capacity", "allocatable")})


def _program(check: Callable[[Host, Obj], object]) -> Program:
    def run(host: Host, pod: Obj, container: Obj) -> Outcome:
        try:
            check(host, pod)
        except PluginError as error:
            return Outcome(Result.CRASHES, f"error starting plugins: {error}")
        return Outcome()

    return run


PROGRAMS: dict[str, Program] = {"nvidia-device-plugin": _program(offers), "config-manager-init": _program(_config)}
