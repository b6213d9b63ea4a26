encryptionsalt: v1:oSZo882uHik=:v1:zVn1DAMO0uKWpW8Y:97Rga0A3PNmQNGX4XoXB6v94Tfo0gw==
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
