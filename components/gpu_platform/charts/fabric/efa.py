"""AWS's device plugin for EFA."""

from gpu_platform.charts.fabric import nodes
from gpu_platform.charts.fabric.settings import WithFabric
from gpu_platform.core.chart import Chart, Images, Pods
from gpu_platform.core.impact import DELETED, RENAMES, destroys, restarts
from gpu_platform.core.values import Values

EFA_PLUGIN = Chart(
    name="aws-efa-k8s-device-plugin",
    repository="https://aws.github.io/eks-charts",
    version="v0.5.30",
    step="fabric",
    namespace="kube-system",
    images=Images(pull_secrets="imagePullSecrets"),
    pods=Pods("aws-efa-k8s-device-plugin", "aws-efa-k8s-device-plugin"),
    impact=(
        destroys(DELETED, "Running pods keep their EFA devices, and no new pod gets one."),
        RENAMES,
        restarts(
            "nodeSelector tolerations supportedInstanceLabels",
            "The EFA plugin restarts. On a node that it no longer runs on, no new pod gets an EFA device.",
        ),
        restarts("*", "The EFA plugin restarts. Running pods keep their devices, and new ones wait for it."),
    ),
)


def efa_values(settings: WithFabric) -> Values:
    values = Values()
    # The chart takes one selector, so several pools get the labels that they share.
    first, *others = nodes.selectors(settings)
    shared = {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}
    values.set("nodeSelector", shared or nodes.ANY_GPU_NODE)
    values.set("tolerations", nodes.tolerations(settings))
    # The plugin crashes on a node with no EFA. Helm would wait for those, and it is the gate that can name them.
    values.set("updateStrategy.rollingUpdate.maxUnavailable", "100%")
    return values
