name: components
description: Single components beside an existing Prometheus and ingress
runtime: python
