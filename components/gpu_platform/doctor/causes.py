"""What a pod's log and state can give away: what stops a node's driver, toolkit, CUDA or plugin, or any pod."""

from gpu_platform.doctor.hits import Cause, symptom

_HOST_DRIVER = "install a driver in this node's image, which the operator then uses"
_ALL_AT_ONCE = "Drain the GPU nodes before you switch to it: they all lose their driver at once."
UNKNOWN_PATHS = {
    "socket": "PATH-OF-THE-SOCKET",
    "root": "/run/nvidia/driver for the operator's, / for the host's, /home/kubernetes/bin/nvidia for GKE's",
}

KERNEL_HEADERS = Cause(
    "kernel-headers",
    "driver",
    "the driver container finds no kernel headers for the running kernel, so it cannot build the driver.",
    f"Upgrade the node to a kernel whose header packages are still published, and reboot; or {_HOST_DRIVER}.",
    "`driver.enabled=false` uses a host driver; `driver.repoConfig.configMapName` adds a repository that has them.",
)
DRIVER_BUILD = Cause(
    "driver-build",
    "driver",
    "this driver version does not compile against the node's kernel; usually the driver is too old for it.",
    "Set a newer `driver.version`, or go back to the kernel that it last built on.",
    "raise `driver.version`.",
)
PACKAGE_MIRROR = Cause(
    "package-mirror",
    "driver",
    "the driver container cannot reach the package repositories that it takes kernel headers from.",
    "Let the nodes reach them, or set `driver.packageMirror` or `driver.proxy`. "
    f"`driver.precompiled: true` needs neither. {_ALL_AT_ONCE}",
    "name a mirror in `driver.repoConfig.configMapName`, or put HTTP_PROXY and HTTPS_PROXY in `driver.env`.",
    permanent=False,
)
SECURE_BOOT = Cause(
    "secure-boot",
    "driver",
    "the kernel rejects the unsigned driver module, as Secure Boot is on.",
    "Turn Secure Boot off for these nodes, or put a signed driver in their image. "
    f"On Ubuntu, `driver.precompiled: true` is signed too. {_ALL_AT_ONCE}",
    "`driver.usePrecompiled=true` with a branch as `driver.version`, or `driver.enabled=false`.",
)
GPU_CLAIMED = Cause(
    "gpu-claimed",
    "driver",
    "another kernel driver, such as nouveau or vfio-pci, holds the GPUs.",
    "Blacklist nouveau (or unbind vfio-pci) in the node image, rebuild the initramfs, and reboot.",
)
MODULE_TYPE = Cause(
    "driver-unsuited",
    "driver",
    "this driver, or this kind of kernel module, does not support the node's GPUs.",
    "Set a `driver.version` that lists the GPU: 580 is the last branch for Volta and Pascal. "
    "Or set `driver.kernelModuleType`: `open` for Blackwell and Grace, `proprietary` before Turing.",
    "`driver.kernelModuleType` and `driver.version`.",
)
MODULE_LOAD = Cause(
    "module-load",
    "driver",
    "the driver was built, but the kernel would not load it. The log does not say why.",
    "Read `dmesg` on the node. Check that nouveau is blacklisted, that the GPU shows in `lspci`, "
    "and that `mokutil --sb-state` allows unsigned modules.",
)
DRIVER_IN_USE = Cause(
    "driver-in-use",
    "driver",
    "the old driver cannot be unloaded while something uses the GPUs, so the new one cannot start.",
    "Evict the node's GPU pods (`kubectl drain NODE --ignore-daemonsets`), stop host processes that hold "
    "/dev/nvidia*, or reboot it. `driver.upgrade.podDeletion.force` and `driver.upgrade.drain.enabled` automate that.",
    "`driver.upgradePolicy.gpuPodDeletion.force` and `driver.upgradePolicy.drain.enable`.",
    permanent=False,
)
DRIVER_MISSING = Cause(
    "driver-missing",
    "driver",
    "no working NVIDIA driver is found on the host, and the operator does not install one here.",
    "Set `driver.mode: container`, or use a node image with a driver; if that lies outside `/`, set `driver.root`.",
    "`driver.enabled=true`, or `hostPaths.driverInstallDir`.",
    gives_way_to="*",  # The validator also finds no driver where something keeps the driver's pod away.
)
DRIVER_IMAGE = Cause(
    "driver-image",
    "driver",
    "no driver image exists for this driver version and node OS. The operator adds the OS to the tag, "
    "and only a few are published.",
    f"Use a supported OS such as Ubuntu LTS with a `driver.version` that is published for it; or {_HOST_DRIVER}.",
    "change `driver.version`, or set `driver.enabled=false`.",
)
PRECOMPILED_IMAGE = Cause(
    "precompiled-image",
    "driver",
    "no precompiled driver image is published for this kernel.",
    "Run a kernel that has an image, or set `driver.precompiled: false` with a full `driver.version`. "
    "That takes the driver from all GPU nodes at once, so drain those that work first.",
    "`driver.usePrecompiled=false` with a full `driver.version`.",
)
VERSION_MISMATCH = Cause(
    "driver-mismatch",
    "driver",
    "the loaded kernel module and the driver's libraries are of different versions.",
    "Reboot the node. If it comes back, remove the second driver install, and stop unattended upgrades of the first. "
    "If the driver is the cloud's, upgrade the node's image.",
)
GPU_LOST = Cause(
    "gpu-unhealthy",
    "driver",
    "a GPU of this node has failed or cannot be reached.",
    "Drain and reboot the node, and read the Xid errors in `dmesg`. If it recurs, have the hardware replaced. "
    "`gpu-platform verify --node NODE` tests it before you uncordon it.",
    once_a_node=True,
)
MOCK_ROOT = Cause(
    "mock-driver-incomplete",
    "driver",
    "the validator fails against Mokka's driver: a staged file or part of the overlay is missing.",
    "Use `driver.mode: mock`, which sets the overlay. On the node, check that CDI is on and that "
    "/run/nvidia/driver/usr/lib64/libnvidia-ml.so* exists.",
    "`validator.driver.env` DISABLE_DEV_CHAR_SYMLINK_CREATION=true, `validator.cuda.env` WITH_WORKLOAD=false.",
    permanent=False,
)
DEV_CHAR = Cause(
    "dev-char-symlinks",
    "driver",
    "the validator cannot create the /dev/char links to the GPU devices.",
    "Put DISABLE_DEV_CHAR_SYMLINK_CREATION=true in `operator.values.validator.driver.env`.",
    "the same in `validator.driver.env`.",
)
SOCKET = Cause(
    "containerd-socket",
    "toolkit",
    "the container toolkit looks for containerd's socket in the wrong place, so it cannot add the NVIDIA runtime.",
    "Set `distribution` to match the cluster, or `toolkit.containerdSocket: {socket}`. "
    "k0s and MicroK8s also need their own CONTAINERD_CONFIG, in `operator.values.toolkit.env`.",
    "`toolkit.env` CONTAINERD_SOCKET={socket}.",
)
RUNTIME_CONFIG = Cause(
    "containerd-config",
    "toolkit",
    "the container toolkit misreads containerd's config, or rewrites it so that containerd or the pod network stops.",
    "Set `toolkit.configSource: file`, and remove any old `toolkit.version`. On a node that is down, delete "
    "/etc/containerd/conf.d/99-nvidia.toml and restart containerd, or replace the node. "
    "k0s and MicroK8s also need their own CONTAINERD_CONFIG, in `operator.values.toolkit.env`.",
    "`toolkit.env` RUNTIME_CONFIG_SOURCE=file, on a current operator.",
)
NO_RUNTIME = symptom(
    "runtime-missing",
    "toolkit",
    "the container runtime has no NVIDIA runtime configured, so containers get no GPUs.",
    "If the toolkit runs here, restart containerd, and check `distribution` and `toolkit.containerdSocket`. "
    "If not, set `toolkit.enabled: true`, or configure the node image's own toolkit.",
    "`toolkit.enabled=true`, with CONTAINERD_SOCKET and CONTAINERD_CONFIG in `toolkit.env` if containerd's paths are "
    "unusual; or the image's runtime as `operator.runtimeClass`.",
)
NO_NVML = Cause(
    "nvml-unavailable",
    "toolkit",
    "a container cannot load the driver's NVML library: the toolkit is not in containerd's config, "
    "the pod does not use its runtime, or the host's driver is broken.",
    "Run `nvidia-smi` on the node. If that works, set `toolkit.enabled: true` and restart containerd.",
    "`toolkit.enabled=true`; for a device plugin installed by itself, `runtimeClassName=nvidia`.",
    permanent=False,
)
FABRIC_MANAGER = Cause(
    "fabric-manager",
    "cuda",
    "CUDA cannot start on this NVSwitch system, as Fabric Manager is not running or does not match the driver.",
    "Install and start `nvidia-fabricmanager` on the host, at exactly the driver's version; "
    "or set `driver.mode: container`, whose image runs it.",
    permanent=False,
)
CUDA_TOO_NEW = Cause(
    "cuda-driver-too-old",
    "cuda",
    "the driver that containers see is too old for their CUDA version.",
    "Raise `driver.version`, or the node image's driver. If it is recent, check that the NVIDIA runtime is in use.",
    "raise `driver.version`.",
)
DRA_ROOT = Cause(
    "dra-driver-root",
    "gpus",
    "the DRA kubelet plugin finds no driver under its driver root, so it publishes no GPUs.",
    "Make `driver.mode`, `driver.root` and `distribution` say where the driver really is.",
    "set the DRA chart's `nvidiaDriverRoot` to {root}.",
)
MIG_STRATEGY = Cause(
    "mig-strategy",
    "gpus",
    "the MIG strategy contradicts the node's layout: `single` needs every GPU cut into equal slices, "
    "and `none` offers no slices.",
    "Describe the layout in `pools`, which derives the strategy, or give the node a uniform `nvidia.com/mig.config`.",
    "`mig.strategy=mixed`.",
    gives_way_to="layout-gone",
    once_a_node=True,
)
PLUGIN_CONFIG = Cause(
    "plugin-config",
    "gpus",
    "the device plugin cannot use its config.",
    "Correct the node's `nvidia.com/device-plugin.config` label, or describe the sharing in `pools`.",
    "check `devicePlugin.config`.",
    symptom=True,
)

