encryptionsalt: v1:8I8/HAgOaEA=:v1:v1iI54oViDFecukY:iBT6NCvQmKuIvHjJypj9+u1fdOIBlg==
config:
  gpu-platform:charts:
    directory: charts
  gpu-platform:distribution: rke2
  gpu-platform:driver:
    mode: preinstalled
  gpu-platform:operator:
    version: v26.7.0
  gpu-platform:lilac:
    version: 0.3.5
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
            - days:
                - mon
                - tue
                - wed
                - thu
                - fri
              start: '18:00'
              end: 08:00
            - days:
                - sat
                - sun
        preemption:
          gracePeriod: 30s
          priority: tenant
        cache:
          capacity: 1000Gi
    apiKey:
      secure: v1:9r6cWTq2oV4bo1Us:p8pU/vMNHSXwiWUay9Y00T8SZnIDFymAT4gtE15s29RcLSK+HKnnkF1fEPI4kLlvFD0=
