"""What a user's program, or the kubelet on its behalf, says when the fault is not the program's own."""

from functools import partial

from gpu_platform.doctor import causes
from gpu_platform.doctor.hits import Cause, warning
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.wordings.signature import (
    Signature,
    in_nvidia_pod,
    in_users_pod,
)

_in_cuda_test = partial(Signature, (roles.CUDA_TEST,))

ACCESS_LOST = Cause(
    "gpu-access-lost",
    "toolkit",
    "running containers have lost their GPUs. A `systemctl daemon-reload` does that to those which the toolkit's "
    "legacy hook set up, as systemd resets their cgroups.",
    "Recreate the pods. To stop it recurring, use CDI (the default from operator v25.10), "
    "or run the device plugin with "
    "PASS_DEVICE_SPECS=true after `nvidia-ctk system create-dev-char-symlinks --create-all` on each node.",
)
IMAGE_UNSUITED = Cause(
    "image-lacks-gpu-code",
    "services",
    "the program was not compiled for this GPU's architecture.",
    "Use a build for this GPU, or select nodes with another model. Blackwell needs CUDA 12.8 or later.",
)
SEES_NO_GPU = Cause(
    "pod-sees-no-gpu",
    "services",
    "the program finds no GPU or driver library, although its pod was given a GPU.",
    "Check that the image does not override NVIDIA_VISIBLE_DEVICES, NVIDIA_DRIVER_CAPABILITIES or LD_LIBRARY_PATH. "
    "`gpu-platform verify --node NAME` shows whether the node is at fault.",
)
NO_VIDEO = warning(
    "pod-lacks-driver-capability",
    "services",
    "the program looks for the driver's video or graphics libraries, which the pod was not given.",
    "Set NVIDIA_DRIVER_CAPABILITIES=all in it. If that does not help, the node's driver lacks them.",
)
GPU_BUSY = Cause(
    "gpu-exclusive",
    "services",
    "the GPU is in exclusive compute mode, and another process has it.",
    "Unless the node shares by MPS, run `nvidia-smi -c DEFAULT` on it.",
)
CUDA_INIT = Cause(
    "cuda-init",
    "cuda",
    "CUDA cannot start although the driver runs. Most often the kernel module nvidia_uvm is missing or broken.",
    "Check that nvidia_uvm is loaded, and read `dmesg` on the node. Drain and reboot it. If that does not help, "
    "load the module with `uvm_disable_hmm=1`, or use a newer driver.",
    permanent=False,
)
NCCL = Cause(
    "nccl-transport",
    "services",
    "NCCL cannot use the fabric's devices, and fails or falls back to TCP.",
    "Have the pod request the fabric's resource, and mount no /dev/infiniband from the host: it would see devices "
    "that it may not open. Check that the image has the fabric's NCCL plugin.",
)
ON_TCP = warning(
    "nccl-on-tcp",
    "services",
    "the pod was given devices of the fabric, but NCCL has fallen back to TCP.",
    NCCL.fix,
)
NCCL_FAILS = warning(
    "nccl-fails",
    "services",
    "NCCL fails between the job's GPUs, for a reason that no rule knows.",
    "Run it with NCCL_DEBUG=INFO, and read the first WARN line. Check that the fabric's device plugin and the image's "
    "NCCL plugin are recent enough for this machine type.",
)
ADMISSION = Cause(
    "pod-admission",
    "services",
    "the kubelet refused the pod, as the device plugin had no healthy GPU for it. After a reboot, pods return "
    "before the plugin does.",
    "Delete the failed pod. Its controller, if it has one, has made another or will.",
)
CLAIM_UNPREPARED = Cause(
    "claim-not-prepared",
    "services",
    "the node's DRA plugin cannot prepare the pod's claim.",
    "Read the log of that plugin on the node, which says more than the line above.",
    permanent=False,
)

