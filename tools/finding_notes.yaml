# What docs/reference/findings.md adds to a cause's own words, by code. A cause needs no entry here.
about:
  acme-email: Let's Encrypt refuses example.com and other reserved domains.
  allocator-conflict: A node has both allocatable GPUs and a `gpu.nvidia.com` ResourceSlice.
  certificate-not-ready: It has been so for over five minutes, and its issuer is not the cause.
  challenge-failing: It has failed, or waited for over five minutes.
  containerd-config: >-
    Nodes on containerd 2 go NotReady as the toolkit starts, the pods after it find no CNI plugin, or its log says
    `unsupported config version` or that `containerd config dump` failed. From containerd 2.3 it is foreseen. On k0s and
    MicroK8s it can happen with any containerd, and the toolkit also needs their own CONTAINERD_CONFIG.
  containerd-socket: Seen as `unable to dial` in its log, or foreseen on RKE2, k3s, k0s and MicroK8s.
  containerd-template: It is an error once a GPU node is down.
  controller-needs-control-plane: This is the DRA controller. Managed clusters hide their control-plane nodes.
  crd-owned: >-
    This is said of cert-manager's and Prometheus's CRDs. Helm refuses to take over objects of another release.
  critical-pod-quota: GKE does this. The event says `insufficient quota to match these scopes`.
  distribution-mismatch: >-
    Kubelet versions, provider ids and node labels name another distribution. `doctor` makes it an error where it puts
    the toolkit's socket in the wrong place.
  dra-driver-root: >-
    Its root differs from where the driver mode puts the driver, or its init container keeps saying `Check failed`.
  dra-driver-version: Mokka's profiles are exempt.
  dra-gpus-disabled: Beside a working device plugin this is normal, and not reported.
  dra-kubernetes: >-
    The API server and each GPU node's kubelet are checked. On a running cluster whose GPUs work, it only warns.
  driver-build: The log has compiler or `modpost` errors.
  driver-image: >-
    Seen as a failed pull, or foreseen from the node's OS, such as Container-Optimized OS, Amazon Linux or Debian.
  driver-in-use: >-
    `k8s-driver-manager` crash-loops, even on a node labelled `upgrade-done`.
  driver-mismatch: Any GPU container says `driver/library version mismatch`, your own pods included.
  driver-missing: The validator's `driver-validation` keeps retrying.
  driver-unsuited: The kernel messages in the log say so.
  driver-upgrade-failed: If the new driver's pod fails, that cause is listed first.
  edge-missing: LiquidCompute runs, but the cluster has no IngressClass or no ClusterIssuer.
  existing-missing: >-
    That is an IngressClass, cert-manager or Prometheus. With Prometheus's CRDs but no Prometheus, it only warns.
  fabric-manager: CUDA says `system not yet initialized`, or error 802.
  gke-autopilot: Every node's name starts with `gk3-`.
  gpu-claimed: The kernel messages in the log name it.
  gpu-labels-missing: >-
    In plain kubectl output where no node has that label, it is only a note, as the labels may have been trimmed.
  gpu-unhealthy: >-
    A log says that it fell off the bus, needs a reset, or has no device handle. Fewer allocatable GPUs than capacity is
    a warning.
  greenthread-unlicensed: Its controller's log or an event says so.
  host-driver-present: >-
    The node is labelled `nvidia.com/gpu.deploy.driver=pre-installed`, or offers GPUs with no driver pod. It is an error
    if the driver's pod is stuck for that reason.
  ingress-class-taken: The subject is an IngressClass that belongs to another controller.
  ingress-default-taken: The subject is another IngressClass.
  kernel-headers: The log says `Could not resolve Linux kernel version`, or that a header package was not found.
  kubernetes-version: It is an error below a chart's minimum, and a warning outside NVIDIA's support matrix.
  layout-gone: >-
    The MIG layout or sharing config does not exist. Only a warning if nothing reads the label, or if it is the next
    `up` that would remove the layout.
  lilac-disconnected: The last sync in its log failed.
  lilac-pool-empty: The subject is one of Lilac's GPUPools.
  lilac-unconfirmed: Lilac's log was not seen, or shows no sync.
  metrics-not-scraped: >-
    It needs a Prometheus in the cluster. A PodMonitor or `additionalScrapeConfigs` counts as scraping.
  mig-failed: >-
    `nvidia.com/mig.config.state` is `failed`, or stays `pending` while the manager keeps crashing or its log has been
    silent for fifteen minutes.
  mig-strategy: Seen in the device plugin's log, or from the node's `nvidia.com/mig.config`.
  mixed-node-systems: It is only reported while a driver is stuck.
  mock-driver-incomplete: The validator has no shell, so a missing file looks like a crash.
  mock-on-real-gpus: A node has a cloud's GPU labels, or shows GPUs although no Mokka is installed.
  mock-overlay: The operator's own driver or toolkit is on.
  mock-twice: Its host paths are the same whatever a release is called.
  monitor-crd-missing: From operator v26.7 the monitor is skipped instead.
  monitor-not-selected: It is the DCGM exporter's. Both the label selector and the namespace selector are tried.
  no-gpu-nodes: >-
    It is an error with settings that need a node, and nothing with `minNodes: 0`. With no settings it is a note, or a
    warning if NFD has not looked at every worker.
  node-not-labelled: Its cloud labels or taints say that it has GPUs, or NFD found them and the operator has not acted.
  node-not-ready: The evidence holds its condition and events.
  node-not-selected: >-
    This is said of the device plugin and the DRA kubelet plugin. The usual case is a missing
    `nvidia.com/dra-kubelet-plugin=true`.
  not-seen: The subjects are kinds, or logs.
  operand-switched-off: >-
    The label is one of `nvidia.com/gpu.deploy.*`. Its value is `false`, or `paused-for-...` with no driver or MIG
    change under way.
  operator-upgrade-path: >-
    `operator.version` is a downgrade, or skips a major release. NVIDIA supports an upgrade within a major release or to
    the next: v24.6, v24.9, v25.3, v25.10, v26.3, v26.7. An operator that never came up may be replaced by any version.
  package-mirror: >-
    The log has apt, yum or dnf errors. It outranks missing headers, which follow from it. A failed repository does not
    count once the build has got past that step.
  pod-failing: The evidence is the node's first failing container, with its last lines.
  pod-not-replaced: The operator leaves a driver pod alone on a node in `upgrade-failed`.
  pod-security: >-
    A DaemonSet is short of pods, and a FailedCreate event or the namespace's label says why. While no pod has been
    refused, a strict label only warns.
  pod-unschedulable: The evidence holds the scheduler's reasons.
  pods-refused: The reason is neither Pod Security nor a quota. The evidence holds the server's answer.
  policy-error: Its condition is `ReconcileFailed`, even if its state still says `ready`.
  policy-not-applied: The gate gives the operator three minutes after a change, then warns.
  policy-not-ready: The subject is ClusterPolicy. It is left out whenever another finding explains it.
  precompiled-image: Seen as a failed pull. Beforehand, only a kernel flavour with no images at all can be told.
  quota-exceeded: Before an install, a quota on CPU or memory, or of no pods, only warns.
  release-clash: >-
    This is said of the GPU Operator, the DRA driver and cert-manager, when their workloads or ClusterPolicy belong to
    another Helm release, or lie in another namespace.
  runtime-class-missing: They ask for GPUs and name no runtime class, so `nvidia-smi` in them finds no devices.
  runtime-missing: >-
    `no runtime for "nvidia" is configured` follows from most driver and toolkit faults, so this is only reported when
    neither has one.
  secure-boot: >-
    The log names an unsigned module, a rejected key or lockdown. `Unable to load the kernel module` alone is not taken
    as proof.
  solver-ingress-class: They wait on a 404.
  stage-stuck: Nothing has moved on the node or in the pod for five minutes, or fifteen for the driver.
  taint-not-tolerated: >-
    Everything can report ready meanwhile. Each lasting taint of each GPU node is tried against each DaemonSet, NFD's
    worker included. A node that NFD never reached counts as a GPU node if its cloud labels, name or taints say so.
  too-few-gpu-nodes: The gate waits out its timeout, as an autoscaler may add some.
  workload-allocator: GreenThread runs with no DRA, or Lilac with no device plugin.
  workload-unavailable: The subject is one of the platform's Deployments.
