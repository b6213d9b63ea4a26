encryptionsalt: v1:O99lyB2xOpc=:v1:diSo/66ibJhaFbp9:3zAURAqEXQy39A1/qyadnJ/ONeWkmw==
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
      secure: v1:3y3fSqJBrMIUpqLc:XF0X1cs43L9QDCCJ+jX1NOeTgMyhEymDnE1OGLun0iKj/qySn4V2eLBhYBHbzatdqkA=
