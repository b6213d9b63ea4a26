"""The flavors and queues of the teams, and what a change of each disturbs."""

from collections.abc import Iterator, Mapping
from typing import Any

from gpu_platform.charts.kueue.chart import NAMESPACE_NAME
from gpu_platform.charts.kueue.flavors import Flavor, flavors
from gpu_platform.charts.kueue.settings import Team, WithQueues
from gpu_platform.core.impact import DELETED, METADATA, Edit, Scope, destroys, evicts, harmless
from gpu_platform.core.leaves import without_unset
from gpu_platform.core.settings import present
from gpu_platform.core.steps import Manifest, Namespace, Step, manifest
from gpu_platform.core.values import dig

SCALES = "gpu-platform/scales"
"""A flavor's label, `true` if its pool gets nodes as pods need them."""
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_API = "kueue.x-k8s.io/v1beta2"
_COHORT = "gpu-platform"


def object_steps(settings: WithQueues) -> Iterator[Step]:
    """Each comes after what it names, so that it is deleted first, while Kueue can still lift its finalizer."""
    teams, every = present(settings.queues).teams, flavors(settings)
    for name, flavor in every.items():
        if any(name in team.gpus for team in teams.values()):
            spec = without_unset(nodeLabels=flavor.labels or None, tolerations=flavor.tolerations)
            labels = {SCALES: str(flavor.scales).lower()}
            body = manifest(_API, "ResourceFlavor", name, None, labels=labels, spec=spec)
            yield Manifest(f"flavor-{name}", body, after=("kueue",))
    for namespace in sorted({namespace for team in teams.values() for namespace in team.namespaces}):
        yield Namespace(f"team-namespace-{namespace}", namespace)
    for name, team in sorted(teams.items()):
        body = manifest(_API, "ClusterQueue", name, None, spec=_cluster_queue(team, every))
        yield Manifest(
            f"cluster-queue-{name}", body, after=("kueue", *(f"flavor-{pool}" for pool in sorted(team.gpus)))
        )
        for namespace in sorted(set(team.namespaces)):
            body = manifest(_API, "LocalQueue", name, namespace, spec={"clusterQueue": name})
            after = (f"cluster-queue-{name}", f"team-namespace-{namespace}")
            yield Manifest(f"local-queue-{namespace}.{name}", body, after=after)


def covered(every: Mapping[str, Flavor]) -> list[str]:
    """Each queue covers the GPUs of every pool, as Kueue lets a job have any amount of what its queue leaves out."""
    return sorted({name for flavor in every.values() for name in flavor.resources})


def _cluster_queue(team: Team, every: Mapping[str, Flavor]) -> dict[str, Any]:
    resources = covered(every)
    quotas = [_quotas(team, flavor, resources) for name, flavor in every.items() if name in team.gpus]
    names = {"key": NAMESPACE_NAME, "operator": "In", "values": sorted(set(team.namespaces))}
    return {
        "namespaceSelector": {"matchExpressions": [names]},
        "cohortName": _COHORT,
        "flavorFungibility": {"whenCanBorrow": "TryNextFlavor"},  # Its own GPUs first, in whichever pool.
        "preemption": {"reclaimWithinCohort": "Any" if team.reclaim else "Never"},
        "resourceGroups": [{"coveredResources": resources, "flavors": quotas}],
    }


def _quotas(team: Team, flavor: Flavor, resources: list[str]) -> dict[str, Any]:
    own = flavor.quota_of(team)
    limit = {} if team.borrow else {"borrowingLimit": "0"}
    entries = [{"name": name, "nominalQuota": str(own.get(name, 0)), **limit} for name in resources]
    return {"name": flavor.name, "resources": entries}


def _nominal(groups: Any) -> dict[tuple[str, str], str]:
    listed = groups if isinstance(groups, list) else []
    pairs = ((flavor, entry) for group in listed for flavor in group["flavors"] for entry in flavor["resources"])
    return {(flavor["name"], entry["name"]): str(entry["nominalQuota"]) for flavor, entry in pairs}


def _shrinks(edit: Edit) -> bool:
    old, new = _nominal(edit.old), _nominal(edit.new)
    amounts = ((amount, new.get(key, "0")) for key, amount in old.items())
    return any(not (was + now).isdecimal() or int(now) < int(was) for was, now in amounts)


def _teams_pods(edit: Edit) -> Scope:
    """The GPU pods in the team's namespaces."""
    terms = edit.before.get("spec.namespaceSelector.matchExpressions") or [{}]
    names = dig(terms[0], "values")
    return Scope(namespaces=frozenset(names) if isinstance(names, list) else None)


_NEXT_JOBS = "Running jobs carry on. This holds for the jobs that are admitted next."
_WAITS = "Kueue holds the deletion, and so `up`, until the jobs that use it have ended."
IMPACT = {
    "ResourceFlavor": (destroys(DELETED, _WAITS), METADATA, harmless("spec", _NEXT_JOBS)),
    "LocalQueue": (destroys(DELETED, "Running jobs carry on, and those that wait in it never start."), METADATA),
    "ClusterQueue": (
        destroys(DELETED, f"Jobs that wait in it never start. {_WAITS}"),
        METADATA,
        evicts(
            "spec.resourceGroups",
            "What the team uses above its new quota counts as borrowed, so a team that needs it stops those jobs.",
            _shrinks,
            _teams_pods,
        ),
        evicts(
            "spec.preemption",
            "If the team has jobs that wait for GPUs that it has lent, the borrowers' jobs are stopped now.",
            lambda edit: edit.new != "Never",
            Scope(),
        ),
        harmless("spec", _NEXT_JOBS),
    ),
}
