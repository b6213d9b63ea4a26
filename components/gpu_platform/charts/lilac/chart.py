"""The chart of Lilac's operator."""

from gpu_platform.core.chart import Chart, Images, Pods, Role
from gpu_platform.core.impact import METADATA, Rule, turned_off

DOCKER_HUB = "oci://docker.io/getlilac"
_ROLE = Role("Lilac's operator", "services", ".*lilac-gpu-operator.*", image=".*lilac-gpu-operator", kinds=("GPUPool",))

LILAC = Chart(
    name="lilac-gpu-operator",
    repository="oci://public.ecr.aws/lilac",
    version="0.3.5",
    release="lilac-gpu-operator",
    namespace="lilac-system",
    step="lilac",
    section="lilac",
    component="Lilac",
    lowest_kubernetes=28,
    images=Images(documented=False),
    pods=Pods("lilac-gpu-operator$", "lilac-gpu-operator", _ROLE),
    impact=(
        Rule("(version) apiKey image resources disconnectTimeout", "restarts", "Lilac's operator restarts."),
        Rule("*", "unknown", "Lilac does not document what this does to its inference pods."),
    ),
)

POOL_IMPACT = (
    METADATA,
    Rule("spec.workloads.inference", "evicts", "Lilac stops its own inference pods in this pool.", turned_off),
    Rule("spec.preemption spec.hfTokenSecretRef", "harmless", "This applies to later pods and evictions."),
    Rule("spec", "unknown", "Lilac may stop its own inference pods to fit the pool; your pods carry on."),
)
