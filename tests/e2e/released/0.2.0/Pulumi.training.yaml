encryptionsalt: v1:iiAFGuDZg6s=:v1:M2eBB7QEuOSFwk48:xWKxULfamR9feyKtgBp7vcy/w9QKeg==
config:
  gpu-platform:charts:
    directory: charts
  gpu-platform:operator:
    version: v26.7.0
  gpu-platform:pools:
    train:
      gpu: H100-80GB
      nodeSelector:
        pool: train
      minNodes: 3
      tolerations:
        - key: training
          operator: Exists
          effect: NoSchedule
  gpu-platform:fabric:
    kind: infiniband
    version: 26.4.1
    pools:
      - train
  gpu-platform:queues:
    version: 0.19.2
    teams:
      research:
        namespaces:
          - research
        gpus:
          train: 16
        borrow: true
      product:
        namespaces:
          - product
        gpus:
          train: 8
