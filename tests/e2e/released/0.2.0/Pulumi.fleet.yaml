encryptionsalt: v1:wMA+zdehvsw=:v1:gd7az41XHE8ypaDC:gMR1ADyapU1hqhRzWIsxgbY4Cq3fRw==
config:
  gpu-platform:charts:
    directory: charts
  gpu-platform:distribution: eks
  gpu-platform:operator:
    version: v26.7.0
  gpu-platform:dra:
    version: 25.12.0
  gpu-platform:driver:
    version: 580.126.20
  gpu-platform:pools:
    dev:
      gpu: T4
      nodeSelector:
        eks.amazonaws.com/nodegroup: dev
      minNodes: 2
      timeSlicing: 4
    infer:
      gpu: A100-80GB
      nodeSelector:
        eks.amazonaws.com/nodegroup: infer
      minNodes: 2
      mig: all-3g.40gb
      onMigChange: drain
      driver:
        upgrade:
          maxParallel: 2
          maxUnavailable: 50%
    legacy:
      gpu: A10G
      nodeSelector:
        eks.amazonaws.com/nodegroup: legacy
      driver:
        version: 580.105.08
    train:
      gpu: H100-80GB
      nodeSelector:
        karpenter.sh/nodepool: train
      minNodes: 0
      driver:
        mode: preinstalled
      allocation: dra
  gpu-platform:rollout:
    order:
      - dev
      - infer
    canary: 1
    soak: 10m
    hold:
      - legacy
  gpu-platform:greenthread:
    models:
      qwen:
        modelName: Qwen/Qwen2.5-7B-Instruct
        modelType: chat
        dtype: bfloat16
        endpoints:
          - chat_completions
          - completions
        replicas: 1
    licenceToken:
      secure: v1:20DRGa4SsFhspSue:9TBC8mgMx/WsX5oiUnnAkuPOOhrGe693oHO20x2zNf+o94np7Ia2ZoUZS2EMTPZwRjc=
  gpu-platform:lilac:
    version: 0.3.5
    clusterName: fleet
    pools:
      dev:
        nodeSelector:
          eks.amazonaws.com/nodegroup: dev
    apiKey:
      secure: v1:TZilQGMuLKXh8XD3:LjjT50LSlu5122XM45maI9vlHTybM5XjgBOpWBCveQnEshKSIm3s6tX1TzYRTUCj5oE=
  gpu-platform:waive:
    - chart-unpinned
