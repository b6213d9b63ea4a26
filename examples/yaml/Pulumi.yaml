# The platform from Pulumi YAML. Run `pulumi install` in ../.. and here, then `pulumi up`.
# See docs/how-to/other-languages.md.
name: gpu-platform-yaml
runtime: yaml
packages:
  gpu-platform: ../..  # Or the repository's URL, with @v0.2.0.
config:
  charts:
    type: string
    default: charts  # Fill it with `gpu-platform mirror --vendor`, or remove `charts` below to download each chart.
resources:
  gpus:
    type: gpu-platform:GpuPlatform
    properties:
      charts: {directory: "${charts}"}
      readiness: {minNodes: 2}
      monitoring: {}
  queues:  # It starts once the GPUs work.
    type: gpu-platform:Queues
    properties:
      gpus: ${gpus}
      charts: {directory: "${charts}"}
      teams:
        research: {namespaces: [research], gpus: {default: 16}}
outputs:
  resourceName: ${gpus.resourceName}
  grafanaPassword: ${gpus.grafanaPassword}
