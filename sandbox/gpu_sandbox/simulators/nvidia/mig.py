"""Plays the MIG manager. It acts when its pod starts or the node's label changes, never on a ConfigMap edit."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache

import yaml

from gpu_sandbox.cluster.api import Obj
from gpu_sandbox.cluster.gpus import GPUS, Gpu
from gpu_sandbox.simulators.host import Host, Outcome, Program
from gpu_sandbox.simulators.nvidia.policy import GPU_CLIENTS, pause, resume
from gpu_sandbox.simulators.objects import namespace_of, uid_of, volume_of

LAYOUT = "nvidia.com/mig.config"
_STATE = "nvidia.com/mig.config.state"
_MANAGER = "nvidia-mig-manager"
Layout = dict[int, tuple[str, ...]]


class LayoutError(Exception):
    """Why a layout cannot be applied, in the MIG manager's words."""


@cache
def built_in_layouts() -> dict[str, str]:
    """The data of the operator's default ConfigMap, for the GPUs that the sandbox knows."""
    configs: dict[str, list[Obj]] = defaultdict(list, {"all-disabled": [{"devices": "all", "mig-enabled": False}]})
    for gpu in (gpu for gpu in GPUS.values() if gpu.mig):
        layouts = {profile.replace("+", "."): {profile: count} for profile, count in gpu.mig.items()}
        for name, devices in (layouts | {"enabled": {}, "balanced": dict(Counter(gpu.balanced))}).items():
            entry = {"device-filter": [gpu.pci_id], "devices": "all", "mig-enabled": True, "mig-devices": devices}
            configs[f"all-{name}"].append(entry)
    return {"config.yaml": yaml.safe_dump({"version": "v1", "mig-configs": dict(configs)})}


def resolve(config: str, name: str, gpus: Sequence[Gpu]) -> Layout:
    """The MIG devices that the layout `name` gives each GPU in MIG mode."""
    entries = _parse(config).get(name)
    if entries is None:
        raise LayoutError(f"selected mig-config not present: {name}")
    layout: Layout = {}
    for index, gpu in enumerate(gpus):
        matching = [
            entry
            for entry in entries
            if gpu.pci_id.lower() in str(entry.get("device-filter") or gpu.pci_id).lower()
            and (entry["devices"] == "all" or index in entry["devices"])
        ]
        if not matching:
            raise LayoutError(f"selected mig-config {name} has no entry for GPU {index} ({gpu.pci_id})")
        if matching[-1].get("mig-enabled"):
            layout[index] = _carve(gpu, matching[-1].get("mig-devices") or {})
    return layout


@lru_cache(maxsize=8)
def _parse(config: str) -> Obj:
    try:
        return dict(yaml.safe_load(config)["mig-configs"])
    except (yaml.YAMLError, KeyError, TypeError) as error:
        raise LayoutError(f"error parsing config file: {error}") from error


def _carve(gpu: Gpu, devices: Mapping[str, int]) -> tuple[str, ...]:
    if unknown := devices.keys() - gpu.mig.keys():
        raise LayoutError(f"error setting MIGConfig: invalid MIG profile {min(unknown)} for {gpu.name}")
    profiles = tuple(Counter(devices).elements())
    compute = sum(int(profile[0]) for profile in profiles)
    # A 1g device has one of eight memory slices, or two where only four of them fit; 3g has four, 7g all eight.
    slices = max(int(profile[0]) for profile in gpu.mig)
    memory = sum({"3": 4, "7": 8}.get(p[0], 2 if slices == 7 and gpu.mig[p] == 4 else int(p[0])) for p in profiles)
    if compute > slices or memory > 8 or any(count > gpu.mig[profile] for profile, count in devices.items()):
        raise LayoutError("error setting MIGConfig: error attempting multiple config orderings: all orderings failed")
    return profiles


def _wanted(host: Host, pod: Obj) -> Layout | LayoutError:
    def read() -> Layout | LayoutError:
        source = volume_of(pod, "mig-parted-config")["configMap"]["name"]
        data = (host.cluster.get("ConfigMap", source, namespace_of(pod)) or {}).get("data", {})
        try:
            return resolve(data.get("config.yaml", ""), name, host.gpus)
        except LayoutError as error:
            return error

    name = host.labels[LAYOUT]
    return host.once("mig", (uid_of(pod), name), read)


def sync(host: Host) -> None:
    pod = host.running(_MANAGER)
    if pod is None or not host.labels.get(LAYOUT):
        return
    wanted = _wanted(host, pod)
    if not isinstance(wanted, LayoutError) and wanted != host.mig:
        host.label({_STATE: "pending"})
        if not pause(host, GPU_CLIENTS, "mig-change"):
            return
        host.mig = wanted
    resume(host, "mig-change")
    host.label({_STATE: "failed" if isinstance(wanted, LayoutError) else "success"})


def _log(host: Host, pod: Obj, container: Obj) -> Outcome:
    if not host.labels.get(LAYOUT):
        return Outcome(text=f"level=info msg=\"Waiting for change to '{LAYOUT}' label\"")
    wanted = _wanted(host, pod)
    ending = (
        f'error msg="{wanted}"' if isinstance(wanted, LayoutError) else 'info msg="Successfully updated MIG config"'
    )
    return Outcome(text=f'level=info msg="Updating to MIG config: {host.labels[LAYOUT]}"\nlevel={ending}')


PROGRAMS: dict[str, Program] = {_MANAGER: _log}
