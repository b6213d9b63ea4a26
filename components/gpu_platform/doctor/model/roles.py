"""Recognising the parts of a GPU platform, whatever their namespace and release name."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, get_args

from gpu_platform.cluster.snapshot import Object

Stage = Literal["cluster", "node", "labels", "driver", "toolkit", "cuda", "gpus", "operands", "layout", "services"]
STAGES: tuple[Stage, ...] = get_args(Stage)
"""A fault at one stage shows in all that follow. A node passes through all but the first and the last."""
NODE_STAGES = STAGES[1:-1]
DEPLOY = "nvidia.com/gpu.deploy."


@dataclass(frozen=True, eq=False)
class Role:
    title: str
    stage: Stage
    pattern: str
    """Matches at the start of a word of `c=CONTAINER a=APP-LABEL n=NAME i=IMAGE-NAME`."""
    section: str = ""
    """For an operand, its key in ClusterPolicy and in the operator's values."""
    label: str = ""
    """For an operand, the node label that places it."""


def _operand(title: str, stage: Stage, pattern: str, section: str, label: str) -> Role:
    return Role(title, stage, pattern, section, DEPLOY + label)


CUDA_TEST = Role("the CUDA test", "cuda", r"[can]=nvidia-cuda-validator")
PLUGIN_TEST = Role("the device plugin's test", "gpus", r"[can]=nvidia-device-plugin-validat")
VALIDATOR = _operand("the validator", "gpus", r"[can]=nvidia-operator-validator", "validator", "operator-validator")
DRIVER = _operand(
    "the driver",
    "driver",
    r"c=nvidia-driver-ctr |[an]=nvidia-(driver-daemonset|v?gpu-driver-)|a=nvidia-driver ",
    "driver",
    "driver",
)
TOOLKIT = _operand(
    "the container toolkit", "toolkit", r"[can]=nvidia-container-toolkit", "toolkit", "container-toolkit"
)
MPS = Role("the MPS daemon", "gpus", r"c=mps-control-daemon|n=\S*mps-control-daemon")
GFD = _operand("GPU Feature Discovery", "operands", r"[can]=\S*gpu-feature-discovery", "gfd", "gpu-feature-discovery")
PLUGIN = _operand(
    "the device plugin",
    "gpus",
    r"[can]=\S*(nvidia-(gpu-)?device-plugin)|i=nvidia/k8s-device-plugin ",
    "devicePlugin",
    "device-plugin",
)
EXPORTER = _operand(
    "the DCGM exporter",
    "operands",
    r"[can]=(nvidia-)?dcgm-exporter|i=\S*/dcgm-exporter ",
    "dcgmExporter",
    "dcgm-exporter",
)
DCGM = _operand("DCGM", "operands", r"c=nvidia-dcgm-ctr |[an]=nvidia-dcgm ", "dcgm", "dcgm")
MIG_MANAGER = _operand("the MIG manager", "operands", r"[can]=nvidia-mig-manager", "migManager", "mig-manager")
STATUS_EXPORTER = _operand(
    "the node status exporter",
    "operands",
    r"[can]=nvidia-node-status-exporter",
    "nodeStatusExporter",
    "node-status-exporter",
)
INSTALLER = Role("the cloud's driver installer", "driver", r"[can]=nvidia-driver-installer")
MOKKA = Role("Mokka", "driver", r"[can]=nvml-mock|i=\S*/nvml-mock ")
_DRA = r"(dra-driver-gpu|dra-driver-nvidia|nvidia-dra|k8s-dra-driver)"
DRA_PLUGIN = Role("the DRA kubelet plugin", "gpus", rf"(?=.*{_DRA}).*(kubelet-plugin |kubelet-plugin-\w+ |c=gpus )")
DRA_CONTROLLER = Role("the DRA controller", "services", rf"(?=.*{_DRA}).*(controller[ -]|c=compute-domain )")
NFD_WORKER = Role("NFD's worker", "labels", r"[can]=(nfd-worker|\S*node-feature-discovery-worker)")
NFD_MASTER = Role("NFD's master", "labels", r"[can]=(nfd-master|\S*node-feature-discovery-master)")
LILAC = Role("Lilac's operator", "services", r"[can]=\S*lilac-gpu-operator|i=\S*lilac-gpu-operator ")
_HASH = r"-[a-f]*\d\w*(-\w+)?"
OPERATOR = Role("the GPU Operator", "cluster", rf"c=gpu-operator |n=gpu-operator(-\w{{8,10}}(-\w{{5}})?|{_HASH})? ")
GREENTHREAD = Role("GreenThread", "services", r"n=\S*greenthread-(controller|webhook|agent)")
CERT_MANAGER = Role(
    "cert-manager",
    "services",
    rf"c=cert-manager-(controller|webhook|cainjector) |a=cert-manager |n=cert-manager(-webhook|-cainjector)?{_HASH} ",
)
INGRESS = Role("the ingress controller", "services", r"a=(rke2-)?(traefik|ingress-nginx) ")
PROMETHEUS = Role("Prometheus", "services", r"a=(prometheus|(kube-prometheus-stack-)?prometheus-operator) ")
USER = Role("a GPU workload", "gpus", "(?!)")

ROLES = tuple(role for role in list(globals().values()) if isinstance(role, Role))
"""Every role above, in the order written. The first that matches wins."""
OPERANDS = tuple(role for role in ROLES if role.section)
ON_NODES = (*OPERANDS, NFD_WORKER, DRA_PLUGIN, MOKKA)
"""The DaemonSets that must reach every GPU node."""
OFF_BY_DEFAULT = (DCGM, STATUS_EXPORTER)

_PATTERNS = [(role, re.compile(rf" (?:{role.pattern})")) for role in ROLES]
_OF_INTEREST = re.compile("nvidia|nvml|dcgm|gpu-|nfd|node-feature|mps-|greenthread|cert-man|traefik|ingress|prometheus")
_APP_LABELS = ("app", "app.kubernetes.io/name", "app.kubernetes.io/component", "name", "k8s-app")


def role_of(name: str, labels: dict[str, str], pod_spec: Object) -> Role | None:
    """The role of a pod or a pod template. `name` is that of its owner, if it has one."""
    words = [f" n={name}"]
    for key in _APP_LABELS:
        if key in labels:
            words.append(f"a={labels[key]}")
    for container in pod_spec.get("containers") or ():
        words.append(f"c={container.get('name')} {_image_word(container.get('image') or '')}")
    return _match(" ".join(words) + " ")


@lru_cache(maxsize=4096)
def _image_word(image: str) -> str:
    return "i=" + re.split("[:@]", "/".join(image.split("/")[1:][-2:]))[0]


@lru_cache(maxsize=4096)
def _match(words: str) -> Role | None:
    if not _OF_INTEREST.search(words):
        return None
    return next((role for role, pattern in _PATTERNS if pattern.search(words)), None)
