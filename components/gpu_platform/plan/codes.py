"""Every finding's code, so that `waive` can be checked without the rules. `make generate` writes this file."""

_CODES = """
acme-email adopt-ambiguous adopt-issuer-not-ready adopt-left-alone adopt-managed-elsewhere adopt-metadata
adopt-not-deployed adopt-not-helm adopt-nothing adopt-null-values adopt-secret-pending adopt-unchecked
allocator-conflict certificate-not-ready challenge-failing chart-download-failed chart-missing chart-unpinned
containerd-config containerd-socket containerd-template containerd-without-cdi controller-needs-control-plane crd-owned
critical-pod-quota cuda-driver-too-old dev-char-symlinks device-class-missing device-plugin-present
distribution-mismatch dra-driver-root dra-driver-version dra-gpus-disabled dra-kubernetes dra-not-registered drift
driver-build driver-image driver-in-use driver-label-stale driver-mismatch driver-missing driver-tag-changes
driver-unsuited driver-upgrade-failed driver-would-be-removed edge-missing existing-missing fabric-manager gke-autopilot
gke-driver-installer gpu-alerts-left-out gpu-claimed gpu-labels-missing gpu-product-short gpu-unhealthy gpus-not-offered
grafana-without-tls greenthread-monitor-labels greenthread-unlicensed host-driver-present image-not-moved image-pull
ingress-bundled ingress-class-taken ingress-default-taken ingress-nginx-retired inotify-limit issuer-gate-failed
issuer-not-ready issuer-would-be-deleted kernel-headers kubernetes-version layout-gone licence-gate-failed
lilac-disconnected lilac-pool-empty lilac-unconfirmed metrics-not-scraped mig-failed mig-overfull mig-profile
mig-strategy mig-strategy-single mig-unsupported mirror-incomplete mixed-node-systems mock-driver-incomplete
mock-machine-label mock-on-real-gpus mock-overlay mock-twice module-load monitor-crd-missing monitor-not-selected
name-taken no-allocator no-gpu-nodes node-cordoned node-left-out node-not-labelled node-not-ready node-not-selected
node-starting not-deployed not-installed not-seen nri-unsupported nvml-unavailable operand-switched-off
operator-not-leading operator-upgrade-path operator-version out-of-memory package-mirror plugin-config pod-failing
pod-not-replaced pod-security pod-unschedulable pods-refused policy-error policy-missing policy-not-applied
policy-not-ready pool-labels pool-offer pool-overlap pool-unchecked precompiled-image pull-secrets-unused quota-exceeded
registry-without-host release-clash release-failed release-interrupted release-not-adopted release-slow
release-unfinished rollout-stalled rollout-under-way runtime-class-missing runtime-missing secret-in-clear
secret-required secure-boot setting-conflict setting-held-back setting-invalid setting-not-known setting-required
setting-unknown setting-unused solver-ingress-class stack-file-invalid stack-without-settings stage-stuck
taint-not-tolerated too-few-gpu-nodes upgrade-manual values-clash values-ignored values-type values-unchecked
values-unknown verify-failed verify-mock-only verify-no-gpus verify-passed verify-skipped workload-allocator
workload-unavailable
"""
CODES = frozenset(_CODES.split())
