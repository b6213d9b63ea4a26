encryptionsalt: v1:Enfeg1QkD7Q=:v1:k6izoSnmn/TRd+EL:0FFw1MuDlYC52WgE+UyZAA6PtcM5lQ==
config:
  gpu-platform:charts:
    directory: charts
  gpu-platform:distribution: eks
  gpu-platform:driver:
    mode: container
    version: 580.105.08
  gpu-platform:allocation: dra
  gpu-platform:operator:
    version: v25.10.1
  gpu-platform:dra:
    version: 25.12.0
  gpu-platform:ingress:
    controller: traefik
    version: 41.3.0
    replicas: 2
    annotations:
      service.beta.kubernetes.io/aws-load-balancer-type: nlb
  gpu-platform:certificates:
    issuer: letsencrypt
    version: v1.21.1
  gpu-platform:monitoring:
    version: 88.5.3
    crds:
      version: 31.0.1
    retention: 15d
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
      secure: v1:SnZP6cRFUbbqVFF7:1vF+dskg2ZgAolmGoyoStTY8ZZpXak/M5txAG89AEp+TuE3fS/jmlLXOkznoy1iDXU0=
