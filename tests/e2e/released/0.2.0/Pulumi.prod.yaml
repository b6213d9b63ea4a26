encryptionsalt: v1:XYlgIex8ZZo=:v1:ooAT41jComFabcOU:slBpMSQykwUNNPuOu+DCNLZSCLx20g==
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
      secure: v1:GsXIfj5x2hgHRdZC:F7q6ZAboEGSTdGj4dzv2shVLMchu00p2A2xpoRr5cuUWPUTo7ZUaGG+aQSkUlEObpas=
