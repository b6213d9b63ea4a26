"""How the GPU stack is configured: as it runs, or as a plan wants it. Rules judge either against the nodes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from gpu_platform.charts.gpu_operator.common import GPU_TOLERATION
from gpu_platform.cluster.objects import Object, at, containers, env
from gpu_platform.core.chart import Role
from gpu_platform.core.leaves import printable
from gpu_platform.core.values import dig
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.nodes import CONTROL_PLANE
from gpu_platform.plan.parts import GPU_RELEASES
from gpu_platform.plan.planner import Plan

DEFAULT_SOCKET = "/run/containerd/containerd.sock"
_NFD_TOLERATIONS = [*({"key": key, "effect": "NoSchedule"} for key in CONTROL_PLANE), GPU_TOLERATION]


@dataclass(frozen=True)
class Setup:
    spec: Mapping[str, Any]
    """ClusterPolicy's spec or the operator's values, which share their keys. Empty if there is no operator."""
    pods: Mapping[Role, list[Object]]
    """The pod specs of each part that is on. Planned ones hold only what places them."""
    toolkit_env: Mapping[str, Any]
    """With paths as they are on the host."""
    dra_root: str | None

    def has(self, role: Role) -> bool:
        return role in self._on

    @cached_property
    def _on(self) -> set[Role]:
        by_spec = {role: is_enabled(self.spec, role) for role in roles.OPERANDS if self.spec}
        return {role for role in roles.ROLES if by_spec.get(role, role in self.pods)}

    def get(self, path: str, default: Any = None) -> Any:
        return dig(self.spec, path) or default


def socket_in(toolkit_env: Mapping[str, Any]) -> str:
    return str(toolkit_env.get("RUNTIME_SOCKET") or toolkit_env.get("CONTAINERD_SOCKET") or DEFAULT_SOCKET)


def is_enabled(spec: Mapping[str, Any], role: Role) -> bool:
    enabled = at(spec, role.section, "enabled")
    return role not in roles.OFF_BY_DEFAULT if enabled is None else bool(enabled)


def running(policy: Object | None, pods: Mapping[Role, list[Object]]) -> Setup:
    spec = at(policy, "spec") or {}
    toolkit = _toolkit_env(pods[roles.TOOLKIT][0]) if roles.TOOLKIT in pods else {}
    plugin = env(*containers(pods[roles.DRA_PLUGIN][0])) if roles.DRA_PLUGIN in pods else {}
    return Setup(spec, pods, toolkit | env(spec.get("toolkit") or {}), plugin.get("NVIDIA_DRIVER_ROOT"))


def _toolkit_env(pod_spec: Object) -> dict[str, Any]:
    """The operator mounts each path's folder, and rewrites the variable to point into the mount."""
    found = env(*(pod_spec.get("containers") or ()))
    mounts = {volume.get("name"): at(volume, "hostPath", "path") for volume in pod_spec.get("volumes") or ()}
    for thing in ("SOCKET", "CONFIG"):
        inside = found.pop(f"RUNTIME_{thing}", None) or found.get(f"CONTAINERD_{thing}")
        if inside and (folder := mounts.get(f"containerd-{thing.lower()}")):
            found[f"CONTAINERD_{thing}"] = str(PurePosixPath(folder, PurePosixPath(inside).name))
    return found


def planned(plan: Plan) -> Setup:
    values = {id: printable(plan.releases[id].values) for id in GPU_RELEASES if id in plan.releases}
    spec, pods = values.get("operator", {}), {}
    if spec:
        operand = {"tolerations": dig(spec, "daemonsets.tolerations") or [GPU_TOLERATION]}
        pods = {role: [operand] for role in roles.OPERANDS if is_enabled(spec, role)}
        if dig(spec, "nfd.enabled", True):
            worker = dig(spec, "node-feature-discovery.worker") or {}
            pods[roles.NFD_WORKER] = [{"tolerations": worker.get("tolerations", _NFD_TOLERATIONS)}]
    if "dra" in values and "dra" in plan.settings.allocations:  # For ComputeDomains alone, it offers no GPU.
        pods[roles.DRA_PLUGIN] = [{"tolerations": dig(values["dra"], "kubeletPlugin.tolerations")}]
    if "mokka" in values:
        pods[roles.MOKKA] = [{key: values["mokka"].get(key) for key in ("tolerations", "nodeSelector")}]
    return Setup(spec, pods, env(spec.get("toolkit") or {}), dig(values, "dra.nvidiaDriverRoot"))
