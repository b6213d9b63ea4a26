"""The driver, its manager and the hardware under them.

The rows run backwards through its install: a complaint from an early step is harmless if a later one was reached.
"""

from gpu_platform.doctor import causes
from gpu_platform.doctor.hits import Cause
from gpu_platform.doctor.wordings import building
from gpu_platform.doctor.wordings.signature import (
    in_driver,
    in_nvidia_pod,
    in_other_pod,
    in_platform_pod,
    in_users_pod,
)

_HELM_MODULE = "With Helm: the same key, or `driver.useOpenKernelModules` before v25.3."

NEEDS_GRID = Cause(
    "vgpu-guest-driver",
    "driver",
    "this VM has a vGPU, which needs NVIDIA's GRID guest driver. The data-centre driver does not run it.",
    "Put the GRID driver that the hypervisor supports in these nodes' image, which the operator then uses. "
    "Or build a driver image from it, and name that in `operator.values.driver`.",
)
UNLICENSED = Cause(
    "vgpu-unlicensed",
    "driver",
    "the vGPU guest driver gets no licence.",
    "Check the client token that `driver.licensingConfig` names, and that the node reaches the licence server. "
    "If the driver is the cloud's, upgrade the node's image.",
    permanent=False,
)
PCI_MEMORY = Cause(
    "gpu-not-mapped",
    "driver",
    "the machine's firmware gives the GPUs no PCI address space.",
    "Turn on Above 4G Decoding in the BIOS. For a VM, boot with UEFI and enlarge its 64-bit MMIO space.",
)
FIRMWARE = Cause(
    "gsp-firmware",
    "driver",
    "{part} cannot hand the GPU's firmware to the kernel, whose firmware path it cannot write or reach.",
    "Upgrade the operator: later versions mount /sys/module/firmware_class/parameters/path and /lib/firmware for it.",
)
NO_DEVICE = Cause(
    "gpu-absent",
    "driver",
    "the driver finds no NVIDIA GPU in this node.",
    "Run `lspci -d 10de:` on it. If that shows none, pass the GPU through to the VM, or reseat it.",
)
NIC_DRIVER = Cause(
    "nic-driver-missing",
    "driver",
    "GPUDirect RDMA is on, so the GPU driver waits for the NIC's driver (MOFED), and nothing supplies it.",
    "Have the Network Operator install it. If the node's image has it, set `driver.rdma.useHostMofed: true` in "
    "`operator.values`. Without RDMA NICs, turn `driver.rdma.enabled` off there.",
    permanent=False,
)
STALE_MOUNT = Cause(
    "stale-mount",
    "driver",
    "a mount or lock of an earlier driver is left under /run/nvidia, and {part} trips over it.",
    "Drain and reboot the node, which clears /run.",
    permanent=False,
)
NO_IOMMU = Cause(
    "iommu-off",
    "driver",
    "the node's IOMMU is off, so its GPUs cannot be passed to virtual machines.",
    "Turn it on in the BIOS, add `intel_iommu=on` or `amd_iommu=on` to the kernel's command line, and reboot.",
)
VGPU_HOST = Cause(
    "vgpu-config",
    "driver",
    "the node's vGPU devices cannot be made.",
    "Check that the vGPU manager has loaded, that SR-IOV is on, and that the nvidia.com/vgpu.config label names a "
    "type which this GPU has.",
    permanent=False,
)

