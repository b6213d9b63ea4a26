"""Kueue's chart, and its configuration."""

from typing import Any

import yaml

from gpu_platform.charts.dra.part import CHANNEL_CLASS
from gpu_platform.charts.gpu_operator.pools.offer import GPU_CLASS, MIG_CLASS
from gpu_platform.charts.kueue.settings import WithQueues
from gpu_platform.core.chart import POD_HASH, Chart, Images, Pods, Role
from gpu_platform.core.impact import CHANGES_SCRAPING, DELETED, RENAMES, destroys, harmless, restarts
from gpu_platform.core.leaves import Derived, is_opaque, leaves_of
from gpu_platform.core.settings import present
from gpu_platform.core.values import Values, merge

CONFIG = "managerConfig.controllerManagerConfigYaml"
NAMESPACE_NAME = "kubernetes.io/metadata.name"
_FRAMEWORKS = """batch/job pod deployment statefulset jobset.x-k8s.io/jobset leaderworkerset.x-k8s.io/leaderworkerset
    kubeflow.org/mpijob kubeflow.org/pytorchjob trainer.kubeflow.org/trainjob ray.io/rayjob ray.io/raycluster
    ray.io/rayservice workload.codeflare.dev/appwrapper"""
_WORKERS = {"Job.batch": 5, "Pod": 5, "Workload.kueue.x-k8s.io": 10}

KUEUE = Chart(
    name="kueue",
    repository="oci://registry.k8s.io/kueue/charts",
    version="0.19.2",
    step="kueue",
    section="queues",
    namespace="kueue-system",
    component="Queues",
    only_one=True,
    images=Images(pull_secrets="controllerManager.imagePullSecrets", switches={"kueueViz": "enableKueueViz"}),
    pods=Pods(
        "kueue-controller-manager$",
        "kueue/kueue",
        Role("Kueue", "services", name=f".*kueue-controller-manager({POD_HASH})?", kinds=("ClusterQueue", "Workload")),
    ),
    impact=(
        destroys(DELETED, "Its CRDs go with it, and so does every queue and every waiting job's place in one."),
        RENAMES,
        harmless("enablePrometheus metrics metricsService", CHANGES_SCRAPING),
        restarts("*", "Kueue restarts. Running jobs carry on, and the teams can start no pod until it is back."),
    ),
)


def kueue_values(settings: WithQueues) -> Values:
    values, config = Values(), configuration(settings)
    is_plain = not any(map(is_opaque, leaves_of(config)))
    values.set(CONFIG, yaml.safe_dump(config) if is_plain else Derived(yaml.safe_dump, (config,)))
    return values


def configuration(settings: WithQueues) -> dict[str, Any]:
    """All of it, as this one value replaces the chart's."""
    queues = present(settings.queues)
    namespaces = sorted({namespace for team in queues.teams.values() for namespace in team.namespaces})
    # A job is never admitted if it claims a class that has no name here. Teams have no quota of channels.
    classes = [GPU_CLASS, MIG_CLASS] if "dra" in settings.allocations else []
    classes += [CHANNEL_CLASS] if settings.runs_dra_driver else []
    ours = {
        "apiVersion": "config.kueue.x-k8s.io/v1beta2",
        "kind": "Configuration",
        "health": {"healthProbeBindAddress": ":8081"},
        "metrics": {"bindAddress": ":8443", "enableClusterQueueResources": True},
        "webhook": {"port": 9443},
        "leaderElection": {"leaderElect": True, "resourceName": "c1f6bfd2.kueue.x-k8s.io"},
        "controller": {"groupKindConcurrency": _WORKERS},
        "clientConnection": {"qps": 300, "burst": 500},
        "integrations": {"frameworks": _FRAMEWORKS.split()},
        # The chart gives this selector to its webhooks too, which refuse every pod in their reach while Kueue is down.
        "managedJobsNamespaceSelector": {
            "matchExpressions": [{"key": NAMESPACE_NAME, "operator": "In", "values": namespaces}]
        },
        "waitForPodsReady": {"timeout": queues.start_timeout},
        "resources": {
            "quotaCheckStrategy": "IgnoreUndeclared",  # Or a job that asks for CPU or a NIC is never admitted.
            "deviceClassMappings": [{"name": name, "deviceClassNames": [name]} for name in classes],
        },
    }
    return dict(merge(ours, queues.config))
