"""Recognising the parts of a GPU platform, whatever their namespace and release name."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any, get_args

from gpu_platform.core.chart import Role, Stage
from gpu_platform.plan.parts import CHARTS

STAGES: tuple[Stage, ...] = get_args(Stage)
"""A fault at one stage shows in all that follow. A node passes through all but the first and the last."""
NODE_STAGES = STAGES[1:-1]
DEPLOY = "nvidia.com/gpu.deploy."


def _operand(title: str, stage: Stage, section: str, label: str, called: str = "", **rest: Any) -> Role:
    return Role(title, stage, called, section=section, label=DEPLOY + label, **rest)


BY_STEP = {chart.step: chart.pods.role for chart in CHARTS.values() if chart.pods and chart.pods.role}
"""Each release's main role, as its chart gives it."""
MOKKA, OPERATOR, DRA_PLUGIN = BY_STEP["mokka"], BY_STEP["operator"], BY_STEP["dra"]
PROMETHEUS, GREENTHREAD, LILAC = BY_STEP["prometheus"], BY_STEP["greenthread"], BY_STEP["lilac"]

CUDA_TEST = Role("the CUDA test", "cuda", "nvidia-cuda-validator.*")
PLUGIN_TEST = Role("the device plugin's test", "gpus", "nvidia-device-plugin-validat.*")
VALIDATOR = _operand("the validator", "gpus", "validator", "operator-validator", "nvidia-operator-validator.*")
_DRIVER = "nvidia-(driver-daemonset|v?gpu-driver-).*"
DRIVER = _operand(
    "the driver",
    "driver",
    "driver",
    "driver",
    name=_DRIVER,
    app=f"{_DRIVER}|nvidia-driver",
    container="nvidia-driver-ctr",
)
TOOLKIT = _operand("the container toolkit", "toolkit", "toolkit", "container-toolkit", "nvidia-container-toolkit.*")
MPS = Role("the MPS daemon", "gpus", name=".*mps-control-daemon.*", container="mps-control-daemon.*")
GFD = _operand("GPU Feature Discovery", "operands", "gfd", "gpu-feature-discovery", ".*gpu-feature-discovery.*")
PLUGIN = _operand(
    "the device plugin",
    "gpus",
    "devicePlugin",
    "device-plugin",
    "(?!.*node-feature-discovery).*nvidia-(gpu-)?device-plugin.*",  # Its chart names NFD's pods after itself.
    image="nvidia/k8s-device-plugin",
)
EXPORTER = _operand(
    "the DCGM exporter",
    "operands",
    "dcgmExporter",
    "dcgm-exporter",
    "(nvidia-)?dcgm-exporter.*",
    image=".*/dcgm-exporter",
    kinds=("Prometheus", "ServiceMonitor"),
)
DCGM = _operand("DCGM", "operands", "dcgm", "dcgm", "nvidia-dcgm(-ctr)?")
MIG_MANAGER = _operand("the MIG manager", "operands", "migManager", "mig-manager", "nvidia-mig-manager.*")
STATUS_EXPORTER = _operand(
    "the node status exporter",
    "operands",
    "nodeStatusExporter",
    "node-status-exporter",
    "nvidia-node-status-exporter.*",
)
INSTALLER = Role("the cloud's driver installer", "driver", "nvidia-driver-installer.*")
DRA_CONTROLLER = Role(
    "the DRA controller", "services", ".*controller(-.*)?", container="compute-domain", family=DRA_PLUGIN.family
)
NFD_WORKER = Role(
    "NFD's worker",
    "labels",
    "(nfd|.*node-feature-discovery)-worker.*",
    tolerations="node-feature-discovery.worker.tolerations",
)
NFD_MASTER = Role("NFD's master", "labels", "(nfd|.*node-feature-discovery)-master.*")
USER = Role("a GPU workload", "gpus")
OTHER = Role("another pod of the platform", "services")
"""It has no place in a node's stages, and may be unknown to us."""

ROLES = (
    *(CUDA_TEST, PLUGIN_TEST, VALIDATOR, DRIVER, TOOLKIT, MPS, GFD, PLUGIN, EXPORTER, DCGM, MIG_MANAGER),
    *(STATUS_EXPORTER, INSTALLER, MOKKA, DRA_PLUGIN, DRA_CONTROLLER, NFD_WORKER, NFD_MASTER),
    *(role for role in BY_STEP.values() if role not in (MOKKA, DRA_PLUGIN, OPERATOR)),
    *(OPERATOR, USER, OTHER),
)
"""The first that matches wins: the MPS daemon, for one, also has the device plugin's name and image."""
OPERANDS = tuple(role for role in ROLES if role.section)
ON_NODES = (*OPERANDS, NFD_WORKER, DRA_PLUGIN, MOKKA)
"""The DaemonSets that must reach every GPU node."""
OFF_BY_DEFAULT = (DCGM, STATUS_EXPORTER)

_Signs = tuple[tuple[str, str], ...]
_APP_LABELS = ("app", "app.kubernetes.io/name", "app.kubernetes.io/component", "name", "k8s-app")


def role_of(name: str, labels: dict[str, str], pod_spec: Mapping[str, Any]) -> Role | None:
    """The role of a pod or a pod template. `name` is that of its owner, if it has one."""
    inside = [(each.get("name"), each.get("image")) for each in pod_spec.get("containers") or ()]
    signs = _signs(tuple(map(labels.get, _APP_LABELS)), tuple(inside))
    # Most pods are users', with as many names as there are jobs.
    is_telling = _any_name().fullmatch(name) or _any_family().search(name)
    return _first_match(name if is_telling else "", signs)


@lru_cache(maxsize=4096)
def _signs(apps: tuple[object, ...], containers: tuple[tuple[str | None, str | None], ...]) -> _Signs:
    signs = [("app", str(app)) for app in apps if app is not None]
    for name, image in containers:
        signs += [("container", name or ""), ("image", _image_name(image or ""))]
    return tuple(signs)


@cache
def _any_name() -> re.Pattern[str]:
    return re.compile("|".join(pattern.pattern for _, pattern in _patterns("name")))


@cache
def _any_family() -> re.Pattern[str]:
    return re.compile("|".join({role.family for role in ROLES if role.family}))


def _image_name(image: str) -> str:
    path = image.split("/")[1:]
    return re.split("[:@]", "/".join(path[-2:]))[0]


@lru_cache(maxsize=4096)
def _first_match(name: str, others: _Signs) -> Role | None:
    signs = (("name", name), *others)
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