fix:
  claim-unmet: >-
    Create the claim or its template, name a DeviceClass that exists, or compare the claim's selectors with
    `kubectl get resourceslices -o yaml`. The finding says which.
  compute-domains-missing: >-
    Upgrade Kubernetes if it does not serve DRA, run `pulumi up` if a DeviceClass is missing, or read the log of the
    node's `compute-domains` container. The finding says which.
  containerd-socket: On RKE2 and k3s the socket is `/run/k3s/containerd/containerd.sock`.
  crd-owned: >-
    KEEP is `certificates.existing: true` or `monitoring.crds.enabled: false`.
  dra-driver-root: >-
    That is `/run/nvidia/driver` for the operator's driver, `/` for the host's, and `/home/kubernetes/bin/nvidia` for
    GKE's.
  edge-missing: That is `ingress` or `certificates`.
  existing-missing: Name one that exists, or remove `existing` so that it is installed.
  gpus-not-offered: PART is the device plugin or the DRA kubelet plugin.
  job-not-admitted: Name a queue that exists, or change what the job asks for or the team's quota. The finding says which.
  layout-gone: See [pools](../how-to/share-gpus.md).
  no-scale-up: >-
    Raise the node group's limit or the cloud's quota, tolerate the group's taint, or ask for a node that the group can
    give. The finding says which. A full cluster at its largest size is only a note.
  not-seen: See [the permissions](snapshots.md).
  operator-upgrade-path: Otherwise go up one major release at a time.
  release-clash: >-
    See [adopt](../how-to/adopt.md). For cert-manager, `certificates.existing: true` keeps it.
  resource-not-offered: Ask for the nearest resource on offer, which the finding names, or add nodes that offer this one.
  taint-not-tolerated: >-
    Those are `daemonsets.tolerations`, `node-feature-discovery.worker.tolerations` and the DRA chart's
    `kubeletPlugin.tolerations`.
  upgrade-blocked: The finding names the node, pod, budget or label in the way, and the command that frees it.
  workload-allocator: That is `dra` for GreenThread, and `device-plugin` for Lilac.
