"""What the driver container says while it fetches packages and builds the driver. Later steps come first."""

from gpu_platform.doctor import causes
from gpu_platform.doctor.wordings.signature import in_driver

ROWS = (
    # These end in a failed `make` or download, but show that neither the compiler nor the network is at fault.
    in_driver(
        causes.KERNEL_HEADERS,
        r"/lib/modules/\S+/build.{0,5} no such file",
        r"failed to fetch \S*linux-(headers|modules|image)\S*\s+404",
    ),
    in_driver(
        causes.DRIVER_BUILD,
        "Failed (PREEMPT_RT|Xen) sanity check",
        summary="the driver refuses to build for a real-time or Xen kernel.",
        fix="Run the OS release's standard kernel. To build for a real-time one all the same, put "
        "IGNORE_PREEMPT_RT_PRESENCE=1 in `operator.values.driver.env`.",
    ),
    in_driver(
        causes.OUT_OF_MEMORY,
        "Killed signal terminated program cc1",
        "virtual memory exhausted",
        summary="the driver's build runs out of memory.",
        fix="Raise the limit in `operator.values.driver.resources`, or use a node with more memory.",
    ),
    in_driver(
        causes.DRIVER_BUILD,
        "unrecognized command.line option",
        "failed CC version check",
        r"gcc-\d+: (command )?not found",
        summary="the node's kernel was built with a newer compiler than the driver container has.",
        fix="Set a newer `driver.version`, whose image picks the kernel's gcc, "
        "or run the OS release's standard kernel.",
    ),
    in_driver(
        causes.DRIVER_BUILD,
        "modpost: .{0,20}(GPL-incompatible|undefined!)",
        r"\.[ch]:\d+(:\d+)?: (fatal )?error",
        "error: (implicit declaration|too (few|many) arguments)",
        r"make(\[\d+\])?: \*\*\* .{0,200}Error \d",
        "error occurred while performing the step: .Building kernel modules",
        "nvidia kernel module was not created",
        "(unable|failed) to build the NVIDIA kernel module",
    ),
    in_driver(
        causes.PACKAGE_MIRROR,
        "NO_PUBKEY",
        "GPG check FAILED",
        summary="the driver image trusts an outdated signing key for a package repository.",
        fix="Set a newer `driver.version`, whose image has the current key. If the repository is your mirror, "
        "add its key.",
    ),
    in_driver(
        causes.PACKAGE_MIRROR,
        "SSL certificate problem",
        "certificate verification failed",
        "Peer's Certificate issuer",
        summary="the driver container does not trust the certificate of a package repository, or of a proxy before it.",
        fix="Give its CA as `driver.packageMirror.caBundle`. With Helm: a ConfigMap, in `driver.certConfig.name`.",
    ),
    in_driver(
        causes.PACKAGE_MIRROR,
        "Release file for .{0,200} is not valid yet",
        summary="the node's clock is behind, so the driver container refuses the package lists.",
        fix="Have the node set its clock by NTP.",
    ),
    in_driver(
        causes.PACKAGE_MIRROR,
        "Version .{1,40} for .nvidia-fabric.?manager.{0,20} was not found",
        summary="the package repositories no longer have Fabric Manager at this driver's version.",
        fix="Set a newer `driver.version`.",
    ),
    in_driver(
        causes.KERNEL_HEADERS,
        "entitlement may be improperly",
        "Unable to find a match: elfutils",
        summary="the driver container has no RHEL entitlement, so it cannot install what it builds the driver with.",
        fix="Attach a subscription to the node. On OpenShift, "
        "check that the driver-toolkit ImageStream has this release.",
    ),
    in_driver(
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
        "failed to update (package|the dnf metadata) cache",
        "E: The repository .{0,200} (is not signed|does not have a Release|no longer has a Release)",
    ),
    in_driver(
        causes.KERNEL_HEADERS,
        "could not resolve Linux kernel version",
        "kernel.headers.{0,80}(not (be )?found|missing|not available)",
        "(unable to locate package|couldn't find any package|unable to find a match|no match for argument|no package)"
        ".{0,40}(linux-(headers|modules|image)|kernel-)",
        "linux-headers\\S* has no installation candidate",
        "unable to find the kernel source tree",
        "could not locate Linux kernel version string",
        "Unknown repo: .rhel-",
    ),
)