MIG_FAILED = Cause(
    "mig-failed",
    "gpus",
    "the MIG manager could not apply the node's layout.",
    "Check that the layout suits this GPU model, which `gpu` in its pool should name. If a GPU was in use, drain the "
    "node and delete its MIG manager pod to try again. A cloud VM may need a reboot to turn MIG on.",
    once_a_node=True,
    permanent=False,
)
NOT_REGISTERED = symptom(
    "dra-not-registered",
    "gpus",
    "pods cannot start, as the kubelet has no NVIDIA DRA plugin registered.",
    "Check that the DRA kubelet plugin runs on the node, and delete its pod so that it registers again.",
)
TOO_MUCH = Cause(
    "pod-asks-too-much",
    "services",
    "the pod asks for more than any node that it may use has.",
    "Ask for no more than one node has, and spread the work over several pods; or add larger nodes.",
)

# These can stop any pod of the platform. A hit takes the stage of the pod that it is about.
IMAGE_PULL = Cause(
    "image-pull",
    "cluster",
    "the image of {part} cannot be pulled.",
    "Check its name and tag, that the nodes can reach the registry, and the pull Secret. "
    "`images.registry` moves every image to a mirror.",
    "the chart's `repository`, `version` and `imagePullSecrets` values.",
    permanent=False,
)
OUT_OF_MEMORY = Cause(
    "out-of-memory",
    "cluster",
    "{part} is killed for using more memory than its limit.",
    "Raise its `resources.limits.memory`, in the release's `values`.",
    permanent=False,
)
OPEN_FILES = Cause(
    "inotify-limit",
    "cluster",
    "{part} has run out of inotify instances or open files.",
    "Raise `fs.inotify.max_user_instances` and `fs.inotify.max_user_watches` on the node.",
    permanent=False,
)
PRIVILEGE = Cause(
    "privilege-denied",
    "cluster",
    "{part} is denied something on the node, by SELinux, AppArmor or its own security context.",
    "Look for the denial with `ausearch -m avc` or `dmesg` on the node, and remove any `securityContext` that the "
    "release's `values` or a policy engine adds.",
    permanent=False,
)
UNSCHEDULABLE = symptom(
    "pod-unschedulable",
    "cluster",
    "no node can take {part}.",
    "Add a node that suits it, or change its tolerations, selector or requests in the release's `values`.",
)
POD_FAILING = symptom(
    "pod-failing",
    "cluster",
    "{part} fails in container `{container}`, for a reason that no rule knows.",
    "Read the lines above, and the rest with `kubectl -n {namespace} logs {pod} -c {container} --previous`.",
)
STUCK = symptom(
    "stage-stuck",
    "cluster",
    "stuck waiting for {what}, for a reason that no rule knows.",
    "Look at `kubectl describe` and the log of what is named above, then at the node's kubelet and containerd.",
)
