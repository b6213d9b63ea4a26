"""The container toolkit, and the container runtime that it configures."""

from gpu_platform.doctor import causes
from gpu_platform.doctor.hits import Cause
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.wordings import driver
from gpu_platform.doctor.wordings.signature import Signature, in_nvidia_pod, in_users_pod

RESTART = Cause(
    "runtime-restart",
    "toolkit",
    "the toolkit has written the container runtime's config, but cannot make the runtime load it.",
    "Restart the runtime on the node. If this recurs, set `distribution` to match the cluster, or `toolkit.nri: true`, "
    "which needs no restart.",
    permanent=False,
)
CDI_SPEC = Cause(
    "cdi-spec",
    "toolkit",
    "the container runtime finds no CDI spec for the device that the container is given.",
    "Delete this node's toolkit pod and its device or DRA plugin pod, which write the specs to /var/run/cdi anew. "
    "With a host's own toolkit, run `nvidia-ctk cdi generate --output=/var/run/cdi/nvidia.yaml`, and check /etc/cdi "
    "for an older copy.",
    permanent=False,
)
HOOK = Cause(
    "toolkit-hook",
    "toolkit",
    "the container toolkit fails as it adds the GPUs to a container.",
    "Run `nvidia-container-cli -k -d /dev/tty info` on the node, which says more than the line above.",
    permanent=False,
)
DENIED = Cause(
    "gpu-access-denied",
    "toolkit",
    "the container has the GPU's device files, but may not open them.",
    "Look for an SELinux denial with `ausearch -m avc` on the node. "
    "Otherwise check the group and mode of /dev/nvidia*, "
    "and that the toolkit's `no-cgroups` is false.",
    permanent=False,
)
MIG_MONITOR_FIX = (
    "Give its container NVIDIA_MIG_MONITOR_DEVICES=all and the SYS_ADMIN capability. "
    "Its chart does both when `migStrategy` is not `none`."
)

NOT_LINKED = "the toolkit gives containers nvidia-smi, but the driver's libraries are not in their linker cache."

