"""The device plugin, the MIG manager, the exporter, the DRA driver and the fabric's plugins."""

from functools import partial

from gpu_platform.doctor import causes
from gpu_platform.doctor.hits import Cause
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.wordings import general, programs
from gpu_platform.doctor.wordings.signature import (
    Signature,
    in_nvidia_pod,
    in_other_pod,
    in_users_pod,
)

_in_plugin = partial(Signature, (roles.PLUGIN, roles.GFD, roles.MPS))
_in_exporter = partial(Signature, (roles.EXPORTER, roles.DCGM))
_in_mig_manager = partial(Signature, (roles.MIG_MANAGER,), causes.MIG_FAILED)
_in_dra = partial(Signature, (roles.DRA_PLUGIN, roles.OTHER, roles.USER))
_RETRY_MIG = "Then delete the node's MIG manager pod, which tries again."

KUBELET_FOLDER = Cause(
    "kubelet-folder",
    "gpus",
    "{part} cannot reach the kubelet through its folder, /var/lib/kubelet by default.",
    "Find the kubelet's `--root-dir` on the node. If it is another, give it to the chart: "
    "`hostPaths.kubeletRootDir` for "
    "the operator, and the `kubeletPlugin` paths for the DRA driver. If not, restart the kubelet.",
    permanent=False,
)
MPS_DOWN = Cause(
    "mps-daemon",
    "gpus",
    "GPUs are shared by MPS, and the node's MPS control daemon does not answer.",
    "Read the log of the node's mps-control-daemon pod, and check that the node has nvidia.com/mps.capable=true.",
    permanent=False,
)
COUNTERS = Cause(
    "exporter-counters",
    "operands",
    "the exporter's counters name fields that this GPU lacks, most likely the profiling ones (DCGM_FI_PROF_*).",
    "Give a list without them as `operator.values.dcgmExporter.config.data`, or upgrade the exporter, which then "
    "skips them.",
    "`dcgmExporter.config`.",
)
HOST_ENGINE = Cause(
    "exporter-no-dcgm",
    "operands",
    "the exporter cannot connect to the separate DCGM pod.",
    "Let it reach port 5555 of nvidia-dcgm through any NetworkPolicy, "
    "or set `dcgm.enabled: false` in `operator.values`.",
    permanent=False,
)
CHECKPOINT = Cause(
    "stale-state-file",
    "gpus",
    "{part} cannot read the checkpoint file that an earlier version or run left on the node.",
    "Drain the node, as the file records the claims in use. Then remove "
    "/var/lib/kubelet/plugins/gpu.nvidia.com/checkpoint.json (or compute-domain.nvidia.com's), and delete the pod.",
)
HOST_IMEX = Cause(
    "imex-on-host",
    "gpus",
    "the ComputeDomain's IMEX daemon cannot start, as `nvidia-imex.service` already runs on the host.",
    "Run `systemctl disable --now nvidia-imex.service` and mask it on the node, unless other work there depends on it.",
)
NO_FABRIC = Cause(
    "fabric-devices-missing",
    "services",
    "the fabric's plugin finds no RDMA device on this node.",
    "Check the NIC's driver with `ibv_devinfo` on the node, and that the plugin's selectors match the NIC.",
    permanent=False,
)

