"""Every finding's code, so that `waive` can be checked without the rules. `make generate` writes this file."""

_CODES = """
acme-email adopt-ambiguous adopt-issuer-not-ready adopt-left-alone adopt-managed-elsewhere adopt-metadata
adopt-not-deployed adopt-not-helm adopt-nothing adopt-null-values adopt-secret-pending adopt-unchecked
allocator-conflict api-unreachable cdi-spec certificate-not-ready challenge-failing chart-download-failed chart-missing
chart-unpinned claim-not-prepared claim-unmet compute-domains-missing containerd-config containerd-socket
containerd-template containerd-without-cdi controller-needs-control-plane crd-missing crd-owned critical-pod-quota
cuda-driver-too-old cuda-init dev-char-symlinks device-class-missing device-plugin-present disk-full
distribution-mismatch dra-driver-root dra-driver-version dra-gpus-disabled dra-kubernetes dra-not-registered drift
driver-build driver-image driver-in-use driver-known-bad driver-label-stale driver-mismatch driver-missing
driver-moved-under-pods driver-selector-conflict driver-tag-changes driver-unsuited driver-upgrade-failed
driver-would-be-removed drivers-dropped-at-once edge-missing existing-missing export-file-taken export-not-carried
export-unsafe exporter-counters exporter-no-dcgm fabric-devices-few fabric-devices-missing fabric-manager
fabric-starting gke-autopilot gke-driver-installer glibc-too-old gpu-absent gpu-access-denied gpu-access-lost
gpu-alerts-left-out gpu-claimed gpu-exclusive gpu-labels-missing gpu-not-mapped gpu-pods-refused gpu-product-short
gpu-quota gpu-unhealthy gpus-not-offered grafana-without-tls greenthread-monitor-labels greenthread-unlicensed
gsp-firmware host-driver-present image-lacks-gpu-code image-not-moved image-pull imex-on-host ingress-bundled
ingress-class-taken ingress-default-taken ingress-nginx-retired inotify-limit iommu-off issuer-gate-failed
issuer-not-ready issuer-would-be-deleted job-did-not-start job-not-admitted job-queued kernel-headers kubelet-folder
kubernetes-version layout-gone licence-gate-failed lilac-disconnected lilac-pool-empty lilac-unconfirmed
metrics-not-scraped mig-change-waiting mig-failed mig-not-managed mig-overfull mig-profile mig-strategy
mig-strategy-single mig-unsupported mirror-incomplete mixed-node-systems mock-driver-incomplete mock-machine-label
mock-on-real-gpus mock-overlay mock-twice module-load monitor-crd-missing monitor-not-selected mps-daemon name-taken
nccl-failed nccl-fails nccl-on-tcp nccl-passed nccl-slow-node nccl-tcp-fallback nccl-transport nccl-wrong-results
nfd-label-fields nic-driver-missing nic-driver-outdated no-allocator no-gpu-nodes no-multi-node-nvlink no-scale-up
node-condition node-cordoned node-in-use node-left-out node-not-labelled node-not-ready node-not-selected node-starting
not-deployed not-installed not-seen nothing-offered nri-unsupported nvml-unavailable operand-sees-no-gpu
operand-switched-off operator-not-leading operator-upgrade-path operator-version out-of-memory own-plugin-silent
package-mirror plugin-config pod-admission pod-asks-for-no-gpu pod-asks-too-much pod-bypasses-queue pod-crashes
pod-cuda-error pod-ends-at-once pod-failing pod-fine pod-lacks-driver-capability pod-lacks-toleration pod-logs-error
pod-network pod-not-ending pod-not-ready pod-not-replaced pod-not-scheduled pod-not-starting pod-security
pod-sees-no-gpu pod-selector pod-starting pod-unschedulable pod-user-namespace pod-waiting pod-waits-for-node
pod-waits-for-scale-up pods-refused policy-error policy-ignored policy-missing policy-not-applied policy-not-ready
pool-empty pool-held pool-labels pool-offer pool-overlap pool-too-small pool-unchecked port-taken precompiled-image
privilege-denied probe-kills pull-secrets-unused queue-inactive queue-webhooks quota-exceeded quota-exceeds-pool
rbac-denied read-only-host registry-without-host release-clash release-failed release-interrupted release-not-adopted
release-slow release-unfinished resource-not-offered rollout-needs-gpu rollout-stalled rollout-stopped rollout-under-way
rollout-waiting runtime-class-absent runtime-class-missing runtime-class-wrong runtime-missing runtime-restart
secret-in-clear secret-required secure-boot setting-conflict setting-held-back setting-invalid setting-not-known
setting-required setting-unknown setting-unused solver-ingress-class stack-file-invalid stack-without-settings
stage-stuck stale-mount stale-state-file taint-not-tolerated too-few-fabric-nodes too-few-gpu-nodes toolkit-hook
upgrade-blocked upgrade-held upgrade-manual values-clash values-ignored values-type values-unchecked values-unknown
verify-failed verify-mock-only verify-no-gpus verify-passed verify-skipped version-skew vgpu-config vgpu-guest-driver
vgpu-unlicensed vm-gpus-not-offered volume-missing wait-failed workload-allocator workload-label-unknown
workload-unavailable wrong-cpu
"""
CODES = frozenset(_CODES.split())
