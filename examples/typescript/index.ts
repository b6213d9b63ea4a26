// The platform on the cluster of an explicit provider, and a workload that waits for working GPUs.
import * as gpu from "@pulumi/gpu-platform";
import * as kubernetes from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";

const config = new pulumi.Config();
const cluster = new kubernetes.Provider("cluster", { kubeconfig: config.get("kubeconfig") });

const platform = new gpu.GpuPlatform(
    "gpus",
    {
        charts: { directory: config.get("charts") },
        readiness: { minNodes: 2 },
        driver: { upgrade: { maxParallel: 2 } },
        monitoring: { grafana: { adminPassword: config.getSecret("grafanaPassword") } },
    },
    { providers: [cluster] },
);

const labels = { app: "inference" };
const container = {
    name: "serve",
    image: "vllm/vllm-openai:v0.11.0",
    resources: { limits: platform.resourceName.apply((name) => ({ [name ?? "nvidia.com/gpu"]: "1" })) },
};
new kubernetes.apps.v1.Deployment(
    "inference",
    { spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers: [container] } } } },
    { provider: cluster, dependsOn: [platform] },
);

export const driverVersion = platform.driverVersion;
export const grafanaPassword = platform.grafanaPassword;
