"""Recognising the parts of a GPU platform, whatever their namespace and release name."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal, get_args

from gpu_platform.cluster.snapshot import Object

Stage = Literal["cluster", "node", "labels", "driver", "toolkit", "cuda", "gpus", "operands", "layout", "services"]
STAGES: tuple[Stage, ...] = get_args(Stage)
"""A fault at one stage shows in all that follow. A node passes through all but the first and the last."""
NODE_STAGES = STAGES[1:-1]
DEPLOY = "nvidia.com/gpu.deploy."


@dataclass(frozen=True, eq=False)
class Role:
    """One part of the platform. A pod plays it if any of the patterns matches the whole of what it stands for."""

    title: str
    stage: Stage
    called: str = ""
    """The pod's name, an app label, or a container's name."""
    name: str = ""
    app: str = ""
    container: str = ""
    image: str = ""
    """The last two parts of an image's path, with no tag."""
    family: str = ""
    """If given, one of those must also contain this."""
    section: str = ""
    """For an operand, its key in ClusterPolicy and in the operator's values."""
    label: str = ""
    """For an operand, the node label that places it."""


def _operand(title: str, stage: Stage, section: str, label: str, **patterns: str) -> Role:
    return Role(title, stage, section=section, label=DEPLOY + label, **patterns)


_DRIVER = "nvidia-(driver-daemonset|v?gpu-driver-).*"
_DRA = "dra-driver-(gpu|nvidia)|nvidia-dra|nvidia[/-]k8s-dra-driver"
_HASH = r"-[a-f]*\d\w*(-\w+)?"

CUDA_TEST = Role("the CUDA test", "cuda", "nvidia-cuda-validator.*")
PLUGIN_TEST = Role("the device plugin's test", "gpus", "nvidia-device-plugin-validat.*")
VALIDATOR = _operand("the validator", "gpus", "validator", "operator-validator", called="nvidia-operator-validator.*")
DRIVER = _operand(
    "the driver",
    "driver",
    "driver",
    "driver",
    name=_DRIVER,
    app=f"{_DRIVER}|nvidia-driver",
    container="nvidia-driver-ctr",
)
TOOLKIT = _operand(
    "the container toolkit", "toolkit", "toolkit", "container-toolkit", called="nvidia-container-toolkit.*"
)
MPS = Role("the MPS daemon", "gpus", name=".*mps-control-daemon.*", container="mps-control-daemon.*")
GFD = _operand("GPU Feature Discovery", "operands", "gfd", "gpu-feature-discovery", called=".*gpu-feature-discovery.*")
PLUGIN = _operand(
    "the device plugin",
    "gpus",
    "devicePlugin",
    "device-plugin",
    called=".*nvidia-(gpu-)?device-plugin.*",
    image="nvidia/k8s-device-plugin",
)
EXPORTER = _operand(
    "the DCGM exporter",
    "operands",
    "dcgmExporter",
    "dcgm-exporter",
    called="(nvidia-)?dcgm-exporter.*",
    image=".*/dcgm-exporter",
)
DCGM = _operand("DCGM", "operands", "dcgm", "dcgm", called="nvidia-dcgm(-ctr)?")
MIG_MANAGER = _operand("the MIG manager", "operands", "migManager", "mig-manager", called="nvidia-mig-manager.*")
STATUS_EXPORTER = _operand(
    "the node status exporter",
    "operands",
    "nodeStatusExporter",
    "node-status-exporter",
    called="nvidia-node-status-exporter.*",
)
INSTALLER = Role("the cloud's driver installer", "driver", "nvidia-driver-installer.*")
MOKKA = Role("Mokka", "driver", "nvml-mock.*", image=".*/nvml-mock")
DRA_PLUGIN = Role("the DRA kubelet plugin", "gpus", r".*kubelet-plugin(-\w+)?", container="gpus", family=_DRA)
DRA_CONTROLLER = Role("the DRA controller", "services", ".*controller(-.*)?", container="compute-domain", family=_DRA)
NFD_WORKER = Role("NFD's worker", "labels", "(nfd|.*node-feature-discovery)-worker.*")
NFD_MASTER = Role("NFD's master", "labels", "(nfd|.*node-feature-discovery)-master.*")
LILAC = Role("Lilac's operator", "services", ".*lilac-gpu-operator.*", image=".*lilac-gpu-operator")
OPERATOR = Role(
    "the GPU Operator", "cluster", name=rf"gpu-operator(-\w{{8,10}}(-\w{{5}})?|{_HASH})?", container="gpu-operator"
)
GREENTHREAD = Role("GreenThread", "services", name=".*greenthread-(controller|webhook|agent).*")
CERT_MANAGER = Role(
    "cert-manager",
    "services",
    name=f"cert-manager(-webhook|-cainjector)?{_HASH}",
    app="cert-manager",
    container="cert-manager-(controller|webhook|cainjector)",
)
INGRESS = Role("the ingress controller", "services", app="(rke2-)?(traefik|ingress-nginx)")
PROMETHEUS = Role("Prometheus", "services", app="prometheus|(kube-prometheus-stack-)?prometheus-operator")
USER = Role("a GPU workload", "gpus")

ROLES = (
    *(CUDA_TEST, PLUGIN_TEST, VALIDATOR, DRIVER, TOOLKIT, MPS, GFD, PLUGIN, EXPORTER, DCGM, MIG_MANAGER),
    *(STATUS_EXPORTER, INSTALLER, MOKKA, DRA_PLUGIN, DRA_CONTROLLER, NFD_WORKER, NFD_MASTER),
    *(LILAC, OPERATOR, GREENTHREAD, CERT_MANAGER, INGRESS, PROMETHEUS, USER),
)
"""The first that matches wins: the MPS daemon, for one, also has the device plugin's name and image."""
OPERANDS = tuple(role for role in ROLES if role.section)
ON_NODES = (*OPERANDS, NFD_WORKER, DRA_PLUGIN, MOKKA)
"""The DaemonSets that must reach every GPU node."""
OFF_BY_DEFAULT = (DCGM, STATUS_EXPORTER)

_APP_LABELS = ("app", "app.kubernetes.io/name", "app.kubernetes.io/component", "name", "k8s-app")


def role_of(name: str, labels: dict[str, str], pod_spec: Object) -> Role | None:
    """The role of a pod or a pod template. `name` is that of its owner, if it has one."""
    signs = [("name", name), *(("app", str(labels[key])) for key in _APP_LABELS if key in labels)]
    for container in pod_spec.get("containers") or ():
        signs += [("container", container.get("name") or ""), ("image", _image_name(container.get("image") or ""))]
    return _first_match(tuple(signs))


@lru_cache(maxsize=4096)
def _image_name(image: str) -> str:
    path = image.split("/")[1:]
    return re.split("[:@]", "/".join(path[-2:]))[0]


@lru_cache(maxsize=4096)
def _first_match(signs: tuple[tuple[str, str], ...]) -> Role | None:
    matching = [role for field, text in signs if text for role in _roles_with(field, text)]
    in_family = (role for role in matching if any(re.search(role.family, text) for _, text in signs))
    return min(in_family, key=ROLES.index, default=None)


@lru_cache(maxsize=4096)
def _roles_with(field: str, text: str) -> list[Role]:
    return [role for role, pattern in _patterns(field) if pattern.fullmatch(text)]


@cache
def _patterns(field: str) -> list[tuple[Role, re.Pattern[str]]]:
    fields = [field] if field == "image" else [field, "called"]
    return [(role, re.compile(pattern)) for role in ROLES for name in fields if (pattern := getattr(role, name))]