ROWS = (
    in_nvidia_pod(ACCESS_LOST, "(failed to initiali[sz]e NVML|nvml init failed|NVMLError).{0,3}Unknown( Error)?"),
    in_nvidia_pod(
        causes.CUDA_TOO_NEW,
        "forward compatibility was attempted",
        summary="the image's CUDA is newer than the driver, and its compatibility libraries do not work on this GPU.",
        fix="Raise `driver.version`, or use an image with an older CUDA.",
    ),
    in_users_pod(
        causes.CUDA_TOO_NEW,
        "unsatisfied condition: cuda>=",
        "driver version is insufficient for CUDA",
        "driver on your system is too old",
        "PTX was compiled with an unsupported toolchain",
        summary="the image's CUDA needs a newer driver than the node has.",
        fix="Use an image with an older CUDA, or raise `driver.version` or the node image's driver.",
    ),
    in_nvidia_pod(IMAGE_UNSUITED, "no kernel image is available", r"sm_\d+ is not compatible with"),
    in_users_pod(
        IMAGE_UNSUITED,
        "Automatically detected platform cpu",
        "not compiled with CUDA enabled",
        summary="the pod has a GPU, but its image was built for the CPU alone.",
        fix="Use the image's build for CUDA, whose tag often ends in `-gpu` or `-cuda`.",
    ),
    in_nvidia_pod(GPU_BUSY, r"devices?(\(s\))? (is/)?are busy or unavailable"),
    _in_cuda_test(
        causes.MIG_STRATEGY,
        "no CUDA-capable device is detected",
        summary="CUDA finds no device although the driver runs, as when a GPU has MIG mode on and no instances.",
        fix="Check `nvidia-smi -L` on the node. Give it a MIG layout, or the label nvidia.com/mig.config=all-disabled.",
    ),
    _in_cuda_test(
        GPU_BUSY,
        "error code out of memory",
        summary="the CUDA test finds no free memory on the GPU, as other processes hold it all.",
        fix="Find them with `nvidia-smi` on the node. To skip the test on busy nodes, put WITH_WORKLOAD=false in "
        "`operator.values.validator.cuda.env`.",
    ),
    _in_cuda_test(
        CUDA_INIT,
        "error code (operation not supported|OS call failed)",
        summary="the driver runs, but does not allow CUDA on this GPU.",
        fix="On a vGPU, check its licence with `nvidia-smi -q`, and that its profile is a C or Q one. "
        "Otherwise read `dmesg` on the node for errors of nvidia_uvm.",
    ),
    in_nvidia_pod(
        CUDA_INIT,
        r"(error code|CUDA error:|Error 3:) initialization error",
        "CUDA unknown error",
        "error code unknown error",
        "CUDA_ERROR_UNKNOWN",
    ),
    in_users_pod(
        NCCL,
        r"/dev/shm/nccl.{0,120}(no space|fail)",
        "error while creating shared memory segment",
        summary="NCCL has too little shared memory.",
        fix="Mount an `emptyDir` with `medium: Memory` at /dev/shm.",
    ),
    in_users_pod(
        NCCL,
        r"ibv_(reg_mr|create_[cq][qp])\w* failed.{0,40}(cannot allocate|not permitted)",
        summary="NCCL cannot lock the memory that RDMA needs.",
        fix="Add the IPC_LOCK capability to the container, "
        "or set LimitMEMLOCK=infinity for the node's container runtime.",
    ),
    in_users_pod(NCCL, r"NCCL WARN (NET/(OFI|IB)|Call to ibv_).{0,120}(fail|unable|error|no eligible|couldn't)"),
    in_users_pod(ON_TCP, "NCCL INFO Using network Socket"),
    Signature(
        (roles.PLUGIN_TEST,),
        ADMISSION,
        "number of devices unavailable|OutOfnvidia",
        summary="the validator's test pod finds no free GPU, as running pods hold them all.",
        fix="Put WITH_WORKLOAD=false in `operator.values.validator.plugin.env`.",
    ),
    in_users_pod(
        causes.TOO_MUCH,
        "maximum request size for shared resources",
        summary="the pod asks for several shares of a GPU, and this node allows one for each container.",
        fix="Ask for 1. More shares would be no more compute; for several GPUs, select nodes that do not share them.",
    ),
    in_users_pod(
        ADMISSION,
        "TopologyAffinityError|Topology locality",
        summary="the node's topology manager finds no NUMA node with all the GPUs and CPUs that the pod asks for.",
        fix="Ask for no more than one NUMA node has, or set the kubelet's `topologyManagerPolicy` to `best-effort`.",
    ),
    in_users_pod(
        ADMISSION,
        "GetPreferredAllocation.{0,40}failed",
        summary="the kubelet refused the pod, as the device plugin failed to choose GPUs for it.",
        fix="Check `nvidia-smi topo -m` on the node. If that works, delete its device plugin pod, "
        "and recreate this one.",
    ),
    in_users_pod(
        ADMISSION,
        r"enough resource: nvidia\.com.{0,80}capacity: 0",
        summary="the pod was put on its node before the device plugin offered such a GPU there.",
        fix="Delete the failed pod. If it recurs, remove the pod's `nodeName`, or upgrade the autoscaler that binds "
        "pods to new nodes by itself.",
    ),
    in_users_pod(
        ADMISSION,
        "OutOfnvidia",
        r"enough resource: nvidia\.com",
        summary="the pod was put on a node that had too few GPUs free, as happens when it skips the scheduler.",
        fix="Delete the failed pod. Give it a `nodeSelector` in place of any `nodeName`, and let only one scheduler "
        "place pods on the GPU nodes.",
    ),
    in_users_pod(ADMISSION, "no healthy devices present", "number of devices unavailable", "unregistered device"),
    in_users_pod(causes.NOT_REGISTERED, r"nvidia\.com.{0,40}not (registered|found in the list)"),
    in_users_pod(
        CLAIM_UNPREPARED,
        "ComputeDomain.{0,40}not Ready",
        summary="the pod waits for its ComputeDomain, whose IMEX daemons are not all ready.",
        fix="Check that the domain's `numNodes` is the number of nodes that the job runs on, "
        "and read its daemons' logs.",
        passing=True,
    ),
)
LAST = (
    in_users_pod(NCCL_FAILS, "NCCL.{0,200}(unhandled system error|internal error - please report)"),
    in_users_pod(
        CLAIM_UNPREPARED,
        "is already allocated to different claim",
        summary="the node's DRA plugin still has the pod's device on record for another claim.",
        fix="If the claim that the line names is gone, the record is stale. Drain the node, remove checkpoint.json "
        "from that driver's folder in /var/lib/kubelet/plugins, and delete the plugin's pod.",
        passing=True,
    ),
    in_users_pod(
        CLAIM_UNPREPARED,
        "prepar.{0,600}failed to get device handle from UUID",
        summary="the driver no longer sees the GPU that the pod's claim was given.",
        fix="Run `lspci -k -d 10de:` on the node. If a VM that has gone left that GPU with vfio-pci, bind it to "
        "nvidia again. Otherwise read the Xid errors in `dmesg`.",
    ),
    in_users_pod(
        CLAIM_UNPREPARED,
        "error setting time.?slice",
        summary="the DRA driver sets a time slice that this GPU does not support.",
        fix="Remove any time-slicing config from the claim, and turn the DRA driver's TimeSlicingSettings gate off.",
    ),
    in_users_pod(
        CLAIM_UNPREPARED, "fail\\w* to prepare dynamic resources", "NodePrepareResources failed", passing=True
    ),
    in_users_pod(
        SEES_NO_GPU,
        "found no NVIDIA driver",
        "NVIDIA Driver was not detected",
        r"libcuda\.so\S*: cannot open",
        r"ld: cannot find -l(cuda|:libcuda)\b",
        "no CUDA.capable device",
        "no CUDA GPUs are available",
        "CUDA_ERROR_NO_DEVICE",
        "nvidia-smi: (command )?not found",
        "couldn't find libnvidia-ml",
    ),
    in_users_pod(NO_VIDEO, r"Cannot load lib(nvcuvid|nvidia-encode)", r"lib(EGL|GLX)_nvidia\S*: cannot open"),
)
