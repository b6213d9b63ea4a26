"""Plays the EFA plugin and the shared RDMA plugin: a node's allocatable fabric devices."""

import json

from gpu_sandbox.cluster.api import Obj
from gpu_sandbox.simulators.host import Host, Outcome, Program, Result
from gpu_sandbox.simulators.objects import namespace_of, uid_of, volume_of

EFA = "vpc.amazonaws.com/efa"
_EFA_DEVICES = 32
_LINKS = {"infiniband": "infiniband", "roce": "ether"}


def fabric_of(host: Host) -> str | None:
    """What its plugin can find."""
    return None if host.has_fault("no-fabric") else host.hardware.fabric


def sync(host: Host) -> None:
    status = host.node["status"]
    wanted = {name: "0" for name in status["capacity"] if name == EFA or name.startswith("rdma/")}
    if host.running("aws-efa-k8s-device-plugin"):
        wanted[EFA] = str(_EFA_DEVICES)
    if pod := host.running("rdma-shared-dp"):
        wanted |= _shared_devices(host, pod)
    host.cluster.set_status(host.node, {key: status[key] | wanted for key in ("capacity", "allocatable")})


def _shared_devices(host: Host, pod: Obj) -> dict[str, str]:
    """The plugin stays Ready with a resource of 0 where its selectors match nothing."""

    def read() -> list[Obj]:
        source = host.cluster.get("ConfigMap", volume_of(pod, "config")["configMap"]["name"], namespace_of(pod)) or {}
        return list(json.loads(source["data"]["config.json"])["configList"])

    link, found = _LINKS.get(fabric_of(host) or ""), {}
    for entry in host.once("rdma-config", uid_of(pod), read):
        selectors = entry.get("selectors", {})
        facts = {"linkTypes": link, "vendors": "15b3", "deviceIDs": "1021", "ifNames": "ib0" if link else ""}
        matches = link and all(fact in (selectors.get(key) or [fact]) for key, fact in facts.items())
        name = f"{entry.get('resourcePrefix', 'rdma')}/{entry['resourceName']}"
        found[name] = str(entry["rdmaHcaMax"] if matches else 0)
    return found


def _efa_plugin(host: Host, pod: Obj, container: Obj) -> Outcome:
    if fabric_of(host) != "efa":
        return Outcome(Result.CRASHES, "Fetching EFA devices.\nNo valid EFA devices found")
    return Outcome(text="Fetching EFA devices.\nRegistered device plugin with Kubelet")


PROGRAMS: dict[str, Program] = {"aws-efa-k8s-device-plugin": _efa_plugin}
