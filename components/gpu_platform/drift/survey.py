"""A plan's steps against a live cluster."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from gpu_platform.cluster import records
from gpu_platform.cluster.client import Client
from gpu_platform.cluster.exported import exporting_tool
from gpu_platform.cluster.objects import Object, grouped
from gpu_platform.cluster.records import Record
from gpu_platform.cluster.snapshot import Snapshot
from gpu_platform.cluster.transport import ApiError
from gpu_platform.core import steps
from gpu_platform.core.values import dig, merge
from gpu_platform.drift import argocd, releases
from gpu_platform.drift.differences import Difference, Drift
from gpu_platform.drift.objects import Comparison
from gpu_platform.drift.policy import in_snapshot, of_pools
from gpu_platform.plan.planner import Plan


def survey(client: Client, plan: Plan) -> list[Drift]:
    """All that differs, in the plan's order."""
    ignored, tool = plan.settings.ignore_drift, exporting_tool(client.list("Namespace"))
    applications = _applications(client) if tool == "argocd" else []
    with ThreadPoolExecutor() as pool:
        found = dict(
            zip(plan.releases, pool.map(lambda step: record_of(client, step), plan.releases.values()), strict=True)
        )
        names: dict[str, Any] = {}
        for id, record in found.items():
            names |= releases.generated_names(plan.releases[id], record) if record else {}

        def compare(step: steps.Step) -> list[Drift]:
            if not isinstance(step, steps.Release):
                return of_object(client, step, ignored, names.get(step.id), is_exported=bool(tool))
            if tool != "argocd" or found[step.id]:
                return releases.compare(client, step, found[step.id], ignored, by_flux=bool(tool))
            differences = [*argocd.differences(client, step, applications), *_of_policy(client, plan, step)]
            differences = [each for each in differences if not each.is_among(ignored)]
            return [Drift(step, differences)] if differences else []

        drifts = [drift for drifts in pool.map(compare, plan.steps.values()) for drift in drifts]
    if not plan.settings.pools:
        return drifts
    nodes = Snapshot({"Node": client.list("Node")}, datetime.now(UTC))
    lacking = grouped((each for each in of_pools(nodes, plan) if not each.is_among(ignored)), lambda each: each.name)
    return [*drifts, *(Drift(steps.Step(f"node-{name}"), own) for name, own in lacking.items())]


def _applications(client: Client) -> list[Object]:
    with suppress(ApiError):  # Few logins may read Argo CD's namespace.
        return client.list("Application")
    return []


def _of_policy(client: Client, plan: Plan, step: steps.Release) -> list[Difference]:
    if step.id != "operator":
        return []
    return in_snapshot(Snapshot({"ClusterPolicy": client.list("ClusterPolicy")}, datetime.now(UTC)), plan)


def record_of(client: Client, step: steps.Release) -> Record | None:
    return next(records.newest(client, step.namespace, step.name), None)


def of_object(
    client: Client, step: steps.Step, ignored: Collection[str], generated_name: str | None, *, is_exported: bool = False
) -> list[Drift]:
    """An object that Pulumi names is passed over unless its name is given."""
    match step:
        case steps.Manifest():
            given = dig(step.body, "metadata.name", generated_name)
            body = merge(step.body, {"metadata": {"name": given}})
        case steps.Namespace() | steps.NodeLabels():
            body = step.patch
        case _:
            return []
    if not isinstance(body["metadata"]["name"], str):
        return []
    return [drift] if (drift := Comparison(client, step, ignored, is_exported=is_exported).of(body)) else []
