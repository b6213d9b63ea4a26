"""Plays Mokka (nvml-mock): it gives a worker without GPUs the mock ones that its ConfigMap describes."""

import yaml

from gpu_sandbox.cluster.api import Obj
from gpu_sandbox.cluster.gpus import Gpu
from gpu_sandbox.simulators.host import Driver, Host
from gpu_sandbox.simulators.nvidia.nfd import NVIDIA_DEVICE
from gpu_sandbox.simulators.objects import env_of, namespace_of, uid_of

_ROOT = "/var/lib/nvml-mock/driver"


def sync(host: Host) -> None:
    if host.hardware.gpu or not host.hardware.worker:
        return
    pod = host.running("nvml-mock")
    if pod:
        host.once("mokka", uid_of(pod), lambda: _set_up(host, pod))
    elif host.features.pop("mokka", None) is not None:
        host.gpus, host.added_driver = [], None
        host.label({"nvidia.com/gpu.present": None})


def _set_up(host: Host, pod: Obj) -> None:
    env = env_of(pod["spec"]["containers"][0])
    name = next(volume["configMap"]["name"] for volume in pod["spec"]["volumes"] if "configMap" in volume)
    config = host.cluster.get("ConfigMap", name, namespace_of(pod)) or {}
    device = yaml.safe_load(config["data"]["config.yaml"])["device_defaults"]
    compute = "{major}.{minor}".format_map(device["compute_capability"])
    gpu = Gpu(device["name"], int(device["memory"]["total_bytes"]) // 2**20, device["architecture"], compute, "")
    host.gpus = [gpu] * int(env["GPU_COUNT"])
    host.added_driver = Driver(env["DRIVER_VERSION"], _ROOT, mock=True)
    host.features["mokka"] = {NVIDIA_DEVICE: "true"} if env.get("MOCK_NFD_PCI_LABEL", "on") == "on" else {}
    host.label({"nvidia.com/gpu.present": "true"})
