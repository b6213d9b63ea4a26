# yaml-language-server: $schema=stack.schema.json
# GreenThread on EKS. State goes in S3: export PULUMI_BACKEND_URL=s3://YOUR-BUCKET
# `gpu-platform check --stack prod` lists what you must still supply.
secretsprovider: awskms://alias/gpu-platform-prod?region=us-east-1
config:
  kubernetes:context: prod
  gpu-platform:distribution: eks
  gpu-platform:driver:
    mode: container
    version: 580.105.08
  gpu-platform:allocation: dra
  gpu-platform:operator:
    version: v25.10.1 # renovate: helm https://helm.ngc.nvidia.com/nvidia/gpu-operator
  gpu-platform:dra:
    version: 25.12.0 # renovate: helm https://helm.ngc.nvidia.com/nvidia/nvidia-dra-driver-gpu
  gpu-platform:ingress:
    controller: traefik
    version: 41.3.0 # renovate: helm https://traefik.github.io/charts/traefik
    replicas: 2
    annotations:
      service.beta.kubernetes.io/aws-load-balancer-type: nlb
  gpu-platform:certificates:
    issuer: letsencrypt
    version: v1.21.1 # renovate: helm https://charts.jetstack.io/cert-manager
  gpu-platform:monitoring:
    version: 88.5.3 # renovate: helm https://prometheus-community.github.io/helm-charts/kube-prometheus-stack
    crds:
      version: 31.0.1 # renovate: helm https://prometheus-community.github.io/helm-charts/prometheus-operator-crds
    retention: 15d
  gpu-platform:greenthread:
    models:
      qwen:
        modelName: Qwen/Qwen2.5-7B-Instruct
        modelType: chat
        dtype: bfloat16
        endpoints: [chat_completions, completions]
        replicas: 1
