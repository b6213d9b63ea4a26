encryptionsalt: v1:pcZqrlF/kuE=:v1:Igsxs+YrggARkjdN:/samr0K5fYqnYAcdrDbiDqTW8YQGQw==
config:
  gpu-platform:charts:
    directory: charts
  gpu-platform:distribution: kind
  gpu-platform:driver:
    mode: mock
  gpu-platform:allocation: device-plugin
  gpu-platform:mokka:
    version: 0.3.0
    profile: h100
    count: 8
  gpu-platform:operator:
    version: v26.3.3
  gpu-platform:ingress:
    controller: traefik
    version: 41.3.0
  gpu-platform:certificates:
    issuer: self-signed
    version: v1.21.1
  gpu-platform:monitoring:
    version: 88.5.3
    crds:
      version: 31.0.1
    retention: 2d
