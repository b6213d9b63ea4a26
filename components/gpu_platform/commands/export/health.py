"""When the kinds that Argo CD and Flux do not know are healthy: in Lua for one, and in CEL for the other."""

from collections.abc import Collection
from typing import NamedTuple

from gpu_platform.cluster.kinds import KINDS


class Health(NamedTuple):
    kind: str
    condition: str = ""
    """The condition that must be true. With none, `status.state` must be `ready`."""
    known_to_argo: bool = False


_CHECKS = (
    Health("ClusterPolicy"),
    Health("NVIDIADriver"),
    Health("NicClusterPolicy"),
    Health("ClusterQueue", "Active"),
    Health("LocalQueue", "Active"),
    Health("ClusterIssuer", "Ready", known_to_argo=True),
    Health("Certificate", "Ready", known_to_argo=True),
)
_BY_STATE = """\
local status = obj.status or {}
local message = status.reason or status.state or "The operator has not looked at it yet"
for _, condition in ipairs(status.conditions or {}) do
  if condition.type == "Error" and condition.status == "True" and condition.message then
    message = condition.message
  end
end
local health = {ready = "Healthy", error = "Degraded", ignored = "Degraded", ignore = "Degraded"}
return {status = health[status.state or ""] or "Progressing", message = message}
"""
_BY_CONDITION = """\
for _, condition in ipairs((obj.status or {}).conditions or {}) do
  local is_current = (condition.observedGeneration or 0) >= (obj.metadata.generation or 0)
  if condition.type == "%s" and is_current then
    local is_stopped = condition.reason == "Stopped"
    local health = condition.status == "True" and "Healthy" or is_stopped and "Suspended" or "Progressing"
    return {status = health, message = condition.message or ""}
  end
end
return {status = "Progressing", message = "Its controller has not looked at it yet"}
"""
_OF_AN_APPLICATION = """\
local status = obj.status or {}
local is_syncing = (status.operationState or {}).phase == "Running"
if (status.sync or {}).status ~= "Synced" or is_syncing or not (status.health or {}).status then
  return {status = "Progressing", message = "It is not synced yet"}
end
return {status = status.health.status, message = status.health.message or ""}
"""
"""Without this, no wave waits for an Application in an earlier one."""


def for_argo() -> dict[str, str]:
    """Entries of the ConfigMap argocd-cm."""
    scripts = {
        f"{KINDS[check.kind].group}_{check.kind}": _BY_CONDITION % check.condition if check.condition else _BY_STATE
        for check in _CHECKS
        if not check.known_to_argo
    }
    scripts["argoproj.io_Application"] = _OF_AN_APPLICATION
    return {f"resource.customizations.health.{name}": script for name, script in scripts.items()}


def for_flux(kinds: Collection[str]) -> list[dict[str, str]]:
    """The `healthCheckExprs` for those of these kinds that need one."""
    return [
        {"apiVersion": KINDS[check.kind].api_versions[0], "kind": check.kind, "current": _current(check)}
        for check in _CHECKS
        if check.kind in kinds
    ]


def _current(check: Health) -> str:
    if not check.condition:
        return "has(status.state) && status.state == 'ready'"
    is_true = f"c.type == '{check.condition}' && c.status == 'True' && c.observedGeneration == metadata.generation"
    return f"has(status.conditions) && status.conditions.exists(c, {is_true})"
