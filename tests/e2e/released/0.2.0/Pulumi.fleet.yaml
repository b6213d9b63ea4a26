encryptionsalt: v1:LABBUAEXxcs=:v1:O0DMro+Wa2KC96NL:KVr8ark95u+4BbXxzcCR1OwVkoM8hg==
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
      secure: v1:gAS08Eiv9MbC+XZu:/6+1RvdXpNVo5VUuyCtpZw8LZeikl7XTu8df50srUZsfezeU8NA4+dcfnYrHD/RKpwA=
  gpu-platform:lilac:
    version: 0.3.5
    clusterName: fleet
    pools:
      dev:
        nodeSelector:
          eks.amazonaws.com/nodegroup: dev
    apiKey:
      secure: v1:OZW5sjLg4dD+r0h3:iQqcZv8Fmfvu4G0SDuli6glw6abvZ7ALMJg8Z8zp5XULAT5BUz/17EWdh4IyrAzr1J8=
  gpu-platform:waive:
    - chart-unpinned