ROWS = (
    in_nvidia_pod(
        causes.RUNTIME_CONFIG,
        "unsupported config version",
        "config version \\d higher than root config",
        "(unable|failed) to load (containerd )?config.{0,120}config dump",
    ),
    Signature(
        (roles.TOOLKIT,),
        causes.SOCKET,
        "unable to dial",
        "dial unix \\S*(containerd|sock-dir)\\S*: connect: (no such file|connection refused)",
        "unable to (signal|restart) containerd.{0,200}(sock|no such file)",
        passing=True,
    ),
    Signature(
        (roles.TOOLKIT,),
        causes.RUNTIME_CONFIG,
        r"config\S*\.toml\W{1,3}(is a directory|no such file)",
        "config file is a directory",
        summary="the path that the toolkit is given for containerd's config is not that file.",
        fix="Set `distribution` to match the cluster, or give the file as CONTAINERD_CONFIG in "
        "`operator.values.toolkit.env`.",
        passing=True,
        last_words=True,
    ),
    in_nvidia_pod(
        causes.DEV_CHAR,
        "failed to determine major",
        summary="this toolkit and validator are too old for the node's driver, whose device names changed with 550.",
        fix="Upgrade the operator to v23.9.2 or later, and remove any old `toolkit.version`.",
    ),
    in_nvidia_pod(causes.DEV_CHAR, "error creating symlink", "failed to create symlinks under /dev/char"),
    Signature(
        (roles.TOOLKIT,),
        causes.SOCKET,
        "failed to find valid nri socket",
        summary="the toolkit's NRI plugin finds no NRI socket, as NRI is off in the container runtime.",
        fix="Turn NRI on in containerd's config, or remove `toolkit.nri`. With Helm: `cdi.nriPluginEnabled=false`.",
    ),
    Signature(
        (roles.TOOLKIT,),
        RESTART,
        "unable to (restart|signal) (containerd|crio|docker)",
        "unable to send SIGHUP",
        passing=True,
    ),
    Signature(
        (roles.TOOLKIT,),
        RESTART,
        "Completed 'cleanup' for",
        summary="the toolkit is stopped each time that it restarts the container runtime, "
        "and undoes its config as it goes.",
        fix="Upgrade the operator, and containerd if it is 1.6.9. Or set `toolkit.nri: true`, which needs no restart.",
        passing=True,
        last_words=True,
    ),
    in_nvidia_pod(
        CDI_SPEC,
        r"nvidia-(persistenced|fabricmanager)/socket.{0,200}no such (file|device)",
        summary="containers are given the socket of a daemon of the driver that does not run on the node.",
        fix="Start the service that the line names on the node, or write the CDI spec anew without it.",
    ),
    in_nvidia_pod(
        HOOK,
        r"lstat /run/nvidia/driver/dev/nvidia(ctl|\d+): no such file",
        summary="the device plugin names devices under the driver container's root, and the driver is not there.",
        fix="If the driver is the host's, delete the node's device plugin pod and its validator pod. "
        "For a plugin installed by itself, set `nvidiaDriverRoot=/`.",
        passing=True,
    ),
    in_nvidia_pod(
        HOOK,
        r"/dev/nvidia(-uvm|-modeset|-caps|ctl)\S*.{0,20}no such file",
        summary="a device file of the driver is missing on the node, as its kernel module is not loaded.",
        fix="Run `nvidia-modprobe -u -m -c 0` on the node, and have that done at boot.",
        passing=True,
    ),
    in_nvidia_pod(
        CDI_SPEC,
        r"(CDI|spec).{0,200}(unknown field|invalid version|unsupported version)",
        summary="the container runtime is too old to read the CDI specs that this toolkit writes.",
        fix="Upgrade containerd or CRI-O, or use the toolkit version that the operator's chart pins.",
    ),
    in_nvidia_pod(
        causes.RUNTIME_CONFIG,
        "expected cgroupsPath to be of format",
        summary="the NVIDIA runtime and the kubelet use different cgroup drivers.",
        fix="Give the `nvidia` runtime the same `SystemdCgroup` as runc in containerd's config, "
        "and restart containerd.",
    ),
    in_nvidia_pod(
        HOOK,
        "no runtime binary found",
        "error constructing low-level runtime",
        summary="the NVIDIA runtime cannot find runc or crun, which this distribution keeps outside the PATH.",
        fix="Add its full path to `runtimes` in the toolkit's config.toml on the node.",
    ),
    in_nvidia_pod(
        CDI_SPEC,
        r"fork/exec \S*nvidia-(ctk|cdi-hook): no such file",
        summary="the node's CDI spec names a hook of the toolkit at a path where the node does not have it.",
        fix="Find nvidia-cdi-hook on the node, and give its path as NVIDIA_CDI_HOOK_PATH in the `env` of the device "
        "or DRA plugin, which writes the spec. If the node has none, install the toolkit.",
    ),
    in_nvidia_pod(
        HOOK,
        r"nvidia-container-cli\S*: initialization error: (load library failed|change root failed)",
        summary="the NVIDIA runtime is in use, but finds no driver under the root that its config names.",
        fix="Run `nvidia-smi` on the node. If there is no driver, install one. Otherwise delete the node's toolkit "
        'pod, which writes that config anew. For a toolkit and driver of the host, set `root = "/"` in config.toml.',
        passing=True,
    ),
    in_nvidia_pod(
        CDI_SPEC,
        "failed to stat CDI host device",
        r"(detection error: open|mount error: stat) failed.{0,200}no such file",
        r"CDI.{0,200}(failed to inject devices|error (loading|parsing)|conflicting device)",
        r"(error mounting|failed to fulfil mount request).{0,200}(nvidia|libcuda).{0,300}no such file",
        summary="the node's CDI spec or driver root names files that are gone, as after a driver change.",
    ),
    in_nvidia_pod(
        HOOK,
        "ldcache error",
        r"ldconfig\S*.{0,30}(no such file|failed)",
        summary="the toolkit cannot run the host's ldconfig, so it cannot give containers the driver's libraries.",
        fix="Upgrade the toolkit. In a host's own, set `ldconfig` in /etc/nvidia-container-runtime/config.toml to "
        "`@` and the real path of that program. Or put that toolkit in CDI mode, which does not run it.",
    ),
    in_nvidia_pod(
        HOOK,
        "failed to add device rules",
        "cgroup subsystem devices not found",
        r"bpf_prog_(query|load).{0,60}failed",
        summary="the toolkit cannot add the GPUs to the container's cgroup.",
        fix="Upgrade the toolkit, and use CDI, under which the runtime sets the cgroup. "
        "Otherwise check that `net.core.bpf_jit_harden` is not 2.",
    ),
    in_nvidia_pod(
        HOOK,
        "unsupported IMEX channel value: all",
        summary="this toolkit gives an old CUDA image an IMEX setting that it then refuses.",
        fix="Upgrade the toolkit, or use a current CUDA image.",
    ),
    in_nvidia_pod(
        HOOK,
        "driver rpc error: timed out",
        summary="the driver takes too long to answer the toolkit: persistence mode is off, or a GPU is failing.",
        fix="Look for Xid errors in `dmesg` on the node. If there are none, run `nvidia-persistenced` there.",
    ),
    in_nvidia_pod(
        HOOK,
        r"device error: \S+ unknown device",
        summary="the container is given a GPU or MIG device that the driver does not have.",
        fix="Delete this node's device plugin pod, so that it lists the devices again, and recreate the pod. "
        "If the pod sets NVIDIA_VISIBLE_DEVICES itself, remove that.",
    ),
    in_nvidia_pod(
        HOOK,
        "mount error: file creation failed.{0,300}file exists",
        summary="the image holds its own copy of the driver's files, where the toolkit mounts the node's.",
        fix="Rebuild the image without libnvidia-*, libcuda and nvidia-smi, and not under the NVIDIA runtime. "
        "If it ran before the node's image or toolkit changed, go back to those.",
    ),
    in_nvidia_pod(
        HOOK,
        "invoking the NVIDIA Container Runtime Hook directly",
        summary="the toolkit is in CDI mode, but the container is started with its legacy hook.",
        fix="Run the pod with `runtimeClassName: nvidia`, "
        "and remove any OCI hook that an earlier toolkit left on the node.",
    ),
    Signature(
        (roles.PLUGIN, roles.GFD, roles.EXPORTER),
        DENIED,
        "(MIG|memory info|GPU instance|parent device).{0,200}Insufficient Permissions",
        summary="{part} may not read the node's MIG devices.",
        fix=MIG_MONITOR_FIX,
    ),
    in_nvidia_pod(
        DENIED,
        "Insufficient Permissions",
        "NVML_ERROR_NO_PERMISSION",
        r"/dev/nvidia\S*.{0,20}(permission denied|operation not permitted)",
    ),
)
WAITING = (
    Signature(
        (roles.DRA_PLUGIN,),
        causes.DRA_ROOT,
        r"nvidia-smi: .?/.{0,120}libnvidia-ml\S*: not found",
        summary="the DRA kubelet plugin finds nvidia-smi, but not libnvidia-ml.so.1 in the folders that it searches.",
        fix="Find the library on the node with `ldconfig -p`. Link it into /usr/lib64 under the driver root, or "
        "upgrade the DRA driver, which searches more places.",
        passing=True,
    ),
    in_nvidia_pod(
        causes.CUDA_TOO_NEW,
        "driver version is insufficient for CUDA",
        "unsatisfied condition: (cuda>=|brand ?=)",
        "PTX was compiled with an unsupported toolchain",
    ),
    in_nvidia_pod(
        causes.CUDA_TOO_NEW,
        r"undefined symbol: (?-i:nvml|cu)(?-i:[A-Z])\w+",
        "initiali[sz]e NVML: (ERROR_)?Function.Not.Found",
        summary="{part} calls a function that the node's driver is too old to have.",
        fix="Raise `driver.version` or the node image's driver, or use an older version of its image.",
    ),
    Signature(
        (roles.DRA_PLUGIN,),
        causes.DRA_ROOT,
        "check failed.{0,400}(driver|NVIDIA_DRIVER_ROOT)",
        "(nvidia-smi|libnvidia-ml\\S*): not found",
        "(failed to|error) locat\\w+ .{0,40}(driver librar|libnvidia-ml|nvidia-smi)",
        passing=True,
    ),
    in_nvidia_pod(
        causes.DRIVER_MISSING,
        "driver not loaded",
        "ERROR_DRIVER_NOT_LOADED",
        "couldn't communicate with the NVIDIA driver",
        "failed to validate the driver",
        "no pre-installed driver detected",
        r"/dev/nvidiactl.{0,20}not found",
        "chroot: failed to run command .{1,3}nvidia-smi",
        passing=True,
    ),
    in_nvidia_pod(
        causes.DRIVER_MISSING,
        r"(failed to|error) locat\w+ .{0,40}(libcuda|libnvidia-ml|driver librar)",
        r"pattern libcuda\S* not found",
        "failed to get libraries for driver version",
        summary="{part} finds no driver libraries under the driver root that it is given.",
        fix="Make `driver.mode` and `driver.root` say where the driver is. With Helm: `nvidiaDriverRoot`, or the "
        "operator's `hostPaths.driverInstallDir`.",
        passing=True,
    ),
    in_users_pod(CDI_SPEC, "unresolvable CDI devices"),
    in_nvidia_pod(
        causes.NO_RUNTIME,
        "no runtime for .{1,2}nvidia[\\w-]*.{1,2} is configured",
        "RuntimeHandler .{1,2}nvidia[\\w-]*.{1,2} not supported",
        "failed to find runtime handler nvidia",
        "nvidia-smi.{1,3} executable file not found",
        "unresolvable CDI devices",
        passing=True,
    ),
    in_nvidia_pod(
        causes.NO_RUNTIME,
        r"nvidia-container-runtime\S*: (no such file|executable file not found)",
        summary="the container runtime's config names an NVIDIA runtime that is not on the node at that path.",
        fix="If the toolkit is the node's own, install nvidia-container-toolkit and nvidia-container-toolkit-base "
        "there, or correct `BinaryName` in containerd's config. If the operator put it there and was then removed, "
        "take that runtime out of the config, and restart containerd.",
        passing=True,
    ),
    Signature(
        (roles.VALIDATOR,),
        HOOK,
        "NVIDIA-SMI couldn't find libnvidia-ml",
        summary=NOT_LINKED,
        fix="In the toolkit's config.toml on the node, set `ldconfig` to `@` and the host's real program, which is "
        "/sbin/ldconfig.real on Ubuntu. Or upgrade the toolkit, and use CDI.",
    ),
    in_nvidia_pod(
        causes.NO_NVML,
        "could not load NVML",
        "ERROR_LIBRARY_NOT_FOUND",
        "libnvidia-ml.so\\S*: cannot open shared object",
        "incompatible (platform|strategy) detected",
        "invalid device discovery strategy",
        "detected non-NVML platform",
        "DCGM initialization error",
        "NVML.{0,40}shared library not found",
    ),
    Signature(
        (roles.PLUGIN,),
        driver.NO_DEVICE,
        "No devices found. Waiting indefinitely",
        summary="the device plugin finds no GPU on this node.",
        fix="Run `nvidia-smi` on the node. If it finds none either, read the NVRM lines of `dmesg`: Blackwell needs "
        "the open kernel modules. If it finds them, give the plugin `runtimeClassName: nvidia`.",
        passing=True,
        last_words=True,
    ),
    in_nvidia_pod(
        HOOK,
        r"error executing hook \S*nvidia-container-\S*hook",
        summary="the toolkit's hook fails under crun, which does not pass its message on.",
        fix="If this began with an upgrade of the node, take the next patch release, or use runc. Otherwise set "
        "`debug` in the toolkit's config.toml on the node, and read that file.",
        passing=True,
    ),
    in_nvidia_pod(
        HOOK,
        "nvidia-container-cli(.real)?: .{0,40}error",
        "nvidia-c(di-hook|tk).{0,80}(error|fail|no such)",
        "error running createContainer hook",
        passing=True,
    ),
)
"""What a pod says when an earlier stage has not given it the driver. A row with a nearer cause comes first."""
