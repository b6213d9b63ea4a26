"""Single components on a cluster that has its own Prometheus and ingress, and a workload that waits for GPUs."""

import pulumi
import pulumi_kubernetes as kubernetes

from gpu_platform import (
    CertManager,
    CertManagerArgs,
    ChartSources,
    ClusterIssuer,
    ClusterIssuerArgs,
    GpuOperator,
    GpuOperatorArgs,
    Monitoring,
    MonitoringArgs,
)

charts = ChartSources(directory=pulumi.Config().get("charts"))

monitoring = Monitoring("gpu-alerts", MonitoringArgs(existing=True, labels={"release": "kube-prom"}))
gpus = GpuOperator("gpus", GpuOperatorArgs(monitoring=monitoring, charts=charts))
cert_manager = CertManager("cert-manager", CertManagerArgs(monitoring=monitoring, charts=charts))
issuer = ClusterIssuer(
    "staging", ClusterIssuerArgs(cert_manager=cert_manager, issuer="letsencrypt-staging", ingress_class_name="traefik")
)

container = {"name": "serve", "image": "vllm/vllm-openai:v0.11.0", "resources": {"limits": {gpus.resource_name: "1"}}}
kubernetes.apps.v1.Deployment(
    "inference",
    spec={
        "selector": {"match_labels": {"app": "inference"}},
        "template": {"metadata": {"labels": {"app": "inference"}}, "spec": {"containers": [container]}},
    },
    opts=pulumi.ResourceOptions(depends_on=[gpus.gpus_ready]),
)

pulumi.export("issuer", issuer.issuer_name)
