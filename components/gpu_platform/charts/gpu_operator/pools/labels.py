"""The node labels that say which pool, driver and allocator a node has, and how far a change has come on it."""

MIG_LABEL = "nvidia.com/mig.config"
PLUGIN_LABEL = "nvidia.com/device-plugin.config"
WHOLE_GPUS = {MIG_LABEL: "all-disabled", PLUGIN_LABEL: "default"}
"""What the labels mean on a node that lacks them. These values hold whichever pools exist."""
ENTRY_PREFIX = "pool-"

POOL_LABEL = "gpu-platform/pool"
NO_POOL = "no.pool"
"""Its value on the other GPU nodes, where they need one. No pool can have this name."""
DRIVER_OWNER = "nvidia.com/gpu-operator.driver.owner"
"""The operator's label for a node's NVIDIADriver."""

ALLOCATION_LABEL = "gpu-platform/allocation"
"""`dra` or `node` where the operator's device plugin must stay away, and `changing` between two allocators."""
PLUGIN_SWITCH = "nvidia.com/gpu.deploy.device-plugin"
TOOLKIT_SWITCH = "nvidia.com/gpu.deploy.container-toolkit"
MIG_SWITCH = "nvidia.com/gpu.deploy.mig-manager"
KNOWN_GPU = {"nvidia.com/gpu.present": "true", "feature.node.kubernetes.io/pci-10de.present": "true"}
"""The operator wipes every switch of a node that lacks these, as a new one does until NFD has seen it."""

ROLLOUT_MARK = "gpu-platform/rollout"
"""`waiting`, `moving`, `soaking` or `passed` during a staged rollout, and `hold.POOL` while its pool is held."""
HOLD_PREFIX = "hold."
MIG_MARK = "gpu-platform/mig-change"
"""`waiting`, `emptying` or `applying`, while a new MIG layout waits for the node's pods or drains them."""
