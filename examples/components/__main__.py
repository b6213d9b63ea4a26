"""Single components on a cluster that has its own Prometheus and ingress, and a workload that waits for GPUs."""

import pulumi
import pulumi_kubernetes as kubernetes

from gpu_platform import CertManager, ClusterIssuer, GpuOperator, Monitoring

settings = {
    "monitoring": {"existing": True, "labels": {"release": "kube-prom"}},
    "ingress": {"controller": "existing", "className": "traefik"},
    "certificates": {"issuer": "letsencrypt-staging"},
    "charts": {"directory": pulumi.Config().get("charts")},
}

gpus = GpuOperator("gpus", settings)
Monitoring("gpu-alerts", settings)
cert_manager = CertManager("cert-manager", settings)
issuer = ClusterIssuer("staging", settings, pulumi.ResourceOptions(depends_on=[cert_manager]))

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