ROWS = (
    in_users_pod(
        causes.CUDA_TOO_NEW,
        "unsupported display driver / cuda driver combination",
        summary="the image loads its own CUDA compatibility library, which does not suit the node's driver.",
        fix="Take /usr/local/cuda/compat out of the image's library path, or upgrade the toolkit, which then picks "
        "the right one. If all pods on the node fail so, reboot it.",
    ),
    in_nvidia_pod(
        causes.FABRIC_MANAGER,
        "ib_umad.{0,60}(not|fail)",
        summary="Fabric Manager cannot start on this NVLink 5 system without the kernel module ib_umad.",
        fix="Load ib_umad at boot, from the kernel's extra modules or the NIC's driver.",
    ),
    in_nvidia_pod(
        causes.VERSION_MISMATCH,
        "driver/library version mismatch",
        "NVRM: API mismatch",
        "LIB_RM_VERSION_MISMATCH",
        "RM has detected an NVML/RM version mismatch",
        "unsupported display driver / cuda driver combination",
    ),
    in_nvidia_pod(
        causes.FABRIC_MANAGER,
        "system not yet initiali[sz]ed",
        r"(cuda)?error[ _:]*(802\b|system_?not_?ready)",
        r"\bcu(da|Init).{0,60}(returned|code|status)[ :=]*802\b",
        "fabric.?manager.{0,120}(don't match|does not match|mismatch|not running|not installed|failed)",
        "(failed to (start|connect to)|unable to (start|locate package)).{0,30}fabric.?manager",
    ),
    in_nvidia_pod(
        causes.SECURE_BOOT,
        "unsigned module (loading )?is (rejected|restricted)",
        "module with unavailable key is rejected",
        "key was rejected by service",
        "required key not available",
        "not signed by a key that is trusted",
        "Lockdown: .{0,60}(module|insmod|modprobe)",
        "(module load error|could not insert \\S+): Operation not permitted",
    ),
    in_driver(
        causes.MODULE_LOAD,
        r"could not insert \S+: Permission denied",
        summary="SELinux forbids the driver container to load the kernel module that it built.",
        fix="Confirm it with `ausearch -m avc` on the node. Allow `module_load` for the container in the node's "
        "policy, or install a driver in the node's image.",
    ),
    in_driver(
        NEEDS_GRID,
        "Unable to find vGPU driver version matching host",
        "Could not find (matching host branch|guest branch info)",
        summary="the driver image has no guest driver that suits the hypervisor's vGPU manager.",
        fix="Build the image with the guest driver and the catalogue of the hypervisor's vGPU release.",
    ),
    in_driver(
        causes.FABRIC_MANAGER,
        "query NVSwitch device information .{0,60}failed",
        summary="Fabric Manager is started, but the driver shows it no NVSwitch.",
        fix="Pass the NVSwitches through to the VM with its GPUs. If the machine has none, use a newer "
        "`driver.version`, whose image then leaves Fabric Manager off.",
    ),
    in_driver(NEEDS_GRID, r"vGPU[^\n]{0,120}(\n.*NVRM.*)?(not supported|unsupported)", "not supported in vGPU"),
    in_nvidia_pod(
        causes.MODULE_TYPE,
        "requires use of the NVIDIA open",
        summary="these GPUs only run with NVIDIA's open kernel modules, and the proprietary ones are in use.",
        fix=f"Set `driver.kernelModuleType: open`, or put the open driver in the node's image. {_HELM_MODULE}",
    ),
    in_nvidia_pod(
        causes.MODULE_TYPE,
        "not supported by open",
        "does not include the required GPU",
        summary="these GPUs are older than Turing, so the open kernel modules cannot run them.",
        fix=f"Set `driver.kernelModuleType: proprietary`, with a driver no later than 580. {_HELM_MODULE}",
    ),
    in_nvidia_pod(
        causes.MODULE_TYPE,
        r"supported through the NVIDIA .{0,20}Legacy",
        summary="this driver branch has dropped the node's GPUs, which need a legacy branch.",
        fix="Pin `driver.version` to the branch named above. 580 is the last for Volta, Pascal and Maxwell.",
    ),
    in_nvidia_pod(
        causes.MODULE_TYPE,
        r"driver version [\d.]+ doesn't support \w+ GPU",
        summary="the driver that the cloud installs by default is too old for this GPU.",
        fix="Have it install its latest: on GKE, give the node pool gpu-driver-version=latest.",
    ),
    in_nvidia_pod(causes.MODULE_TYPE, r"not supported by the NVIDIA [\d.]+ driver"),
    in_nvidia_pod(
        PCI_MEMORY, "PCI I/O region assigned .{0,40}is invalid", r"BAR\d is 0M", r"BAR ?\d+.{0,30}no space for"
    ),
    in_nvidia_pod(
        FIRMWARE,
        "No firmware image found",
        r"firmware load for nvidia/\S+ failed",
        r"firmware_class/parameters/path.{0,20}(read-only|denied|no such|error)",
    ),
    in_driver(
        causes.GPU_CLAIMED,
        "nouveau (kernel )?(driver|module) is (currently |already )?(in use|loaded)",
        "(failed|unable) to unload nouveau",
        "module nouveau is in use",
        "already bound to (nouveau|vfio)",
        "probe routine was not called for",
        "failed to enable MSI-X",
        "request_mem_region failed",
        "failed to unbind vfio-pci",
    ),
    in_platform_pod(
        causes.GPU_LOST,
        "infoROM is corrupted",
        summary="a GPU's infoROM is corrupted, which makes nvidia-smi fail.",
        fix="Drain the node and power it off and on. If the warning stays, have the GPU replaced.",
        last_words=True,
    ),
    in_users_pod(
        causes.GPU_LOST,
        r"GetPreferredAllocation.{0,300}nvml.{0,3}Unknown Error",
        summary="the device plugin can no longer reach a GPU of this node, so the kubelet refuses GPU pods.",
        fix="Run `nvidia-smi` on the node. If it works, delete the node's device plugin pod. If it fails or hangs, "
        "read the Xid errors in `dmesg`, where 119 is the GPU's firmware, and drain and reboot the node.",
    ),
    in_nvidia_pod(
        causes.GPU_LOST,
        "fallen off the bus",
        "GPU is lost",
        "RmInitAdapter failed",
        "unable to determine the device handle for GPU",
        "GPU requires reset",
        "XidCriticalError.{0,120}unhealthy",
        "uncorrectable (ECC|NVLink) error",
        "(detection|initialization) error: nvml error: unknown error",
        r"NVRM: Xid \(",
    ),
    in_nvidia_pod(
        causes.MODULE_TYPE,
        r"too old to support health?check.*\n?.*Marking (it|device \S+ as) unhealthy",
        summary="this GPU is too old for the device plugin's health check, so the plugin marks it unhealthy.",
        fix="Put DP_DISABLE_HEALTHCHECKS=xids in the plugin's `env`, or use a newer GPU.",
    ),
    in_nvidia_pod(
        NIC_DRIVER,
        r"(could not insert|failed to load|unable to load) \S*nvidia.peermem",
        r"nvidia.peermem: (Unknown symbol|disagrees)",
        summary="nvidia-peermem does not load: it was built without the NIC's driver, or is loaded already.",
        fix="With open kernel modules on a recent kernel, turn `driver.rdma.enabled` off in `operator.values`: DMA-BUF "
        "needs no such module. Otherwise install the NIC's driver first, then drain and reboot the node.",
    ),
    in_nvidia_pod(
        NIC_DRIVER, "waiting for MOFED", "wait for MOFED driver", "/run/mellanox/drivers", last_words=True, passing=True
    ),
    in_driver(
        causes.MODULE_LOAD,
        r"modprobe: FATAL: Module (?!nvidia|nouveau)\w+ not found",
        "nvidia\\S*: Unknown symbol",
        "Unknown symbol in module",
        summary="the driver needs a kernel module that the node's kernel lacks, or has in another version.",
        fix="Install the kernel's extra modules, such as linux-modules-extra, or run the OS release's standard kernel.",
    ),
    in_driver(
        causes.MODULE_LOAD,
        "Invalid module format",
        "could not insert .{0,60}Exec format error",
        "version magic .{0,120}should be",
        summary="the driver's module was built for another kernel than the node runs.",
        fix="Reboot into the kernel whose headers are installed. For a precompiled driver, use this kernel's image.",
    ),
    in_nvidia_pod(
        causes.DRIVER_MISSING,
        "GPU driver auto installation is disabled",
        summary="GKE installs no driver in this node pool, and nothing else has.",
        fix="Give the pool gpu-driver-version=default, or apply Google's nvidia-driver-installer DaemonSet. For pools "
        "that GKE makes by itself, have the pod select cloud.google.com/gke-gpu-driver-version=default.",
        passing=True,
    ),
    in_driver(STALE_MOUNT, r"Failure creating directory '/lib/firmware\S* : \(No such file"),
    in_driver(
        causes.MODULE_LOAD,
        "chcon: can't apply partial context to unlabeled file",
        summary="the driver container labels its devices for SELinux, which is off on this node, and gives up.",
        fix="Set a newer `driver.version`, whose image checks for that. Or put the node's SELinux in permissive mode.",
    ),
    in_nvidia_pod(
        NO_DEVICE,
        "No devices were found",
        "nvidia-persistenced failed to initialize",
        summary="the driver has loaded, but cannot start any of the node's GPUs.",
        fix="Read the NVRM lines of `dmesg` on the node. Blackwell needs `driver.kernelModuleType: open`, "
        "and a GPU in a VM needs enough 64-bit MMIO space.",
        passing=True,
    ),
    in_driver(NO_DEVICE, "NVRM: No NVIDIA (GPU|graphics adapter) found", "do not appear to have an NVIDIA GPU"),
    in_driver(
        causes.MODULE_LOAD,
        "unable to load the (kernel module|'nvidia[\\w-]*' kernel module)",
        "could not insert (module )?'?\\S{0,80}nvidia",
    ),
    *building.ROWS,
    in_driver(
        causes.DRIVER_IN_USE,
        "cannot delete Pods with local storage",
        summary="the driver manager's drain stops at pods with an emptyDir, so the old driver stays.",
        fix="If the pods above can lose their emptyDir, run `kubectl drain NODE --ignore-daemonsets "
        "--delete-emptydir-data`, and uncordon the node once its driver runs. To allow that every time, set "
        "`driver.upgrade.drain.deleteEmptyDir`. With Helm: `driver.manager.env` DRAIN_DELETE_EMPTYDIR_DATA=true.",
    ),
    in_driver(
        causes.DRIVER_IN_USE,
        "cannot delete Pods (that )?(declare no controller|not managed by)",
        summary="the driver manager's drain stops at pods that no controller would recreate, so the old driver stays.",
        fix="Have their owners finish or delete the pods above. "
        "`driver.upgrade.podDeletion.force` deletes them unasked. "
        "With Helm: `driver.manager.env` DRAIN_USE_FORCE=true.",
    ),
    in_driver(
        causes.DRIVER_IN_USE,
        "violate the pod's disruption budget",
        summary="a PodDisruptionBudget refuses the driver manager's drain, so the old driver stays.",
        fix="Find it with `kubectl get pdb -A`. Have its owner add a replica on another node, or relax it.",
    ),
    in_driver(
        causes.DRIVER_IN_USE,
        "still hold GPU resource claims.*",
        summary="pods still hold GPU claims, so the driver manager cannot replace the driver.",
        fix="Have their owners stop the pods above, or run `kubectl drain NODE --ignore-daemonsets`.",
    ),
    in_driver(
        causes.DRIVER_IN_USE,
        "running an X server",
        summary="a desktop or console on the node uses the GPU, so the driver cannot be replaced.",
        fix="Drain the node. Turn its display manager off, remove any driver that its OS installed, and reboot it.",
    ),
    in_driver(
        STALE_MOUNT,
        "failed to (recursively )?unmount",
        r"/run/nvidia/driver\S*.{0,30}(resource|target is) busy",
        "an instance of the NVIDIA driver is already running",
    ),
    in_driver(
        causes.DRIVER_IN_USE,
        "(driver|module nvidia\\w*) is (still )?in use",
        "(failed|unable) to (unload|uninstall|cleanup) .{0,30}(nvidia|driver|kernel module)",
        "kernel module .{0,20}appears to (already )?be (already )?loaded",
        "(failed|unable) to (drain|evict|delete all GPU pods)",
        "cannot (delete|evict) pods?",
    ),
    in_nvidia_pod(UNLICENSED, "failed to acquire licen[cs]e", "vGPU.{0,40}unlicensed", "client_configuration_token"),
    in_nvidia_pod(
        NO_IOMMU,
        r"group \d+ is not viable",
        summary="another device in the GPU's IOMMU group, such as its audio function, is not bound to vfio-pci.",
        fix="Bind every device of that group to vfio-pci on the node.",
    ),
    in_other_pod(
        causes.MODULE_LOAD,
        r"Failed loading kernel module (mlx|ib_)\w+",
        summary="the NIC's driver was built, but its modules do not load, as when the node's own load first.",
        fix="Read `dmesg` on the node. Blacklist the node's own mlx5 and ib modules, "
        "or keep them and leave the NIC's driver to the host.",
    ),
    in_other_pod(
        NO_IOMMU,
        "IOMMU is not enabled",
        r"iommu_group\S*: no such file",
        "no IOMMU",
        r"vfio-manage.{0,40}write error: Invalid arg",
    ),
    in_other_pod(
        VGPU_HOST,
        "no parent devices found",
        summary="the vGPU device manager finds no mdev device for the GPU, so it cannot make vGPUs.",
        fix="Check that the vGPU manager has loaded, and that SR-IOV is on. On kernels from 6.8, newer GPUs have no "
        "mdev: upgrade the operator, or make the vGPUs on the host, with `sriov-manage` and `current_vgpu_type`.",
    ),
    in_other_pod(
        VGPU_HOST,
        "Failed to enable VFs",
        "unable to apply config .{0,80}exit status",
        "failed to apply vGPU",
    ),
)
