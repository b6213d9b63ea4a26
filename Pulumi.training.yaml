# yaml-language-server: $schema=stack.schema.json
# Training across nodes over InfiniBand, shared by two teams. See docs/how-to/training.md.
config:
  kubernetes:context: training
  gpu-platform:operator:
    version: v26.7.0 # renovate: helm https://helm.ngc.nvidia.com/nvidia/gpu-operator
  gpu-platform:pools:
    train:
      gpu: H100-80GB
      nodeSelector: {pool: train}
      minNodes: 3
      tolerations: [{key: training, operator: Exists, effect: NoSchedule}]
  gpu-platform:fabric:
    kind: infiniband
    version: 26.4.1 # renovate: helm https://helm.ngc.nvidia.com/nvidia/network-operator
    pools: [train]
  gpu-platform:queues:
    version: 0.19.2 # renovate: docker registry.k8s.io/kueue/charts/kueue
    teams:
      research: {namespaces: [research], gpus: {train: 16}, borrow: true}
      product: {namespaces: [product], gpus: {train: 8}}
