"""The classes of fault that can stop any pod of the platform. A hit takes the stage of the pod that it is about."""

from functools import partial

from gpu_platform.doctor import causes
from gpu_platform.doctor.hits import Cause
from gpu_platform.doctor.wordings.signature import (
    in_any_pod,
    in_platform_pod,
)

_last_words = partial(in_platform_pod, last_words=True)

GLIBC = Cause(
    "glibc-too-old",
    "cluster",
    "{part} mixes programs and libraries of the node and of its image, and one needs a newer glibc than the other has.",
    "Give it an image that was built for the node's OS, in the release's `values`, or upgrade that OS. "
    "For the MIG manager on RHEL 8, that is v0.12.3.",
)
WRONG_CPU = Cause(
    "wrong-cpu",
    "cluster",
    "the image of {part} was not built for this node's processor.",
    "Use an image for the node's architecture; a mirror must copy all of them. In a VM, "
    "pass the host's CPU model through.",
)
DISK_FULL = Cause(
    "disk-full",
    "cluster",
    "{part} has run out of disk space on the node.",
    "Free or enlarge the node's root volume.",
    permanent=False,
)
CRD_MISSING = Cause(
    "crd-missing",
    "cluster",
    "{part} needs a kind that the API server does not have. Helm does not add or upgrade CRDs in an upgrade.",
    "Apply the CRDs of this version's chart: `helm show crds CHART | kubectl apply --server-side -f -`.",
    permanent=False,
)
FORBIDDEN = Cause(
    "rbac-denied",
    "cluster",
    "the ServiceAccount of {part} lacks a permission that it needs.",
    "Restore its Role or ClusterRole with `gpu-platform drift --repair`, and check that its image is the chart's own.",
    "upgrade the release again.",
    permanent=False,
)
API_UNREACHABLE = Cause(
    "api-unreachable",
    "cluster",
    "{part} cannot reach the API server or another service of the cluster.",
    "Check the node's pod network, DNS and kube-proxy, any NetworkPolicy, "
    "and that NO_PROXY covers the service network.",
    permanent=False,
)
NO_NETWORK = Cause(
    "pod-network",
    "cluster",
    "{part} gets no pod network on this node.",
    "Read the log of the node's CNI pod, and check that its subnet has free addresses.",
    permanent=False,
)
VOLUME = Cause(
    "volume-missing",
    "cluster",
    "{part} needs a ConfigMap, a Secret or a path on the node that does not exist.",
    "Create what the line above names, or correct the value that names it.",
    permanent=False,
)
READ_ONLY = Cause(
    "read-only-host",
    "cluster",
    "{part} writes to a path that is read-only on this node.",
    "Move the path to a writable one, such as `toolkit.installDir` under /var in `operator.values`. "
    "On an immutable OS, use the driver and toolkit of its image.",
)
SKEW = Cause(
    "version-skew",
    "cluster",
    "the image of {part} does not know an option that it is given, so it is of another version than its chart.",
    "Remove the image's `version` or `tag` from the release's `values`, or correct the argument that the line names.",
)
PORT = Cause(
    "port-taken",
    "cluster",
    "{part} needs a port that something else on the node has.",
    "Look for a second copy of it, on the host or from another release, and keep one. Or give it another port.",
    permanent=False,
)
PROBE = Cause(
    "probe-kills",
    "cluster",
    "{part} is restarted because it does not answer its probe in time.",
    "Raise its CPU limit or the probe's delay and timeout, and check that its port and the probe's agree.",
    permanent=False,
)

