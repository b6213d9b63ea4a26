"""A fleet: one provider and one platform for each cluster, sharing most of their settings."""

import pulumi
import pulumi_kubernetes as kubernetes

from gpu_platform import GpuPlatform, GpuPlatformArgsDict

SHARED: GpuPlatformArgsDict = {"operator": {"version": "v26.7.0"}, "monitoring": {"retention": "30d"}}
CLUSTERS: dict[str, GpuPlatformArgsDict] = {
    "training": {"distribution": "eks", "allocation": "dra", "readiness": {"minNodes": "all"}},
    "inference": {"distribution": "gke", "driver": {"mode": "preinstalled"}, "readiness": {"minNodes": 0}},
}

for name, settings in CLUSTERS.items():
    # With an identifier, a new address or login for the cluster does not replace all that runs on it.
    provider = kubernetes.Provider(name, context=name, cluster_identifier=name)
    platform = GpuPlatform(name, SHARED | settings, pulumi.ResourceOptions(provider=provider))
    pulumi.export(name, platform.outputs)