ROWS = (
    _in_plugin(
        causes.MIG_STRATEGY,
        "has no MIG devices configured",
        "no MIG devices associated",
        "No MIG devices found",
        summary="a GPU has MIG mode on and no instances, so the device plugin has nothing to offer.",
        fix="Give the node a MIG layout in `pools`, or the label nvidia.com/mig.config=all-disabled. "
        "With no MIG manager, run `nvidia-smi -mig 0` on the drained node.",
    ),
    _in_plugin(
        causes.PLUGIN_CONFIG,
        "not supported with MPS",
        "MPS is not supported for MIG",
        summary="MPS cannot share MIG devices, or run with the `mixed` MIG strategy.",
        fix="Use time-slicing on these nodes, or turn MIG off and set `mig.strategy` to `single`.",
    ),
    in_nvidia_pod(
        causes.MIG_STRATEGY,
        "more than one MIG device type",
        "invalid MIG configuration",
        "configured with the same migEnabled",
        "at least one device with migEnabled=true was not configured",
    ),
    _in_plugin(
        causes.PLUGIN_CONFIG,
        "specified config \\S+ does not exist",
        "unable to (load|parse|finalize) config",
        "error parsing config file",
        "unable to validate flags",
        "invalid (--)?device.?(list|id).?strategy",
        "number of replicas must be",
        "using MPS requires --mps-root",
    ),
    _in_plugin(
        MPS_DOWN,
        "error setting compute mode",
        summary="the MPS daemon cannot put the GPUs in exclusive compute mode.",
        fix="Drain the node's GPU pods, and delete its mps-control-daemon pod. On a vGPU or under WSL, "
        "use time-slicing.",
    ),
    _in_plugin(
        general.SKEW,
        "error getting (device )?memory.{0,40}Not Supported",
        summary="this version of {part} does not know GPUs that share the machine's memory.",
        fix="Upgrade the operator, or the device plugin to v0.18 or later.",
    ),
    _in_plugin(
        causes.PLUGIN_CONFIG,
        "NodeFeature.{0,40}nvidia-features-for-. is invalid",
        summary="GPU Feature Discovery does not know its node's name, so it cannot publish the node's labels.",
        fix="Give its container NODE_NAME from `spec.nodeName`, as its chart does.",
    ),
    in_users_pod(MPS_DOWN, "MPS client failed to connect", "MPS server is not ready"),
    _in_plugin(MPS_DOWN, "error (waiting for|checking) MPS daemon", "failed to start (NVIDIA )?MPS", passing=True),
    Signature(
        (roles.PLUGIN, roles.DRA_PLUGIN, roles.EXPORTER),
        KUBELET_FOLDER,
        "could not register device plugin",
        r"/var/lib/kubelet/\S+.{0,40}(no such file|is not a directory|connection refused)",
        passing=True,
    ),
    _in_mig_manager(
        "resetting GPU .{0,30}is not supported",
        "error resetting (all )?GPU",
        "reboot the (system|node) .{0,40}MIG",
        summary="this GPU cannot be reset in a VM, so turning MIG on or off needs a reboot.",
        fix="Drain and reboot the node. To have that done each time, put WITH_REBOOT=true in "
        "`operator.values.migManager.env`.",
    ),
    _in_mig_manager(
        "in use by another client",
        "ERROR_IN_USE",
        "did not shutdown",
        summary="the MIG layout cannot change while something uses the GPUs.",
        fix=f"Drain the node, and stop host services that hold /dev/nvidia*. {_RETRY_MIG}",
    ),
    _in_mig_manager(
        "selected mig-config not present",
        summary="the node's nvidia.com/mig.config label names a layout that the MIG manager's config lacks.",
        fix="Correct the label, or describe the layout in `pools`. With Helm: add it to `migManager.config`.",
    ),
    _in_mig_manager(
        r"unsupported MIG Device specified \S+ expected \S+ instead",
        summary="this MIG manager calls the profile by another name on this GPU.",
        fix="Upgrade the operator, or use a layout with the name that the line above expects.",
    ),
    _in_mig_manager(
        "non MIG-capable GPU",
        "not found on this GPU",
        "unsupported MIG Device",
        "insufficient resources",
        "ERROR_INSUFFICIENT_RESOURCES",
        "all orderings failed",
        summary="the MIG layout does not fit this GPU model.",
        fix="Choose profiles that `nvidia-smi mig -lgip` lists. With `gpu` set in the pool, `check` does that for you.",
    ),
    _in_exporter(
        COUNTERS,
        "could not find DCGM field",
        "unknown ExporterCounter field",
        "malformed (CSV|ConfigMap)",
        "could not find Prometheus metric type",
        "wrong number of fields",
        r"could not open \S+\.csv",
        summary="the exporter cannot read its list of counters.",
        fix="Correct the line above in `dcgmExporter.config`. Each needs a field that this version knows, a type and "
        "a help text with no comma.",
    ),
    _in_exporter(
        causes.PRIVILEGE,
        "host engine is running as non-root",
        "doesn't have sufficient privileges",
        fix="Add the SYS_ADMIN capability to the exporter's container, or drop the DCGM_FI_PROF_* counters.",
    ),
    _in_exporter(
        COUNTERS,
        "(watching|watch) (fields|metrics).{0,200}resource is in use",
        summary="another profiler or a second DCGM has the GPUs' profiling counters, which only one can read.",
        fix="Stop the other, such as the host's nv-hostengine or the cloud's own exporter. "
        "Or drop the DCGM_FI_PROF_* counters.",
        last_words=True,
    ),
    _in_exporter(
        general.SKEW,
        "API version mismatch",
        summary="the exporter and the DCGM that it talks to are of different major versions.",
        fix="Use the images that one chart version pins for both. With a DCGM on the host, match its version.",
        last_words=True,
    ),
    _in_exporter(
        COUNTERS,
        "(error watching|failed to watch) (fields|metrics).*",
        "profiling is not supported for this group",
        "profiling module returned an unrecoverable error",
        last_words=True,
    ),
    _in_exporter(
        HOST_ENGINE,
        "connect(ing)? to (remote |nv-)?hostengine",
        "host engine connection invalid",
        last_words=True,
        passing=True,
    ),
    _in_exporter(
        general.SKEW,
        "received message larger than max",
        summary="the kubelet's list of devices is larger than this exporter accepts.",
        fix="Upgrade the exporter, or share each GPU fewer ways.",
    ),
    _in_dra(
        causes.FABRIC_MANAGER,
        "(error|failed|unable).{0,60}(clique ?ID|fabric info)",
        "NVLink fabric (is )?not (attached|ready)",
        summary="the node's GPUs have not all joined one NVLink fabric.",
        fix="Read the Fabric section of `nvidia-smi -q` on the node. Restart Fabric Manager, "
        "or reset a GPU that differs.",
    ),
    in_users_pod(
        programs.NCCL,
        "MNNVL .{0,40}is available but not (working|supported)",
        summary="the GPUs share NVLink across nodes, but the pod has no IMEX channel to use it.",
        fix="Give the pod a claim from a ComputeDomain. To do without that NVLink, set NCCL_MNNVL_ENABLE=0.",
    ),
    in_users_pod(
        general.FORBIDDEN,
        "NodePrepareResources.{0,600}is forbidden: User",
        summary="the DRA driver's ServiceAccount lacks a permission that it needs to prepare the pod's claim.",
    ),
    _in_dra(
        causes.DRIVER_MISSING,
        "nvidia-caps-imex-channels",
        "error getting nvcap for IMEX channel",
        summary="the node's driver has no IMEX channels, which ComputeDomains need.",
        fix="Use driver 570.158.01 or later. With no multi-node NVLink, turn `resources.computeDomains.enabled` off.",
    ),
    _in_dra(
        causes.MIG_STRATEGY,
        "MIG devices found that aren't prepared",
        summary="this DRA driver makes its own MIG instances, and refuses a GPU that has some already.",
        fix="Upgrade the DRA driver. Or drain the node, and delete them with `nvidia-smi mig -dci` and `-dgi`.",
    ),
    Signature(
        (roles.DRA_PLUGIN,),
        general.SKEW,
        "error getting memory.{0,40}Not Supported",
        summary="this version of {part} does not know GPUs that share the machine's memory.",
        fix="Upgrade the DRA driver, or set `allocation: device-plugin` for these nodes.",
    ),
    _in_dra(CHECKPOINT, "unable to get checkpoint", "checkpoint (is corrupted|failed checksum)"),
    _in_dra(
        general.NO_NETWORK,
        "No matching network interface found for any IP",
        summary="the ComputeDomain's IMEX daemon finds none of its own addresses in its list of nodes.",
        fix="Upgrade the DRA driver, and recreate the ComputeDomain.",
    ),
    _in_dra(HOST_IMEX, "imex.{0,80}(NV_ERR_IN_USE|address already in use)"),
    in_other_pod(
        NO_FABRIC,
        "no valid EFA devices",
        summary="the EFA plugin runs on a node with no EFA: its instance type has none, or none was attached.",
        fix="Take types without EFA out of the plugin's `supportedInstanceLabels`. For a type that has it, turn EFA on "
        "in the node group and replace the node.",
    ),
    in_other_pod(
        NO_FABRIC,
        "No pci-ids DB files found",
        summary="this image of the fabric's plugin has no PCI database, so it cannot look for devices.",
        fix="Use another version of it, or mount the node's /usr/share/misc/pci.ids into it.",
    ),
    in_other_pod(
        NO_FABRIC,
        "incorrect RDMA subsystem network namespace",
        summary="the node's RDMA subsystem is in exclusive mode, in which the shared plugin cannot work.",
        fix="Unless SR-IOV on the node needs that mode, drain it and run `rdma system set netns shared`.",
    ),
    in_other_pod(NO_FABRIC, "no (RDMA |IB )?devices (in device pool|found)", "can not get RDMA", "missing RDMA device"),
    in_other_pod(
        causes.DRIVER_IN_USE,
        r"module (ib_|mlx|rdma_)\w+ is in use",
        "Storage modules are loaded for current driver",
        summary="the NIC's old driver cannot be unloaded while other modules use it.",
        fix="Drain the node and unload the modules named above. For storage modules, set UNLOAD_STORAGE_MODULES=true "
        "in the NIC driver's `env`.",
    ),
)