FIRST = (
    in_any_pod(
        GLIBC,
        r"nvidia-(container-|ctk|cdi-hook).{0,200}version .?GLIBC_[\d.]+.? not found",
        summary="the container toolkit was built for a newer glibc than the node's OS has.",
        fix="If the node's image has a toolkit of its own, set `toolkit.enabled: false`. Otherwise use the toolkit's "
        "build for that OS, such as a `-ubi8` or `-centos7` tag, or upgrade the OS.",
    ),
    in_any_pod(GLIBC, r"version .?GLIBC(XX)?_[\d.]+.? not found"),
    in_any_pod(WRONG_CPU, r"exec (\S+|user process caused):? .?exec format error", "CPU does not support x86-64-v"),
    in_platform_pod(DISK_FULL, "(?<!inotify_add_watch: )no space left on device", "low on resource: ephemeral-storage"),
)
"""These make every later step fail in words of its own."""
LAST = (
    in_any_pod(causes.OUT_OF_MEMORY, "^OOMKilled$"),
    in_any_pod(causes.OPEN_FILES, "too many open files", "failed to create (FS|fsnotify) watcher"),
    in_any_pod(causes.UNSCHEDULABLE, "nodes are available", "^Unschedulable", passing=True),
    _last_words(
        CRD_MISSING,
        r"(could not find the requested resource|no matches for kind).{0,80}resource(\.k8s\.io|slice|claim)",
        r"(resource\.k8s\.io|resourceslice|resourceclaim).{0,120}could not find the requested resource",
        summary="{part} needs a version of the DRA API, resource.k8s.io, that the API server does not serve.",
        fix="Run Kubernetes 1.34.2 or later, with a DRA driver of 25.8 or later. Or set `allocation: device-plugin`.",
    ),
    _last_words(PORT, "bind: address already in use", "didn't have free ports"),
    _last_words(CRD_MISSING, "no matches for kind", "could not find the requested resource", "if kind is a CRD"),
    _last_words(FORBIDDEN, "is forbidden: User .{1,3}system:serviceaccount"),
    _last_words(
        SKEW,
        "flag provided but not defined",
        "unknown (shorthand )?flag",
        "(unknown|unrecognized) feature gate",
        "No help topic for",
    ),
    _last_words(
        SKEW,
        r"exec: \S+: not found",
        summary="the image of {part} lacks the program that the container is told to run.",
        fix="Use the image that the chart names for the node's OS. If it is that one, change the chart's version, "
        "or turn that container's feature off.",
    ),
    in_platform_pod(
        VOLUME,
        r"MountVolume.{0,40}subscription-config",
        summary="the driver mounts the node's Red Hat subscription, and this node has none.",
        fix="Register the node with `subscription-manager`. Or upgrade the operator, and set `driver.packageMirror`, "
        "with which later versions need none.",
    ),
    in_platform_pod(
        VOLUME,
        "failed to mkdir .{1,2}/sys/",
        summary="{part} mounts a file under /sys that the node's kernel was built without.",
        fix="Upgrade the operator, or run the OS release's standard kernel.",
    ),
    _last_words(READ_ONLY, "read-only file system"),
    in_any_pod(
        VOLUME,
        "is not a shared (or slave )?mount",
        summary="{part} shares its mounts with the node, whose file system does not allow that.",
        fix="Run `mount --make-rshared` on the node for the mount that the line names, and have that done at boot.",
    ),
    _last_words(
        causes.PRIVILEGE,
        "violates PodSecurity",
        "admission webhook .{0,120}denied the request",
        summary="an admission policy refuses a pod or object that {part} creates.",
        fix="Have the owner of the policy that the line names exempt the namespace: its pods must be privileged.",
    ),
    _last_words(
        API_UNREACHABLE,
        "x509: certificate",
        summary="{part} does not trust the certificate that it is shown by the API server or another service.",
        fix="If it has a proxy, add the service network and .svc to NO_PROXY. Otherwise check the node's clock, "
        "and delete the pod so that it gets the cluster's current CA.",
        passing=True,
    ),
    in_any_pod(
        VOLUME,
        r"(configmap|secret)s? \S+ not found",
        "hostPath type check failed",
        "references non-existent (config|secret) key",
        passing=True,
        last_words=True,
    ),
    in_any_pod(
        NO_NETWORK,
        r"error adding container to network.{0,200}(sr-?iov|SRI-OV|\bVF\b)",
        summary="{part} gets no virtual function for its second network on this node.",
        fix="Check that the node's VFs exist and, on InfiniBand, have GUIDs that are not zero. "
        "The SR-IOV operator sets those only on VFs that it makes itself.",
        passing=True,
    ),
    in_any_pod(NO_NETWORK, "failed to set ?up (network|sandbox container)", "cni plugin not initialized", passing=True),
    _last_words(
        API_UNREACHABLE,
        r"dial tcp.{0,120}(i/o timeout|no route to host|connection refused|no such host)",
        "leader election lost",
        passing=True,
    ),
    _last_words(causes.PRIVILEGE, "permission denied", "operation not permitted", "apparmor failed", passing=True),
    in_platform_pod(
        PROBE, "liveness probe failed", "startup probe (failed|errored).{0,120}(timed out|deadline)", passing=True
    ),
)
