"""Plays the operator's labelling of nodes, which decides where its operands run."""

from gpu_sandbox.simulators.host import Host
from gpu_sandbox.simulators.nvidia import mig, nfd
from gpu_sandbox.simulators.nvidia.operands import OPERANDS
from gpu_sandbox.simulators.nvidia.policy import DEPLOY, PRESENT, Feature, Policy

_ON_EVERY_GPU_NODE = (f"{DEPLOY}driver", *(DEPLOY + o.selector for o in OPERANDS if o.section != "migManager"))
_CLIENT, _MIG_MANAGER = f"{DEPLOY}client", f"{DEPLOY}mig-manager"
_REMOVED = dict.fromkeys((*_ON_EVERY_GPU_NODE, _CLIENT, _MIG_MANAGER))


def sync(host: Host) -> None:
    policy, labels = Policy.find(host.cluster), host.labels
    if policy is None:
        return
    if labels.get(nfd.NVIDIA_DEVICE) != "true":
        if labels.get(PRESENT) == "true" and nfd.has_labels(host.node):
            host.label(_REMOVED | {PRESENT: "false"})
        elif labels.get(PRESENT) != "true" and policy.has(Feature.RESETS_LABELS):
            host.label(_REMOVED)
        return
    if labels.get(f"{DEPLOY}operands") == "false":
        host.label(_REMOVED | {PRESENT: "true"})
        return
    wanted = dict.fromkeys(_ON_EVERY_GPU_NODE, "true")
    if policy.has(Feature.CLIENT_LABEL):
        wanted[_CLIENT] = "true"
    if labels.get("nvidia.com/mig.capable") == "true":
        wanted[_MIG_MANAGER] = "true"
        if policy.get("migManager.enabled", True) and policy.get("migManager.config.default") == "all-disabled":
            wanted[mig.LAYOUT] = "all-disabled"
    host.label({key: value for key, value in wanted.items() if key not in labels} | {PRESENT: "true"})
