# yaml-language-server: $schema=stack.schema.json
# A mixed fleet on EKS, with GreenThread and Lilac. docs/how-to/mixed-fleets.md explains it.
# `gpu-platform check --stack fleet` lists what you must still supply, and `--node-groups` the labels for new nodes.
config:
  kubernetes:context: fleet
  gpu-platform:distribution: eks
  gpu-platform:operator:
    version: v26.7.0 # renovate: helm https://helm.ngc.nvidia.com/nvidia/gpu-operator
  gpu-platform:dra:
    version: 25.12.0 # renovate: helm https://helm.ngc.nvidia.com/nvidia/nvidia-dra-driver-gpu
  gpu-platform:driver:
    version: 580.126.20
  gpu-platform:pools:
    dev: # Lilac's
      gpu: T4
      nodeSelector: {eks.amazonaws.com/nodegroup: dev}
      minNodes: 2
      timeSlicing: 4
    infer:
      gpu: A100-80GB
      nodeSelector: {eks.amazonaws.com/nodegroup: infer}
      minNodes: 2
      mig: all-3g.40gb
      onMigChange: drain
      driver:
        upgrade: {maxParallel: 2, maxUnavailable: 50%}
    legacy: # Its jobs are only tested on this driver.
      gpu: A10G
      nodeSelector: {eks.amazonaws.com/nodegroup: legacy}
      driver:
        version: 580.105.08
    train: # GreenThread's. It scales from zero, with the driver in its image.
      gpu: H100-80GB
      nodeSelector: {karpenter.sh/nodepool: train}
      minNodes: 0
      driver:
        mode: preinstalled
      allocation: dra
  gpu-platform:rollout:
    order: [dev, infer]
    canary: 1
    soak: 10m
    hold: [legacy]
  gpu-platform:greenthread:
    models:
      qwen:
        modelName: Qwen/Qwen2.5-7B-Instruct
        modelType: chat
        dtype: bfloat16
        endpoints: [chat_completions, completions]
        replicas: 1
  gpu-platform:lilac:
    version: 0.3.5 # renovate: docker public.ecr.aws/lilac/lilac-gpu-operator
    clusterName: fleet
    pools:
      dev:
        nodeSelector: {eks.amazonaws.com/nodegroup: dev}
  # GreenThread publishes no chart versions. Pin the one that the vendor gives you, and remove this.
  gpu-platform:waive: [chart-unpinned]
