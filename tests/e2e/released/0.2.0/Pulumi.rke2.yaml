encryptionsalt: v1:geaw6bnXu6k=:v1:1U1jEaef2m6yJqIy:Ex/JV12Kw6hkpEl2oJ0x1OLwm0pi6w==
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
      secure: v1:x1cZZNgOn18mfyQR:igEj39HVQA3/+7McuyQUqqf7W7iWuJgkdI+ajJ45YaKGAoKwFTo5Cd/llgWw/iVm+Pk=
