"""Team queues: Kueue, its objects, and their monitoring."""

from collections.abc import Iterator
from typing import Any

from gpu_platform.charts.gpu_operator.common import GPUS_READY
from gpu_platform.charts.kueue import objects, removal
from gpu_platform.charts.kueue.chart import KUEUE, kueue_values
from gpu_platform.charts.kueue.checks import check_queues
from gpu_platform.charts.kueue.flavors import flavors
from gpu_platform.charts.kueue.settings import WithQueues
from gpu_platform.charts.monitoring.alerts import Alert, rule_step
from gpu_platform.core.fields import seconds
from gpu_platform.core.parts import Declared, Part, Releases, release
from gpu_platform.core.settings import present
from gpu_platform.core.steps import MONITORING_API, Manifest, Namespace, QueuesReady, Step, manifest


def _steps(settings: WithQueues) -> Iterator[Step]:
    queues = present(settings.queues)
    before = ("kueue-namespace", removal.GUARD, *settings.monitor_crds)
    kueue = release(KUEUE, kueue_values(settings), queues, after=before)
    yield Namespace("kueue-namespace", kueue.namespace)
    yield from removal.guard_steps()
    yield kueue
    made = list(objects.object_steps(settings))
    yield from made
    yield from _monitor(settings, kueue.namespace)
    yield from rule_step(settings, "queue-alerts", _alerts(kueue.namespace))
    if settings.readiness.enabled and queues.teams:
        after = (*(step.id for step in made), *GPUS_READY)
        yield QueuesReady("queues-ready", timeout=seconds(queues.timeout), after=after)


def _monitor(settings: WithQueues, namespace: str) -> Iterator[Step]:
    """The chart's own takes no labels, so a Prometheus that selects by them would pass it over."""
    if settings.scraping:
        endpoint = {
            "port": "https",
            "scheme": "https",
            "bearerTokenFile": "/var/run/secrets/kubernetes.io/serviceaccount/token",
            "tlsConfig": {"insecureSkipVerify": True},  # Kueue signs this certificate itself, anew at each start.
        }
        spec = {
            "selector": {"matchLabels": {"app.kubernetes.io/component": "metrics-service"}},
            "endpoints": [endpoint],
        }
        labels = dict(settings.scraping.labels)
        body = manifest(MONITORING_API, "ServiceMonitor", "gpu-platform-kueue", namespace, labels=labels, spec=spec)
        yield Manifest("kueue-monitor", body, after=("kueue-namespace", *settings.monitor_crds))


def _alerts(namespace: str) -> list[Alert]:
    def by_queue(series: str) -> str:
        return f"max by (cluster_queue) ({series})"

    inactive = by_queue('kueue_cluster_queue_status{status="pending"}')
    return [
        Alert(
            "critical",
            "KueueDown",
            f'absent(up{{namespace="{namespace}",service=~".*controller-manager-metrics-service"}} == 1)',
            "Kueue does not answer, so the teams can start no pod.",
            "Run `gpu-platform doctor`, and read the log of Kueue's controller.",
            lasting="10m",
        ),
        Alert(
            "warning",
            "QueueInactive",
            f"{inactive} == 1",
            "The queue {{ $labels.cluster_queue }} is not active, and admits no job.",
            "Run `gpu-platform doctor` for the cause.",
            lasting="10m",
        ),
        Alert(
            "warning",
            "QueueAdmitsNothing",
            f"{by_queue('kueue_pending_workloads')} > 0 unless {by_queue('kueue_admitted_active_workloads')} > 0",
            "Jobs have waited in the queue {{ $labels.cluster_queue }} for an hour, while none of its jobs runs.",
            "Run `gpu-platform doctor`, which says why each job is not admitted.",
            lasting="1h",
        ),
    ]


def _outputs(settings: WithQueues, _: Releases) -> dict[str, Any]:
    every = flavors(settings)
    teams = {
        name: {
            "namespaces": sorted(set(team.namespaces)),
            "labels": {objects.QUEUE_LABEL: name},
            "quota": {pool: flavor.quota_of(team) for pool, flavor in every.items() if pool in team.gpus},
        }
        for name, team in sorted(present(settings.queues).teams.items())
    }
    return {"queues": teams}


PART = Part(
    name="queues",
    settings=WithQueues,
    charts=(KUEUE,),
    wanted=lambda settings: bool(settings.queues),
    implies={"queues": {}},
    steps=_steps,
    step_ids="kueue kueue-namespace kueue-monitor queue-alerts queues-ready flavor-* team-namespace-* cluster-queue-* "
    "local-queue-* kueue-roles-policy kueue-roles-binding",
    check=check_queues,
    outputs=_outputs,
    declares=(Declared("queues", "map", "By team: its `namespaces`, the `labels` for its jobs, and its `quota`."),),
    preflight_kinds=("Deployment",),
    object_impact=objects.IMPACT | removal.IMPACT,
    unadopted_kinds=("ClusterQueue",),
)
