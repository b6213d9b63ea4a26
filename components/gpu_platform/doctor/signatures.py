"""Words in logs, events and container states that give a cause away. They are only read where something is stuck.

The first row that matches wins. So the driver's rows run backwards through its install: a complaint from an early
step is harmless if a later step was reached. Patterns ignore case.
"""

import re
from collections.abc import Collection, Iterator
from functools import partial

from gpu_platform.core.chart import Role
from gpu_platform.doctor import causes
from gpu_platform.doctor.hits import Cause
from gpu_platform.doctor.model import roles


class Signature:
    def __init__(self, where: Collection[Role], cause: Cause, *phrases: str, passing: bool = False) -> None:
        """`where` says whose pods say it. It is `passing` if a node that is starting says it too."""
        self.where, self.cause, self.passing = where, cause, passing
        self.pattern = "|".join(phrases)


_in_driver = partial(Signature, (roles.DRIVER, roles.INSTALLER))
_in_nvidia_pod = partial(Signature, [role for role in roles.ROLES if role.stage in roles.NODE_STAGES[2:]])
_in_any_pod = partial(Signature, roles.ROLES)

SIGNATURES = (
    _in_nvidia_pod(
        causes.VERSION_MISMATCH,
        "driver/library version mismatch",
        "NVRM: API mismatch",
        "LIB_RM_VERSION_MISMATCH",
        "RM has detected an NVML/RM version mismatch",
        "unsupported display driver / cuda driver combination",
    ),
    _in_nvidia_pod(
        causes.FABRIC_MANAGER,
        "system not yet initiali[sz]ed",
        r"(cuda)?error[ _:]*(802\b|system_?not_?ready)",
        r"\bcu(da|Init).{0,60}(returned|code|status)[ :=]*802\b",
        "fabric.?manager.{0,120}(don't match|does not match|mismatch|not running|not installed|failed)",
        "(failed to (start|connect to)|unable to (start|locate package)).{0,30}fabric.?manager",
    ),
    _in_nvidia_pod(
        causes.SECURE_BOOT,
        "unsigned module (loading )?is (rejected|restricted)",
        "module with unavailable key is rejected",
        "key was rejected by service",
        "required key not available",
        "not signed by a key that is trusted",
        "Lockdown: .{0,60}(module|insmod|modprobe)",
        "(module load error|could not insert \\S+): Operation not permitted",
    ),
    _in_nvidia_pod(
        causes.MODULE_TYPE,
        "requires use of the NVIDIA open kernel modules",
        "not supported by (open|the NVIDIA [\\d.]+ driver)",
        "does not include the required GPU",
        "supported through the NVIDIA .{0,20}Legacy drivers",
    ),
    _in_driver(
        causes.GPU_CLAIMED,
        "nouveau (kernel )?(driver|module) is (currently |already )?(in use|loaded)",
        "(failed|unable) to unload nouveau",
        "module nouveau is in use",
        "already bound to (nouveau|vfio)",
        "probe routine was not called for",
    ),
    _in_nvidia_pod(
        causes.GPU_LOST,
        "fallen off the bus",
        "GPU is lost",
        "RmInitAdapter failed",
        "unable to determine the device handle for GPU",
        "GPU requires reset",
        "XidCriticalError.{0,120}unhealthy",
        "uncorrectable ECC error",
    ),
    _in_driver(
        causes.MODULE_LOAD,
        "unable to load the (kernel module|'nvidia[\\w-]*' kernel module)",
        "could not insert (module )?'?\\S{0,80}nvidia",
    ),
    # These end in a failed `make` or download, but show that neither the compiler nor the network is at fault.
    _in_driver(
        causes.KERNEL_HEADERS,
        r"/lib/modules/\S+/build.{0,5} no such file",
        r"failed to fetch \S*linux-(headers|modules|image)\S*\s+404",
    ),
    _in_driver(
        causes.DRIVER_BUILD,
        "modpost: .{0,20}(GPL-incompatible|undefined!)",
        r"\.[ch]:\d+(:\d+)?: (fatal )?error",
        "error: (implicit declaration|unrecognized command.line option|too (few|many) arguments)",
        r"make(\[\d+\])?: \*\*\* .{0,200}Error \d",
        "error occurred while performing the step: .Building kernel modules",
        "nvidia kernel module was not created",
        "failed CC version check",
        "(unable|failed) to build the NVIDIA kernel module",
    ),
    _in_driver(
        causes.PACKAGE_MIRROR,
        "[EW]: Failed to fetch",
        "some index files failed to download",
        "unable to fetch some archives",
        "errors? during downloading metadata|error downloading packages",
        r"^Err:\d+ https?://",
        r"Updating the package cache\.*\nStopping NVIDIA persistence",
        "one of the configured repositories failed",
        "temporary failure (resolving|in name resolution)",
        "could not (resolve (host|proxy|')|connect to \\S+:\\d|retrieve mirrorlist)",
        "failed to (download metadata|synchronize cache) for repo",
        "cannot (find a valid baseurl|download repomd|prepare internal mirrorlist)",
        r"curl error \(\d+\)",
        "FATAL: failed to reach .{0,20}package repositories",
        "E: The repository .{0,200} (is not signed|does not have a Release|no longer has a Release)",
    ),
    _in_driver(
        causes.KERNEL_HEADERS,
        "could not resolve Linux kernel version",
        "kernel.headers.{0,80}(not (be )?found|missing|not available)",
        "(unable to locate package|couldn't find any package|unable to find a match|no match for argument|no package)"
        ".{0,40}(linux-(headers|modules|image)|kernel-)",
        "linux-headers\\S* has no installation candidate",
        "unable to find the kernel source tree",
        "could not locate Linux kernel version string",
    ),
    _in_driver(
        causes.DRIVER_IN_USE,
        "(driver|module nvidia\\w*) is (still )?in use",
        "(failed|unable) to (unload|uninstall|cleanup) .{0,30}(nvidia|driver|kernel module)",
        "kernel module .{0,20}appears to (already )?be (already )?loaded",
        "(failed|unable) to (drain|evict|delete all GPU pods)",
        "cannot (delete|evict) pods?",
    ),
    _in_nvidia_pod(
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
    _in_nvidia_pod(causes.DEV_CHAR, "error creating symlink", "failed to create symlinks under /dev/char"),
    _in_nvidia_pod(
        causes.MIG_STRATEGY,
        "more than one MIG device type",
        "invalid MIG configuration",
        "configured with the same migEnabled",
        "at least one device with migEnabled=true was not configured",
    ),
    Signature(
        (roles.PLUGIN, roles.GFD, roles.MPS),
        causes.PLUGIN_CONFIG,
        "specified config \\S+ does not exist",
        "unable to (load|parse|finalize) config",
        "error parsing config file",
    ),
    _in_nvidia_pod(causes.CUDA_TOO_NEW, "driver version is insufficient for CUDA", "unsatisfied condition: cuda>="),
    Signature(
        (roles.DRA_PLUGIN,),
        causes.DRA_ROOT,
        "check failed.{0,400}(driver|NVIDIA_DRIVER_ROOT)",
        "(nvidia-smi|libnvidia-ml\\S*): not found",
        "(failed to|error) locat\\w+ .{0,40}(driver librar|libnvidia-ml|nvidia-smi)",
        passing=True,
    ),
    _in_nvidia_pod(
        causes.DRIVER_MISSING,
        "driver not loaded",
        "ERROR_DRIVER_NOT_LOADED",
        "couldn't communicate with the NVIDIA driver",
        "failed to validate the driver",
        "no pre-installed driver detected",
        "chroot: failed to run command .{1,3}nvidia-smi",
        passing=True,
    ),
    _in_nvidia_pod(
        causes.NO_RUNTIME,
        "no runtime for .{1,2}nvidia[\\w-]*.{1,2} is configured",
        "RuntimeHandler .{1,2}nvidia[\\w-]*.{1,2} not supported",
        "failed to find runtime handler nvidia",
        "nvidia-smi.{1,3} executable file not found",
        "unresolvable CDI devices",
        "nvidia-container-runtime\\S*: no such file",
        passing=True,
    ),
    _in_nvidia_pod(
        causes.NO_NVML,
        "could not load NVML",
        "ERROR_LIBRARY_NOT_FOUND",
        "libnvidia-ml.so\\S*: cannot open shared object",
        "incompatible (platform|strategy) detected",
        "detected non-NVML platform",
    ),
    _in_any_pod(causes.OUT_OF_MEMORY, "^OOMKilled$"),
    _in_any_pod(causes.OPEN_FILES, "too many open files", "failed to create (FS|fsnotify) watcher"),
    _in_any_pod(causes.UNSCHEDULABLE, "nodes are available", "^Unschedulable", passing=True),
)

_OUTLIVED = re.compile(
    r"Updating the package cache(?:(?!Updating the package cache).)*(?:Proceeding with Linux kernel|Compiling NVIDIA)",
    re.DOTALL,
)
"""The early steps of a run that got past them. One repository of several may fail there, and do no harm."""
_WRAPPED = re.compile(r"\n {7}(?=\w)")
"""NVIDIA's installer breaks an error over several lines, indented to clear `ERROR: `."""
_PULL_VERDICTS = {
    "refused": "unauthori[sz]ed|authorization|forbidden|denied|no basic auth|x509",
    "unreachable": "timeout|timed out|no such host|connection re|unreachable|too ?many ?requests|deadline exceeded",
    "missing": "not ?found|manifest unknown|no match for platform|does not exist",
}


def pull_verdict(message: str) -> str | None:
    """Why a registry gave no image, if a message says so."""
    return next((verdict for verdict, words in _PULL_VERDICTS.items() if re.search(words, message, re.I)), None)


def matches(role: Role, text: str) -> Iterator[tuple[Signature, str]]:
    """Each row that fits, with the line that it fits."""
    text = _WRAPPED.sub(" ", _OUTLIVED.sub("", text))
    for signature in SIGNATURES:
        if role in signature.where and (found := re.search(signature.pattern, text, re.IGNORECASE | re.MULTILINE)):
            start = max(text.rfind("\n", 0, found.start()) + 1, found.start() - 200)
            yield signature, text[start : found.end() + 300].partition("\n")[0].strip()
