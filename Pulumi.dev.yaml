# yaml-language-server: $schema=stack.schema.json
# A kind cluster with Mokka's mock GPUs. scripts/kind-cluster.sh makes one; `make up` uses the sandbox instead.
config:
  kubernetes:context: kind-gpu-platform
  gpu-platform:distribution: kind
  gpu-platform:driver:
    mode: mock
  gpu-platform:allocation: device-plugin
  gpu-platform:mokka:
    version: 0.3.0 # renovate: docker ghcr.io/nvidia/k8s-test-infra/chart/nvml-mock
    profile: h100
    count: 8
  gpu-platform:operator:
    version: v26.3.3 # renovate: helm https://helm.ngc.nvidia.com/nvidia/gpu-operator
  gpu-platform:ingress:
    controller: traefik
    version: 41.3.0 # renovate: helm https://traefik.github.io/charts/traefik
  gpu-platform:certificates:
    issuer: self-signed
    version: v1.21.1 # renovate: helm https://charts.jetstack.io/cert-manager
  gpu-platform:monitoring:
    version: 88.5.3 # renovate: helm https://prometheus-community.github.io/helm-charts/kube-prometheus-stack
    crds:
      version: 31.0.1 # renovate: helm https://prometheus-community.github.io/helm-charts/prometheus-operator-crds
    retention: 2d
