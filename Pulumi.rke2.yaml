# yaml-language-server: $schema=stack.schema.json
# RKE2 nodes whose image has the driver, renting idle GPUs to Lilac at night and at weekends.
# `gpu-platform check --stack rke2` lists what you must still supply.
config:
  kubernetes:context: rke2
  gpu-platform:distribution: rke2
  gpu-platform:driver:
    mode: preinstalled
  gpu-platform:operator:
    version: v26.7.0 # renovate: helm https://helm.ngc.nvidia.com/nvidia/gpu-operator
  gpu-platform:lilac:
    version: 0.3.5 # renovate: docker public.ecr.aws/lilac/lilac-gpu-operator
    clusterName: rke2
    pools:
      h100:
        nodeSelector:
          nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
        capacity:
          maxUtilizationPct: 75
        schedule:
          timezone: America/New_York
          windows:
            - {days: [mon, tue, wed, thu, fri], start: "18:00", end: "08:00"}
            - {days: [sat, sun]}
        preemption:
          gracePeriod: 30s
          priority: tenant
        cache:
          capacity: 1000Gi
